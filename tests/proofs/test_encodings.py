"""What z3 reasons about gives the same values as the code, at the edges of each range and at random."""

import random
from itertools import product

import z3

from proofs import arithmetic as encoded
from proofs import custody as encoded_custody
from proofs.arithmetic import FRAME_LENGTH, u64
from tines import Dest, Forwarding, MailState, Observation, Signature, Span
from tines.core import ages, bloom, codec, custody, fragments, wire
from tines.core.contact.sync import search

ID = bytes(16)
NUMBERS = [0, 2**32 - 1, 2**64 - 2, 2**64 - 1, *(128**k + d for k in range(10) for d in (-1, 0))]
MTUS = [85, 86, 88, 89, 108, 109, 152, 153, 164, 165, 166, 167, 281, 536, 537, 1400, 1458, 1459, 1465, 1500]


def value(term):
    term = z3.simplify(term)
    return bool(term) if z3.is_bool(term) else term.as_long()


def at(function, *numbers):
    return value(function(*map(u64, numbers)))


def test_ages_and_varints():
    for a, b in product(NUMBERS, repeat=2):
        assert at(encoded.age, a, b) == ages.age_at(born=-a, now=b)
        assert at(encoded.is_expired, a, b) == ages.is_expired(a, b)
    for number in NUMBERS:
        assert at(encoded.varint_length, number) == len(codec.varint(number))


def test_how_much_goes_in_a_frame():
    for mtu in MTUS:
        assert at(encoded.ids_per_ack, mtu) == wire.ids_per_frame(mtu)
        assert at(encoded.ids_per_offer, mtu) == search.ids_per_offer(mtu)
        assert at(encoded.spans_per_probe, mtu) == search.spans_per_probe(mtu)
        for facts in (0, 4, 5, 16, 17, 128, 129, 2**63, 2**64 - 1):
            assert at(encoded.summary_size, facts, mtu) == bloom.size_for(facts, mtu)


def test_frame_lengths():
    rng = random.Random(0)
    for items in (1, 2, 32, 127, 128, 180):
        token, big = rng.choice([0, 128, 2**32 - 1]), rng.choices(NUMBERS, k=4)
        frames = [
            (wire.Summary(ID, token, bytes(items)), token, items),
            (wire.Frag(ID, ID, 0, 1, bytes(items)), items),
            (wire.Ack(ID, (ID,) * items), items),
            (wire.Digest(ID, token, big[0], ID, *big[1:]), token, *big),
            (wire.Probe(ID, token, ((Span(20, big[0]), bytes(32)),) * items), token, items, big[0]),
            (wire.Offer(ID, token, (bytes(8),) * items), token, items),
            (wire.Answer(ID, token, bytes(items)), token, items),
        ]
        assert {type(frame).__name__ for frame, *_ in frames} == set(FRAME_LENGTH)
        for frame, *numbers in frames:
            assert at(FRAME_LENGTH[type(frame).__name__], *numbers) == len(wire.encode(frame))


def test_observations_are_cut_where_the_encoding_says():
    rng, cut = random.Random(0), 0
    for mtu, payload in product(MTUS, (0, 127, 128, 1024, rng.randrange(1024))):
        seq, age_ms, observed_at, lifetime = rng.choices(NUMBERS, k=4)
        topic, sig = rng.randrange(65), rng.randrange(65)
        extras = Dest(ID, lifetime), Signature(1, 9, bytes(sig))
        obs = Observation(ID, seq, age_ms, observed_at, bytes(topic), rng.randbytes(payload), *extras)
        data, head = obs.to_bytes(), at(encoded.head_length, seq, age_ms)
        rest = at(encoded.rest_length, observed_at, topic, payload, lifetime, sig)
        assert head + rest == len(data)
        count, size = map(value, encoded.plan(u64(rest), u64(mtu)))
        assert (count, size) == fragments.plan(rest, mtu)
        if wire.HEADER + len(data) > mtu:
            cut += 1
            slices = [data[:head], *(data[head + k * size :][:size] for k in range(count - 1))]
            assert [wire.decode(fragments.frame_of(ID, obs, mtu, k)[0]).data for k in range(count)] == slices
    assert cut > 40


def test_a_shorter_filter_is_a_longer_one_folded():
    ids = [random.Random(seed).randbytes(16) for seed in range(4)]
    for half in (1, 2, 8, 256):
        word = int.from_bytes(bloom.salted(7, ids[0])[:2], "little")
        assert at(encoded.position, word, half) == bloom.positions(7, ids[0], half)[0]
        long, short = (int.from_bytes(bloom.build(7, ids, size), "little") for size in (2 * half, half))
        bit = encoded.folded(lambda place, long=long: z3.BoolVal(long >> place & 1 == 1), half)
        assert sum(value(bit(place)) << place for place in range(8 * half)) == short


def test_custody_decisions():
    for state, one, other in product([None, *MailState], (False, True), (False, True)):
        copy, flags = getattr(encoded_custody, state.name if state else "NONE"), map(z3.BoolVal, (one, other))
        arguments = copy, *flags
        assert value(encoded_custody.may_offer(*arguments[:2])) == custody.may_offer(state, one)
        assert value(encoded_custody.may_ack(*arguments)) == custody.may_ack(state, one, other)
        if state is not None:
            after = custody.state_after_ack(state, one, Forwarding.EPIDEMIC if other else Forwarding.CUSTODY)
            assert str(z3.simplify(encoded_custody.state_after_ack(*arguments))) == after.name
