"""Which optional features one peer speaks, and when it is next told of ours. `docs/sync.md` has the rules.

Ask `speaks` before sending anything that a peer might not know. Features are announced in a notice.

Sync is the exception that 1.0 fixed on the wire. It is found out through the beacon, the frame that a
contact sends at intervals: a hello, then a Digest to a peer with sync and a Summary to one without.
On a measured path there is no 1.0 node to be spared a Digest, so a new contact opens with one.
"""

from enum import Enum, auto
from functools import cache

from ..context import Context
from ..features import Feature, Notice
from ..wire import encode
from .outbox import Proposal
from .timing import Timing

_DIGEST_TRIES = 3
_FIRST_REPEATED_HELLO = 16
_RETRIES_AWAITED = 8  # Time for four asks.
_NO_FEATURES: frozenset[int] = frozenset()


class Beacon(Enum):
    HELLO = auto()
    DIGEST = auto()
    SUMMARY = auto()


class Dialect(Enum):
    """How facts are compared with this peer."""

    UNKNOWN = auto()
    BASIC = auto()
    SYNC = auto()


# Before Python 3.12, finding a member through its class costs as much as a call or two.
HELLO, DIGEST, SUMMARY = Beacon
UNKNOWN, BASIC, SYNC = Dialect


@cache
def _announced(features: frozenset[int], has_path: bool) -> frozenset[int]:
    return features - ({Feature.SYNC} if has_path else {Feature.SYNC, Feature.COMPANY})


class Negotiation:
    def __init__(self, context: Context, timing: Timing, has_waited: bool) -> None:
        self._context = context
        self._limits = context.limits
        self._timing = timing
        self.notices = Notices(context, timing, _announced(context.features, timing.path is not None))
        self.dialect = UNKNOWN
        self._beacon_at = context.now
        self._summaries_sent = 0  # Hellos count.
        self._next_hello = _FIRST_REPEATED_HELLO
        # Above 0 only while the peer is not known to speak sync. After a wait for its turn a contact opens
        # with a hello, which asks the peer for the Digest that went unheard.
        self._digests_to_try = _DIGEST_TRIES if timing.path and context.has_sync and not has_waited else 0
        self._echoes_left = _DIGEST_TRIES
        self._sync_heard_at = 0
        self._digest_heard_at: int | None = None
        self._digest_sent_at = context.now

    def speaks(self, feature: int) -> bool:
        """Whether both ends have this feature, as far as this one knows."""
        return self.dialect is SYNC if feature == Feature.SYNC else feature in self.notices.shared

    def hear_hello(self) -> None:
        if self.dialect is SYNC:
            self.beacon_now()  # It has forgotten the contact.
        elif self._digests_to_try == 0:
            self._digests_to_try = 1 if self.dialect is BASIC else _DIGEST_TRIES
            self.beacon_now()

    def hear_summary(self) -> None:
        """One that is no hello."""
        # On a slow link a peer falls back before our Digest reaches it. Following it there would flap.
        spoke_lately = self._context.now - self._sync_heard_at <= 2 * self._limits.digest_ms
        if self.dialect is SYNC and spoke_lately:
            return
        if self.dialect is not BASIC:
            self.beacon_now()
        self.dialect, self._digests_to_try = BASIC, 0

    def hear_sync_frame(self) -> None:
        self._sync_heard_at = self._context.now
        if self.dialect is not SYNC:
            # A Digest that is already on its way need not be repeated: `hear_digest` covers its loss.
            on_its_way = 0 < self._digests_to_try < _DIGEST_TRIES
            self._beacon_in(self._timing.digest_ms if on_its_way else 0)
            self.dialect, self._digests_to_try = SYNC, 0

    def hear_digest(self) -> None:
        now, last = self._context.now, self._digest_heard_at
        if self._timing.path:
            # The two then share an exchange, and a peer that does count silence keeps the contact.
            since_ms, usual_ms = now - self._digest_sent_at, self._limits.idle_ms // 2
            if since_ms >= usual_ms and since_ms >= self._timing.repeat_ms(usual_ms):
                self.beacon_now()
        elif last is not None and now - last < self._limits.summary_ms and self._echoes_left:
            self._echoes_left -= 1  # A peer that repeats its Digest early has not heard ours.
            self.beacon_now()
        self._digest_heard_at = now

    def hear_new_nonce(self) -> None:
        """On a measured path, this is all that shows that the peer has forgotten the contact."""
        if self._timing.path:
            self.beacon_now()

    def beacon_now(self) -> None:
        self._beacon_in(0)

    def due_beacon(self) -> Beacon | None:
        if self._beacon_at > self._context.now:
            return None
        if self.dialect is SYNC or self._digests_to_try > 0:
            return DIGEST
        # A hello goes again now and then, in case falling back was a mistake.
        is_hello = self.dialect is UNKNOWN or self._summaries_sent + 1 >= self._next_hello
        return HELLO if is_hello and self._context.has_sync else SUMMARY

    def sent(self, beacon: Beacon) -> None:
        timing = self._timing
        if beacon is DIGEST:
            self._digest_sent_at = self._context.now
        if self.dialect is SYNC:
            self._beacon_in(timing.digest_ms)
        elif beacon is DIGEST:
            self._digests_to_try -= 1
            if self._digests_to_try == 0:
                self.dialect = BASIC
            self._beacon_in(timing.repeat_ms(self._limits.retry_ms))
        else:
            self._summaries_sent += 1
            while self._next_hello <= self._summaries_sent:
                self._next_hello *= 2
            self._beacon_in(timing.repeat_ms(self._limits.summary_ms))

    def add_timers(self, timers: list[int]) -> None:
        timers.append(self._beacon_at)
        if self.notices.ask_at is not None:
            timers.append(self.notices.ask_at)

    def _beacon_in(self, wait_ms: int) -> None:
        self._beacon_at = self._context.now + wait_ms


