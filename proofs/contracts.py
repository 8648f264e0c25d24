"""Contracts on the real functions of `tines`, and their agreement with the reference.

CrossHair runs each function here on symbolic arguments that meet its `pre`, and must find it true.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, cast

from crosshair import register_patch

from tines import Forwarding, LatestWins, Limits, MailRecord, MailState, Observation, SelfFirst, WireError
from tines.core import ages, belief, bloom, codec, custody, fragments, wire
from tines.core.contact import timing
from tines_reference import rules

MAX = 2**64 - 1
ME, OTHER = b"m" * 16, b"o" * 16


def varint_round_trips(value: int) -> bool:
    """
    pre: 0 <= value <= MAX
    post: _
    """
    data = codec.varint(value)
    return len(data) <= 10 and codec.read_varint(data, 0) == (value, len(data))


def varint_equals_reference(value: int) -> bool:
    """
    pre: 0 <= value <= MAX
    post: _
    """
    return codec.varint(value) == rules.varint(value)


def read_varint_equals_reference(data: bytes, most: int, at: int) -> bool:
    """Both give the same number or both reject, and nothing else is raised.

    CrossHair takes offsets one by one, so these are a frame's start, its tag, its first field and its end.

    pre: len(data) <= 11 and 0 <= most <= MAX and at in (0, 1, 18, 1489)
    post: _
    """
    try:
        value, end = codec.read_varint(b"\xff" * at + data, at, most)
        ours = value, end - at
    except WireError:
        ours = None
    try:
        return ours == rules.read_varint(data, most)
    except rules.Malformed:
        return ours is None


def read_varint_takes_only_the_shortest_form(data: bytes) -> bool:
    """
    pre: len(data) <= 11
    post: _
    """
    try:
        value, end = codec.read_varint(data, 0)
    except WireError:
        return True
    return 0 <= value <= MAX and value < 128**end and (end == 1 or value >= 128 ** (end - 1))


def age_saturates_and_never_falls(born: int, now: int, later: int) -> bool:
    """
    pre: now <= later
    post: _
    """
    return 0 <= ages.age_at(born, now) <= ages.age_at(born, later) <= MAX


def age_equals_reference(born: int, now: int) -> bool:
    """
    pre: born <= now
    post: _
    """
    return ages.age_at(born, now) == rules.age(born, now)


def expiry_equals_reference(age_ms: int, lifetime_ms: int) -> bool:
    """
    post: _
    """
    return ages.is_expired(age_ms, lifetime_ms) == rules.expired(age_ms, lifetime_ms)


def purge_is_due_just_when_mail_expires(
    state: MailState, born: int, lifetime_ms: int, grace_ms: int, now: int
) -> bool:
    """A stub also waits out its grace.

    pre: 0 <= lifetime_ms <= MAX and 0 <= grace_ms
    post: _
    """
    record = MailRecord(ME, 1, state, OTHER, born, lifetime_ms, grace_ms)
    in_grace = state is MailState.CLOSED and now - born <= lifetime_ms + grace_ms
    return (record.expired(now) and not in_grace) == (record.purge_at is not None and record.purge_at <= now)


def offer_equals_reference(state: MailState, to_recipient: bool) -> bool:
    """
    post: _
    """
    return custody.may_offer(state, to_recipient) == rules.may_offer(rules.State[state.name], to_recipient)


def unknown_mail_is_neither_offered_nor_acked(is_recipient: bool, first_giver: bool) -> bool:
    """
    post: _
    """
    return not custody.may_offer(None, is_recipient) and not custody.may_ack(None, is_recipient, first_giver)


def ack_equals_reference(state: MailState, is_recipient: bool, first_giver: bool) -> bool:
    """
    post: _
    """
    theirs = rules.may_ack(rules.State[state.name], is_recipient, first_giver)
    return custody.may_ack(state, is_recipient, first_giver) == theirs


def release_equals_reference(state: MailState, from_recipient: bool, forwarding: Forwarding) -> bool:
    """
    post: _
    """
    theirs = rules.after_ack(rules.State[state.name], from_recipient, forwarding is Forwarding.EPIDEMIC)
    return custody.state_after_ack(state, from_recipient, forwarding).name == theirs.name


def an_ack_only_moves_a_copy_forward(state: MailState, from_recipient: bool, forwarding: Forwarding) -> bool:
    """
    post: _
    """
    after = custody.state_after_ack(state, from_recipient, forwarding)
    return after is state or (state.leads_to(after) and not after.leads_to(state))


def fragment_plan_equals_reference(rest: int, mtu: int) -> bool:
    """
    pre: 1 <= rest <= 1197 and 85 <= mtu <= 1500
    post: _
    """
    return fragments.plan(rest, mtu) == rules.fragment_plan(rest, mtu)


def summary_size_equals_reference(facts: int, mtu: int) -> bool:
    """
    pre: facts >= 0 and 85 <= mtu <= 1500
    post: _
    """
    return bloom.size_for(facts, mtu) == rules.summary_size(facts, mtu)


def an_ack_fits(mtu: int) -> bool:
    """
    pre: 85 <= mtu <= 1500
    post: _
    """
    ids = wire.ids_per_frame(mtu)
    return 1 <= ids <= 90 and wire.HEADER + len(codec.varint(ids)) + 16 * ids <= mtu


def backoff_equals_reference(tries: int, quick_tries: int, retry_ms: int, max_backoff_ms: int) -> bool:
    """
    pre: tries >= 0 and quick_tries >= 1 and retry_ms >= 1 and max_backoff_ms >= 1
    post: _
    """
    limits = Limits(quick_tries=quick_tries, retry_ms=retry_ms, max_backoff_ms=max_backoff_ms)
    return timing.backoff(tries, limits) == rules.backoff(tries, quick_tries, retry_ms, max_backoff_ms)


class _Sighting(NamedTuple):
    """The fields of an observation that beliefs read. A real one would be hashed, which no solver follows."""

    observer: bytes
    seq: int
    age_ms: int
    id: bytes = b""
    stamp: int | None = None


class _ScannedDefaultDict:
    """A `defaultdict` that finds keys by `==`. To hash an epoch, CrossHair would try each in turn."""

    def __init__(self, default: Callable[[], object]) -> None:
        self._default = default
        self._items: list[tuple[object, object]] = []

    def __getitem__(self, key: object) -> object:
        for known, value in self._items:
            if known == key:
                return value
        self._items.append((key, self._default()))
        return self._items[-1][1]

    def values(self) -> list[object]:
        return [value for _, value in self._items]


register_patch(defaultdict, lambda default: _ScannedDefaultDict(default))


def _sighting(mine: bool, seq: int, age_ms: int, stamp: int | None = None) -> Observation:
    return cast(Observation, _Sighting(ME if mine else OTHER, seq, age_ms, stamp=stamp))


def belief_order_equals_reference(mine: bool, seq: int, age_ms: int) -> bool:
    """
    pre: 0 <= seq <= MAX and 0 <= age_ms <= MAX
    post: _
    """
    obs = _sighting(mine, seq, age_ms)
    same_epoch = belief.epoch_of(seq) == rules.epoch(seq)
    return same_epoch and belief.freshness(obs) == rules.freshness(age_ms, obs.observer, seq)


def a_later_seq_wins_whatever_the_ages(
    mine: bool, epoch: int, counter: int, later: int, age_ms: int, later_age_ms: int
) -> bool:
    """
    pre: 0 <= epoch < 2**32 and 0 <= counter < later < 2**32
    pre: 0 <= age_ms <= MAX and 0 <= later_age_ms <= MAX
    post: _
    """
    old = _sighting(mine, epoch * 2**32 + counter, age_ms)
    new = _sighting(mine, epoch * 2**32 + later, later_age_ms)
    return all(
        policy.choose(candidates, ME) is new
        for policy in (LatestWins(), SelfFirst())
        for candidates in ([old, new], [new, old])
    )


def a_higher_stamp_wins_whatever_the_ages(
    mine: bool, stamp: int, higher: int, age_ms: int, other_age_ms: int
) -> bool:
    """
    pre: 0 <= stamp < higher < 2**48
    pre: 0 <= age_ms <= MAX and 0 <= other_age_ms <= MAX
    post: _
    """
    old, new = _sighting(mine, 1, age_ms, stamp), _sighting(not mine, 0, other_age_ms, higher)
    return all(LatestWins().choose(candidates, ME) is new for candidates in ([old, new], [new, old]))
