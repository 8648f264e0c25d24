"""The vectors for files: each format at its limits, and each way to be wrong."""

from tests.traces.driver import line
from tests.traces.files.driver import content, run_vector
from tests.traces.identity.driver import id_of, secret_of, spell
from tests.traces.vectors import ID, SENDER, decodes, noise, text
from tines_reference import blocks, envelope, hpke, manifest
from tines_reference.blocks import BLOCK, FAN, MAX_BLOCKS, MAX_SIZE, hash_of
from tines_reference.envelope import WHOLE, Envelope, Follows, Label, Letter
from tines_reference.file_wire import Holds, Lacks, Manifest, Piece, Progress, Want, Waybill
from tines_reference.manifest import FileLetter
from tines_reference.rules import MAX
from tines_reference.signatures import private_key
from tines_reference.wire import Dest, header

FILE, KEY, GROUP = noise(16), bytes(range(32)), FAN * BLOCK
WAYBILL = Waybill(ID, FILE, ID[:4], ID[4:8], 40_000, 1, 255, 300)
PROGRESS = Progress(ID, 300, 3, 40, 200, 201, 128)
MANIFEST = Manifest(ID, 300, 128, b"xy")
RUNS = [(0, 2), (300, 128)]
PIECE = Piece(FILE, 300, 128, b"x")


def with_runs(*lists):
    return [frame for runs in lists for frame in (Holds(FILE, 0, runs), Want(FILE, runs), Lacks(FILE, runs))]


FRAMES = {
    "Waybills": [
        WAYBILL,
        WAYBILL._replace(size=0, flags=0, wait=0, arrived=0),
        WAYBILL._replace(flags=2),
        WAYBILL._replace(size=MAX_SIZE, flags=3, arrived=MAX_BLOCKS),
    ],
    "Progress": [
        *(PROGRESS._replace(standing=standing) for standing in range(6)),
        Progress(ID, 0, 0, 0, 0, 0, 0),
        Progress(ID, MAX, 5, 255, MAX_BLOCKS, MAX_BLOCKS, MAX_BLOCKS),
    ],
    "Manifests": [MANIFEST, Manifest(ID, 1, 0, b"x"), Manifest(ID, 1500, 39, noise(1461))],
    "Runs, which may touch": with_runs(RUNS, [(0, MAX_BLOCKS)], [(MAX_BLOCKS - 1, 1)], [(0, 1)] * 64),
    "The highest start": [Holds(FILE, MAX_BLOCKS, RUNS)],
    "Pieces": [PIECE, Piece(FILE, 0, 0, noise(1464)), Piece(FILE, MAX_BLOCKS, BLOCK - 2, b"xy")],
    "An unknown flag or standing": [
        *(WAYBILL._replace(flags=flags) for flags in (4, 255)),
        *(PROGRESS._replace(standing=standing) for standing in (6, 255)),
    ],
    "A number above its limit": [
        WAYBILL._replace(size=MAX_SIZE + 1),
        WAYBILL._replace(arrived=MAX_BLOCKS + 1),
        PROGRESS._replace(serial=2**64),
        *(PROGRESS._replace(**{name: MAX_BLOCKS + 1}) for name in ("held", "next", "arrived")),
        Holds(FILE, MAX_BLOCKS + 1, RUNS),
        PIECE._replace(block=MAX_BLOCKS + 1),
    ],
    "A Manifest with no data, or with data past its length": [
        Manifest(ID, *fields)
        for fields in [(0, 0, b""), (1, 0, b""), (0, 0, b"x"), (1501, 0, b"x"), (2, 1, b"xy"), (2, MAX, b"x")]
    ],
    "No runs, too many, or an empty one": with_runs([], [(0, 1)] * 65, [(0, 0)], [(0, 1), (1, 0)]),
    "A run that ends past the last block": with_runs(
        [(0, MAX_BLOCKS + 1)], [(MAX_BLOCKS, 1)], [(0, MAX_BLOCKS - 1), (1, 1)], [(MAX, 2)]
    ),
    "A Piece that is past the end of a block, or too long for a frame": [
        *(PIECE._replace(offset=offset, data=b"xy") for offset in (BLOCK - 1, BLOCK, MAX)),
        Piece(FILE, 0, 0, noise(1465)),
    ],
    "A varint that is not minimal": [
        header(24, SENDER) + FILE + b"\1\x80\0\1",
        header(26, SENDER) + FILE + b"\0\x80\0x",
    ],
}


def frames():
    """To a Piece, a trailing byte is more data."""
    return decodes(FRAMES, [WAYBILL, PROGRESS, MANIFEST, *with_runs(RUNS), PIECE])


SECRET, ROVER, DEST = secret_of("base", 1), id_of("rover"), Dest(id_of("base"), 60_000)
MAIL_KEY = hpke.public_key_of(private_key(SECRET, "mail"))
LABEL = Label(0, ID[:8], 1, 1)
LETTER = FileLetter(0, None, b"map", b"map.bin", KEY)


def written(letter=LETTER, size=40_000, label=LABEL):
    return manifest.write(ROVER, 7, DEST, label, letter, content(size), MAIL_KEY, noise(32))[0]


