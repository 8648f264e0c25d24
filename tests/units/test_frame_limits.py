"""Each field of a frame at its limit and just past it, and how much is put in one frame."""

from dataclasses import replace

import pytest

from tests.units.contacts import ME, PEER
from tests.units.errors import complaint
from tines import Observation, WireError
from tines.core import wire
from tines.core.files import wire as files
from tines.core.files.runs import mask_in
from tines.core.spans import Span

U32, BLOCKS, MARK = 2**32 - 1, 262_657, b"mark"
FACT, LOT = Observation(PEER, 1, 0, None, b"", b""), wire.Lot(MARK, 255, True, 9, b"lots")
PAST = "a number or length is past its limit"


def group(ids, are_slips=False):
    return wire.Group(MARK, MARK, False, are_slips, True, False, 9, None, (ME,) * ids, (0,) * ids)


# A frame's kind, its fields for a number, the greatest number, and the complaint about the next.
LIMITS = [
    (wire.Summary, lambda n: (n, bytes(8)), U32, PAST),
    (wire.Digest, lambda n: (n, 1, ME, 2, None, 3), U32, PAST),
    (wire.Probe, lambda n: (n, ((Span(), bytes(32)),)), U32, PAST),
    (wire.Probe, lambda n: (1, ((Span(), bytes(32)),) * n), 32, PAST),
    (wire.Probe, lambda n: (1, ((Span(n, 0), bytes(32)),)), 20, "a span is too deep"),
    (wire.Probe, lambda n: (1, ((Span(2, n), bytes(32)),)), 63, PAST),
    (wire.Offer, lambda n: (n, (bytes(8),)), U32, PAST),
    (wire.Offer, lambda n: (1, (bytes(8),) * n), 180, PAST),
    (wire.Pack, lambda n: (n, (FACT,)), U32, PAST),
    (wire.Answer, lambda n: (n, b"x"), U32, PAST),
    (wire.Answer, lambda n: (1, bytes(n)), 32, PAST),
    (wire.Company, lambda n: (n, ()), U32, PAST),
    (wire.Company, lambda n: (1, (MARK,) * n), 256, PAST),
    (wire.Bookmark, lambda n: (True, n, None, wire.Place(1, 2)), U32, PAST),
    (wire.Bookmark, lambda n: (False, 1, wire.Place(n, 2**64 - 1), None), U32, PAST),
    (wire.Bookmark, lambda n: (n, 1, None, None), 1, "an unknown flag is set"),
    (wire.Lots, lambda n: (True, (LOT,) * n), 128, PAST),
    (wire.Lots, lambda n: (n, (LOT,)), 1, "an unknown flag is set"),
    (wire.Tender, lambda n: ((group(1),) * n,), 28, PAST),
    (wire.Tender, lambda n: ((group(1), group(n)),), 53, "a tender names too much"),
    (wire.Tender, lambda n: ((group(1, n),),), 0, "slips are named without their series"),
    (wire.Choice, lambda n: (bytes(8), bytes(n), b"\5"), 28, PAST),
    (wire.Choice, lambda n: (bytes(8), b"\0", bytes(n)), 55, PAST),
    (wire.Room, lambda n: (True, (MARK,) * n), 16, PAST),
    (wire.Room, lambda n: (n, (MARK,)), 1, "an unknown flag is set"),
    (files.Waybill, lambda n: (ME, PEER, MARK, b"from", n, True, False, 9, 1), 2**32, PAST),
    (files.Waybill, lambda n: (ME, PEER, MARK, b"from", 1, False, True, 9, n), BLOCKS, PAST),
    (files.Waybill, lambda n: (ME, PEER, MARK, b"from", 1, n % 2, n // 2, 9, 1), 3, PAST),
    (files.Progress, lambda n: (ME, 2**64 - 1, n, 9, 1, 2, 3), 5, PAST),
    (files.Progress, lambda n: (ME, 1, 0, 9, 1, 2, n), BLOCKS, PAST),
    (files.Manifest, lambda n: (ME, n, 0, b"x"), 1500, PAST),
    (files.Manifest, lambda n: (ME, 9, 5, bytes(n)), 4, PAST),
    (files.Holds, lambda n: (ME, n, ((0, BLOCKS),)), BLOCKS, PAST),
    (files.Want, lambda n: (ME, ((1, 1),) * n), 64, PAST),
    (files.Lacks, lambda n: (ME, ((1, 1), (n, 2))), BLOCKS - 4, "a run ends past the last block of any file"),
    (files.Piece, lambda n: (ME, n, 0, b"x"), BLOCKS, PAST),
    (files.Piece, lambda n: (ME, 1, n, b"x"), 16_383, "a piece is empty, or ends past its block"),
]


@pytest.mark.parametrize(
    ("kind", "fields", "most", "text"), LIMITS, ids=[f"{row[0].__name__}-{row[2]}" for row in LIMITS]
)
def test_a_field_is_read_up_to_its_limit_and_no_further(kind, fields, most, text):
    codec = files if kind.TAG in wire.FILE_TAGS else wire
    fits, too_much = (kind(PEER, *fields(n)) for n in (most, most + 1))
    assert codec.decode(codec.encode(fits)) == fits
    assert complaint(WireError, codec.decode, codec.encode(too_much)) == text


def test_a_packed_fact_must_name_one_of_the_observers():
    data = bytearray(wire.encode(wire.Pack(PEER, 0, (FACT,))))
    data[37] = 1
    assert complaint(WireError, wire.decode, data) == "a packed fact names no observer"


def test_a_pack_is_filled_to_the_byte_and_to_64_facts():
    def count(mtu):
        packer = wire.Packer(300, mtu)
        return sum(packer.add(replace(FACT, seq=seq).to_bytes()) for seq in range(70))

    three = len(wire.encode(wire.Pack(PEER, 300, (FACT,) * 3)))
    assert [count(mtu) for mtu in (three - 1, three, 1500)] == [2, 3, 64]


def test_lists_fill_a_frame_with_the_largest_numbers_and_no_more():
    assert wire.company_bytes(200) == len(wire.encode(wire.Company(ME, U32, (MARK,) * 200)))
    ack = len(wire.encode(wire.Ack(ME, (ME,) * 3)))
    assert [wire.ids_per_frame(mtu) for mtu in (ack - 1, ack)] == [2, 3]
    assert [wire.Lots.most_in(mtu) for mtu in (65, 66, 9000)] == [2, 3, 128]
    assert len(wire.encode(wire.Lots(ME, True, (LOT._replace(size=2**35 - 1),) * 3))) <= 66
    assert len(files.encode(files.Piece(ME, PEER, BLOCKS, 16_383, b""))) == files.PIECE_HEAD
    assert len(files.encode(files.Manifest(ME, PEER, 1500, 200, bytes(200)))) == files.MANIFEST_HEAD + 200


@pytest.mark.parametrize(("mtu", "counts"), [(217, [29, 29, 12]), (218, [30, 30, 10]), (1500, [64, 6])])
def test_scattered_blocks_take_as_few_frames_as_would_fit_with_the_largest_numbers(mtu, counts):
    blocks = mask_in([(1, 2)] * 70)
    frames = list(files.in_frames(blocks, mtu))
    assert (list(map(len, frames)), sum(map(mask_in, frames))) == (counts, blocks)


def test_only_a_whole_header_of_this_version_marks_a_frame_of_a_file():
    starts = b"\xa1\x13", b"\xa1\x14", b"\xa1\x1a", b"\xa1\x1b", b"\xa2\x14"
    assert [wire.is_of_a_file(start + ME) for start in starts] == [False, True, True, False, False]
    assert not wire.is_of_a_file(b"\xa1\x14" + ME[1:])
