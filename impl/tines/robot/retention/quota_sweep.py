"""Bringing a store down to `max_facts`: each observer to its fair share, history first and then heads.

Ties go by topics and ids, and never by anything local. So robots with one quota choose the same facts.
"""

from collections.abc import Callable, Container, Iterator
from enum import IntEnum
from struct import Struct

from tines.core.observation import NodeId
from tines.core.stamps import marks_tombstone, stamp_in
from tines.robot.protocol import RESERVED
from tines.robot.retention import shares
from tines.robot.retention.census import MOST_RECORDS, Census
from tines.robot.retention.choice import Choice
from tines.robot.retention.drops import Drops
from tines.robot.retention.limits import Cause
from tines.robot.retention.shares import Level
from tines.robot.retention.shelves import Head, Series
from tines.robot.retention.survey import PIECE_COST, Topic, Work, all_series, joined_series, topics, winner_of
from tines.robot.store import RobotStore

_MOST_CHOSEN = 65_536
# Standing, stamp, seq, observer, and whether it may use the slack. The topic follows. Bytes sort quickly.
_KEY = Struct(">BQQ16s?")
_Weighed = tuple[NodeId, bytes, bool]
"""A head's holder, its key, and whether it is a last resort."""


class _Standing(IntEnum):
    """In the order in which heads go."""

    LOST = 0
    TOMBSTONE = 1
    CONTESTED_TOMBSTONE = 2
    """A winner is contested if it beat another observer's fact, which would have to go with it."""
    VALUE = 3
    CONTESTED = 4
    RECORD = 5


class _Own(IntEnum):
    """Which of this robot's own history a level is for."""

    ANY_BUT_SPARE_UNSHARED = 0
    SHARED = 1
    UNSHARED = 2


