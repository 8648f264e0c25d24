"""One contact's parts for spreading mail. Most meetings need none, so they are made on first use."""

from collections.abc import Callable

from ..contact.negotiation import BASIC, SYNC
from ..contact.outbox import Proposal
from ..contact.state import ContactState
from ..features import Feature
from ..observation import ObservationId
from .choosing import Chooser
from .naming import Namer
from .places import Manner
from .shared import Shared
from .stall import Stall


class ContactDealings:
    def __init__(
        self, shared: Shared, contact: ContactState, is_bid_for: Callable[[ObservationId], bool]
    ) -> None:
        self._shared = shared
        self._contact = contact
        self.namer = Namer(shared, contact, is_bid_for)
        self.chooser = Chooser(shared, contact)
        self.stall = Stall(shared, contact)
        self._asked_at: int | None = None
        self._decide_at: int | None = None  # Set while the peer's notice is awaited.

    def stage(self) -> Manner:
        """Put on offer what is next."""
        contact, custody = self._contact, self._shared.custody
        was_waiting, manner = self._decide_at is not None, self._manner()
        self.chooser.stage()
        self.namer.stage(manner)
        if contact.peer is None and contact.timing.is_far and not contact.timing.is_on_radio:
            custody.offer(contact)  # It may be the recipient, and asking would cost a round trip.
        elif manner is Manner.BASIC:
            if was_waiting:
                contact.mail.cursor.look_again()
            self.stall.stage()
            custody.offer(contact, self.stall.allows)
        else:
            contact.mail.cursor.stand_aside()
        return manner

    def is_quiet(self) -> bool:
        return self._decide_at is None and self.namer.is_quiet() and self.chooser.is_quiet()

    def propose(self, mtu: int) -> Proposal | None:
        return self.namer.propose(mtu)

    def propose_reply(self, mtu: int) -> Proposal | None:
        return self.chooser.propose(mtu)

    def add_timers(self, timers: list[int]) -> None:
        timers += (at for at in (self._decide_at, self.stall.try_at) if at is not None)
        self.namer.add_timers(timers)
        self.chooser.add_timers(timers)

    def _manner(self) -> Manner:
        context, negotiation, timing = self._shared.context, self._contact.negotiation, self._contact.timing
        self._decide_at = None
        if negotiation.notices.has_heard or Feature.SPREAD not in context.features:
            return Manner.NAMED if negotiation.speaks(Feature.SPREAD) else Manner.BASIC
        if self._asked_at is None:
            if not self._shared.stock.flows:
                return Manner.UNDECIDED
            self._asked_at = context.now
            negotiation.notices.want(Feature.SPREAD)
        # A notice that went before our hello would have been replied to before that was.
        was_passed_over = (
            not timing.path and negotiation.dialect is SYNC and self._asked_at == timing.opened_at
        )
        decide_at = self._asked_at + (timing.longest_wait_ms if timing.path else timing.retry_ms)
        if negotiation.dialect is BASIC or was_passed_over or context.now >= decide_at:
            return Manner.BASIC
        self._decide_at = decide_at
        return Manner.UNDECIDED