class Notices:
    """The exchange of `model/Features.tla`. With nothing to announce, a node behaves as 1.0 does."""

    def __init__(self, context: Context, timing: Timing, ours: frozenset[int]) -> None:
        self._context = context
        self._timing = timing
        self._ours = ours
        self.shared = _NO_FEATURES
        self.ask_at: int | None = None  # Set from the first `want` until the peer's notice has been heard.
        if ours and timing.path and timing.is_on_radio and timing.path.channel is None:
            self.ask_at = context.now  # A board needs ours to ask the time, and is awake meanwhile.
        self.has_heard = False
        self.peer_carries = True
        self._asks_sent = 0
        self._awaited_until: int | None = None
        self._owes_reply = False

    def want(self, feature: int) -> None:
        """There is now a use for this feature, so find out whether the peer has it."""
        if feature in self._ours and self.ask_at is None and not self.has_heard:
            self.ask_at = self._context.now

    def doubt_that_peer_carries(self) -> None:
        """Until its notice says that it does."""
        self.peer_carries &= self.has_heard

    def awaits(self, feature: int) -> bool:
        """For what should not go without this feature: whether the peer may yet say that it has it."""
        if self.has_heard or feature not in self._ours:
            return False
        now, timing = self._context.now, self._timing
        if self._awaited_until is None:
            off_path_ms = _RETRIES_AWAITED * self._context.limits.retry_ms
            self._awaited_until = now + (timing.longest_wait_ms if timing.path else off_path_ms)
            self.ask_at, self._asks_sent = now, 0
        return now < self._awaited_until

    def hear(self, notice: Notice) -> None:
        if self._ours:
            self.has_heard, self.peer_carries = True, notice.carries
            self.shared, self.ask_at = self._ours & notice.features, None
            self._owes_reply |= notice.asks

    def propose(self) -> Proposal | None:
        asks = self.ask_at is not None and self.ask_at <= self._context.now
        if not (asks or self._owes_reply):
            return None
        notice = Notice(self._ours, asks, self._context.carries)
        return Proposal(encode(notice.to_ack(self._context.me)), self._sent)

    def _sent(self) -> None:
        self._owes_reply = False
        if self.ask_at is not None:
            self._asks_sent += 1
            self.ask_at = self._timing.notice_again_at(self._asks_sent)
