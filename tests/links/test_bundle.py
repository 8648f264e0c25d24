"""The bundle codec, held to a naive reader that was written from docs/flow.md alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tines.core.codec import WireError
from tines.links.flow import bundle
from tines.links.flow.bundle import Ack, Piece

SEEDED = settings(max_examples=300, derandomize=True, deadline=None, database=None)


class Dropped(Exception):
    pass


def read_naively(data):
    """The bundle's `(wants an ack, at once, ack, pieces)`."""
    rest = list(data)

    def take(count):
        if count > len(rest):
            raise Dropped("ends too soon")
        return bytes(rest.pop(0) for _ in range(count))

    def integer(size):
        return int.from_bytes(take(size), "little")

    def varint():
        groups = [integer(1)]
        while groups[-1] >= 128:
            groups.append(integer(1))
        value = sum(group % 128 * 128**place for place, group in enumerate(groups))
        if (len(groups) > 1 and groups[-1] == 0) or value >= 2**64:
            raise Dropped("bad varint")
        return value

    def bits(number, first, last):
        return number // 2**first % 2 ** (last - first + 1)

    flags, ack, pieces = integer(1), None, []
    if bits(flags, 0, 0):
        newest, clock, delay, length = varint(), integer(2), varint(), varint()
        if length > 128:
            raise Dropped("too many earlier packets")
        ack = (newest, clock, delay, integer(length))
    while len(rest) >= 4:
        head = integer(4)
        if bits(head, 0, 10) == 0:
            break
        offset = integer(2) if bits(head, 11, 11) else 0
        held_ms = 64 * integer(2) if bits(head, 12, 12) else 0
        body = take(bits(head, 0, 10) - 1)
        if offset + len(body) > 1500:
            raise Dropped("past the largest frame")
        pieces.append((bits(head, 14, 31), offset, body, not bits(head, 13, 13), held_ms))
    return bool(bits(flags, 1, 1)), bool(bits(flags, 2, 2)), ack, pieces


def plainly(wants_ack, wants_ack_now, ack, pieces):
    pieces = [(one.frame % 2**18, one.offset, one.data, not one.has_more, 64 * one.held) for one in pieces]
    return wants_ack, wants_ack_now, ack, pieces


def assert_read_alike(data):
    try:
        expected = read_naively(data)
    except Dropped:
        expected = None
    try:
        ack, wants_ack, wants_ack_now, pieces = bundle.decode(data)
    except WireError:
        assert expected is None
    else:
        assert plainly(wants_ack, wants_ack_now, ack, pieces) == expected


def up_to(most):
    return st.integers(0, most) | st.sampled_from([0, most])


@st.composite
def pieces(draw):
    data = draw(st.binary(max_size=6) | up_to(1500).map(bytes))
    offset = draw(up_to(1500 - len(data)))
    return Piece(draw(up_to(2**20)), offset, data, draw(st.booleans()), draw(up_to(0xFFFF)))


ACKS = st.builds(Ack, up_to(2**64 - 1), up_to(0xFFFF), up_to(2**64 - 1), up_to(2**1024 - 1))
BUNDLES = st.tuples(st.booleans(), st.booleans(), st.none() | ACKS, st.lists(pieces(), max_size=4))


def encode(wants_ack, wants_ack_now, ack, pieces):
    return bundle.encode(ack.encode() if ack else b"", pieces, wants_ack, wants_ack_now)


@SEEDED
@given(BUNDLES, st.integers(0, 9))
def test_what_is_written_reads_as_the_page_says(fields, padding):
    data = encode(*fields) + bytes(padding)
    assert read_naively(data) == plainly(*fields)
    assert_read_alike(data)


@SEEDED
@given(BUNDLES, st.integers(0, 40), st.sampled_from([0, 1, 2, 9999]), st.binary(max_size=3))
def test_a_bundle_with_a_few_bytes_changed_is_read_alike(fields, place, cut, patch):
    data = encode(*fields)
    assert_read_alike(data[:place] + patch + data[place + cut :])


@SEEDED
@given(st.binary(max_size=24))
def test_any_bytes_are_read_alike(data):
    assert_read_alike(data)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x01\x80\x00" + bytes(4),
        b"\x01" + b"\xff" * 9 + b"\x02" + bytes(4),
        b"\x01" + bytes(4) + b"\x81\x01" + bytes(129),
        b"\x01" + bytes(4) + b"\x02\xff",
        encode(True, True, None, [Piece(0, 1500, b"x", False)]),
    ],
    ids=["empty", "long varint", "large varint", "129 bytes of ack", "short ack", "byte 1,501"],
)
def test_both_drop(data):
    with pytest.raises(Dropped):
        read_naively(data)
    assert_read_alike(data)


@pytest.mark.parametrize(
    ("name", "value"), [("_HAS_MORE", 1 << 12), ("_NUMBER_SHIFT", 13), ("_LENGTH", 1023)]
)
def test_a_planted_bug_is_found(name, value, monkeypatch):
    monkeypatch.setattr(bundle, name, value)
    fields = True, True, None, [Piece(1, 0, bytes(1100), True)]
    with pytest.raises((AssertionError, Dropped)):
        test_what_is_written_reads_as_the_page_says.hypothesis.inner_test(fields, 0)
