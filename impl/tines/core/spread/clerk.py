"""What a node that spreads mail asks of its owner. It is called within a poll, and must not call the node."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..observation import NodeId, Observation, ObservationId
from ..scribe import Scribe
from ..slip import Slip
from ..store import MailRecord, MailState


class KeptSlip(NamedTuple):
    mail: Observation
    """With its present age."""
    rests: bool


class Clerk:
    """This one is a library node's. It has no keys and no boards, and remembers nothing.

    What another notes must become durable with the store's next flush, or be lost with it.
    """

    mail_tracked: int | None = None
    """What the room for slips goes by, if not by the mail quota."""
    scribe: Scribe | None = None
    """Is told why mail moves, if a journal is kept."""

    def boards(self) -> Collection[NodeId]:
        """Those that are wired to this node."""
        return ()

    def keeper_of(self, board: NodeId) -> NodeId | None:
        return None

    def trusts(self, slip: Slip) -> bool:
        return False

    def may_carry(self, slip: Slip) -> bool:
        """Whether peers would still take one that was stored earlier."""
        return True

    def hear(self, slip: Slip) -> None:
        """A trusted slip for this node has come."""

    def note_slip(self, slip: Slip) -> None:
        """It is held from now on, whoever it is for. It may not be trusted."""

    def awaits(self, sender_mark: bytes, stream: bytes, number: int) -> bool:
        """Whether mail in the inbox is held up for want of this message."""
        return False

    def has_half(self, sender_mark: bytes, stream: bytes, number: int) -> bool:
        """Whether the inbox has one half of this message, and lacks the other."""
        return False

    def note_arrival(self, record: MailRecord) -> None:
        """Its recipient has acked it, and it is about to be closed."""

    def note_cancelled(self, id: ObservationId) -> None:
        """A cancel covers it, and it is about to be closed."""

    def note_shed(self, id: ObservationId, state: MailState) -> None:
        """A spare is about to go: a `SPARE` altogether, and a `RELEASED` body to make room."""

    def was_shed(self, id: ObservationId) -> bool:
        """Whether this stub is all that is left of a released copy that made room."""
        return False

    def has_arrived(self, stub: MailRecord) -> bool:
        """Whether this mail, for another node, was closed because it had."""
        return False

    def note_held_again(self, id: ObservationId) -> None:
        """Such a copy has its body back."""

    def kept_slips(self, now: int) -> Iterable[KeptSlip]:
        return ()

    def keep_slip(self, id: ObservationId, slip: KeptSlip | None, now: int) -> None:
        """None forgets it."""
