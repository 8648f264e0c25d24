"""What goes in the journal. It has ids, names, states and times, and never a topic, a value or a file's name.

The states are the store's own word, so a change that nobody explains has a line all the same.
"""

from hashlib import blake2s
from typing import TYPE_CHECKING

from tines.common.version import VERSION
from tines.core.envelope import Part, envelope_of
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.scribe import Cause, MailChange, PeerTime
from tines.core.slip import Slip
from tines.core.store import MailRecord, MailState, best_effort
from tines.robot.journal.book import Book
from tines.robot.journal.file import JournalFile
from tines.robot.journal.lapse import HEAD
from tines.robot.protocol import Message
from tines.robot.sent.entry import Entry
from tines.robot.sent.outcome import Outcome

if TYPE_CHECKING:
    from tines.robot.parts import Parts

_STATES = {None: None} | {state: state.name.lower() for state in MailState}
_PARTS: dict[int, str] = {Part.HEAD: "head", Part.TAIL: "tail", Part.FILE: "file"}
_ENDINGS = Cause.EXPIRED, Cause.SHED, Cause.UNSIGNED, Cause.RECEIPT, Cause.CANCEL
_SLIP_BYTES = 8

Why = tuple[Cause, Message]
"""With the fields that say on whose word."""
_NO_WHY: Why = Cause.UNEXPLAINED, {}


