"""What the core says of bad arguments and bad bytes."""

from dataclasses import replace

import pytest

from tests.units.contacts import ME, PEER
from tests.units.errors import complaint
from tines import (
    Dest,
    Limits,
    MemStore,
    Node,
    Observation,
    ObserveError,
    Quota,
    Signature,
    WireError,
)
from tines.core import codec, fragments, wire
from tines.core.doubt import Doubt
from tines.core.store import StoreFull

FACT = Observation(PEER, 1, 0, None, b"t", b"v")
MAIL = replace(FACT, dest=Dest(ME, 1000))


WHOLE = "must be a whole number from 0 to 2**64 - 1, not"
BAD_INPUT = [
    (ObserveError, lambda: Node(b"x", 0, None, None), "node_id must be 16 bytes, not b'x'"),
    (ObserveError, lambda: Node(ME, -1, None, None), f"first_seq {WHOLE} -1"),
    (
        ObserveError,
        lambda: replace(FACT, observer="x" * 16),
        "the observer must be 16 bytes, not 'xxxxxxxxxxxxxxxx'",
    ),
    (ObserveError, lambda: replace(FACT, seq=2**64), f"seq {WHOLE} {2**64}"),
    (ObserveError, lambda: replace(FACT, age_ms=1.0), f"age_ms {WHOLE} 1.0"),
    (ObserveError, lambda: FACT.with_age(-1), f"age_ms {WHOLE} -1"),
    (ObserveError, lambda: FACT.with_observed_at(-1), f"observed_at {WHOLE} -1"),
    (TypeError, lambda: replace(FACT, topic="t"), "the topic must be bytes, not str"),
    (
        ObserveError,
        lambda: replace(FACT, payload=bytes(1025)),
        "the payload is 1025 bytes and the limit is 1024",
    ),
    (ObserveError, lambda: Dest(b"", 1), "the recipient must be 16 bytes, not b''"),
    (ObserveError, lambda: Dest(ME, -1), f"lifetime_ms {WHOLE} -1"),
    (ObserveError, lambda: Signature(1, 2, bytes(65)), "the signature is 65 bytes and the limit is 64"),
    (ObserveError, lambda: Signature(1, 1, b""), "an Ed25519 signature must be 64 bytes"),
    *(
        (
            ObserveError,
            lambda pair=pair: Signature(*pair, b""),
            "a signature's version and algo must be from 1 to 255",
        )
        for pair in ((0, 2), (256, 2), (1, 0), (1, 256))
    ),
    (
        TypeError,
        lambda: Node(ME, 0, MemStore(), None).poll(1.0),
        "now must be a whole number of milliseconds, not float",
    ),
    (ValueError, lambda: Limits(peers=0), "Limits.peers must be a whole number of at least 1, not 0"),
    (
        ValueError,
        lambda: Quota(mail=-1),
        "Quota.mail must be None or a whole number from 0 to 2**64 - 1, not -1",
    ),
    (StoreFull, lambda: Quota(0).admit(FACT, 0, 0, 0), "the store is at its quota of 0 facts"),
    (
        StoreFull,
        lambda: Quota(mail=2**64 - 1).admit(MAIL, 0, 2**64, 0),
        f"the store is at its quota of {2**64 - 1} messages",
    ),
    (
        StoreFull,
        lambda: Quota(mail_records=1).admit(MAIL, 0, 0, 1),
        "the store is at its quota of 1 messages and stubs",
    ),
]


@pytest.mark.parametrize(("kind", "call", "text"), BAD_INPUT, ids=range(len(BAD_INPUT)))
def test_bad_input_is_named(kind, call, text):
    assert complaint(kind, call) == text


def frame(kind, body):
    return wire.header(kind, PEER) + body


ENDS = "the bytes end too soon"
BAD_BYTES = [
    *((read, b"", ENDS) for read in (Observation.from_bytes, lambda data: codec.Reader(data).byte())),
    (lambda data: codec.Reader(data).present(), b"", ENDS),
    (Observation.from_bytes, PEER + b"\x80\0", "a number is not in its shortest form"),
    (Observation.from_bytes, PEER + b"\xff" * 9 + b"\2", "a number or length is past its limit"),
    (Observation.from_bytes, PEER + b"\x80" * 10 + b"\1", "a number is cut short or too long"),
    (Observation.from_bytes, PEER + b"\0\0\2", "an option byte is above 1"),
    (Observation.from_bytes, FACT.to_bytes() + b"\0", "there are trailing bytes"),
    (Observation.from_bytes, FACT.to_bytes()[:-1] + b"\1\1\1\0", "an Ed25519 signature must be 64 bytes"),
    (wire.decode, frame(wire.Ack, b"\0"), "a list or field that needs content is empty"),
    (wire.decode, frame(wire.Ack, bytes(1483)), "the frame is longer than 1500 bytes"),
    (wire.decode, b"\xa1\x7f" + PEER, "the tag 127 is unknown"),
    (wire.decode, wire.encode(wire.Summary(PEER, 0, bytes(3))), "a summary's length is not a power of two"),
    (
        wire.decode,
        wire.encode(wire.Frag(PEER, ME, 2, 2, b"x")),
        "a fragment's index or count is out of range",
    ),
    (wire.decode, frame(wire.Spare, FACT.to_bytes()), "a fact cannot be a spare"),
    (wire.decode, wire.encode(wire.Pack(PEER, 0, (MAIL,))), "a pack holds mail"),
    (wire.decode, wire.encode(wire.Choice(PEER, bytes(8), b"\0", b"\6")), "a verdict is unknown"),
    (
        lambda inner: wire.decode(wire.encode(wire.Doubted(PEER, Doubt(False, 1), inner))),
        wire.Obs(PEER, FACT),
        "a doubt is not about the age of mail",
    ),
]


@pytest.mark.parametrize(("read", "data", "text"), BAD_BYTES, ids=range(len(BAD_BYTES)))
def test_bad_bytes_are_named(read, data, text):
    assert complaint(WireError, read, data) == text


def test_fragments_that_make_no_observation_are_named_and_a_head_counts_from_when_it_was_sent():
    def add(*pieces, id=FACT.id):
        joiner = fragments.Reassembler(Limits())
        return [joiner.add(wire.Frag(PEER, id, n, 2, data), 100 * n, 7) for n, data in enumerate(pieces)][-1]

    assert (
        complaint(WireError, add, bytes(1000), bytes(234))
        == "the fragments add up to more than an observation"
    )
    halves = FACT.to_bytes()[:18], FACT.to_bytes()[18:]
    assert complaint(WireError, add, *halves, id=ME) == "the fragments belong to another observation"
    assert add(*halves) == (FACT.with_age(107), None)
