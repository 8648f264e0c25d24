"""The protocol's arithmetic and decisions, as pure functions small enough to prove things about."""

from enum import Enum

MAX = 2**64 - 1
VALUE_MARKER, TOMBSTONE_MARKER = 0xF5, 0xF6


class Malformed(Exception):
    """These bytes are not what the wire format allows."""


class State(Enum):
    """Where a copy of mail stands. It only moves forward."""

    SPARE = "spare"  # only with docs/spread.md
    CARRIED = "carried"
    RELEASED = "released"
    INBOX = "inbox"
    CLOSED = "closed"


def varint(value: int) -> bytes:
    """Unsigned LEB128."""
    groups = []
    while value >= 128:
        groups.append(128 + value % 128)
        value //= 128
    return bytes([*groups, value])


def read_varint(data: bytes, limit: int = MAX) -> tuple[int, int]:
    """The minimal varint that starts `data`, and how many bytes it takes."""
    value, weight = 0, 1
    for index in range(min(len(data), 10)):
        value += data[index] % 128 * weight
        weight *= 128
        if data[index] < 128:
            if value > limit or (data[index] == 0 and index > 0):
                raise Malformed
            return value, index + 1
    raise Malformed


def age(born: int, now: int) -> int:
    """A stored copy's age, which saturates."""
    return min(now - born, MAX)


def expired(age_ms: int, lifetime_ms: int) -> bool:
    """Mail is still alive in the last millisecond of its lifetime."""
    return age_ms > lifetime_ms


def may_offer(state: State, peer_is_recipient: bool) -> bool:
    """Custody rule 1."""
    return state is State.CARRIED or (state in (State.RELEASED, State.SPARE) and peer_is_recipient)


def after_ack(state: State, peer_is_recipient: bool, epidemic: bool) -> State:
    """Custody rule 2: the state of a copy that was sent to a peer, once that peer acks it."""
    if peer_is_recipient:
        return State.CLOSED
    return State.RELEASED if state is State.CARRIED and not epidemic else state


def may_ack(state: State, is_recipient: bool, peer_gave_first_copy: bool) -> bool:
    """Custody rule 3."""
    return is_recipient or (state is State.CARRIED and peer_gave_first_copy)


def inbox_reserve(base: int) -> int:
    """How many messages for a node itself may be stored beyond a quota of `base`."""
    return max(1, base // 10) if base else 0


def fragment_plan(rest: int, mtu: int) -> tuple[int, int]:
    """How many fragments, and what size of slice, for the `rest` bytes that follow `age_ms`."""
    room = mtu - 38 if mtu - 38 >= 128 else min(mtu - 37, 127)
    slices = (rest + room - 1) // room
    return 1 + slices, (rest + slices - 1) // slices


def summary_size(facts: int, mtu: int) -> int:
    """Bytes in a summary: two for each fact, as far as the MTU allows."""
    size = 8
    while size < 2 * facts and 2 * size <= min(512, mtu - 25):
        size *= 2
    return size


def backoff(tries: int, quick_tries: int, retry_ms: int, max_backoff_ms: int) -> int:
    """The wait for an ack after the `tries`th complete send."""
    wait = retry_ms
    for _ in range(min(tries - quick_tries, 64)):
        wait *= 2
    return min(wait, max_backoff_ms)


def epoch(seq: int) -> int:
    """Sequence numbers can be compared only within one observer and epoch."""
    return seq // 2**32


def stamp(observed_at: int | None) -> int | None:
    """The fleet time in a fact's `observed_at`, if it has either marker."""
    if observed_at is not None and observed_at // 2**48 in (VALUE_MARKER, TOMBSTONE_MARKER):
        return observed_at % 2**48
    return None


def freshness(age_ms: int, observer: bytes, seq: int) -> tuple[int, bytes, int]:
    """Between the latest observations of different observers or epochs, the greatest is the newest."""
    return -age_ms, observer, seq
