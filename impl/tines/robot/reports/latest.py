"""The latest report of each member, and which reports are believed."""

from typing import NamedTuple

from tines.core.codec import Reader
from tines.core.observation import NodeId
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.notes import Notes
from tines.robot.reports.moments import Moment
from tines.robot.reports.wire import Report, tag_of

STICK = "$stick"
"""In place of a peer. No member can have this name."""
_NOTES = "report/"


class Held(NamedTuple):
    report: Report
    made: Moment
    through: str
    """The name of whoever brought it."""
    news_serial: int
    """Since this serial it has said the same. It is 0 if no report is known to have said otherwise."""
    key_serial: int
    """Of the record whose key it was checked by, or 0."""


class Latest:
    """They are in memory, so a full disk stops none. `by_tag` has present members only."""

    def __init__(self, notes: Notes, members: Members, machine: Machine) -> None:
        self._notes, self._members, self._machine = notes, members, machine
        self.by_tag: dict[bytes, Held] = {}
        self._ids: dict[bytes, NodeId] = {}
        for key in notes.note_keys(_NOTES):
            data, made, *rest = notes.note(key)
            report = Report.read(Reader(bytes.fromhex(data)))
            self.by_tag[report.tag] = Held(report, Moment(*made), *rest)
        self._names: list[str] = []
        self._changes = -1
        self.heed_members()

    @property
    def fleet_size(self) -> int:
        return len(self._ids)

    def member(self, tag: bytes) -> NodeId | None:
        return self._ids.get(tag)

    def serial(self, tag: bytes) -> int:
        return held.report.serial if (held := self.by_tag.get(tag)) else 0

    def heed_members(self) -> bool:
        """Drop what would no longer be taken, and return whether the fleet or its keys have changed."""
        members = self._members
        if members.changes == self._changes and (members.keys or members.names == self._names):
            return False
        self._changes, self._names = members.changes, members.names
        self._ids = {tag_of(id): id for id in map(members.invite.fleet.node_id, self._names)}
        for tag, held in list(self.by_tag.items()):
            record = members.roster.robot(self._ids[tag]) if tag in self._ids else None
            if record and record.serial == held.key_serial:
                continue
            if (key_serial := self.check(held.report)) is None:
                del self.by_tag[tag]
            else:
                self.by_tag[tag] = held._replace(key_serial=key_serial)
        return True

    def check(self, report: Report) -> int | None:
        """Its `key_serial`, or None if it is not to be believed."""
        members = self._members
        if (member := self._ids.get(report.tag)) is None:
            return None
        if members.keys is None:
            return 0
        if (record := members.roster.robot(member)) is None or record.keys is None:
            return None
        if not report.signature:
            return None if members.upgrade.has_keys(member) or member == members.me else 0
        is_true = self._machine.verifies(record.keys.sign, report.signature, report.signed_bytes(member))
        return record.serial if is_true else None

    def keep(self, report: Report, made: Moment, through: str, key_serial: int) -> bool:
        """In place of the last. Returns whether it is news: the first, or one that says something else."""
        last = self.by_tag.get(report.tag)
        is_news = last is None or last.report.says != report.says
        news_serial = 0 if last is None else report.serial if is_news else last.news_serial
        self.by_tag[report.tag] = Held(report, made, through, news_serial, key_serial)
        return is_news

    def save(self) -> None:
        """Note those that differ from their notes, for the next flush."""
        wanted = {
            _NOTES + tag.hex(): [report.to_bytes().hex(), list(made), *rest]
            for tag, (report, made, *rest) in self.by_tag.items()
        }
        for key in {*wanted, *self._notes.note_keys(_NOTES)}:
            if self._notes.note(key) != wanted.get(key):
                self._notes.set_note(key, wanted.get(key))
