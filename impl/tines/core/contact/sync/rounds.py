"""When to search for what one peer lacks, and how fast."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...context import Context
from ...observation import NodeId, ObservationId
from ...wire import Digest
from ..timing import Timing
from .coverage import Coverage
from .digests import PeerDigest, either_is_selective, keep_alike
from .question import Question
from .search import Search
from .sweep import Sweep

if TYPE_CHECKING:
    from .board import BoardRounds

_REFRESH_MS = 300_000  # Of the bookmark, in a contact that lasts.
_WORTH_A_SWEEP = 256


class Rounds:
    def __init__(
        self,
        context: Context,
        timing: Timing,
        coverage: Coverage | None,
        is_going: Callable[[ObservationId], bool],
    ) -> None:
        self._context = context
        self._limits = context.limits
        self._timing = timing
        self._coverage = coverage
        self._is_going = is_going
        self.board: BoardRounds | None = None
        self._search: Search | Sweep | None = None  # The round under way.
        self._sweep_to = 0  # A sweep is wanted until the peer is accounted for up to this serial.
        self._sweep_at = context.now
        self._refresh_at = context.now + _REFRESH_MS
        self._is_wanted = True
        self._start_at = self._recheck_at = context.now
        self._recheck_ms = context.limits.summary_ms
        self._has_sent_facts = False  # After that, a count of 0 in the peer's Digest may be out of date.
        self._asked_at = self._pack_heard_at = context.now - timing.retry_ms

    @property
    def ids_on_offer(self) -> int:
        """How many facts the round has asked about, with no answer yet."""
        return self._search.ids_on_offer if self._search else 0

    def is_pending(self) -> bool:
        """Whether a round is under way or wanted, so that any change to the store may matter."""
        return self._search is not None or self._is_wanted or self._sweep_to > 0

    @property
    def asks_first(self) -> bool:
        """Whether the round's facts each cost a round trip before they can be packed."""
        return not (self._search and self._search.peer_is_empty)

    def serve_board(self, board: NodeId, coverage: Coverage) -> None:
        from .board import BoardRounds

        self.board = BoardRounds(self._context, self._timing, coverage, board)

    def want(self) -> None:
        """Something was left out, which only a round will find again."""
        self._is_wanted = True

    @property
    def is_wanted(self) -> bool:
        return self._is_wanted

    def put_off(self, until: int) -> None:
        self._start_at = until

    def call_off(self) -> None:
        """What the peer lacks is known, and seen to."""
        self._is_wanted = False

    def want_sweep(self, serial: int) -> None:
        if self._timing.is_on_radio and not self._sweep_to:  # The last facts may yet be broadcast.
            self._sweep_at = self._context.now + self._timing.patience_ms
        self._sweep_to = max(self._sweep_to, serial)

    def restart(self) -> None:
        if self._search is not None and self._search.peer_is_empty and self._has_sent_facts:
            self._start_at = self._context.now  # Once in a contact at most: the next round offers first.
        self.abandon()
        self.want()

    def abandon(self) -> None:
        self._search, self._sweep_to = None, 0
        if self._coverage:
            self._coverage.abandon()

    def note_facts_sent(self) -> None:
        self._has_sent_facts = True

    def note_pack_heard(self) -> None:
        """Many facts from the peer are better offered back when they stop than in the next contact."""
        self._pack_heard_at = now = self._context.now
        coverage = self._coverage
        if coverage and coverage.leaves_bookmarks and coverage.held is not None:
            last = coverage.log.last_serial
            if last - (coverage.through or 0) >= _WORTH_A_SWEEP:
                self._sweep_to, self._sweep_at = last + 1, now + self._timing.retry_ms

    def hear_digest(
        self, peer: PeerDigest, our_digest: Callable[[], Digest], nothing_in_flight: bool
    ) -> None:
        now, theirs = self._context.now, peer.digest
        if self._search is not None:
            self._search.hear_digest(peer)
        is_in_step = peer.is_in_step()
        if self._coverage:
            self._coverage.hear_digest(theirs, is_in_step)
            if now >= self._refresh_at:
                self._refresh_bookmark(self._coverage, theirs, is_in_step)
        if is_in_step:
            self._recheck_ms = self._limits.summary_ms
            if self._timing.path and self._search is None:
                self._is_wanted = False  # As `advance` would find.
        elif now >= self._recheck_at and self._search is None and nothing_in_flight and not self.board:
            ours = our_digest()
            has_packed_lately = now < self._pack_heard_at + self._timing.patience_ms
            if self._timing.path and has_packed_lately and theirs.count > ours.count:
                return  # It is filling us in.
            # Nothing should be missing after a round, but digests that differ for no reason say otherwise.
            selective = either_is_selective(ours, theirs)
            # Nodes that keep alike differ between their trims too, so they check seldom.
            overdue = keep_alike(ours, theirs) and now >= self._recheck_at + self._limits.retention_ms
            self._is_wanted |= overdue or not selective

    def advance(self, peer: PeerDigest, nothing_in_flight: Callable[[], bool]) -> None:
        """End the round if it is over, and start one if it is time."""
        if self._search is None and not self._is_wanted and not self._sweep_to:
            return
        coverage = self._coverage
        if peer.is_in_step():
            self._search, self._is_wanted, self._sweep_to = None, False, 0
            if coverage:
                coverage.note_in_step()
        elif self._search is not None and self._search.is_over():
            self._end(self._search, peer)
        if self._search is not None:
            return
        if self._is_wanted and self._context.now >= self._start_at:
            self._start(peer)
        elif coverage and self._sweep_to and self._context.now >= self._sweep_at:
            if self._timing.has_backlog_on_air():
                return
            is_needed = (coverage.through or 0) < self._sweep_to
            if is_needed and not (coverage.is_settled() or nothing_in_flight()):
                return
            self._sweep_to = 0
            if is_needed and coverage.through is not None:
                coverage.begin()
                self._search = Sweep(self._context, peer, coverage, self._is_going)

    def can_step(self) -> bool:
        if self._search is None:
            return False
        # While the peer is filling us in, most differences are its facts, which no probe of ours can move.
        paced_until = min(self._asked_at, self._pack_heard_at) + self._timing.retry_ms
        paced = self._search.is_probing() and self._context.now < paced_until
        return self._search.can_step(self._timing.path) and not paced

    def step(self, mtu: int, wanted: int | None) -> Question | list[ObservationId]:
        """As `Search.step`."""
        step = [] if self._search is None else self._search.step(mtu, wanted)
        if isinstance(step, Question):
            self._asked_at = self._context.now
        return step

    def add_timers(self, timers: list[int]) -> None:
        if self._is_wanted:
            timers.append(self._start_at)
        if self._sweep_to:
            timers.append(self._sweep_at)
        if self._search is not None:
            timers += self._asked_at + self._timing.retry_ms, self._pack_heard_at + self._timing.retry_ms

    def _start(self, peer: PeerDigest) -> None:
        self._is_wanted = False
        self._start_at = self._context.now + self._limits.summary_ms
        if self.board:
            self._search = self.board.begin(peer, self._is_going)
            self._is_wanted = bool(self.board.put_off)
            return
        if coverage := self._coverage:
            coverage.begin()
            if either_is_selective(coverage.our_digest(), peer.digest):
                coverage.use_bookmarks()
        is_empty = peer.digest.count == 0 and not self._has_sent_facts
        self._search = Search(self._context, peer, is_empty, coverage)
        if peer.digest.count > self._context.store.fact_count():
            self._pack_heard_at = self._context.now  # One is about to be.

    def _end(self, search: Search | Sweep, peer: PeerDigest) -> None:
        self._search = None
        if isinstance(search, Sweep):
            return
        self._recheck_at = self._context.now + self._recheck_ms
        self._recheck_ms = min(2 * self._recheck_ms, self._timing.longest_wait_ms)
        if self._coverage and search.leaves_rest_to_sweep:
            self._search = Sweep(self._context, peer, self._coverage, self._is_going, search.headlines)
        elif self._coverage:
            self._coverage.mark(search.last_serial, is_last=True)

    def _refresh_bookmark(self, coverage: Coverage, theirs: Digest, is_in_step: bool) -> None:
        self._refresh_at = self._context.now + _REFRESH_MS
        has_use = coverage.leaves_bookmarks or not is_in_step
        if has_use and coverage.may_reply() and either_is_selective(coverage.our_digest(), theirs):
            coverage.use_bookmarks()
            self.want_sweep(coverage.log.last_serial)
