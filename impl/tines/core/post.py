"""What a node asks of whoever can open private mail. By itself it takes and offers all mail as it is."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from .doubt import Doubt
from .observation import NodeId, Observation, ObservationId
from .store import MailRecord


class Unreadable(Exception):
    """The mail is to be opened here, and does not open."""


class Filing(NamedTuple):
    """What goes with storing a piece of mail, in the same flush."""

    finish: Callable[[], None]
    """Called once it is stored."""
    spent: ObservationId | None = None
    """Mail to close then, which may be this."""
    completes: bool = False
    """Whether other mail waits here for it. It then takes no more room, and no quota may keep it out."""


class Sorter(Protocol):
    def filing(self, mail: Observation) -> Filing | None:
        """For mail that is about to be stored. It changes nothing. Raises `Unreadable`."""

    def may_store(self, mail: Observation) -> bool:
        """False for a manifest whose file is not whole here."""

    def doubting(self, mail: Observation, doubt: Doubt, now: int) -> AbstractContextManager[None]:
        """If this copy is stored within it, its doubt goes with the same flush."""


class Router(Protocol):
    def may_give(self, record: MailRecord, peer: NodeId | None, *, is_wired: bool) -> bool:
        """Whether this peer may be offered it, as far as custody allows."""

    def needs_proof(self, record: MailRecord) -> bool:
        """Whether an ack from a peer that only says it is the recipient counts as a carrier's."""

    def doubt_of(self, id: ObservationId, now: int) -> Doubt | None:
        """What goes with the age of this mail."""

    def stand_in(self, record: MailRecord) -> Observation | None:
        """What its recipient is handed over a wire, if that is not the mail itself."""
