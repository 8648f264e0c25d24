"""One swap with a folder: take in all that is there, clear out what is spent, and add what it lacks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import islice

from tines.carry.folder import Folder, NoRoom
from tines.carry.format import Entry, Kind, Origin
from tines.carry.present import Present, nothing_present
from tines.carry.report import Report, is_counted
from tines.carry.robot import Exchange, Robot, in_batches
from tines.carry.stick import Stick
from tines.common.errors import TinesError
from tines.core.codec import WireError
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
from tines.robot.protocol import MAX_REQUEST_BYTES, Message

PARCEL_RECORDS = 2048
_REQUEST_BYTES = MAX_REQUEST_BYTES * 2 // 3  # Base64 and the other fields take the rest.
_SMALL_BYTES = 65_536
_MOST_SMALL = 16
_WORTH_REWRITING = 8  # A parcel of facts is written again once one in so many has gone.
_KINDS = Kind.SLIPS, Kind.MAIL, Kind.FACTS


def carry(exchange: Exchange, path: str, timeout: float) -> Message:
    """The object that `tines carry --json` prints. Raises `TinesError`."""
    try:
        with Folder(path, timeout) as folder:
            return swap(exchange, folder)
    except OSError as error:
        raise TinesError(
            "storage",
            f"cannot use {path}: {error.strerror or error}. Nothing is lost: check it, and carry again",
        ) from error


def swap(exchange: Exchange, folder: Folder) -> Message:
    """The same, with an open folder. It lets `OSError` out."""
    robot = Robot(exchange)
    with nothing_present() as present:
        return asdict(_Swap(robot, Stick(folder, robot), present, Report(folder.path)).run())


class _Swap:
    def __init__(self, robot: Robot, stick: Stick, present: Present, report: Report) -> None:
        self._robot, self._stick, self._present, self._report = robot, stick, present, report
        self._counts: dict[str, int] = {}  # What each new parcel adds to the report.

    def run(self) -> Report:
        stick, report, found = self._stick, self._report, self._stick.found
        for kind in _KINDS:  # A cancel comes before the mail that it stops.
            entries = stick.entries(kind)
            is_crowded = kind is Kind.FACTS and sum(one.size < _SMALL_BYTES for one in entries) > _MOST_SMALL
            for entry in entries:
                self._take(entry, is_merged=is_crowded and entry.size < _SMALL_BYTES)
        report.withheld = self._robot.ask("settle")["withheld"]
        if stick.is_writable:
            self._give_all()
        report.was_blank, report.read_only = not found.files, not stick.is_writable
        report.damaged, report.distrusted, report.locked = len(found.damaged), found.distrusted, found.locked
        return report

    def _take(self, entry: Entry, *, is_merged: bool) -> None:
        if (text := self._stick.read(entry)) is None:
            return
        try:
            records = unpack(text)
        except WireError:
            self._stick.condemn(entry)
            return
        robot, origin = self._robot, entry.origin
        may_drop = origin.writer == robot.id or robot.keeps >= origin.keeps
        kept: list[Record] = []
        rested: list[Record] = []
        is_all_here = True
        for record, result, fate in self._judged(records, origin):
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
        if rested:
            self._lay_to_rest(rested, entry)
        self._keep_only(entry, kept, len(records))

    def _judged(self, records: Sequence[Record], origin: Origin) -> Iterator[tuple[Record, Result, Fate]]:
        when = {"clock": to_text(origin.clock.to_bytes()), "counted_ms": origin.counted_ms}
        fields = [when | {"writer": to_text(origin.writer), "records": text} for text in _packed(records)]
        replies = self._robot.ask_each("take", fields)
        pairs = (pair for reply in replies for pair in zip(reply["results"], reply["fates"], strict=True))
        return ((one, Result(result), Fate(fate)) for one, (result, fate) in zip(records, pairs, strict=True))

    def _count(self, kind: Kind, record: Record, result: Result) -> None:
        report = self._report
        if result is not Result.PASSED and is_counted(record.obs):
            report.taken.add(kind, result in (Result.NEW, Result.UNTIMED))
            report.untimed += result is Result.UNTIMED
            report.overdue += result is Result.WITHHELD
            report.refused += result is Result.REFUSED
            report.no_room += result is Result.NO_ROOM

    def _lay_to_rest(self, slips: list[Record], entry: Entry) -> None:
        """This robot is the one that they were for, so it is on its word that they have arrived."""
        origin = entry.origin._replace(writer=self._robot.id)
        with suppress(NoRoom):
            self._stick.add(Kind.SLIPS, pack(one._replace(flags=one.flags | RESTS) for one in slips), origin)

    def _keep_only(self, entry: Entry, kept: list[Record], count: int) -> None:
        gone = count - len(kept)
        if not kept:
            self._stick.drop(entry)
        elif gone and (entry.kind is not Kind.FACTS or gone * _WORTH_REWRITING >= count):
            self._stick.replace(entry, pack(kept))

    def _give_all(self) -> None:
        report = self._report
        for kind in _KINDS:
            try:
                self._give(kind)
            except NoRoom:
                report.full = True
        try:
            self._stick.commit()
        except NoRoom:
            report.full = True
        for kind in _KINDS:
            report.given.add(kind, sum(self._counts.pop(one.name, 0) for one in self._stick.entries(kind)))
        report.full |= self._stick.has_made_way

    def _give(self, kind: Kind) -> None:
        robot, name = self._robot, kind.name.lower()
        listed = (item for page in robot.listed("list", kind=name) for item in page)
        lacking = (item for item in listed if not self._present.has(bytes.fromhex(item[1])))
        while items := list(islice(lacking, PARCEL_RECORDS)):
            replies = robot.ask_each("give", [{"kind": name, "items": some} for some in in_batches(items)])
            if records := [one for reply in replies for one in unpack(from_text(reply["records"]))]:
                self._add(kind, records, robot.origin(replies[-1]))

    def _add(self, kind: Kind, records: list[Record], origin: Origin) -> None:
        """As many as fit."""
        try:
            entry = self._stick.add(kind, pack(records), origin)
        except NoRoom:
            if len(records) == 1:
                raise
            self._add(kind, records[: len(records) // 2], origin)
            self._add(kind, records[len(records) // 2 :], origin)
        else:
            news = (one.obs for one in records if not self._present.has_had(one.obs.id))
            self._counts[entry.name] = sum(map(is_counted, news))


def _packed(records: Sequence[Record]) -> Iterator[str]:
    """In pieces that each fit a request."""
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
