"""Which request made which mail, so that a send that is tried again makes no second message."""

from tines.core.observation import ObservationId
from tines.robot.store import RobotStore

_TOKENS = 4096


class SendTokens:
    """The tokens of the latest sends, in a ring of notes."""

    def __init__(self, store: RobotStore) -> None:
        self._store = store
        self._read: dict[str, str] | None = None

    def note(self, token: str, mail: ObservationId) -> None:
        """Record which mail a request made, in place of the oldest such record."""
        slot = self._store.note("sent") or 0
        self._store.set_note(f"sent/{slot:04}", (token, mail.hex()))
        self._store.set_note("sent", (slot + 1) % _TOKENS)

    def find(self, token: str) -> str | None:
        """The id of the mail that it made. The notes are read once for each batch of requests."""
        if self._read is None:
            self._read = dict(self._store.note(key) for key in self._store.note_keys("sent/"))
        return self._read.get(token)

    def end_batch(self) -> None:
        """A flush has kept the batch's notes, or lost them."""
        self._read = None
