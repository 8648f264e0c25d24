"""Where is my message, and why?"""

from collections.abc import Iterator

from tines.common.units import format_duration
from tines.core.envelope import is_envelope
from tines.core.observation import Observation, ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.obstacles import Obstacles
from tines.robot.parts import Parts
from tines.robot.post.halves import Halves
from tines.robot.post.letter import read_letter
from tines.robot.protocol import Message, bytes_field
from tines.robot.sent.entry import Entry
from tines.robot.sent.outcome import Outcome
from tines.robot.views import content

_RECENT_MAIL = 1000
_NO_RECORD: Message = {"state": "closed", "taken_by": None, "withheld": False, "value": None}


class Whereabouts:
    """Make one for each reply."""

    def __init__(self, robot: Parts) -> None:
        self._robot, self._store, self._now = robot, robot.store, robot.machine.now()
        self._halves, self._obstacles = Halves(robot.store), Obstacles(robot)

    def held(self, after: tuple[int, int]) -> Iterator[tuple[Message, str]]:
        """All open mail and the latest that is closed, each with its cursor, which is a state and a serial.

        Going through the states in order misses no mail that moves forward meanwhile.
        A long message comes once, where the first of its halves does.
        """
        for state in (state for state in MailState if state >= after[0]):
            serial = after[1] if state == after[0] else 0
            if state is MailState.CLOSED:
                serial = max(serial, self._store.last_serial - _RECENT_MAIL)
            for record in self._store.mail_records(self._now, serial, state):
                if not record.expired(self._now):
                    parts = self._parts(record.id, record)
                    if all((state, record.serial) <= (part.state, part.serial) for part in parts):
                        entry = self._robot.sent.ledger.find(parts[0].id)
                        yield self._with_outcome(parts, entry), f"{state.value}:{record.serial}"

    def message(self, id: ObservationId) -> Message | None:
        """A closed one has lost its value, and a carrier knows only its sender."""
        parts = self._parts(id)
        entry = self._robot.sent.ledger.find(parts[0].id if parts else id)
        return self._with_outcome(parts, entry) if parts or entry else None

    def outcome(self, entry: Entry) -> Message:
        """Of mail that this robot sent."""
        outcome = Outcome(entry, self._robot.sent, self._robot.members)
        parts = self._parts(entry.id) if outcome.name == "pending" else None
        return outcome.fields(self._describe(parts, entry)["why"] if parts else None) | self._file(entry)

    def _file(self, entry: Entry) -> Message:
        if entry.file is None:
            return {}
        size, depot = entry.file.size, self._robot.files.in_use
        progress = {"arrived": 0, "carried": 0} | (depot.views.progress(entry.id) if depot else {})
        arrived = {"arrived": size} if entry.has_arrived else {}
        return {"file": bytes_field("name", entry.file.name) | {"size": size} | progress | arrived}

    def _with_outcome(self, parts: list[MailRecord], entry: Entry | None) -> Message:
        described = self._describe(parts, entry) if parts else dict(_NO_RECORD)
        if entry is None:
            return described
        members = self._robot.members
        fields = Outcome(entry, self._robot.sent, members).fields(described.get("why"))
        described.pop("topic", None)
        if parts and parts[0].state is MailState.INBOX and not parts[0].expired(self._now):
            del fields["why"]  # It may be withheld.
        return described | {"sender": members.name_of(members.me)} | fields | self._file(entry)

    def _parts(self, id: ObservationId, record: MailRecord | None = None) -> list[MailRecord]:
        """It and any other half that is here, the head first."""
        ids, store = self._halves.parts_of(id), self._store
        parts = (record if record and part == id else store.mail_record(part, self._now) for part in ids)
        return list(filter(None, parts))

    def _furthest_behind(self, parts: list[MailRecord]) -> MailRecord:
        """A message has got only as far as that one has."""
        if len(parts) == 1:
            return parts[0]
        return min(parts, key=lambda part: (part.state, not self._robot.handovers.was_given_up(part.id)))

    def _describe(self, parts: list[MailRecord], entry: Entry | None) -> Message:
        robot, now, record = self._robot, self._now, self._furthest_behind(parts)
        name_of, withholding = robot.members.name_of, robot.timeline.withholding
        mail = None if record.expired(now) else robot.store.get(record.id, now)
        taker = None if record.to == robot.node.id else robot.handovers.taker(record)
        unread = self._was_unread(record)
        taken_by = None if taker is None else name_of(taker)
        withheld = not record.expired(now) and withholding.why(record, now)
        if cause := robot.handovers.cause(record.id) or robot.review.condemns(record.id):
            why, mail = f"given up here, because {cause}", None
        elif withheld:
            why = f"withheld: {withheld}"
        elif mail and (wait_ms := robot.inbox.longest_wait_ms(record.id, now)) is not None:
            why = (
                f"held back until the message that {name_of(mail.observer)} sent before it on this topic "
                f"has come, for {format_duration(wait_ms)} more at most"
            )
        elif record.to == robot.node.id:
            why = _why_here(record, unread)
        elif record.state is MailState.CLOSED:
            why = self._why_closed(record, taken_by, awaits_receipt=bool(entry and entry.stream))
        else:
            of_file = robot.files.in_use and robot.files.depot.views.why(record.id)
            why = of_file or self._obstacles.why(record, taker, mail.observer if mail else None)
        if len(parts) == 1 and self._halves.pair_of(record.id):
            is_waiting = record.state is MailState.INBOX and not (withheld or unread)
            why = f"half of a long message: {'waiting for the other half' if is_waiting else why}"
        return {
            "id": parts[0].id.hex(),
            "to": name_of(record.to),
            "state": record.state.name.lower(),
            "taken_by": taken_by,
            "remaining_ms": max(0, withholding.left_ms(record, now)),
            "withheld": bool(withheld),
            "expired_unread": bool(unread),
            "why": why,
            "sender": None if mail is None else name_of(mail.observer),
            **self._content(mail),
            **robot.files.describe(record.id),
        }

    def _why_closed(self, record: MailRecord, taken_by: str | None, *, awaits_receipt: bool) -> str:
        to = self._robot.members.name_of(record.to)
        if self._robot.handovers.was_given_up(record.id):
            return "given up here" + (f", after {taken_by} took a copy" if taken_by else "")
        if awaits_receipt:
            return f"handed to {to}, whose receipt has yet to come"
        return f"reached {to}'s inbox, where it may not have been read"

    def _content(self, mail: Observation | None) -> Message:
        if mail and not is_envelope(mail):
            return content(mail)
        if mail and (annex := self._store.annex(mail.id)):
            letter = read_letter(annex)
            return bytes_field("topic", letter.topic) | bytes_field("value", letter.value)
        return {"topic": None, "value": None}

    def _was_unread(self, record: MailRecord) -> bool | None:
        if record.to != self._robot.node.id or not record.expired(self._now):
            return False
        return record.state is MailState.INBOX or self._robot.expiries.was_unread(record)


def _why_here(record: MailRecord, unread: bool | None) -> str:
    if unread is None:
        return "it arrived here, and has expired"
    if unread:
        return "expired unread: it reached the inbox, and was never done"
    return "waiting for `tines done`" if record.state is MailState.INBOX else "done"
