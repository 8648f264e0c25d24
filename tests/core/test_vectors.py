"""Pinned bytes. A change to any of them is a change of wire version."""

import pytest

from tines import Dest, Observation, SigAlgo, Signature, Span, WireError
from tines.core import bloom, wire

ME, TO, ID = b"\x02" * 16, b"\x03" * 16, b"\x04" * 16
FACT = Observation.broadcast(b"\x01" * 16, 7, b"t", b"p")
FACT_HEX = "01" * 16 + "07 00 00 0174 0170"
FROM = "02" * 16

GOLDEN = [
    (wire.Summary(ME, 300, b"\x0f\xf0"), f"a1 00 {FROM} ac02 02 0ff0"),
    (wire.Obs(ME, FACT), f"a1 01 {FROM} {FACT_HEX} 00 00"),
    (
        wire.Obs(ME, Observation(b"\x01" * 16, 7, 128, 5, b"", b"", Dest(TO, 60_000))),
        f"a1 01 {FROM} {'01' * 16} 07 8001 0105 00 00 01 {'03' * 16} e0d403 00",
    ),
    (wire.Frag(ME, ID, 1, 3, b"xy"), f"a1 02 {FROM} {'04' * 16} 01 03 02 7879"),
    (wire.Ack(ME, (ID, TO)), f"a1 03 {FROM} 02 {'04' * 16} {'03' * 16}"),
    (wire.Digest(ME, 1, 2, ID, 200, None, 1), f"a1 04 {FROM} 01 02 {'04' * 16} 01c801 00 0101"),
    (wire.Probe(ME, 9, ((Span(2, 63), ID + TO),)), f"a1 05 {FROM} 09 01 02 3f {'04' * 16} {'03' * 16}"),
    (wire.Offer(ME, 9, (ID[:8],)), f"a1 06 {FROM} 09 01 {'04' * 8}"),
    (wire.Pack(ME, 9, (FACT, FACT)), f"a1 07 {FROM} 09 01 {'01' * 16} 02" + " 00 070000017401700000" * 2),
    (wire.Answer(ME, 9, b"\x05"), f"a1 08 {FROM} 09 01 05"),
    (wire.Holding(ME, (ID,)), f"a1 09 {FROM} 01 {'04' * 16}"),
]


def test_identity():
    assert FACT.id.hex() == "4a330992f161bec9197b6e96116fa4a2"


def test_the_id_covers_the_recipient_but_not_age_lifetime_clock_or_signature():
    mail = Observation.addressed(ME, 1, b"t", b"p", TO, 10)
    assert mail.id == Observation(ME, 1, 5, 6, b"t", b"p", Dest(TO, 99), Signature(1, 2, b"s")).id
    others = Observation.addressed(ME, 1, b"t", b"p", ID, 10), Observation.broadcast(ME, 1, b"t", b"p")
    assert len({mail.id, *(other.id for other in others)}) == 3


@pytest.mark.parametrize(("frame", "text"), GOLDEN)
def test_golden_frames(frame, text):
    data = bytes.fromhex(text)
    assert wire.encode(frame) == data
    assert wire.decode(data) == frame
    for broken in [data + b"\0", *(data[:end] for end in range(len(data)))]:
        with pytest.raises(WireError):
            wire.decode(broken)


@pytest.mark.parametrize(
    ("text", "sig"),
    [
        ("01 01 40" + "aa" * 64, Signature(1, SigAlgo.ED25519, b"\xaa" * 64)),
        ("07 c8 01 bb", Signature(7, 200, b"\xbb")),
    ],
)
def test_known_and_unknown_signatures_are_carried(text, sig):
    data = bytes.fromhex(f"{FACT_HEX} 00 01 {text}")
    obs = Observation.from_bytes(data)
    assert (obs.sig, obs.id, obs.to_bytes()) == (sig, FACT.id, data)


def test_a_frame_with_no_version_byte_is_a_version_mismatch():
    with pytest.raises(wire.WrongVersion) as caught:
        wire.decode(bytes.fromhex(f"01 {FROM} {FACT_HEX} 00 00"))
    assert caught.value.version == 1


@pytest.mark.parametrize(
    "text",
    [
        f"0a {FROM}",
        f"00 {FROM} 8000 01 00",
        f"00 {FROM} 8080808010 01 00",
        f"00 {FROM} 00 03 000000",
        f"00 {FROM} 00 00",
        f"01 {FROM} {'01' * 16} {'ff' * 9}02 00 00 00 00 00 00",
        f"01 {FROM} {'01' * 16} 07 00 00 41 {'00' * 65} 00 00 00",
        f"01 {FROM} {FACT_HEX} 02 00",
        f"01 {FROM} {FACT_HEX} 00 01 00 02 00",
        f"01 {FROM} {FACT_HEX} 00 01 01 00 00",
        f"01 {FROM} {FACT_HEX} 00 01 01 01 01 aa",
        f"02 {FROM} {'04' * 16} 03 03 01 00",
        f"02 {FROM} {'04' * 16} 00 41 01 00",
        f"02 {FROM} {'04' * 16} 00 02 00",
        f"03 {FROM} 00",
        f"03 {FROM} 5b {'04' * 16 * 91}",
        f"05 {FROM} 09 01 01 08 {'00' * 32}",
        f"07 {FROM} 09 01 {'01' * 16} 01 01 070000017401700000",
        f"07 {FROM} 09 01 {'01' * 16} 01 00 07000001740170 01 {'03' * 16} 05 00",
    ],
)
def test_malformed_frames(text):
    with pytest.raises(WireError) as caught:
        wire.decode(bytes.fromhex("a1" + text))
    assert not isinstance(caught.value, wire.WrongVersion)


def test_filter_positions():
    assert bloom.positions(1, FACT.id, 512) == [2243, 2794, 1499]
