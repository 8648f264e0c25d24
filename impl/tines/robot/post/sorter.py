"""Opening the mail that comes for this robot and for its boards.

A letter is opened once, before it is stored and acked, and is kept as its envelope's annex. The first half of
a long message waits with none, and so is not shown. When the second comes, the head takes the letter and goes
to the end of the queue, past every reader's cursor, and the tail is closed. From then on it is one message.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial

from tines.core.ages import age_at
from tines.core.doubt import Doubt
from tines.core.envelope import Envelope, Part, envelope_of, is_envelope, is_manifest
from tines.core.events import NodeEvent, Stored
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.post import Filing, Unreadable
from tines.core.scribe import Cause
from tines.core.store import MailState
from tines.robot.files.door import Files
from tines.robot.host import NodeHost
from tines.robot.identity.keys import Keys
from tines.robot.inbox.desk import Inbox
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.halves import Halves
from tines.robot.post.letter import Letter
from tines.robot.post.sealing import Opener
from tines.robot.protocol import RESERVED
from tines.robot.store import RobotStore
from tines.robot.time.drawers import Drawer
from tines.robot.time.withholding import Withholding

_HALVES = Part.HEAD, Part.TAIL


class MailSorter:
    """It is the node's `Sorter`."""

    def __init__(
        self,
        store: RobotStore,
        members: Members,
        inbox: Inbox,
        files: Files,
        withholding: Withholding,
        machine: Machine,
    ) -> None:
        self._store, self._members, self._inbox, self._files = store, members, inbox, files
        self._withholding, self._now = withholding, machine.now
        self._halves = Halves(store)
        self._opener_of = machine.opener
        self._opener: tuple[Keys, Opener] | None = None
        self._joined: dict[ObservationId, ObservationId] = {}  # Since `with_joined`: heads, by their tails.

    def filing(self, mail: Observation) -> Filing | None:
        if not mail.topic.startswith(RESERVED):
            return None
        if not self.may_store(mail):
            raise Unreadable
        return self._filing(mail) if self._store.mail_state(mail.id) is None else None

    def may_store(self, mail: Observation) -> bool:
        return not (is_manifest(mail) and self._members.keys) or self._files.has_whole(mail)

    def doubting(self, mail: Observation, doubt: Doubt, now: int) -> AbstractContextManager[None]:
        return self._withholding.arriving(mail, Drawer.told(doubt), now)

    def with_joined(self, events: list[NodeEvent]) -> list[NodeEvent]:
        """The events of one poll, in which a tail that made its message whole is reported as that message."""
        if not self._joined:
            return events
        joined, self._joined = self._joined, {}
        stored = {event.id for event in events if isinstance(event, Stored)}
        heads = {tail: head for tail, head in joined.items() if head not in stored}
        return [replace(e, id=heads[e.id]) if isinstance(e, Stored) and e.id in heads else e for e in events]

    def open_held(self, host: NodeHost) -> None:
        """Open the mail for its boards that this robot took as a carrier, before it knew them for its own."""
        boards = filter(self._members.keeps, self._members.roster.entries())
        if held := [id for board in boards for id in self._unopened_for(board)]:
            with host.transaction():
                for id in held:
                    with suppress(Unreadable):
                        self._open_in_place(id, host)

    def _unopened_for(self, board: NodeId) -> Iterator[ObservationId]:
        store, now, serial = self._store, self._now(), 0
        while record := store.next_mail(now, serial, board):
            serial = record.serial
            if (mail := store.stored_mail(record.id, now)) and is_envelope(mail) and not store.annex(mail.id):
                yield mail.id

    def _open_in_place(self, id: ObservationId, host: NodeHost) -> None:
        mail = self._store.stored_mail(id, self._now())
        if mail and not self._store.annex(id) and (filing := self._filing(mail)):
            filing.finish()
            if filing.spent:
                host.node.done(filing.spent, self._now(), flush=False)

    def _filing(self, mail: Observation) -> Filing | None:
        assert mail.dest is not None
        members, envelope = self._members, envelope_of(mail)
        if mail.dest.to != members.me and not members.keeps(mail.dest.to):
            is_half = envelope is not None and envelope.part in _HALVES
            return Filing(partial(self._halves.add, mail, envelope)) if envelope and is_half else None
        if not (is_envelope(mail) or mail.sig or members.keys):
            return None  # Release 1.0 let the library send on these topics.
        if envelope is None:
            raise Unreadable
        if envelope.part in _HALVES:
            return self._filing_of_half(mail, envelope, mail.dest.to)
        return Filing(partial(self._file, mail, envelope, self.open(mail)))

    def _filing_of_half(self, half: Observation, envelope: Envelope, to: NodeId) -> Filing:
        # One half cannot be tried. Its ack would end the message, so it must at least be for these keys.
        entry = self._members.roster.entries().get(to)
        if entry is None or entry.serial != envelope.label.key or self._members.is_shut_out:
            raise Unreadable
        if (other_id := self._halves.other_half(half, envelope)) is None:
            return Filing(partial(self._file_half, half, envelope))
        if (other := self._store.stored_mail(other_id, self._now())) is None:
            return Filing(partial(self._file_orphan, half, envelope), spent=half.id)
        head, tail = (half, other) if envelope.part == Part.HEAD else (other, half)
        letter = self.open(head, tail)

        def finish() -> None:
            self._halves.add(half, envelope)
            self._file(self._join(head, tail), envelope, letter)
            self._inbox.note_closed(tail.id)
            self._explain(tail.id, Cause.JOINED)

        return Filing(finish, spent=tail.id, completes=True)

    def _file(self, mail: Observation, envelope: Envelope, letter: Letter) -> None:
        self._store.set_annex(mail.id, letter.to_bytes())
        self._inbox.take_whole(mail, envelope.label, letter)

    def _file_half(self, half: Observation, envelope: Envelope) -> None:
        self._halves.add(half, envelope)
        self._inbox.take_half(half, envelope.label)

    def _file_orphan(self, half: Observation, envelope: Envelope) -> None:
        """The other half has expired, or was given up."""
        self._halves.add(half, envelope)
        self._explain(half.id, Cause.JOINED)

    def _explain(self, id: ObservationId, cause: Cause) -> None:
        if self._store.scribe:
            self._store.scribe.explain(id, cause)

    def _join(self, head: Observation, tail: Observation) -> Observation:
        store, now = self._store, self._now()
        # They were made together, and each age is a lower bound.
        born = min(record.born for half in (head, tail) if (record := store.mail_record(half.id, now)))
        if store.mail_state(head.id) in (MailState.SPARE, MailState.RELEASED):
            self._explain(head.id, Cause.TAKEN_BACK)
            store.rewrite_mail(head, MailState.CARRIED)  # It now stands for the tail too.
        store.refile_mail(head.id, born, now)
        self._joined[tail.id] = head.id
        return head.with_age(age_at(born, now))

    def open(self, mail: Observation, tail: Observation | None = None) -> Letter:
        """Raises `Unreadable`."""
        if (keys := self._members.keys) is None:
            raise Unreadable
        if self._opener is None or self._opener[0] is not keys:
            self._opener = keys, self._opener_of(keys)
        letter = self._opener[1].open(mail, tail)
        if letter is None or letter.topic.startswith(RESERVED):
            raise Unreadable
        return letter
