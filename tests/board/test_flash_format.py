"""fixtures/version-1.img must open in every later version, and what is not ours must be left alone.

Never regenerate the fixture. For a new format, add one beside it with `make` in on_board/image.py.
"""

import json
import random
import struct
import zlib

import pytest

import tines
from tests.board.tools import HERE, micropython

FIXTURE = (HERE / "fixtures/version-1.img").read_bytes()
SECTOR, UNIT = 1024, 8
ME = b"A" * 16


@pytest.fixture
def boot(tmp_path):
    def boot(image, sector_size=SECTOR, program_size=UNIT, records=64):
        path = tmp_path / "flash.img"
        path.write_bytes(image)
        result = micropython(f"import image; image.show('{path}', {sector_size}, {program_size}, {records})")
        return json.loads(result.stdout), path.read_bytes()

    return boot


def read_as_documented(image):
    """The newest generation's number, clock and records, by docs/flash.md alone."""
    sectors = {}
    for at in range(0, len(image), SECTOR):
        magic, version, size, count, unit, sector, first, generation, crc = struct.unpack_from(
            "<8sIIHHHHII", image, at
        )
        if magic == b"tineslog" and crc == zlib.crc32(image[at : at + 28]):
            assert (version, size, count, unit, sector) == (
                1,
                SECTOR,
                len(image) // SECTOR,
                UNIT,
                at // SECTOR,
            )
            sectors[generation, (sector - first) % count] = image[at + 64 : at + SECTOR]
    newest = max(sectors)[0]
    log = b"".join(data for (generation, _), data in sorted(sectors.items()) if generation == newest)
    at, records = 0, {}
    while log[at] != 0xFF:
        kind, state, size = struct.unpack_from("<BBH", log, at)
        end = at + 4 + size
        contents = log[at + 4 : end]
        assert log[end : end + 4] == struct.pack(
            "<I", zlib.crc32(struct.pack("<II", newest, at) + log[at:end])
        )
        if kind == 1:
            records[contents[:16]] = state, contents
        elif kind == 2:
            records[contents] = state, records[contents][1]
        elif kind == 3:
            committed = int.from_bytes(contents, "little"), {id: r for id, r in records.items() if r[0]}
        at = -(-(end + 4) // UNIT) * UNIT
    return newest, *committed


def test_the_format_is_as_documented():
    generation, clock, records = read_as_documented(FIXTURE)
    assert (generation, clock) == (9, 5000)
    assert sorted(state for state, _ in records.values()) == [1, 2, 3, 4, 5]
    [fact] = [contents for state, contents in records.values() if state == 1]
    assert struct.unpack_from("<16s16s5Q", fact, 16) == (ME, bytes(16), 9 << 32 | 2, 3000, 0, 0, 0)
    assert b"closed" * 100 in fact[88:]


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
    assert read_as_documented(rewritten)[2].keys() == read_as_documented(FIXTURE)[2].keys()


def with_version_2_in(sector):
    header = FIXTURE[:8] + struct.pack("<I", 2) + bytes(16)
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
    "a newer version has begun": (with_version_2_in(5), {}, "another version"),
    "other sector size": (FIXTURE, {"sector_size": 2048}, GEOMETRY),
    "other program size": (FIXTURE, {"program_size": 16}, GEOMETRY),
    "grown": (FIXTURE + b"\xff" * 2 * SECTOR, {}, GEOMETRY),
    "moved": (FIXTURE[SECTOR:] + b"\xff" * SECTOR, {}, GEOMETRY),
    "smaller index": (FIXTURE, {"records": 2}, "more records than"),
    "a sector erased": (FIXTURE[:SECTOR] + b"\xff" * SECTOR + FIXTURE[2 * SECTOR :], {}, "StoreDamaged"),
    "impossible program size": (FIXTURE, {"program_size": 24}, "power of two"),
}


@pytest.mark.system
@pytest.mark.parametrize("case", REFUSALS)
def test_it_is_refused_and_not_touched(boot, case):
    image, options, message = REFUSALS[case]
    found, after = boot(image, **options)
    assert message in found["refused"]
    assert after == image
