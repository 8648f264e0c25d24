"""An ION contact plan, as its commands leave it: the contacts of each region, and the ranges."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from .trace import Encounter

Pair = tuple[str, str]
"""From one node to another."""

EMPTY_CONTACTS = "loopback or empty contacts, left out"
_NO_MATCH = "changes or deletions that match nothing, left out"
_START, _END = attrgetter("start"), attrgetter("end")


@dataclass(slots=True)
class Entry:
    start: int
    end: int
    amount: int
    """A contact's bytes a second, or a range's light time in ms."""
    confidence: float = 1


class _Schedule:
    """The entries of one direction, in order. None overlaps another."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []

    def during(self, start: int, end: int) -> list[Entry]:
        entries = self.entries
        return entries[bisect_right(entries, start, key=_END) : bisect_left(entries, end, key=_START)]

    def starting(self, start: int) -> Entry | None:
        return next((entry for entry in self.during(start, start + 1) if entry.start == start), None)

    def add(self, entry: Entry) -> bool:
        if self.during(entry.start, entry.end):
            return False
        self.entries.insert(bisect_left(self.entries, entry.start, key=_START), entry)
        return True

    def delete(self, start: int | None) -> bool:
        """None stands for all. Returns whether there was any."""
        before = len(self.entries)
        if start is None:
            self.entries.clear()
        elif self.starting(start):
            del self.entries[bisect_left(self.entries, start, key=_START)]
        return len(self.entries) < before


class Plan:
    """What ION would refuse is left out, and counted in `notes`."""

    def __init__(self, notes: Counter[str]) -> None:
        self._notes = notes
        self._contacts: dict[tuple[int, Pair], _Schedule] = defaultdict(_Schedule)
        self._ranges: dict[Pair, _Schedule] = defaultdict(_Schedule)
        self._implied_ranges: dict[Pair, _Schedule] = defaultdict(_Schedule)

    def add_contact(self, region: int, pair: Pair, contact: Entry) -> None:
        if contact.amount == 0 or contact.start == contact.end:
            self._notes[EMPTY_CONTACTS] += 1
        elif not self._contacts[region, pair].add(contact):
            self._notes["contacts that overlap an earlier one, left out"] += 1

    def change_contact(
        self, region: int, pair: Pair, start: int, rate: int, confidence: float | None
    ) -> None:
        if contact := self._contacts[region, pair].starting(start):
            contact.amount = rate
            contact.confidence = contact.confidence if confidence is None else confidence
        else:
            self._notes[_NO_MATCH] += 1

    def delete_contacts(self, region: int, pair: Pair, start: int | None) -> None:
        self._notes[_NO_MATCH] += not self._contacts[region, pair].delete(start)

    def add_range(self, pair: Pair, entry: Entry, *, both_ways: bool) -> None:
        if not self._ranges[pair].add(entry):
            self._notes["ranges that overlap an earlier one, left out"] += 1
        elif both_ways:
            self._implied_ranges[pair[::-1]].add(entry)

    def delete_ranges(self, pair: Pair, start: int | None, *, both_ways: bool) -> None:
        """A range that was given for the other way stays."""
        found = self._ranges[pair].delete(start) | self._implied_ranges[pair].delete(start)
        if both_ways:
            self._implied_ranges[pair[::-1]].delete(start)
        self._notes[_NO_MATCH] += not found

    def encounters(self) -> Iterator[Encounter]:
        """Each contact, cut where its light time changes."""
        notes = self._notes
        regions = {region for (region, _), schedule in self._contacts.items() if schedule.entries}
        notes["further regions, played as one fleet with the first"] += max(0, len(regions) - 1)
        for (_, pair), schedule in self._contacts.items():
            for contact in schedule.entries:
                if contact.amount == 0:
                    notes[EMPTY_CONTACTS] += 1
                elif contact.confidence == 0:
                    notes["contacts with a confidence of 0, left out"] += 1
                else:
                    notes["contacts with a confidence below 1, taken as certain"] += contact.confidence < 1
                    yield from self._pieces(pair, contact)

    def _pieces(self, pair: Pair, contact: Entry) -> Iterator[Encounter]:
        ways, period = (self._ranges[pair], self._implied_ranges[pair]), (contact.start, contact.end)
        edges = {at for way in ways for entry in way.during(*period) for at in (entry.start, entry.end)}
        pieces = list(pairwise(sorted({*period, *(at for at in edges if contact.start < at < contact.end)})))
        ranges = [ways[0].during(*piece) or ways[1].during(*piece) for piece in pieces]
        if not any(ranges):
            self._notes["contacts with no range, given no light time"] += 1
        elif not all(ranges):  # With none there, mail would cross to Mars in the first second.
            self._notes["contacts with a range for only a part, given the last or first"] += 1
        delay_ms = next((found[0].amount for found in ranges if found), 0)
        for piece, found in zip(pieces, ranges, strict=True):
            delay_ms = found[0].amount if found else delay_ms
            yield Encounter(*piece, *pair, one_way=True, rate=contact.amount, delay_ms=delay_ms)
