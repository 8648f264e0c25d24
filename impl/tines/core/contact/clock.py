"""One contact's exchange of Time frames. `docs/time.md` has the rules."""

from typing import Protocol

from ..context import Context
from ..features import Feature
from ..observation import NodeId
from ..scribe import PeerTime
from ..wire import Time, encode
from .negotiation import UNKNOWN, Negotiation
from .outbox import Proposal
from .timing import Timing


class Timekeeper(Protocol):
    """Whoever has the clocks. It is called within a poll, and must not call the node."""

    def wants_time(self, peer: NodeId | None) -> bool:
        """With None, whether it does whoever the peer turns out to be."""

    def has_heard(self, peer: NodeId) -> bool:
        """Whether it remembers being told the time by this peer."""

    def tell(self, asks: bool) -> Time: ...

    def hear(self, time: Time, held_ms: int) -> None: ...

    def holds_facts(self) -> bool:
        """Whether some stamps may yet change."""

    def holds_mail(self) -> bool:
        """Whether a peer's time could show that some mail has expired."""


class ContactClock:
    """Most meetings need none, so a contact gets it on first use."""

    def __init__(
        self, context: Context, timing: Timing, negotiation: Negotiation, keeper: Timekeeper
    ) -> None:
        self._context = context
        self._timing = timing
        self._negotiation = negotiation
        self._keeper = keeper
        self._ask_at: int | None = None  # Set until the peer's time has been heard.
        self._asks_sent = 0
        self._owes_reply = False
        self._known_at = 0
        self._has_told_before = False
        self.peer_time: PeerTime | None = None

    @property
    def is_asking(self) -> bool:
        return self._ask_at is not None

    def ask(self) -> None:
        self._ask_at, self._asks_sent = self._context.now, 0
        self._negotiation.notices.want(Feature.TIME)

    def identify(self, peer: NodeId) -> None:
        self._known_at, self._has_told_before = self._context.now, self._keeper.has_heard(peer)

    def hear(self, time: Time, held_ms: int) -> None:
        # A measured path loses nothing, so two asks that cross answer each other.
        has_crossed = self._timing.path is not None and self._ask_at is not None and self._asks_sent > 0
        self._owes_reply |= time.asks and not has_crossed
        self._ask_at = None
        self._negotiation.notices.want(Feature.TIME)
        self._keeper.hear(time, held_ms)
        self.peer_time = PeerTime(time.boot, time.boot_ms, self._context.now - held_ms)

    def is_settled(self) -> bool:
        """Whether the peer's time has come, is not wanted, or is not to be expected."""
        negotiation = self._negotiation
        if self._ask_at is None or self._context.now >= self._give_up_at():
            return True
        if negotiation.notices.has_heard:
            return not negotiation.speaks(Feature.TIME)
        # Our notice went before our hello, so a peer with features would have replied to that first.
        return self._timing.path is None and negotiation.dialect is not UNKNOWN and not self._has_told_before

    def propose(self) -> Proposal | None:
        asks = self._ask_at is not None and self._ask_at <= self._context.now
        if not (asks or self._owes_reply) or not self._negotiation.speaks(Feature.TIME):
            return None
        asks &= not self._owes_reply

        def commit() -> None:
            self._owes_reply = False
            if asks:
                self._asks_sent += 1
                self._ask_at = self._timing.notice_again_at(self._asks_sent)

        return Proposal(encode(self._keeper.tell(asks)), commit)

    def add_timers(self, timers: list[int]) -> None:
        if self._ask_at is not None:
            timers += self._ask_at, self._give_up_at()

    def _give_up_at(self) -> int:
        """Silence from a peer that has the feature means only that the link is in trouble."""
        timing, has_feature = self._timing, self._has_told_before or self._negotiation.speaks(Feature.TIME)
        return self._known_at + timing.patience_ms + (timing.longest_wait_ms if has_feature else 0)
