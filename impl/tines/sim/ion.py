"""Reads the commands of ION's `ionrc` files. A host's whole start-up file will do."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import takewhile

from .ion_plan import EMPTY_CONTACTS, Entry, Pair, Plan
from .sheet import Row, Sheet, number_in
from .trace import Encounter, name_key

_FIELDS = {
    ("a", "contact"): "start end from to rate confidence",
    ("c", "contact"): "start from to rate confidence",
    ("d", "contact"): "start from to",
    ("a", "range"): "start end from to distance confidence",  # `ionadmin` takes the last, and ignores it.
    ("d", "range"): "start from to",
}
_KINDS = "contact", "range"
_VERBS = {"add": "a", "change": "c", "delete": "d"}
_COMMAND = re.compile(r"[a-z1?!^@]")
_DATE = re.compile(r"\d{4}[-/]|\d{8}T")
_NODE = re.compile(r"(?:(\d{1,20})\.)?(\d{1,20})", re.ASCII)
_UNIVERSAL_REGION = 1


def is_contact(row: Row) -> bool:
    """Whether this line gives an ION plan away."""
    return re.match(r"a(dd)? contact [-+\d]", " ".join(row.cells[:3]), re.IGNORECASE) is not None


def is_command(row: Row) -> bool:
    return _COMMAND.fullmatch(_verb(row)) is not None


def read_plan(sheet: Sheet, notes: Counter[str]) -> Iterator[Encounter]:
    reader = _Reader(sheet, notes)
    for row in sheet.rows:
        if words := list(takewhile(lambda word: not word.startswith("#"), row.cells)):
            reader.obey(Row(row.line, words))
    return reader.plan.encounters()


class _Reader:
    """It has the state of one run of `ionadmin`."""

    _reference: tuple[int, bool]
    _has_quit: bool

    def __init__(self, sheet: Sheet, notes: Counter[str]) -> None:
        self._sheet, self._notes = sheet, notes
        self.plan = Plan(notes)
        self._clocks: set[bool] = set()  # Whether each time so far was a date.
        self._has_bare_times = False
        self._begin_run()

    def obey(self, row: Row) -> None:
        sheet, verb, kind = self._sheet, _verb(row), "".join(row.cells[1:2]).lower()
        if self._has_quit and verb != "1":
            self._notes["commands after q, left out"] += 1
        elif (verb, kind) in _FIELDS:
            sheet.rename_columns(verb, kind, *_FIELDS[verb, kind].split())
            if extra := row.cells[len(sheet.columns) :]:
                expected = " ".join(sheet.columns).upper()
                raise sheet.error(f"{extra[0][:40]!r} is one word too many. Expected {expected}", row)
            (self._contact if kind == "contact" else self._range)(verb, row)
        elif verb == "@":
            sheet.rename_columns("@", "time")
            self._reference = (0, False) if kind == "0" else self._moment(row, "time")
        elif verb == "^":
            sheet.rename_columns("^", "region")
            self._region = sheet.count(row, "region")
        elif verb == "q":
            self._has_quit = True
        elif (verb, kind) == ("c", "range"):
            raise sheet.error("ION cannot change a range. Delete it, and add another", row)
        elif not is_command(row) or (verb in _VERBS.values() and _is_misspelt(kind, row)):
            raise sheet.error("expected an ION command, such as a contact +START +END FROM TO RATE", row)
        elif verb == "r":
            self._notes["commands that run a program, not followed"] += 1
        else:
            self._notes["commands that are not about contacts, left out"] += 1
            if self._has_quit:  # Another program's part of the file, or another node's, begins.
                self._begin_run()

    def _begin_run(self) -> None:
        self._reference, self._region, self._has_quit = (0, False), _UNIVERSAL_REGION, False

    def _contact(self, verb: str, row: Row) -> None:
        sheet, region, pair = self._sheet, self._region, self._pair(row)
        if sheet.text(row, "start") == "-1":
            self._notes["registrations, left out"] += verb == "a"
        elif self._is_hypothetical(row):
            self._notes["hypothetical contacts, left out"] += verb == "a"
        elif pair[0] == pair[1]:
            self._notes[EMPTY_CONTACTS] += verb == "a"
        elif verb == "d":
            self.plan.delete_contacts(region, pair, self._start_or_all(row))
        else:
            rate, confidence = sheet.count(row, "rate"), self._confidence(row)
            if verb == "c":
                self.plan.change_contact(region, pair, self._time(row, "start"), rate, confidence)
            else:
                contact = Entry(*self._period(row), rate, 1 if confidence is None else confidence)
                self.plan.add_contact(region, pair, contact)

    def _is_hypothetical(self, row: Row) -> bool:
        """The manual goes by an END of 0, and `ionadmin` by a START of 0. `0 600` has only lost its signs."""
        starts_at_0 = self._sheet.text(row, "start") == "0"
        if "end" not in self._sheet.columns:
            return starts_at_0 and not self._has_bare_times
        end = self._sheet.text(row, "end")
        return end == "0" or (starts_at_0 and not _is_bare(end))

    def _range(self, verb: str, row: Row) -> None:
        pair = self._pair(row)
        one, other = map(_number, pair)
        both_ways = one is None or other is None or one < other
        if pair[0] != pair[1] and verb == "d":
            self.plan.delete_ranges(pair, self._start_or_all(row), both_ways=both_ways)
        elif pair[0] == pair[1] or (period := self._period(row))[0] == period[1]:
            self._notes["loopback or empty ranges, left out"] += verb == "a"
        else:
            self._notes["ranges between names that are no numbers, taken both ways"] += None in (one, other)
            self.plan.add_range(pair, Entry(*period, self._sheet.time(row, "distance")), both_ways=both_ways)

    def _pair(self, row: Row) -> Pair:
        return _name(self._sheet.text(row, "from")), _name(self._sheet.text(row, "to"))

    def _confidence(self, row: Row) -> float | None:
        if not self._sheet.has(row, "confidence"):
            return None
        text = self._sheet.text(row, "confidence")
        if (value := number_in(text)) is None or value > 1:
            raise self._sheet.error(f"CONFIDENCE {text[:40]!r} is not from 0 to 1", row)
        return float(value)

    def _period(self, row: Row) -> tuple[int, int]:
        start, end = self._time(row, "start"), self._time(row, "end")
        if end < start:
            raise self._sheet.error("END is before START", row)
        return start, end

    def _start_or_all(self, row: Row) -> int | None:
        return None if self._sheet.text(row, "start") == "*" else self._time(row, "start")

    def _time(self, row: Row, name: str) -> int:
        ms, is_date = self._moment(row, name)
        self._clocks.add(is_date)
        if len(self._clocks) > 1:
            why = "it mixes dates with +SECONDS. Say when +0 is: @ 2024/05/31-14:00:00"
            raise self._sheet.error(why, row)
        return ms

    def _moment(self, row: Row, name: str) -> tuple[int, bool]:
        """The time, and whether that is a date. If not, it counts from when `ionadmin` was started."""
        text, ms = self._sheet.text(row, name), self._sheet.time(row, name)
        if _DATE.match(text):
            return ms, True
        if _is_bare(text):
            self._has_bare_times = True
            self._notes["times without a +, taken as relative"] += 1
        return self._reference[0] + ms, self._reference[1]


def _verb(row: Row) -> str:
    word = row.cells[0].lower()
    return _VERBS.get(word, word)


def _is_bare(time: str) -> bool:
    return not (time.startswith(("+", "-")) or _DATE.match(time))


def _is_misspelt(kind: str, row: Row) -> bool:
    """ION's other programs add things of many kinds, but none of those has a period."""
    has_period = len(row.cells) > 3 and all(word[0] == "+" or _DATE.match(word) for word in row.cells[2:4])
    return has_period or bool(get_close_matches(kind[:20], _KINDS, cutoff=0.8))


def _number(name: str) -> int | None:
    """A node is NUMBER or ALLOCATOR.NUMBER."""
    match = _NODE.fullmatch(name)
    return match and (int(match[1] or 0) << 32) + int(match[2])


def _name(word: str) -> str:
    name = name_key(word)
    if (number := _number(name)) is None:
        return name
    allocator, node = divmod(number, 2**32)
    return f"{allocator}.{node}" if allocator and node and "." in name else str(number)
