"""The codec vectors: every frame at its limits, and each way to be malformed."""

from hashlib import shake_128

from tests.traces.driver import line
from tests.traces.reference_driver import run_vector
from tines_reference import file_wire, wire
from tines_reference.rules import MAX, varint
from tines_reference.sync_wire import (
    Answer,
    Bookmark,
    Company,
    Digest,
    Holding,
    Offer,
    Pack,
    Place,
    Probe,
    Time,
)
from tines_reference.wire import Ack, Dest, Frag, Observation, Summary, header

SENDER, ID = b"\x02" * 16, bytes(range(16))
FACT = Observation(b"\x01" * 16, 7, 0, None, b"t", b"p")
MAIL = FACT._replace(dest=Dest(b"\x03" * 16, 60_000))


def noise(length):
    return shake_128(b"tines").digest(length)


LARGEST = Observation(ID, MAX, MAX, MAX, noise(64), noise(1024), Dest(ID, MAX), (1, 1, noise(64)))
SUMMARY = wire.encode(SENDER, Summary(1, b"\x05"))
OBS = wire.encode(SENDER, FACT)

CORE = {
    "Summaries": [Summary(0, b"\xff"), Summary(128, noise(8)), Summary(2**32 - 1, noise(512))],
    "A fact, mail, the smallest and the largest": [FACT, MAIL, Observation(ID, 0, 0, 0, b"", b""), LARGEST],
    "Varints at their edges": [FACT._replace(age_ms=n) for n in (127, 128, 2**14, 2**32, 2**63 - 1, 2**63)],
    "Signatures, known or not": [
        FACT._replace(sig=s) for s in [(1, 1, noise(64)), (255, 2, b""), (7, 255, b"x")]
    ],
    "Fragments": [Frag(ID, 0, 1, b"x"), Frag(ID, 63, 64, noise(1462))],
    "Acks": [Ack([ID]), Ack([noise(16 + n)[n:] for n in range(90)])],
    "Another version, whatever follows": [b"\x00" + SUMMARY[1:], b"\xa2", b"\xff" * 1501],
    "Empty, or too long": [b"", Frag(ID, 0, 1, noise(1463))],
    "An unknown tag": [header(tag, SENDER) + SUMMARY[18:] for tag in (10, 127, 128, 256)],
    "A varint that is not minimal": [
        b"\xa1\x80\x00" + SUMMARY[2:],
        SUMMARY[:18] + b"\x81\x00\x01\x05",
        SUMMARY[:19] + b"\x81\x00\x05",
    ],
    "A varint that overflows": [
        Summary(2**32, b"x"),
        FACT._replace(seq=2**64),
        FACT._replace(age_ms=2**70),
        OBS[:34] + b"\x80" * 30,
    ],
    "An option byte above 1": [OBS[:36] + b"\x02\x01" + OBS[37:], OBS[:-2] + b"\x02\x00", OBS[:-1] + b"\xff"],
    "A length outside its limits": [
        *(Summary(0, bytes(size)) for size in (0, 3, 511, 1024)),
        FACT._replace(topic=bytes(65)),
        FACT._replace(payload=bytes(1025)),
        Frag(ID, 0, 1, b""),
        Ack([]),
        Ack([ID] * 91),
        header(3, SENDER) + varint(2**60 + 1) + ID,
    ],
    "A bad index or count": [Frag(ID, *pair, b"x") for pair in [(0, 0), (2, 2), (0, 65), (255, 64)]],
    "A bad signature": [
        FACT._replace(sig=sig)
        for sig in [(0, 2, b"x"), (1, 0, b"x"), (1, 1, bytes(63)), (2, 1, b""), (1, 2, bytes(65))]
    ],
}
CORE_WHOLE = [
    Summary(300, b"ab"),
    MAIL._replace(observed_at=1, sig=(2, 2, b"s")),
    Frag(ID, 1, 2, b"xy"),
    Ack([ID]),
]

