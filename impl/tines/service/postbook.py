"""What the service remembers about mail beyond its state: who took it, and which request made it."""

from tines.core.observation import NodeId, ObservationId
from tines.core.store import MailRecord, MailState
from tines.service.store import RobotStore

_TOKENS = 4096
_RECEIPTS_PER_SWEEP = 16


class Postbook:
    """Receipts and the tokens of recent sends, both as notes, and both bounded."""

    def __init__(self, store: RobotStore) -> None:
        self._store = store
        self._until_sweep = 1

    def taker(self, record: MailRecord) -> NodeId | None:
        """Who last took this mail, which is for another robot, from this one.

        A crash may lose the note of an ack but not the change of state, so delivery is told from the state:
        mail is closed either by its recipient's ack, or here, which is noted in the same transaction.
        """
        carrier, given_up = self._receipt(record.id)
        if record.state is MailState.CLOSED and not given_up:
            return record.to
        return None if carrier is None else bytes.fromhex(carrier)

    def note_carrier(self, mail: ObservationId, peer: NodeId) -> None:
        """Record an ack from a robot other than the recipient."""
        self._note_receipt(mail, peer.hex(), given_up=False)

    def note_given_up(self, mail: ObservationId) -> None:
        """Record that mail for another robot is being closed undelivered."""
        self._note_receipt(mail, self._receipt(mail)[0], given_up=True)

    def note_token(self, token: str, mail: ObservationId) -> None:
        """Record which mail a request made, in place of the oldest such record."""
        slot = self._store.note("sent") or 0
        self._store.set_note(f"sent/{slot:04}", (token, mail.hex()))
        self._store.set_note("sent", (slot + 1) % _TOKENS)

    def tokens(self) -> dict[str, str]:
        """The id of the mail that each recent token made."""
        return dict(self._store.note(key) for key in self._store.note_keys("sent/"))

    def _receipt(self, mail: ObservationId) -> tuple[str | None, bool]:
        carrier, given_up = self._store.note(f"took/{mail.hex()}") or (None, False)
        return carrier, given_up

    def _note_receipt(self, mail: ObservationId, carrier: str | None, *, given_up: bool) -> None:
        self._store.set_note(f"took/{mail.hex()}", (carrier, given_up))
        self._until_sweep -= 1
        if self._until_sweep <= 0:
            self._sweep(f"took/{mail[:1].hex()}")

    def _sweep(self, prefix: str) -> None:
        # Ids are hashes, so this is a random 256th of the receipts, and each new one pays for a few checks.
        keys = self._store.note_keys(prefix)
        for key in keys:
            if self._store.mail_state(bytes.fromhex(key.removeprefix("took/"))) is None:
                self._store.set_note(key, None)
        self._until_sweep = max(_RECEIPTS_PER_SWEEP, len(keys) // 4)