class JournalScribe:
    """It is the node's `Scribe`, and the store's."""

    def __init__(self, robot: "Parts", file: JournalFile, boot: bytes, *, running: bool) -> None:
        self._robot, self._store, self._members = robot, robot.store, robot.members
        self._now = robot.machine.now
        self._why: dict[ObservationId, Why] = {}
        self._unused: Why | None = None  # The last that was given, until a line has it.
        self._taken_out: tuple[MailChange, Why] | None = None  # It may be about to be put back.
        self._slip: Slip | None = None
        self._outcomes: list[Message] = []
        self._slips_written: list[Message] = []
        self._shown: set[ObservationId] = set()
        run, start = f"{robot.machine.random_bits(64):016x}", self._start(boot, running)
        self._book = Book(robot.store, file, run, start, self._time, robot.machine.log)
        if running or start["store"] != "kept":  # A command that changes nothing leaves no line.
            self._book.begin()

    def stop(self) -> None:
        """After the last flush."""
        if self._book.has_begun:
            with best_effort():
                self._book.add_aside({"step": "stop", "held": self._count_held()})

    # Why mail moves

    def explain(
        self, id: ObservationId, cause: Cause, peer: NodeId | None = None, seen: PeerTime | None = None
    ) -> None:
        word = self._peer(peer) if peer else {}
        if seen:
            word["seen"] = seen.boot.hex(), seen.boot_ms, self._now() - seen.heard_at
        self._why[id] = self._unused = cause, word

    def note_if_unmoved(self, id: ObservationId) -> None:
        self._why.pop(id, None)
        if (why := self._unused) and (record := self._store.mail_record(id, self._now())):
            state, born = record.state, self._store.time_at(record.born)
            self._add_move(MailChange(id, state, state, record.to, born, record.lifetime_ms), why)

    def hear_slip(self, slip: Slip) -> None:
        self._slip = slip

    def explain_by_slip(self, id: ObservationId, slip: Slip, number: int) -> None:
        word = self._word_of(slip) | {"mark": slip.mark(number).name.lower()}
        self._why[id] = Cause.CANCEL if slip.is_cancel else Cause.RECEIPT, word

    def explain_expiry(self, record: MailRecord) -> None:
        """It is about to be purged."""
        self._why[record.id] = Cause.EXPIRED, {}

    def note_slip_written(self, slip: Slip) -> None:
        self._slips_written.append({"step": "slip", "slip": slip.mail.id[:_SLIP_BYTES].hex()})

    # What programs are told

    def note_outcome(self, entry: Entry) -> None:
        """Its row has just been written."""
        robot = self._robot
        outcome = Outcome(entry, robot.sent, self._members)
        if outcome.name == "pending" and not entry.is_called_back:
            return
        told, off_ms = (
            outcome.fields(None),
            robot.timeline.withholding.missed_since(entry.mail_serial).sure_ms,
        )
        claims = {
            "unread": told["expired_unread"],
            "never_left": entry.never_left or (outcome.name == "expired" and not told["may_have_arrived"]),
            "recalled": entry.is_called_back,
        }
        self._outcomes.append(
            {"step": "outcome", "id": entry.id.hex(), "to": told["to"], "outcome": told["outcome"]}
            | {"age": self._time() - entry.born + off_ms, "life": entry.lifetime_ms}
            | {name: True for name, holds in claims.items() if holds}
            | self._word_for(entry)
        )

    def note_shown(self, id: ObservationId) -> None:
        """Mail is shown each time that the inbox is read, so only the first in a run has a line."""
        if id not in self._shown:
            self._shown.add(id)
            self._book.add_aside({"step": "shown", "id": id.hex()})

    def note_reply(self, request: Message, reply: Message) -> None:
        """It is about to go to the program. That to a retry may be of a message from long ago."""
        if request["op"] == "done" and "id" in reply:
            self._shown.discard(bytes.fromhex(reply["id"]))
            self._book.add_aside({"step": "confirmed", "id": reply["id"], "request": "done"})
        elif request["op"] == "send" and not request.get("retry"):
            for id in (one["id"] for one in reply.get("sent", ()) if "id" in one):
                self._book.add_aside({"step": "confirmed", "id": id, "request": "send"})

    # What the store does

    def note_change(self, change: MailChange) -> None:
        why, taken_out = self._why.pop(change.id, _NO_WHY), self._taken_out
        if (
            taken_out and taken_out[0].id == change.id
        ):  # A store changes some copies by taking them out first.
            self._taken_out = None
            change, why = change._replace(was=taken_out[0].was), taken_out[1] if why is _NO_WHY else why
        self._settle()
        if change.now is None and why[0] not in _ENDINGS:
            self._taken_out = change, why
        elif change.was is not change.now:
            self._add_move(change, why)

    def write_back(self) -> None:
        """A copy of the file may end at any line, so each goes after those that bear it out."""
        self._settle()
        for step in (*self._outcomes, *self._slips_written):
            self._book.add_step(step)
        self._outcomes, self._slips_written = [], []
        self._book.write_back()

    def note_commit(self) -> None:
        self._why, self._slip = {}, None
        self._book.note_commit()

    def forget(self) -> None:
        self._why, self._slip, self._taken_out = {}, None, None
        self._outcomes, self._slips_written = [], []
        self._book.forget()

    def _settle(self) -> None:
        if taken_out := self._taken_out:
            self._taken_out = None
            self._add_move(*taken_out)

    def _add_move(self, change: MailChange, why: Why) -> None:
        id, was, now, to, born, lifetime_ms, body = change
        (cause, word), age_ms = why, self._time() - born
        if was is MailState.CLOSED and cause is Cause.EXPIRED and age_ms > lifetime_ms:
            return  # The end of a stub.
        if was is None and why is _NO_WHY and body and body.observer == self._members.me:
            cause = Cause.WROTE
        if why is self._unused:
            self._unused = None
        if was is not now:
            self._shown.discard(id)
        self._book.add_step(
            {"step": cause.value, "id": id.hex(), "was": _STATES[was], "now": _STATES[now]}
            | (self._origin(body) if body and was is None else {})
            | {"to": self._members.name_of(to), "age": age_ms, "life": lifetime_ms}
            | word
        )

    # Fields

    def _time(self) -> int:
        return self._store.time_at(self._now())

    def _count_held(self) -> int:
        return sum(map(self._store.count_mail, (MailState.CARRIED, MailState.INBOX)))

    def _start(self, boot: bytes, running: bool) -> Message:
        invite, head = self._members.invite, self._store.note(HEAD)
        reading = self._robot.machine.read_clocks()
        if head is None or head[2]:
            store = "lapsed" if head else "first"
        else:
            store = "restored" if self._robot.host.may_be_a_copy else "kept"
        return {
            "step": "start",
            "fleet": invite.fleet.name,
            "fleet_mark": blake2s(invite.fleet.id, person=b"journal", digest_size=8).hexdigest(),
            "robot": invite.name,
            "robot_id": invite.node_id.hex(),
            "release": VERSION,
            "service": running,
            "boot": boot.hex(),
            "boot_ms": reading.boot_ms,
            "wall_ms": reading.wall_ms,
            "store": store,
            "after": head and head[:2],
            "held": self._count_held(),
            "records": self._store.counts().mail_records,
        }

    def _origin(self, mail: Observation) -> Message:
        fields, envelope = {"from": self._members.name_of(mail.observer)}, envelope_of(mail)
        if envelope and envelope.part in _PARTS:
            fields["part"] = _PARTS[envelope.part]
            if envelope.part == Part.HEAD:
                fields["tail"] = envelope.tail_id.hex()
        return fields

    def _peer(self, peer: NodeId) -> Message:
        name: Message = {"peer": self._members.name_of(peer)}
        return name | {"board": True} if self._members.is_board(peer) else name

    def _word_of(self, slip: Slip) -> Message:
        return self._peer(slip.mail.observer) | {"slip": slip.mail.id[:_SLIP_BYTES].hex()}

    def _word_for(self, entry: Entry) -> Message:
        """The ack or the receipt that gives it its mark, if one is being heard."""
        slip, (cause, word) = self._slip, self._why.get(entry.id, _NO_WHY)
        if cause is Cause.ACKED and entry.stream is None:
            return word
        is_about_it = slip and (slip.recipient, slip.stream) == (entry.to, entry.stream)
        return self._word_of(slip) if slip and is_about_it and slip.mark(entry.number) is entry.mark else {}
