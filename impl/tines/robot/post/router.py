"""Who may be handed what mail. A board has no keys, so what it can read stays on its keeper's wire."""

from tines.core.doubt import Doubt
from tines.core.envelope import is_envelope, is_manifest
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.store import MailRecord
from tines.robot.files.door import Files
from tines.robot.inbox.desk import Inbox
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.post.letter import read_letter
from tines.robot.store import RobotStore
from tines.robot.time.drawers import Drawers


class MailRouter:
    """It is the node's `Router`."""

    def __init__(
        self,
        store: RobotStore,
        members: Members,
        inbox: Inbox,
        files: Files,
        drawers: Drawers,
        machine: Machine,
    ) -> None:
        self._store, self._members, self._inbox, self._files = store, members, inbox, files
        self._drawers, self._now = drawers, machine.now

    def may_give(self, record: MailRecord, peer: NodeId | None, *, is_wired: bool) -> bool:
        members = self._members
        if members.keys is None:
            return True
        mail = self._store.stored_mail(record.id, self._now())
        if mail and is_manifest(mail):
            return self._files.is_whole_at(peer, record.id)
        is_sealed = mail is not None and is_envelope(mail)
        # A robot may have taken the name of the board that it was written for.
        if peer not in (None, record.to) or members.roster.robot(record.to):
            return not self._stays_here(record, is_sealed)
        if is_wired and peer and members.keeps(peer):
            is_readable = not is_sealed or self._store.annex(record.id) is not None
            return is_readable and self._inbox.may_give_to_board(record)
        # It may be the board, which would take an envelope that it cannot read.
        is_board = record.to in members.roster.entries()
        return not (self._stays_here(record, is_sealed) or (is_board and is_sealed))

    def needs_proof(self, record: MailRecord) -> bool:
        # Whoever can open an envelope has keys, whether or not this robot has heard so.
        return self._members.keys is not None and self._is_sealed(record)

    def doubt_of(self, id: ObservationId, now: int) -> Doubt | None:
        record = self._store.mail_record(id, now) if self._drawers.may_have_any else None
        return self._drawers.of(record).doubt if record else None

    def stand_in(self, record: MailRecord) -> Observation | None:
        store = self._store
        mail = store.stored_mail(record.id, self._now()) if self._members.keeps(record.to) else None
        if mail is None or not is_envelope(mail) or (annex := store.annex(mail.id)) is None:
            return None
        letter = read_letter(annex)
        return Observation(mail.observer, mail.seq, mail.age_ms, None, letter.topic, letter.value, mail.dest)

    def stays_here(self, record: MailRecord) -> bool:
        """Whether it goes to no carrier."""
        return self._stays_here(record, self._is_sealed(record))

    def _stays_here(self, record: MailRecord, is_sealed: bool) -> bool:
        members = self._members
        if members.keeps(record.to):
            return members.upgrade.is_ready(members.me) or is_sealed
        # Plain mail has an annex only if it was written here, for a board that was wired here then.
        return not is_sealed and self._store.annex(record.id) is not None

    def _is_sealed(self, record: MailRecord) -> bool:
        mail = self._store.stored_mail(record.id, self._now())
        return mail is not None and is_envelope(mail)
