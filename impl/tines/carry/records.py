"""Swapping the parcels that hold observations: slips, mail, manifests and facts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from tines.carry.folder import NoRoom
from tines.carry.format import Entry, Kind, Origin
from tines.carry.present import Present
from tines.carry.report import is_counted
from tines.carry.robot import in_batches
from tines.carry.visit import Packed, Visit
from tines.robot.carry.records import (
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


class Records:
    def __init__(self, visit: Visit, present: Present) -> None:
        self._visit, self._robot, self._stick, self._present = visit, visit.robot, visit.stick, present

    def take(self, kind: Kind) -> None:
        """And clear out what is spent."""
        entries = self._stick.entries(kind)
        is_crowded = kind is Kind.FACTS and sum(one.size < _SMALL_BYTES for one in entries) > _MOST_SMALL
        for entry in entries:
            if (records := self._visit.read(entry, unpack)) is not None:
                self._take(entry, records, is_merged=is_crowded and entry.size < _SMALL_BYTES)

    def judged(self, records: Sequence[Record], origin: Origin) -> Iterator[tuple[Record, Result, Fate]]:
        """Hand them to the robot."""
        when = origin.to_fields() | {"writer": to_text(origin.writer)}
        replies = self._robot.ask_each("take", [when | {"records": text} for text in _pieces(records)])
        pairs = (pair for reply in replies for pair in zip(reply["results"], reply["fates"], strict=True))
        return ((one, Result(result), Fate(fate)) for one, (result, fate) in zip(records, pairs, strict=True))

    def give(self, kind: Kind) -> None:
        """Raises `NoRoom`."""
        robot, name = self._robot, kind.name.lower()
        lacking = (
            item for item in robot.listed("list", kind=name) if not self._present.has(bytes.fromhex(item[1]))
        )
        while items := list(islice(lacking, _IN_A_PARCEL)):
            replies = robot.ask_each("give", [{"kind": name, "items": some} for some in in_batches(items)])
            if records := [one for reply in replies for one in unpack(from_text(reply["records"]))]:
                self._visit.add(kind, robot.origin(replies[-1]), records, self._pack)

    def _pack(self, records: Sequence[Record]) -> Packed:
        news = (one.obs for one in records if not self._present.has_had(one.obs.id))
        return Packed(pack(records), sum(map(is_counted, news)))

    def _take(self, entry: Entry, records: list[Record], *, is_merged: bool) -> None:
        robot, origin = self._robot, entry.origin
        may_drop = origin.writer == robot.id or robot.keeps >= origin.keeps
        kept: list[Record] = []
        rested: list[Record] = []
        is_all_here = True
        for record, result, fate in self.judged(records, origin):
            self._count(entry.kind, record, result)
            is_spent = fate is Fate.GOES or (fate is Fate.DROPPED and may_drop)
            # A copy that is refused must not keep out a true one.
            if not is_spent and (result is Result.REFUSED or self._present.add(record.obs.id)):
                (rested if fate is Fate.RESTS else kept).append(record)
                is_all_here &= result in (Result.NEW, Result.PASSED)
        if not self._stick.is_writable:
            return
        if is_merged and may_drop and is_all_here:
            for record in kept:
                self._present.note_leaving(record.obs.id)
            kept = []
        self._keep_only(entry, kept, len(records))
        if rested:
            self._lay_to_rest(rested, origin)

    def _count(self, kind: Kind, record: Record, result: Result) -> None:
        report = self._visit.report
        if result is not Result.PASSED and is_counted(record.obs):
            report.taken.add(kind, result in (Result.NEW, Result.UNTIMED))
            report.untimed += result is Result.UNTIMED
            report.overdue += result is Result.WITHHELD
            report.refused += result is Result.REFUSED
            report.no_room += result is Result.NO_ROOM

    def _lay_to_rest(self, slips: list[Record], origin: Origin) -> None:
        """This robot is the one that they were for, so it is on its word that they have arrived."""
        text = pack(one._replace(flags=one.flags | RESTS) for one in slips)
        with suppress(NoRoom):
            self._stick.add(Kind.SLIPS, text, origin._replace(writer=self._robot.id))

    def _keep_only(self, entry: Entry, kept: list[Record], count: int) -> None:
        gone = count - len(kept)
        if not kept:
            self._stick.drop(entry)
        elif gone and (entry.kind is not Kind.FACTS or gone * _WORTH_REWRITING >= count):
            self._stick.replace(entry, pack(kept))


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
