"""Readers for the five kinds of contact trace, and telling them apart."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import takewhile
from pathlib import Path
from typing import TypeAlias

from . import ion
from .sheet import Row, Sheet, number_in
from .trace import Encounter, Trace, name_key

Notes: TypeAlias = Counter[str]

_SOCIOPATTERNS_STEP_MS = 20_000
_INSTANT_MS = 1000
# A spreadsheet's day numbers for the years 2000 to 2099, if they are taken for seconds.
_DAY_NUMBERS = range(36_526_000, 73_051_000)
_SAMPLE_ROWS = 200
_TITLES = "lines taken for a title"
# Each format's columns, with their other names.
_HEADERS = {
    "csv": {
        "start": "begin up",
        "end": "stop finish down",
        "a": "from source src 1 node1 id1 nodea i",
        "b": "to target dst 2 node2 id2 nodeb j",
    },
    "haggle": {"observer": "", "seen": "", "first": "", "last": ""},
    "sociopatterns": {"t": "time timestamp", "i": "a 1 id1 node1", "j": "b 2 id2 node2"},
}
_ONE_MESSAGE_EVENTS = {"C", "S", "DE", "A", "DR", "R"}


def read_trace(path: str | Path, format: str | None = None) -> Trace:
    """Read a trace in one of `FORMATS`, by default the one it looks like. A bad line raises `TinesError`."""
    sheet, notes = Sheet(path), Notes()
    format = _take_rows(sheet, format, notes)
    encounters = []
    for encounter in _READERS[format](sheet, notes):
        if encounter.start == encounter.end:
            notes["contacts of no length, given 1 s"] += 1
            encounter = encounter._replace(end=encounter.end + _INSTANT_MS)
        encounters.append(encounter)
    if not encounters:
        raise sheet.error(f"read as {format}, it holds no contact between two nodes")
    told = tuple(f"{note}: {count:,}" for note, count in notes.items() if count)
    return replace(Trace.of(encounters), format=format, notes=told)


def _take_rows(sheet: Sheet, format: str | None, notes: Notes) -> str:
    may_be_ion = format is None and sheet.mentions("contact")
    if format == "ion" or (may_be_ion and any(map(ion.is_contact, sheet.split(" ")))):
        sheet.rows = list(sheet.split(" "))
        titles = list(takewhile(lambda row: not ion.is_command(row), sheet.rows))
        notes[_TITLES] += len(titles)
        del sheet.rows[: len(titles)]
        return "ion"
    titles = sheet.use_bare_rows()
    if format == "one" or (format is None and sheet.mentions("conn") and any(map(_is_one_event, sheet.rows))):
        format = "one"
    else:
        for name, columns in _HEADERS.items():
            if name == "sociopatterns" and format != name:
                sheet.refuse_partial_header(list(_HEADERS["haggle" if format == "haggle" else "csv"]))
            if format in (None, name) and sheet.use_header(columns, list(columns)):
                return name
    notes[_TITLES] += len(titles)
    if not sheet.rows:
        raise sheet.error("it holds no contacts. The simplest trace is a CSV file with columns start,end,a,b")
    return format or _guess(sheet)


def _is_one_event(row: Row) -> bool:
    return len(row.cells) > 1 and row.cells[1].upper() == "CONN"


def _guess(sheet: Sheet) -> str:
    """Which format a table without a header is in. Most rows decide, so that a bad one can be named."""
    rows = [list(map(number_in, row.cells)) for row in sheet.rows[:_SAMPLE_ROWS]]

    def mostly(test: Callable[[list[Decimal | None]], bool]) -> bool:
        return 2 * sum(map(test, rows)) >= len(rows)

    def ascend(start: Decimal | None, end: Decimal | None) -> bool:
        return start is None or end is None or start <= end

    times = sorted({cells[0] for cells in rows if cells[0] is not None})
    on_grid = all((1000 * float(time - times[0])) % _SOCIOPATTERNS_STEP_MS == 0 for time in times)
    numbered = mostly(lambda cells: None not in cells[:3])
    sociopatterns = on_grid and numbered
    csv = mostly(lambda cells: len(cells) == 4 and ascend(*cells[:2]))
    haggle = mostly(lambda cells: len(cells) == 6 and None not in cells and ascend(*cells[2:4]))
    if csv and (sheet.separator in ",;" or not numbered):
        return "csv"
    if haggle and not (sociopatterns and len(times) > 1):
        return "haggle"
    if not (csv or haggle) and (sociopatterns or mostly(lambda cells: len(cells) <= 3)):
        return "sociopatterns"
    why = f"cannot tell its format. Add the header start,end,a,b or give --format: {', '.join(FORMATS)}"
    raise sheet.error(why, sheet.rows[0])


def _pair(sheet: Sheet, row: Row, first: str, second: str) -> tuple[str, str]:
    a, b = sheet.text(row, first), sheet.text(row, second)
    if name_key(a) == name_key(b):
        raise sheet.error(f"{a[:40]!r} meets itself. A contact needs two nodes", row)
    return a, b


def _period(sheet: Sheet, row: Row, first: str, last: str) -> tuple[int, int]:
    start, end = sheet.time(row, first), sheet.time(row, last)
    if end < start:
        raise sheet.error(f"{last.upper()} is before {first.upper()}. Both are times, not lengths", row)
    return start, end


def _csv(sheet: Sheet, notes: Notes) -> Iterator[Encounter]:
    sheet.name_columns(*_HEADERS["csv"])
    found = [Encounter(*_period(sheet, r, "start", "end"), *_pair(sheet, r, "a", "b")) for r in sheet.rows]
    if any(e.start < e.end for e in found) and all(
        e.start in _DAY_NUMBERS and e.end - e.start < 1000 for e in found
    ):
        why = "these times look like a spreadsheet's dates. If so, name the columns start_days and end_days"
        raise sheet.error(why, sheet.rows[0])
    yield from found


def _sociopatterns(sheet: Sheet, notes: Notes) -> Iterator[Encounter]:
    sheet.name_columns(*_HEADERS["sociopatterns"])
    for row in sheet.rows:
        end = sheet.time(row, "t")
        yield Encounter(end - _SOCIOPATTERNS_STEP_MS, end, *_pair(sheet, row, "i", "j"))


def _haggle(sheet: Sheet, notes: Notes) -> Iterator[Encounter]:
    """A row says who scanned for whom, but an answered scan took frames both ways: the link is two-way."""
    sheet.name_columns(*_HEADERS["haggle"])
    observers = {sheet.count(row, "observer") for row in sheet.rows}
    for row in sheet.rows:
        period = _period(sheet, row, "first", "last")
        observer, seen = sheet.count(row, "observer"), sheet.count(row, "seen")
        if seen not in observers:
            notes["sightings of passers-by, left out"] += 1
        elif seen != observer:
            yield Encounter(*period, str(observer), str(seen))


def _one(sheet: Sheet, notes: Notes) -> Iterator[Encounter]:
    sheet.name_columns("time", "conn", "a", "b", "up|down", "interface")
    events = []
    for row in sheet.rows:
        time = sheet.time(row, "time")
        if sheet.text(row, "conn").upper() in _ONE_MESSAGE_EVENTS:
            notes["message events, left out"] += 1
        elif _is_one_event(row) and (change := sheet.text(row, "up|down").lower()) in ("up", "down"):
            a, b = _pair(sheet, row, "a", "b")
            link = frozenset((name_key(a), name_key(b))), tuple(row.cells[5:6])
            events.append((time, change == "up", link, a, b))
        else:
            raise sheet.error("expected TIME CONN A B up, or TIME CONN A B down", row)
    events.sort(key=lambda event: event[0])
    opened: dict[object, Encounter] = {}
    for time, up, link, a, b in events:
        if up:
            opened.setdefault(link, Encounter(time, events[-1][0], a, b))
        elif link in opened:
            yield opened.pop(link)._replace(end=time)
    notes["links never closed, kept up until the last event"] += len(opened)
    yield from opened.values()


_READERS = {
    "csv": _csv,
    "one": _one,
    "sociopatterns": _sociopatterns,
    "haggle": _haggle,
    "ion": ion.read_plan,
}
FORMATS = tuple(_READERS)
"""The names of the trace formats."""