class QuotaSweep:
    """Carries out what one census calls for. `is_partial` then says whether it takes another."""

    def __init__(
        self, store: RobotStore, drops: Drops, census: Census, max_facts: int, now: Callable[[], int]
    ) -> None:
        self._store = store
        self._drops = drops
        self._census = census
        self._max_facts = max_facts
        self._cause = Cause("quota", max_facts)
        self._now = now
        self.is_partial = False

    def run(self) -> Work:
        accounts = self._census.accounts
        sizes = {holder: account.facts for holder, account in accounts.items()}
        heads = {holder: account.heads for holder, account in accounts.items()}
        plain = shares.shares_of(sizes, heads, self._max_facts)
        for_heads = shares.shares_of(sizes, heads, shares.quota_for_heads(self._max_facts))
        kept = {
            holder: max(plain[holder], min(for_heads[holder], one.heads), min(one.records, MOST_RECORDS))
            for holder, one in accounts.items()
        }
        yield from self._cut_history({holder: sizes[holder] - kept[holder] for holder in accounts})
        if excess := {who: n for who, one in accounts.items() if (n := one.heads - kept[who]) > 0}:
            yield from self._cut_heads(excess)

    def _cut_history(self, excess: dict[NodeId, int]) -> Work:
        census, before = self._census, self._drops.own_removed
        levels = {
            holder: account.history.level(cut)
            for holder, account in census.accounts.items()
            if (cut := min(excess[holder], account.history.total)) > 0
        }
        # So much of its own must go, though no other robot may have had it.
        shared, unshared = census.shared_history, census.unshared_history
        beyond_slack = excess[census.me] - shares.slack_for_history(self._max_facts)
        needed = min(beyond_slack, shared.total + unshared.total)
        if needed > shared.total:
            levels[census.me] = unshared.level(needed - shared.total)
            yield from self._cut_to(levels, _Own.UNSHARED)
            return
        if not shared.total:
            levels.pop(census.me, None)
        yield from self._cut_to(levels, _Own.ANY_BUT_SPARE_UNSHARED)
        if self._drops.own_removed - before < needed:
            yield from self._cut_to({census.me: shared.level(needed)}, _Own.SHARED)

    def _cut_to(self, levels: dict[NodeId, Level], own: _Own) -> Work:
        ties = {holder: level.ties for holder, level in levels.items()}
        for some in self._long_series(has_cut=own is _Own.SHARED) if levels else ():
            yield PIECE_COST
            for series in some:
                if (holder := self._census.holder(series.observer)) not in levels:
                    continue
                depth, least, most = levels[holder].depth, 1, series.size
                if holder == self._census.me:
                    unshared = max(1, series.unshared)
                    least, most = (1, unshared) if own is _Own.UNSHARED else (unshared, most)
                is_tie = depth < most and (depth >= least or own is _Own.ANY_BUT_SPARE_UNSHARED)
                if is_tie and ties[holder]:
                    ties[holder] -= 1
                    depth += 1
                excess = series.size - max(least, min(depth, most))
                for run in (*series.earlier, series):
                    yield from self._drops.cut(*run[:3], self._cause, most=excess)
                    excess -= run.size

    def _long_series(self, has_cut: bool) -> Iterator[list[Series]]:
        if self._census.long_series is not None and not has_cut:
            yield self._census.long_series
        else:
            for some in topics(self._store, b"", self._census.shared_through):
                yield [series for series in joined_series(self._store, some) if series.size > 1]

    def _cut_heads(self, excess: dict[NodeId, int]) -> Work:
        census, slack = self._census, shares.SLACK_FOR_TOMBSTONES // len(excess)
        own_slack, most = shares.slack_for_heads(self._max_facts), _MOST_CHOSEN // len(excess)
        heads = sum(census.accounts[holder].heads for holder in excess)
        choices = {
            who: Choice(n, own_slack if who == census.me else slack, most, heads) for who, n in excess.items()
        }
        for some in self._weighed(choices):
            for holder, key, goes_last in some:
                choices[holder].add(key, is_spared=_is_spared(key), is_last_resort=goes_last)
            yield PIECE_COST + 8 * len(some)
        bounds = {who: bound for who, choice in choices.items() if (bound := choice.bound())}
        self.is_partial = any(choice.is_partial for choice in choices.values())
        for holder in sorted(choices.keys() - bounds.keys()):
            chosen = choices[holder].chosen(_is_spared)
            yield 2 * len(chosen)
            for key in chosen:
                yield from self._drop(key)
        for some in self._weighed(bounds) if bounds else ():
            yield PIECE_COST + 8 * len(some)
            for holder, key, _ in some:
                if key <= bounds[holder] and not _is_spared(key):
                    yield from self._drop(key)

    def _drop(self, key: bytes) -> Work:
        (standing, _, seq, observer, _), topic = _KEY.unpack_from(key), key[_KEY.size :]
        if standing in (_Standing.LOST, _Standing.RECORD):
            yield from self._drops.cut(topic, observer, seq, self._cause)
        if standing != _Standing.LOST:
            yield from self._drops.take_topic(topic, observer, seq, self._cause)

    def _weighed(self, holders: Container[NodeId]) -> Iterator[list[_Weighed]]:
        """These holders' heads, a few at a time."""
        census = self._census
        for some in topics(self._store, b"", census.shared_through):
            some = [topic for topic in some if any(census.holder(one.observer) in holders for one in topic)]
            heads = self._store.shelves.heads(all_series(some))
            yield [one for topic in some for one in self._weigh(topic, heads) if one[0] in holders]

    def _weigh(self, topic: Topic, heads: dict[int, Head]) -> Iterator[_Weighed]:
        census = self._census
        if (winner := winner_of(self._store, topic, heads, self._now())) is None:
            return
        # A member may write on a record's topic too. To take that topic whole would take the record.
        vital = list(filter(census.is_vital, topic)) if topic[0].topic.startswith(RESERVED) else []
        for series in (series for series in topic if series not in vital):
            head = heads[series.serial]
            is_tombstone = series is winner and marks_tombstone(head.observed_at)
            if series.topic.startswith(RESERVED) and not vital:
                standing = _Standing.RECORD
            elif series is not winner or vital:
                standing = _Standing.LOST
            elif len(topic) > 1 and any(other.observer != series.observer for other in topic):
                standing = _Standing.CONTESTED_TOMBSTONE if is_tombstone else _Standing.CONTESTED
            else:
                standing = _Standing.TOMBSTONE if is_tombstone else _Standing.VALUE
            is_unshared = series.observer == census.me and series.serial > census.shared_through
            is_spared = census.is_young(head) if is_tombstone else is_unshared
            key = _KEY.pack(standing, stamp_in(head.observed_at) or 0, series.seq, series.observer, is_spared)
            goes_last = standing >= _Standing.CONTESTED or (is_unshared and is_spared and series is winner)
            yield census.holder(series.observer), key + series.topic, goes_last


def _is_spared(key: bytes) -> bool:
    return bool(key[_KEY.size - 1])
