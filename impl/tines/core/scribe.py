"""What a journal of custody is told. The store says what changes, and whoever changes it says why."""

from enum import Enum
from typing import NamedTuple, Protocol

from .observation import NodeId, Observation, ObservationId
from .slip import Slip
from .store import MailState


class Cause(Enum):
    """Why a copy of mail moves. The values are stored, and `docs/audit.md` explains each."""

    WROTE = "wrote"
    TOOK = "took"
    STICK = "stick"
    FILE = "file"
    ADOPTED = "adopted"
    TAKEN_BACK = "taken_back"
    ACKED = "acked"
    ARRIVED = "arrived"
    RECEIPT = "receipt"
    CANCEL = "cancel"
    RECALLED = "recalled"
    CALLED_BACK = "called_back"
    DONE = "done"
    JOINED = "joined"
    EXPIRED = "expired"
    SHED = "shed"
    REMOVAL = "removal"
    UNSIGNED = "unsigned"
    UNEXPLAINED = "unexplained"


class PeerTime(NamedTuple):
    """What a peer's boot clock said in one contact. No contact spans a restart, so it names a run."""

    boot: bytes
    boot_ms: int
    heard_at: int


class MailChange(NamedTuple):
    """A row of a store's mail that has just been added, changed or removed."""

    id: ObservationId
    was: MailState | None
    now: MailState | None
    to: NodeId
    born: int
    """On the store's own clock."""
    lifetime_ms: int
    body: Observation | None = None


class Scribe(Protocol):
    """It may be called within a poll, and does not call the node."""

    def explain(
        self, id: ObservationId, cause: Cause, peer: NodeId | None = None, seen: PeerTime | None = None
    ) -> None:
        """This is why it is about to move, if it does."""

    def note_if_unmoved(self, id: ObservationId) -> None:
        """What was just explained is worth a line even if it moved nothing."""

    def hear_slip(self, slip: Slip) -> None:
        """A trusted one is about to take effect."""

    def explain_by_slip(self, id: ObservationId, slip: Slip, number: int) -> None:
        """It covers this mail, which has that number."""

    def note_slip_written(self, slip: Slip) -> None: ...
