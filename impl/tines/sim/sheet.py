"""Rows, columns, names and times in a text file, as people and spreadsheets save them."""

import csv
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from decimal import Decimal
from functools import cached_property
from itertools import chain, islice, product
from pathlib import Path

from ..common.errors import TinesError
from ..common.units import parse_duration

if sys.version_info >= (3, 11):
    datetime_fromisoformat = datetime.fromisoformat
else:  # Its own reads only part of ISO 8601.
    from backports.datetime_fromisoformat import datetime_fromisoformat

MAX_CHARACTERS = 100_000_000
# As seconds since 1970 this is the year 5138, so a time past it is in some smaller unit.
_LATEST_MS = 10**14
_HEAD_ROWS = 50
_SEPARATORS = ("\t", ";", ",", " ")
_NUMBER_WITH = {
    mark: re.compile(
        rf"\+?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}}){{1,6}}|\d{{1,20}}|(?=[{mark}]\d))"
        rf"(?:[{mark}]\d{{0,30}})?(?:[eE][-+]?\d{{1,2}})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
# A spreadsheet's #N/A or #REF! is a bad cell, and no comment.
_COMMENT = re.compile(r"\s*(```|#(?!N/A|[A-Z/0]+[!?]))")
_CLOCK = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)", re.ASCII)
_ION_DATE = re.compile(r"(\d{4})/(\d\d?)/(\d\d?)-(\d\d?):(\d\d?):(\d\d?)", re.ASCII)


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]


@dataclass(slots=True)
class Column:
    name: str
    at: int
    unit_ms: int = 1000


def number_in(cell: str) -> Decimal | None:
    """The number that a cell most likely holds: good enough to tell formats apart."""
    return next(iter(_readings(cell).values()), None)


def is_number(cell: str) -> bool:
    return bool(_readings(cell))


def _is_plain(cell: str) -> bool:
    return cell.isascii() and cell.isdigit() and len(cell) <= 20


