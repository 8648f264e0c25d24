"""Swapping the parcels that hold observations: slips, mail, manifests and facts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from tines.carry.format import Entry, Kind
from tines.carry.present import Present
from tines.carry.report import is_counted
from tines.carry.robot import in_batches, in_loads
from tines.carry.visit import Packed, Visit
from tines.robot.carry.records import (
    ARRIVED,
    MOST_AT_ONCE,
    RESTS,
    Fate,
    Record,
    Result,
    from_text,
    pack,
    to_text,
    unpack,
)
from tines.robot.protocol import MAX_REQUEST_BYTES

_IN_A_PARCEL = 2048
_REQUEST_BYTES = MAX_REQUEST_BYTES * 2 // 3  # Base64 and the other fields take the rest.
_SMALL_BYTES = 65_536
_MOST_SMALL = 16  # Past so many small parcels of facts, they are given again as one.
_WORTH_REWRITING = 8  # A parcel of facts is written again once one in so many has gone.
_FLAGS = {Fate.RESTS: RESTS, Fate.ARRIVED: ARRIVED}

Judged = tuple[Record, Result, Fate]


class Records:
    def __init__(self, visit: Visit, present: Present) -> None:
        self._visit, self._robot, self._stick, self._present = visit, visit.robot, visit.stick, present
        self._covers: dict[str, None] = {}

    def take(self, kind: Kind) -> None:
        """And clear out what is spent."""
        small = [entry for entry in self._stick.entries(kind) if entry.size < _SMALL_BYTES]
        is_crowded = kind is Kind.FACTS and len(small) > _MOST_SMALL
        for entry, judged in self.judged(kind):
            self._sort_out(entry, judged, is_merged=is_crowded and entry.size < _SMALL_BYTES)

    def judged(self, kind: Kind) -> Iterator[tuple[Entry, list[Judged]]]:
        """Hand the robot each parcel."""
        read = ((entry, self._visit.read(entry, unpack)) for entry in self._stick.entries(kind))
        sound = ((entry, records) for entry, records in read if records is not None)
        for batch in in_loads(sound, lambda parcel: len(parcel[1]), _IN_A_PARCEL):
            yield from self._judge(batch)

    def _judge(self, batch: list[tuple[Entry, list[Record]]]) -> Iterator[tuple[Entry, list[Judged]]]:
        requests = [
            entry.origin.to_fields() | {"records": text}
            for entry, records in batch
            for text in _pieces(records)
        ]
        replies = self._robot.ask_each("take", requests)
        self._covers |= dict.fromkeys(id for reply in replies for id in reply["covers"])
        pairs = (pair for reply in replies for pair in zip(reply["results"], reply["fates"], strict=True))
        for entry, records in batch:
            yield (
                entry,
                [
                    (one, Result(result), Fate(fate))
                    for one, (result, fate) in zip(records, pairs, strict=False)
                ],
            )

    def give(self, kind: Kind) -> None:
        """Raises `NoRoom`."""
        robot, name = self._robot, kind.name.lower()
        listed: Iterable[Any] = robot.listed("list", kind=name)
        if kind is Kind.SLIPS:  # Those that cover mail on the stick go even if they rest.
            listed = ([1, id] for id in dict.fromkeys(id for _, id in listed) | self._covers)
        lacking = (item for item in listed if not self._present.has(bytes.fromhex(item[1])))
        while items := list(islice(lacking, _IN_A_PARCEL)):
            replies = robot.ask_each("give", [{"kind": name, "items": some} for some in in_batches(items)])
            if records := [one for reply in replies for one in unpack(from_text(reply["records"]))]:
                self._visit.add(kind, robot.origin(replies[-1]), records, self._pack)

    def _pack(self, records: Sequence[Record]) -> Packed:
        news = (one.obs for one in records if not self._present.has_had(one.obs.id))
        return Packed(pack(records), sum(map(is_counted, news)))

    def _sort_out(self, entry: Entry, judged: list[Judged], *, is_merged: bool) -> None:
        robot, origin = self._robot, entry.origin
        may_drop = origin.writer == robot.id or robot.keeps >= origin.keeps
        kept: list[Record] = []
        is_all_here, has_new_flags = True, False
        for record, result, fate in judged:
            self._count(entry.kind, record, result)
            is_spent = fate is Fate.GOES or (fate is Fate.DROPPED and may_drop)
            # A copy that is refused must not keep out a true one.
            if not is_spent and (result is Result.REFUSED or self._present.add(record.obs.id)):
                kept.append(record._replace(flags=record.flags | _FLAGS[fate]) if fate in _FLAGS else record)
                is_all_here &= result in (Result.NEW, Result.PASSED)
                has_new_flags |= fate in _FLAGS
        if is_merged and may_drop and is_all_here:
            for record in kept:
                self._present.note_leaving(record.obs.id)
            kept = []
        gone = len(judged) - len(kept)
        if not kept:
            self._stick.drop(entry)
        elif has_new_flags or (
            gone and (entry.kind is not Kind.FACTS or gone * _WORTH_REWRITING >= len(judged))
        ):
            self._stick.replace(entry, pack(kept))

    def _count(self, kind: Kind, record: Record, result: Result) -> None:
        report = self._visit.report
        if result is not Result.PASSED and is_counted(record.obs):
            report.taken.add(kind, result in (Result.NEW, Result.UNTIMED))
            report.untimed += result is Result.UNTIMED
            report.overdue += result is Result.WITHHELD
            report.refused += result is Result.REFUSED
            report.no_room += result is Result.NO_ROOM


def _pieces(records: Sequence[Record]) -> Iterator[str]:
    """Each fits a request."""
    piece: list[bytes] = []
    size = 0
    for data in (record.to_bytes() for record in records):
        if len(piece) == MOST_AT_ONCE or size + len(data) > _REQUEST_BYTES:
            yield to_text(b"".join(piece))
            piece, size = [], 0
        piece.append(data)
        size += len(data)
    if piece:
        yield to_text(b"".join(piece))