def manifests():
    mail = written()
    true, plain = manifest.read_manifest(mail), LETTER.encode()
    longest = FileLetter(255, Follows(ID[8:], MAX, MAX), noise(64), noise(255), KEY)

    def changed(**fields):
        return mail._replace(payload=true._replace(**fields).encode())

    def sealed(text):
        return changed(sealed=hpke.seal(MAIL_KEY, envelope.info(ROVER, DEST.to, LABEL), text, noise(32)))

    def each(*words):
        return lambda *items: [line(*words, spell(item) or None) for item in items]

    reads, letters, opens = each("manifest"), each("letter"), each("open", SECRET)
    return {
        "Manifests, whatever is sealed in them": reads(
            mail, written(size=0), changed(size=1), changed(size=MAX_SIZE), changed(sealed=b"")
        ),
        "Too large, empty with another root, or cut short": reads(
            changed(size=MAX_SIZE + 1),
            changed(size=0),
            changed(root=true.root[:-1], sealed=b""),
            *(
                mail._replace(payload=Envelope(5, LABEL, rest).encode())
                for rest in (b"", b"\x81\0" + true.root)
            ),
        ),
        "Another part, version or topic, or a fact": reads(
            *(mail._replace(payload=head + mail.payload[2:]) for head in (b"\1\0", b"\1\6", b"\2\5")),
            mail._replace(topic=b"map"),
            mail._replace(dest=None),
        ),
        "Letters, in which a name is any bytes": letters(
            plain,
            FileLetter(1, None, b"", b"", KEY).encode(),
            LETTER._replace(name=b"../\0\xff/x").encode(),
            LETTER._replace(name=bytes(8)).encode(),
            longest.encode(),
        ),
        "A letter of another kind, or with a field too long": letters(
            *(kind + plain[1:] for kind in (b"\0", b"\2")),
            plain[:2] + b"\2" + plain[3:],
            LETTER._replace(topic=bytes(65)).encode(),
            LETTER._replace(name=bytes(256)).encode(),
        ),
        "A letter with the wrong padding, or cut short": letters(
            plain[:-1] + b"\1", plain + bytes(16), plain[:-1], plain[:32], b""
        ),
        "Opening": opens(mail, written(longest, 0, Label(1, ID[8:], MAX, 1))),
        "Sending a file, and a manifest whose root is not of the file under its key": each(
            "sends", SECRET, noise(32)
        )(mail, written(size=0), changed(root=noise(32))),
        "Another sender, recipient or label, or a changed byte": opens(
            mail._replace(observer=DEST.to),
            mail._replace(dest=DEST._replace(to=ROVER)),
            changed(label=LABEL._replace(number=2)),
            changed(sealed=true.sealed[:-1] + bytes([true.sealed[-1] ^ 1])),
            changed(sealed=b""),
        ),
        "A value in a manifest, and the letter of a file in a whole message": opens(
            sealed(Letter(0, None, b"map", b"x").encode()),
            mail._replace(payload=Envelope(WHOLE, LABEL, true.sealed).encode()),
        ),
    }


def checks(size, root, *given):
    return line("checks", size, root, *(f"{number}:{line(block)}" for number, block in given))


def chain(size, index, *given):
    """Under a top that truly holds the hash of this index."""
    return checks(size, hash_of(hash_of(index)), (0, hash_of(index)), (1, index), *given)


def trees():
    index = hash_of(noise(BLOCK)) + hash_of(b"end")
    top, size = hash_of(index), BLOCK + 3
    root, far_top = hash_of(top), noise(32) + hash_of(hash_of(b"end"))
    edges = [1, BLOCK, BLOCK + 1, GROUP, GROUP + 1, 2 * GROUP + BLOCK + 5, MAX_SIZE - 1, MAX_SIZE]
    return {
        "Trees": [line("tree", KEY, n) for n in (0, 1, 65, BLOCK, BLOCK + 1, 40_000, GROUP + 1)],
        "Counts": [line("count", n) for n in [0, *edges]],
        "Lengths and parents": [
            line("block", n, number)
            for n in edges
            for number in sorted(
                {0, 1, 2, FAN + 1, FAN + 2, FAN + 3, blocks.count(n) - 2, blocks.count(n) - 1}
            )
            if number < blocks.count(n)
        ],
        "Blocks that check": [
            checks(size, root, (0, top)),
            chain(size, index),
            chain(size, index, (3, b"end")),
            checks(GROUP + 3, hash_of(far_top), (0, far_top), (514, hash_of(b"end")), (515, b"end")),
        ],
        "Other bytes, or another place": [
            checks(size, root, (0, noise(32))),
            checks(size, root, (0, top), (1, noise(64))),
            chain(size, index, (3, b"End")),
            chain(size, index, (2, b"end")),
            chain(size, index, (4, b"end")),
            checks(0, hash_of(b""), (0, b"")),
        ],
        "A parent that was not kept": [
            checks(size, root, (1, index)),
            checks(size, root, (0, top), (3, b"end")),
            checks(size, root, (1, index), (0, top), (3, b"end")),
        ],
        "The right hash, and the wrong length": [
            checks(size, hash_of(far_top), (0, far_top)),
            chain(3, index),
            chain(size + 1, index, (3, b"end")),
            chain(size - 1, index, (3, b"end")),
            chain(size, hash_of(b"end") * 2, (2, b"end")),
        ],
    }


def files():
    return {f"files/{make.__name__}.vectors": text(make(), run_vector) for make in (frames, manifests, trees)}