def _readings(cell: str) -> dict[str, Decimal]:
    """The cell's value under each decimal mark that it allows."""
    if _is_plain(cell):
        return dict.fromkeys(_NUMBER_WITH, Decimal(cell))
    cell = unicodedata.normalize("NFKC", cell)
    return {
        mark: Decimal(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", "."))
        for mark, pattern in _NUMBER_WITH.items()
        if pattern.fullmatch(cell)
    }


def _heading(cell: str) -> tuple[str, int]:
    """`Start time (ms)` is the column `start`, counted in ms."""
    words, unit_ms = re.findall(r"[^\W_]+", cell.casefold()), 1000
    if len(words) > 1 and words[-1].isalpha():
        with suppress(TinesError):
            unit_ms = parse_duration("1" + words[-1])
            words.pop()
    return "".join([word for word in words if word not in ("time", "node", "id", "in")] or words), unit_ms


class Sheet:
    """A file's rows that hold something, each with its line number. Every complaint names the line."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        try:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
        except UnicodeDecodeError:
            raise self.error("it is not UTF-8 text. Unpack it, or save it as CSV UTF-8") from None
        if len(text) > MAX_CHARACTERS:
            raise self.error(f"it is over {MAX_CHARACTERS:,} characters long. Cut it into shorter periods")
        self._lines = text.split("\n")
        self._has_nulls = "\0" in text
        self.separator = " "
        self.rows: list[Row] = []
        self.columns: dict[str, Column] = {}

    def error(self, why: str, row: Row | None = None) -> TinesError:
        return TinesError("invalid", f"{self._path}{f', line {row.line}' if row else ''}: {why}")

    def mentions(self, word: str) -> bool:
        """A quick look for a word in lower case. It is never wrongly False."""
        return self._has_nulls or word in "".join(self._lines).casefold()

    def split(self, separator: str) -> Iterator[Row]:
        """The rows as one separator would cut them; a space stands for any white space."""
        for line, cells in self._records(separator):
            if separator != " " or self._has_nulls:
                cells = [cell.replace("\0", "").strip() for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)

    def use_header(self, spellings: Mapping[str, str], required: Sequence[str]) -> bool:
        """Take the rows below a header with the `required` columns, if there is one near the top.

        `spellings` gives the other names, with spaces between them, that each column goes by.
        """
        known = {word: name for name, words in spellings.items() for word in (name, *words.split())}
        for at, line in enumerate(self._lines[:_HEAD_ROWS]):
            # NumPy and gnuplot write the header as a comment.
            words = [_heading(cell)[0] for cell in re.split(r"[\s,;]+", line.strip("# \t"))]
            if _COMMENT.match(line) and set(required) <= set(map(known.get, words)) <= set(spellings):
                self._lines[at] = line.lstrip("# \t")
        for separator in _SEPARATORS:
            for row in self._head(separator):
                headings = enumerate(map(_heading, row.cells))
                columns = [Column(known[word], at, ms) for at, (word, ms) in headings if word in known]
                if set(required) <= {column.name for column in columns}:
                    self.separator = separator
                    self._take_below(row, columns, spellings)
                    return True
        return False

    def refuse_partial_header(self, names: Sequence[str]) -> None:
        """A header that lacks a column must not pass for a title, or its rows would be read by position."""
        for separator in _SEPARATORS:
            for row in self._head(separator):
                missing = set(names) - {_heading(cell)[0] for cell in row.cells}
                if len(names) - len(missing) >= 2 and (separator != " " or len(row.cells) <= len(names)):
                    lacks = " or ".join(repr(name) for name in names if name in missing)
                    raise self.error(f"there is no column {lacks}. Name the columns {','.join(names)}", row)

    def use_bare_rows(self) -> list[Row]:
        """Take the rows of a file without a header. Returns the title lines above them."""

        def fit(separator: str) -> int:
            widths = [len(row.cells) for row in islice(self.split(separator), _HEAD_ROWS)]
            # Tabs mixed with spaces are just white space, and show as rows of uneven width.
            least = max([3, *widths]) if separator == "\t" else 3
            return sum(width >= least for width in widths)

        self.separator = max(_SEPARATORS, key=fit)
        self.rows = list(self.split(self.separator))
        titles = list(self._head(self.separator))
        self.rows = self.rows[len(titles) :]
        return titles

    def name_columns(self, *names: str) -> None:
        """Go by position, unless a header has said otherwise."""
        self.columns = self.columns or {name: Column(name, at) for at, name in enumerate(names)}

    def rename_columns(self, *names: str) -> None:
        """For a file whose lines each have a shape of their own."""
        self.columns = {}
        self.name_columns(*names)

    def has(self, row: Row, name: str) -> bool:
        return self._cell(row, name) != ""

    def text(self, row: Row, name: str) -> str:
        if not (cell := self._cell(row, name)):
            expected = " ".join(self.columns).upper()
            raise self.error(f"{name.upper()} is missing. Each line should hold {expected}", row)
        return cell

    def count(self, row: Row, name: str) -> int:
        value = self._number(row, name)
        if value is None:
            raise self._bad_cell(row, name, "is not a number of 0 or more")
        return round(value)

    def time(self, row: Row, name: str) -> int:
        """Milliseconds in a number of seconds, a duration such as `2h`, `1:30:00` or an ISO 8601 date."""
        value = self._number(row, name)
        ms = (
            _spelled_time(self.text(row, name))
            if value is None
            else round(value * self.columns[name].unit_ms)
        )
        if ms is None:
            raise self._bad_cell(row, name, "is not a time such as 90, 90.5, 1h30m or 2024-05-31 14:00:00")
        if ms > _LATEST_MS:
            raise self._bad_cell(row, name, f"is too large for seconds. For ms, name the column {name}_ms")
        return ms

    def _cell(self, row: Row, name: str) -> str:
        try:
            return row.cells[self.columns[name].at]
        except LookupError:
            return ""

    def _records(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        lines = (
            "" if ("#" in line or "`" in line) and _COMMENT.match(line) else line for line in self._lines
        )
        if separator == " ":
            yield from enumerate(map(str.split, lines), start=1)
            return
        # Only a quote that is left open reads on into the extra line.
        reader, line = csv.reader(chain(lines, [""]), delimiter=separator, skipinitialspace=True), 1
        with suppress(csv.Error):
            for cells in reader:
                if reader.line_num > len(self._lines):
                    break
                yield line, cells
                line = reader.line_num + 1
        if line <= len(self._lines):
            raise self.error("a quote is never closed, or a cell is far too long", Row(line, []))

    def _take_below(self, header: Row, columns: list[Column], names: Iterable[str]) -> None:
        self.columns = {column.name: column for column in columns}
        if twice := next((c.name for c in columns if self.columns[c.name] != c), None):
            raise self.error(f"two columns could be {twice!r}. Rename or remove one", header)
        for name, cell in product(names, header.cells):
            if name not in self.columns and cell.casefold().startswith(name):
                raise self.error(f"the unit of {cell[:40]!r} is not known. Name the column {name}", header)
        self.rows = [
            r for r in self.split(self.separator) if r.line > header.line and r.cells != header.cells
        ]
        if self.separator == "," and (wide := [r for r in self.rows if len(r.cells) > len(header.cells)]):
            raise self.error("it has more cells than the header. Quote any that holds a comma", wide[0])

    def _head(self, separator: str) -> Iterator[Row]:
        """The rows above the first that looks like data."""
        for row in islice(self.split(separator), _HEAD_ROWS):
            first = row.cells[0]
            has_time = len(row.cells) >= 3 and (is_number(first) or _spelled_time(first) is not None)
            if has_time or sum(map(is_number, row.cells)) >= 2:
                return
            yield row

    def _bad_cell(self, row: Row, name: str, why: str) -> TinesError:
        return self.error(f"{name.upper()} {self.text(row, name)[:40]!r} {why}", row)

    def _number(self, row: Row, name: str) -> Decimal | int | None:
        cell = self.text(row, name)
        if _is_plain(cell):
            return int(cell)
        readings = _readings(cell)
        if len(set(readings.values())) < 2:
            return next(iter(readings.values()), None)
        if len(self._decimal_marks) == 1:
            return readings[next(iter(self._decimal_marks))]
        if not self._decimal_marks and "." in cell and not self._may_group_with_points(self.columns[name]):
            return readings["."]
        why = f"could be {readings[',']:f} or {readings['.']:f}. Save numbers without thousands separators"
        raise self._bad_cell(row, name, why + ", and with other than three decimals")

    def _may_group_with_points(self, column: Column) -> bool:
        """A spreadsheet's 1.200 stands beside a bare 900, and a program's beside 900.000."""
        return self.separator == ";" or (
            self.separator == "\t" and column.at in self._columns_with_whole_numbers
        )

    @cached_property
    def _columns_with_whole_numbers(self) -> set[int]:
        return {at for row in self.rows for at, cell in enumerate(row.cells) if cell.isdigit()}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that the file's unambiguous numbers use."""
        cells = (row.cells[c.at] for row in self.rows for c in self.columns.values() if c.at < len(row.cells))
        found = (_readings(cell) for cell in cells)
        return {mark for readings in found if len(readings) == 1 for mark in readings}


def _spelled_time(cell: str) -> int | None:
    if clock := _CLOCK.fullmatch(cell):
        return round(((int(clock[1]) * 60 + int(clock[2])) * 60 + Decimal(clock[3])) * 1000)
    with suppress(TinesError):
        return parse_duration(cell)
    if ion := _ION_DATE.fullmatch(cell):
        cell = "{}-{:0>2}-{:0>2}T{:0>2}:{:0>2}:{:0>2}".format(*ion.groups())
    with suppress(ValueError):
        moment: datetime = datetime_fromisoformat(re.sub(r"^(\d{4})/(\d\d)/(\d\d)[- ]", r"\1-\2-\3T", cell))
        return round(moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() * 1000)
    return None