PRINTS = noise(32)
OTHER = FACT._replace(observer=ID, observed_at=5, sig=(1, 1, noise(64)))
SYNC = {
    "Digests": [
        Digest(0, 0, bytes(16), None, None, None),
        Digest(1, 200, ID, 0, None, 3),
        Digest(2**32 - 1, MAX, ID, MAX, MAX, MAX),
    ],
    "Probes": [
        Probe(0, [(0, 0, PRINTS)]),
        Probe(2**32 - 1, [(20, 8**20 - 1 - n, PRINTS) for n in range(32)]),
    ],
    "Offers": [Offer(1, [ID[:8]]), Offer(2, [noise(8 + n)[n:] for n in range(180)])],
    "Packs": [
        Pack(1, [FACT.observer], [(0, FACT)]),
        Pack(2, [FACT.observer, SENDER, ID, ID], [(3, OTHER), (0, FACT), (0, FACT)]),
        Pack(3, [ID] * 64, [(n, Observation(ID, n, 0, None, b"", b"")) for n in range(14, 64)]),
        Pack(4, [ID], [(0, Observation(ID, n, n, None, b"t", b"p")) for n in range(64)]),
        Pack(5, [ID], [(0, LARGEST._replace(dest=None))]),
    ],
    "Answers": [Answer(0, b"\0"), Answer(2**32 - 1, noise(32))],
    "Holdings": [Holding([ID]), Holding([ID] * 90)],
    "A nonce or token that overflows": [
        Digest(2**32, 0, ID, None, None, None),
        Probe(2**32, [(0, 0, PRINTS)]),
        Offer(2**32, [ID[:8]]),
        Pack(2**32, [ID], [(0, FACT)]),
        Answer(2**32, b"\0"),
    ],
    "An option byte above 1": [header(4, SENDER) + b"\0\0" + ID + b"\0\0\2"],
    "A span that does not exist": [
        Probe(0, [(*span, PRINTS)]) for span in [(0, 1), (1, 8), (20, 8**20), (21, 0)]
    ],
    "A list outside its limits": [
        *(Probe(0, [(0, 0, PRINTS)] * n) for n in (0, 33)),
        *(Offer(0, [ID[:8]] * n) for n in (0, 181)),
        *(Pack(0, [ID] * n, [(0, FACT)]) for n in (0, 65)),
        *(Pack(0, [ID], [(0, FACT)] * n) for n in (0, 65)),
        *(Answer(0, bytes(n)) for n in (0, 33)),
        *(Holding([ID] * n) for n in (0, 91)),
    ],
    "A Pack with mail, a bad index, a bad signature or too many bytes": [
        Pack(0, [ID], [(0, FACT), (0, MAIL)]),
        Pack(0, [ID], [(1, FACT)]),
        Pack(0, [ID], [(0, FACT._replace(sig=(0, 0, b"")))]),
        Pack(0, [ID], [(0, FACT._replace(payload=bytes(750)))] * 2),
    ],
}
SYNC_WHOLE = [frames[0] for frames in list(SYNC.values())[:6]]

COMPANY = {
    "Companies": [Company(0, []), Company(2**32 - 1, [noise(4 + n)[n:] for n in range(256)])],
    "A serial that overflows, or too many marks": [Company(2**32, []), Company(0, [ID[:4]] * 257)],
}
COMPANY_WHOLE = [Company(300, [ID[:4], ID[4:8]])]

TIME = Time(1, 1_800_000_000_000, ID[:4], 300, 1_800_000_000_250)
BOOKMARK = Bookmark(1, 300, Place(2**31, 480), Place(7, 128))
TIME_AND_BOOKMARK = {
    "Times": [
        Time(0, 0, bytes(4), 0, None),
        TIME,
        Time(2, 1, ID[:4], 2, 0),
        Time(3, MAX, noise(4), MAX, MAX),
    ],
    "Bookmarks": [
        Bookmark(0, 0, None, None),
        BOOKMARK,
        Bookmark(0, 1, Place(0, 0), None),
        Bookmark(1, 1, None, Place(2, 3)),
        Bookmark(1, 2**32 - 1, Place(2**32 - 1, MAX), Place(2**32 - 1, MAX)),
    ],
    "An unknown flag": [
        *(TIME._replace(flags=flags) for flags in (4, 128, 255)),
        *(BOOKMARK._replace(flags=flags) for flags in (2, 128, 255)),
    ],
    "A number that overflows": [
        *(TIME._replace(**{name: 2**64}) for name in ("fleet_ms", "boot_ms", "wall_ms")),
        BOOKMARK._replace(nonce=2**32),
        *(
            BOOKMARK._replace(**{name: place})
            for name in ("offered", "held")
            for place in (Place(2**32, 0), Place(0, 2**64))
        ),
    ],
    "A varint that is not minimal": [
        header(11, SENDER) + b"\0\x80\0" + ID[:4] + b"\0\0",
        header(12, SENDER) + b"\0\x80\0\0\0",
    ],
    "An option byte above 1": [
        header(11, SENDER) + b"\0\0" + ID[:4] + b"\0\2\0",
        header(12, SENDER) + b"\0\0\2\0\0\0",
        header(12, SENDER) + b"\0\0\0\2\0\0",
    ],
}


def encoded(frame):
    return frame if isinstance(frame, bytes) else file_wire.encode(SENDER, frame)


def decodes(groups, whole):
    cut = [data[:length] for data in map(encoded, whole) for length in range(17, len(data))]
    groups = groups | {"Cut short": [b"\xa1", *cut], "A trailing byte": [encoded(f) + b"\0" for f in whole]}
    return {title: [line("decode", encoded(frame)) for frame in frames] for title, frames in groups.items()}


def text(groups, run=run_vector):
    lines = ["format 1"]
    for title, commands in groups.items():
        lines += ["", f"# {title}."]
        for command in commands:
            lines += [command, *(f"> {output}" for output in run(command))]
    return "\n".join(lines) + "\n"


def files():
    same_id = FACT._replace(age_ms=9, observed_at=9, sig=(2, 2, b"s"))
    ids = [line("identify", o.head() + o.rest()) for o in (FACT, same_id, MAIL, LARGEST)]
    folds = [line("positions", salt, size, ID) for salt in (0, 1, 2**32 - 1) for size in (1, 8, 512)]
    prints = [line("print", *values) for values in [(0, 0, bytes(16)), (1, 2, ID), (2**32 - 1, MAX, ID)]]
    return {
        "frames.vectors": text({"Ids": ids, "Bloom positions": folds} | decodes(CORE, CORE_WHOLE)),
        "sync.vectors": text({"Prints": prints} | decodes(SYNC, SYNC_WHOLE)),
        "company.vectors": text(decodes(COMPANY, COMPANY_WHOLE)),
        "time-bookmark.vectors": text(decodes(TIME_AND_BOOKMARK, [TIME, BOOKMARK])),
    }
