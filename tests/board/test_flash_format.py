"""The images in fixtures/ must open in every later version, and what is not ours must be left alone.

Never regenerate one. Version 1 came from `make` in on_board/image.py. Version 2 is that image, migrated,
and then woken three times to set notes and add records.
"""

import io
import json
import random
import struct
import zlib

import pytest

import tines
from tests.board.tools import HERE, micropython

FIXTURE = (HERE / "fixtures/version-1.img").read_bytes()
FIXTURE_2 = (HERE / "fixtures/version-2.img").read_bytes()
SECTOR, UNIT = 1024, 8
BLANK = b"\xff" * UNIT
ME = b"A" * 16


@pytest.fixture
def boot(tmp_path):
    def boot(image, sector_size=SECTOR, program_size=UNIT, records=64):
        path = tmp_path / "flash.img"
        path.write_bytes(image)
        result = micropython(f"import image; image.show('{path}', {sector_size}, {program_size}, {records})")
        return json.loads(result.stdout), path.read_bytes()

    return boot


def newest_stream(image, wanted_version):
    """The newest generation's number and stream. These readers go by docs/flash.md alone."""
    sectors = {}
    for at in range(0, len(image), SECTOR):
        magic, version, size, count, unit, sector, first, generation, crc = struct.unpack_from(
            "<8sIIHHHHII", image, at
        )
        if magic == b"tineslog" and crc == zlib.crc32(image[at : at + 28]) and version == wanted_version:
            assert (size, count, unit, sector) == (SECTOR, len(image) // SECTOR, UNIT, at // SECTOR)
            sectors[generation, (sector - first) % count] = image[at + 64 : at + SECTOR]
    newest, last = max(sectors)
    run = [sectors[newest, nth] for nth in range(last + 1)]
    if wanted_version == 2:
        assert [data[-UNIT:] for data in run] == [bytes(UNIT)] * last + [BLANK]
        run = [data[:-UNIT] for data in run]
    return newest, b"".join(run)


def checked_end(log, generation, at, size):
    end = at + size
    assert log[end : end + 4] == struct.pack(
        "<I", zlib.crc32(struct.pack("<II", generation, at) + log[at:end])
    )
    return end + 4


def padded(at):
    return -(-at // UNIT) * UNIT


def read_version_1(image):
    """The generation, the clock, and each record's state and contents."""
    generation, log = newest_stream(image, 1)
    at, records = 0, {}
    while log[at] != 0xFF:
        kind, state, size = struct.unpack_from("<BBH", log, at)
        contents = log[at + 4 : at + 4 + size]
        if kind == 1:
            records[contents[:16]] = state, contents
        elif kind == 2:
            records[contents] = state, records[contents][1]
        elif kind == 3:
            committed = int.from_bytes(contents, "little"), {id: r for id, r in records.items() if r[0]}
        at = padded(checked_end(log, generation, at, 4 + size))
    return generation, *committed


def put_as_in_version_1(contents):
    stream = io.BytesIO(contents)
    lengths = int.from_bytes(stream.read(3), "little")
    fields = stream.read(48 if lengths >> 20 & 1 else 32).ljust(48, b"\0")
    fields += b"".join(stream.read(lengths >> 4 * n & 15).ljust(8, b"\0") for n in range(5))
    return fields + stream.read()


def read_version_2(image):
    """Of a log at rest: the next first_seq, the clock, the records as above, and the notes."""
    generation, log = newest_stream(image, 2)
    at, puts, notes, seq = 0, {}, {}, 0
    while log[at] != 0xFF:
        kind, size = log[at] >> 4, (log[at] & 15) << 8 | log[at + 1]
        contents = log[at + 2 : at + 2 + size]
        number = int.from_bytes(contents, "little")
        if kind <= 5:
            puts[at] = kind, put_as_in_version_1(contents)
            [its_seq] = struct.unpack_from("<Q", puts[at][1], 48)
            if seq % 2**32 and its_seq >> 32 == seq >> 32:
                seq = max(seq, its_seq + 1)
        elif kind == 6:
            puts[number >> 8] = number & 255, puts[number >> 8][1]
        elif kind == 7:
            notes[contents[0]] = contents[1:]
        elif kind == 8:
            seq = number
        elif kind == 9:
            clock = number
        at = checked_end(log, generation, at, 2 + size)
        at = padded(at) if kind >= 9 else at
        while kind == 10 and log[at : at + UNIT] == bytes(UNIT):
            seq += 1 if seq % 2**32 else 2**32
            at += 2 * UNIT if log[at + UNIT : at + 2 * UNIT] == BLANK else UNIT
    records = {contents[:16]: (state, contents) for state, contents in puts.values() if state}
    return seq, clock, records, {key: value for key, value in notes.items() if value}


def without_closed_bodies(records):
    return {
        id: (state, contents[:88] if state == 5 else contents) for id, (state, contents) in records.items()
    }


def test_version_1_is_as_documented():
    generation, clock, records = read_version_1(FIXTURE)
    assert (generation, clock) == (9, 5000)
    assert sorted(state for state, _ in records.values()) == [1, 2, 3, 4, 5]
    [fact] = [contents for state, contents in records.values() if state == 1]
    assert struct.unpack_from("<16s16s5Q", fact, 16) == (ME, bytes(16), 9 << 32 | 2, 3000, 0, 0, 0)
    assert b"closed" * 100 in fact[88:]


def test_version_2_is_as_documented():
    seq, clock, records, notes = read_version_2(FIXTURE_2)
    assert (seq, clock, notes) == (10 << 32 | 6, 7000, {240: b"noted"})
    assert sorted(state for state, _ in records.values()) == [1, 1, 2, 3, 4, 5, 5]
    assert without_closed_bodies(read_version_1(FIXTURE)[2]).items() < records.items()


@pytest.mark.system
def test_the_version_2_image_opens_with_one_mark(boot):
    found, after = boot(FIXTURE_2)
    payloads = {tines.Observation.from_bytes(bytes.fromhex(body)).payload for body in found["bodies"]}
    assert payloads == {b"inspect door/3", b"handed on", b"closed" * 100, b"still carried", b"wet"}
    assert found["first_seq"] == 10 << 32 | 6
    assert [new for old, new in zip(FIXTURE_2, after, strict=True) if old != new] == [0] * UNIT


@pytest.mark.system
def test_the_version_1_image_opens(boot):
    found, rewritten = boot(FIXTURE)
    bodies = [tines.Observation.from_bytes(bytes.fromhex(body)) for body in found["bodies"]]
    assert {obs.payload: (obs.age_ms, found["states"].pop(obs.id.hex(), None)) for obs in bodies} == {
        b"inspect door/3": (5000, tines.MailState.INBOX),
        b"handed on": (4900, tines.MailState.RELEASED),
        b"closed" * 100: (2000, None),
        b"still carried": (0, tines.MailState.CARRIED),
    }
    assert list(found["states"].values()) == [tines.MailState.CLOSED]
    assert found["first_seq"] == 10 << 32
    assert read_version_2(rewritten)[2] == without_closed_bodies(read_version_1(FIXTURE)[2])


def with_version_3_in(sector):
    header = FIXTURE[:8] + struct.pack("<I", 3) + bytes(16)
    header += struct.pack("<I", zlib.crc32(header))
    return FIXTURE[: sector * SECTOR] + 2 * header + FIXTURE[sector * SECTOR + 64 :]


def blank_but(at, data):
    return (b"\xff" * at + data).ljust(len(FIXTURE), b"\xff")


FOREIGN, GEOMETRY = "StoreFormatError: the flash holds something other", "another address, sector size"
REFUSALS = {
    "random": (random.Random(1).randbytes(len(FIXTURE)), {}, FOREIGN),
    "zeros": (bytes(len(FIXTURE)), {}, FOREIGN),
    "settings at the start": (blank_but(0, b"calibration"), {}, FOREIGN),
    "settings in the last sector": (blank_but(7 * SECTOR, b"calibration"), {}, FOREIGN),
    "one bit at the end": (blank_but(len(FIXTURE) - 1, b"\xfe"), {}, FOREIGN),
    "a newer version has begun": (with_version_3_in(5), {}, "another version"),
    "other sector size": (FIXTURE, {"sector_size": 2048}, GEOMETRY),
    "other program size": (FIXTURE, {"program_size": 16}, GEOMETRY),
    "grown": (FIXTURE + b"\xff" * 2 * SECTOR, {}, GEOMETRY),
    "moved": (FIXTURE[SECTOR:] + b"\xff" * SECTOR, {}, GEOMETRY),
    "smaller index": (FIXTURE, {"records": 2}, "more records than"),
    "a sector erased": (FIXTURE[:SECTOR] + b"\xff" * SECTOR + FIXTURE[2 * SECTOR :], {}, "StoreDamaged"),
    "the last sector of a log erased": (
        FIXTURE_2[: 6 * SECTOR] + b"\xff" * SECTOR + FIXTURE_2[7 * SECTOR :],
        {},
        "StoreDamaged",
    ),
    "the newest log erased": (FIXTURE_2[: 5 * SECTOR] + b"\xff" * 3 * SECTOR, {}, "StoreDamaged"),
    "impossible program size": (FIXTURE, {"program_size": 24}, "power of two"),
}


@pytest.mark.system
@pytest.mark.parametrize("case", REFUSALS)
def test_it_is_refused_and_not_touched(boot, case):
    image, options, message = REFUSALS[case]
    found, after = boot(image, **options)
    assert message in found["refused"]
    assert after == image
