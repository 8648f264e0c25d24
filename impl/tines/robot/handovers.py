"""What a robot remembers of mail for others beyond its state: who took it, and whether it was given up."""

from tines.core.observation import NodeId, ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.store import RobotStore

_NOTES_PER_SWEEP = 16
_CHECKS_PER_SWEEP = 4 * _NOTES_PER_SWEEP
FOR_ROOM = "it was only a spare by then, and the room was needed"
CANCELLED = "its sender has cancelled it"


class Handovers:
    """One note for each such message, which is swept away some time after its record has gone."""

    def __init__(self, store: RobotStore) -> None:
        self._store = store
        self._until_sweep = 1

    def taker(self, record: MailRecord) -> NodeId | None:
        """Who last took this mail, which is for another robot, from this one.

        A crash may lose the note of an ack but not the change of state, so delivery is told from the state:
        mail is closed either by its recipient's ack, or here, which is noted in the same transaction.
        """
        carrier, given_up = self._read(record.id)
        if record.state is MailState.CLOSED and not given_up:
            return record.to
        return None if carrier is None else bytes.fromhex(carrier)

    def was_given_up(self, mail: ObservationId) -> bool:
        """Whether it was closed here, and not by its recipient's ack."""
        return bool(self._read(mail)[1])

    def note_carrier(self, mail: ObservationId, peer: NodeId) -> None:
        """Record an ack from a robot that is not known to be the recipient."""
        self._write(mail, peer.hex(), given_up=False)

    def note_given_up(self, mail: ObservationId, cause: str = "") -> None:
        """Record that mail for another robot is being closed undelivered."""
        self._write(mail, self._read(mail)[0], given_up=cause or True)

    def note_held_again(self, mail: ObservationId) -> None:
        """Record that mail which was given up for room has its body back."""
        self._write(mail, self._read(mail)[0], given_up=False)

    def cause(self, mail: ObservationId) -> str | None:
        """Why it was given up, if that was noted."""
        return given_up if isinstance(given_up := self._read(mail)[1], str) else None

    def _read(self, mail: ObservationId) -> tuple[str | None, bool | str]:
        carrier, given_up = self._store.note(f"took/{mail.hex()}") or (None, False)
        return carrier, given_up

    def _write(self, mail: ObservationId, carrier: str | None, *, given_up: bool | str) -> None:
        self._store.set_note(f"took/{mail.hex()}", (carrier, given_up))
        self._until_sweep -= 1
        if self._until_sweep <= 0:
            self._sweep(mail)

    def _sweep(self, after: ObservationId) -> None:
        """Ids are hashes, so the next few notes are a random sample. Each new one pays for four checks."""
        self._until_sweep = _NOTES_PER_SWEEP
        keys = self._store.note_keys_after("took/", f"took/{after.hex()}", _CHECKS_PER_SWEEP)
        keys += self._store.note_keys_after("took/", "", _CHECKS_PER_SWEEP - len(keys))
        for key in dict.fromkeys(keys):
            if self._store.mail_state(bytes.fromhex(key.removeprefix("took/"))) is None:
                self._store.set_note(key, None)
