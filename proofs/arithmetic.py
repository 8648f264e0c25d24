"""Ages, frame sizes, fragments and filters, over unsigned 64-bit values.

Each function encodes one in `tines.core`, and tests/proofs/test_encodings.py compares the two.
"""

from collections.abc import Callable, Iterator

import z3
from z3 import UGE, UGT, ULE, ULT, And, If, Implies, Or, UDiv, URem

from proofs.solver import Claim, Term
from tines.core.ages import U32_MAX, U64_MAX
from tines.core.consts import (
    ACK_IDS_CAP,
    ID_BYTES,
    MAX_FRAGMENTS,
    MAX_FRAME,
    MAX_OBSERVATION,
    MAX_PAYLOAD,
    MAX_SIG,
    MAX_TOPIC,
    MIN_MTU,
    SUMMARY_BYTES,
)
from tines.core.wire import HEADER, MAX_DEPTH, MAX_OFFER, MAX_SPANS, PRINTS, SHORT_ID

BUGS = ("wrapping_age", "one_byte_length", "rounding_down", "lower_half")
LONGEST_HEAD = ID_BYTES + 10 + 10


def u64(value: int) -> Term:
    """A constant."""
    return z3.BitVecVal(value, 64)


def _any(names: str) -> list[Term]:
    return list(z3.BitVecs(names, 64))


def _least(a: Term, b: Term) -> Term:
    return If(ULE(a, b), a, b)


def _between(low: Term, value: Term, high: Term) -> Term:
    return And(UGE(value, low), ULE(value, high))


def _exact(value: Term) -> Term:
    """Widened, so that a sum cannot wrap."""
    return z3.ZeroExt(2, value)


def age(on_arrival: Term, held: Term, bug: str = "") -> Term:
    """`ages.age_at`, as a machine with 64-bit words works it out."""
    total = on_arrival + held
    return total if bug == "wrapping_age" else If(ULT(total, held), u64(U64_MAX), total)


def is_expired(age_ms: Term, lifetime_ms: Term) -> Term:
    """`ages.is_expired`."""
    return UGT(age_ms, lifetime_ms)


def _age_claims(bug: str) -> Iterator[Claim]:
    arrival, held, longer, lifetime = _any("arrival held longer lifetime")
    now, exact, most = age(arrival, held, bug), _exact(arrival) + _exact(held), _exact(u64(U64_MAX))
    yield Claim("an age is exact until it saturates", [], _exact(now) == _least(exact, most))
    yield Claim(
        "what has expired stays expired",
        [ULE(held, longer), is_expired(now, lifetime)],
        is_expired(age(arrival, longer, bug), lifetime),
    )
    yield Claim(
        "mail expires one millisecond after its lifetime",
        [lifetime != U64_MAX],
        is_expired(now, lifetime) == UGE(exact, _exact(lifetime) + 1),
    )


def varint_length(value: Term) -> Term:
    """`len(codec.varint(value))`."""
    return u64(1) + z3.Sum([If(UGE(value, 128**groups), u64(1), u64(0)) for groups in range(1, 10)])


def _sized(length: Term) -> Term:
    return varint_length(length) + length


def head_length(seq: Term, age_ms: Term) -> Term:
    """An observation up to the end of its age."""
    return ID_BYTES + varint_length(seq) + varint_length(age_ms)


def rest_length(observed_at: Term, topic: Term, payload: Term, lifetime: Term, sig: Term) -> Term:
    """What follows the age, with every option present. `topic`, `payload` and `sig` are lengths."""
    dest = 1 + ID_BYTES + varint_length(lifetime)
    return 1 + varint_length(observed_at) + _sized(topic) + _sized(payload) + dest + 3 + _sized(sig)


def summary_size(facts: Term, mtu: Term) -> Term:
    """`bloom.size_for`."""
    size, most = u64(8), _least(u64(SUMMARY_BYTES), mtu - 25)
    for _ in range(7):
        size = If(And(ULT(UDiv(size, 2), facts), ULE(2 * size, most)), 2 * size, size)
    return size


def ids_per_ack(mtu: Term) -> Term:
    """`wire.ids_per_frame`."""
    return _least(u64(ACK_IDS_CAP), UDiv(mtu - 19, ID_BYTES))


def ids_per_offer(mtu: Term) -> Term:
    """`search.ids_per_offer`."""
    return _least(u64(MAX_OFFER), UDiv(mtu - 25, SHORT_ID))


def spans_per_probe(mtu: Term) -> Term:
    """`search.spans_per_probe`."""
    return _least(u64(MAX_SPANS), UDiv(mtu - 25, 42))


FRAME_LENGTH: dict[str, Callable[..., Term]] = {
    "Summary": lambda salt, size: HEADER + varint_length(salt) + _sized(size),
    "Frag": lambda data: HEADER + ID_BYTES + 2 + _sized(data),
    "Ack": lambda ids: HEADER + varint_length(ids) + ids * ID_BYTES,
    "Digest": lambda nonce, count, *keeps: (
        HEADER
        + varint_length(nonce)
        + varint_length(count)
        + ID_BYTES
        + sum(1 + varint_length(k) for k in keeps)
    ),
    "Probe": lambda token, spans, prefix: (
        HEADER + varint_length(token) + varint_length(spans) + spans * (1 + varint_length(prefix) + PRINTS)
    ),
    "Offer": lambda token, ids: HEADER + varint_length(token) + varint_length(ids) + ids * SHORT_ID,
    "Answer": lambda token, bits: HEADER + varint_length(token) + _sized(bits),
}
"""`len(wire.encode(frame))`. An Obs and a Pack are measured before they are sent, and a Holding is an Ack."""


def _frame_claims() -> Iterator[Claim]:
    link, token, count, number, prefix = _any("mtu token count number prefix")
    mtu, given = _least(link, u64(MAX_FRAME)), [UGE(link, MIN_MTU), ULE(token, U32_MAX)]
    size = summary_size(count, mtu)
    yield Claim(
        "a Summary fits, and its size is a power of two",
        given,
        And(
            ULE(FRAME_LENGTH["Summary"](token, size), mtu),
            size & (size - 1) == 0,
            _between(8, size, SUMMARY_BYTES),
        ),
    )
    lists = {
        "an Ack or a Holding": (ids_per_ack(mtu), FRAME_LENGTH["Ack"](number)),
        "an Offer": (ids_per_offer(mtu), FRAME_LENGTH["Offer"](token, number)),
        "a Probe": (spans_per_probe(mtu), FRAME_LENGTH["Probe"](token, number, prefix)),
        "an Answer": (u64(MAX_SPANS), FRAME_LENGTH["Answer"](token, number)),
    }
    for name, (most, length) in lists.items():
        yield Claim(
            f"{name} fits, with room for an item",
            [*given, ULE(number, most), ULT(prefix, 8**MAX_DEPTH)],
            And(ULE(length, mtu), UGE(most, 1)),
        )
    yield Claim(
        "a Digest fits", given, ULE(FRAME_LENGTH["Digest"](token, count, *_any("room age keep")), mtu)
    )
    head = head_length(*_any("seq age"))
    yield Claim("fragment 0 fits", given, And(ULE(FRAME_LENGTH["Frag"](head), mtu), ULE(head, LONGEST_HEAD)))
    observed_at, topic, payload, lifetime, sig = _any("observed_at topic payload lifetime sig")
    yield Claim(
        f"no observation is longer than {MAX_OBSERVATION} bytes",
        [ULE(topic, MAX_TOPIC), ULE(payload, MAX_PAYLOAD), ULE(sig, MAX_SIG)],
        ULE(rest_length(observed_at, topic, payload, lifetime, sig), MAX_OBSERVATION - LONGEST_HEAD),
    )


def plan(rest: Term, mtu: Term, bug: str = "") -> tuple[Term, Term]:
    """`fragments.plan`."""
    room = (
        mtu - 37 if bug == "one_byte_length" else If(UGE(mtu - 38, 128), mtu - 38, _least(mtu - 37, u64(127)))
    )
    slices = UDiv(rest + room - 1, room)
    return 1 + slices, UDiv(rest if bug == "rounding_down" else rest + slices - 1, slices)


def _fragment_claims(bug: str) -> Iterator[Claim]:
    # Both are below 2**11, and saying so in their type keeps the divisions quick to solve.
    rest, mtu = (z3.ZeroExt(53, z3.BitVec(name, 11)) for name in ("rest", "mtu"))
    given = [_between(1, rest, MAX_OBSERVATION - LONGEST_HEAD), _between(MIN_MTU, mtu, MAX_FRAME)]
    count, size = plan(rest, mtu, bug)
    yield Claim("every later fragment fits", given, ULE(FRAME_LENGTH["Frag"](size), mtu))
    yield Claim(
        "the slices tile the observation, none is empty, and their count is legal",
        given,
        And(ULT((count - 2) * size, rest), ULE(rest, (count - 1) * size), _between(2, count, MAX_FRAGMENTS)),
    )


def position(word: Term, size: Term) -> Term:
    """`bloom.positions`, for one word of the hash."""
    return URem(word, 8 * size)


def folded(bit: Callable[[Term], Term], half: Term, bug: str = "") -> Callable[[Term], Term]:
    """A filter of `2 * half` bytes, folded to `half`."""
    return lambda at: bit(at) if bug == "lower_half" else Or(bit(at), bit(at + 8 * half))


def _filter_claims(bug: str) -> Iterator[Claim]:
    (word,), bit = _any("word"), z3.Function("bit", z3.BitVecSort(64), z3.BoolSort())
    halves = [u64(2**power) for power in range(SUMMARY_BYTES.bit_length() - 1)]
    kept = [Implies(bit(position(word, 2 * h)), folded(bit, h, bug)(position(word, h))) for h in halves]
    yield Claim("folding a filter loses no member", [], And(kept))


def claims(bug: str = "") -> Iterator[Claim]:
    """All of them."""
    yield from _age_claims(bug)
    yield from _filter_claims(bug)
    yield from _fragment_claims(bug)
    yield from _frame_claims()
