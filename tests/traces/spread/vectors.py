"""The vectors for feature 4 and for slips: each at its limits, and each way to be wrong."""

from itertools import combinations, product

from tests.traces.driver import line
from tests.traces.identity.driver import id_of, secret_of, spell
from tests.traces.identity.formats import issued, robot, short
from tests.traces.spread.driver import run_vector
from tests.traces.vectors import FACT, ID, LARGEST, MAIL, SENDER, decodes, encoded, noise, text
from tines_reference.envelope import HEAD, MANIFEST, TAIL, TOPIC, WHOLE, Envelope, Label
from tines_reference.records import Kind, Record
from tines_reference.rules import MAX, varint
from tines_reference.signatures import private_key, sign
from tines_reference.slips import CANCEL, RECEIPT, Mark
from tines_reference.spread_wire import Arrived, Choice, Group, Lot, Lots, Room, Spare, SpareFrag, Tender
from tines_reference.sync_features import NOTICE, notice
from tines_reference.wire import Ack, Dest, Frag, Observation, header, option

TO, BY, STREAM = noise(4), ID[:4], ID[8:]
LOT = Lot(TO, 40, 1, 300, BY)
PLAIN = Group(TO, BY, 12, 255, None, [(ID, None)])
NUMBERED = Group(TO, BY, 29, 40, STREAM, [(ID, 300)])
CHOICE = Choice(STREAM, b"\x28", b"\3")


def sized_tender(*sizes):
    return Tender([PLAIN._replace(items=PLAIN.items * size) for size in sizes])


FRAMES = {
    "Lots": [
        Lots(1, [Lot(TO, 255, 0, 1, bytes(4))]),
        Lots(0, [LOT, Lot(BY, 0, 0, 0, bytes(4)), LOT._replace(size=MAX)]),
        Lots(0, [LOT._replace(size=n) for n in range(128)]),
    ],
    "Lots that ask with more than zeros are well formed": [Lots(1, [LOT])],
    "Tenders, with every flag that may stand alone": [
        *(Tender([PLAIN._replace(flags=flags)]) for flags in (0, 1, 4, 8)),
        *(Tender([NUMBERED._replace(flags=flags)]) for flags in (16, 18, 31)),
        Tender([NUMBERED._replace(items=[(ID, 0), (noise(16), MAX)]), PLAIN]),
    ],
    "The largest Tenders": [sized_tender(55), sized_tender(*[1] * 28), sized_tender(27, 27)],
    "Choices": [CHOICE, Choice(STREAM, b"\0\xff", bytes(range(6))), Choice(STREAM, noise(28), bytes(55))],
    "Rooms": [Room(0, [TO]), Room(1, [noise(4 + n)[n:] for n in range(16)])],
    "Spares": [Spare(MAIL), Spare(LARGEST)],
    "Fragments of spares": [SpareFrag(Frag(ID, 0, 1, b"x")), SpareFrag(Frag(ID, 63, 64, noise(1462)))],
    "Arrivals": [Arrived([ID]), Arrived([noise(16 + n)[n:] for n in range(90)])],
    "An unknown flag or verdict": [
        *(Lots(flags, [LOT]) for flags in (2, 255)),
        Lots(0, [LOT._replace(takes=2)]),
        *(Tender([PLAIN._replace(flags=flags)]) for flags in (32, 128)),
        *(CHOICE._replace(verdicts=verdicts) for verdicts in (b"\6", b"\0\xff")),
        *(Room(flags, [TO]) for flags in (2, 255)),
    ],
    "Slips without numbers": [Tender([PLAIN._replace(flags=flags)]) for flags in (2, 15)],
    "Numbers that the flags do not announce, or the reverse": [
        Tender([NUMBERED._replace(flags=12)]),
        Tender([PLAIN._replace(flags=28)]),
    ],
    "A list outside its limits": [
        *(Lots(0, [LOT._replace(size=1)] * n) for n in (0, 129)),
        *(sized_tender(*sizes) for sizes in [(), (0,), (1, 0), (56,), [1] * 29]),
        *(CHOICE._replace(waits=bytes(n)) for n in (0, 29)),
        *(CHOICE._replace(verdicts=bytes(n)) for n in (0, 56)),
        *(Room(0, [TO] * n) for n in (0, 17)),
        *(Arrived([ID] * n) for n in (0, 91)),
    ],
    "More than 56 groups and ids together": [sized_tender(27, 28), sized_tender(2, *[1] * 27)],
    "Too many bytes": [SpareFrag(Frag(ID, 0, 1, noise(1463)))],
    "A number that overflows, or is not minimal": [
        Lots(0, [LOT._replace(size=2**64)]),
        Tender([NUMBERED._replace(items=[(ID, 2**64)])]),
        encoded(Tender([NUMBERED._replace(items=[(ID, 0)])]))[:-1] + b"\x80\0",
    ],
    "A spare that is a fact, or is no observation": [Spare(FACT), Spare(MAIL._replace(sig=(0, 1, b"")))],
    "A bad index or count": [SpareFrag(Frag(ID, *it)) for it in [(2, 2, b"x"), (0, 65, b"x"), (0, 1, b"")]],
    "The next tag": [header(20, SENDER) + b"\1" + ID, header(20, SENDER)],
}
WHOLE_FRAMES = [
    Lots(0, [LOT]),
    Tender([NUMBERED]),
    CHOICE,
    Room(1, [TO]),
    Spare(MAIL),
    SpareFrag(Frag(ID, 1, 2, b"xy")),
    Arrived([ID]),
]


def frames():
    notices = [
        notice(True, 2**4),
        notice(False, 30, carries=False),
        notice(True, 2**31, carries=False),
        Ack([NOTICE + b"\xfc\x10\0\0\0"]),
        Ack(notice(False, 16).ids * 2),
        Ack([ID]),
    ]
    ids = [noise(16 + n)[n:] for n in range(3)]
    waits = 0, 1, 2, 60, 3600, 86_400, 3_000_000_000, 3_500_000_000, MAX, None
    return {
        "Notices": [line("notice", encoded(frame)) for frame in notices],
        "What a Choice calls a Tender": [line("name", encoded(Tender([it]))) for it in (PLAIN, NUMBERED)],
        "The print of a lot": [line("lot", count, *ids) for count in range(4)],
        "Waits": [line("wait", seconds) for seconds in waits],
    } | decodes(FRAMES, WHOLE_FRAMES)


BASE, ROVER, MULE, PROBE = map(id_of, ["base", "rover", "mule", "probe"])
SERIES = Label(0, noise(8), 1, 1)


def envelope(observer, to, part, label, rest):
    return Observation(observer, 7, 0, None, TOPIC, Envelope(part, label, rest).encode(), Dest(to, 60_000))


def slip(*runs, part=RECEIPT, page=0, board=None, label=SERIES, tail=b""):
    """About mail from rover to base, or to a board. A run is (length, mark)."""
    rest = option(board, bytes) + STREAM + varint(page) + b"".join(varint(8 * n + mark) for n, mark in runs)
    return envelope(*([ROVER, BASE] if part == CANCEL else [BASE, ROVER]), part, label, rest + tail)


def letter(number, part=WHOLE, stream=STREAM, by=ROVER, to=BASE, flags=0):
    return envelope(by, to, part, Label(flags, stream, number, 1), b"sealed")


def signed(mail, name, serial, version=1):
    return sign(mail, private_key(secret_of(name, serial), "sign"), version)


def slips():
    def reads(*observations):
        return [line("slip", spell(it)) for it in observations]

    def asks(question, *pairs):
        return [line(question, *map(spell, pair)) for pair in pairs]

    def trusts(mail, *records):
        return line("trusts", spell(mail), *(short(issued(record)) for record in records))

    runs = (1, 0), (2, 1), (1, 0), (1, 2)
    receipt, for_probe = slip(*runs), slip(*runs, board=PROBE)
    cancel, to_probe = (slip((2, 0), (1, 3), part=CANCEL, board=board) for board in (None, PROBE))
    lapsed = slip((1, 0), (1, 4), (1, 3), part=CANCEL)
    every_mark = slip(*((1, mark) for mark in Mark))
    second = slip(*runs, label=SERIES._replace(number=2))
    base, rover, mule = robot("base", 1), robot("rover", 2), robot("mule", 3)
    kept, strayed = (Record(Kind.BOARD, 4, "probe", keeper=keeper) for keeper in ("base", "mule"))
    payload = receipt.payload
    return {
        "Receipts and cancels": reads(receipt, every_mark, cancel, lapsed, for_probe, to_probe),
        "The ends of a page, and the last page": reads(
            slip((1, 1)), slip((511, 0), (1, 5), page=1), slip((511, 0), (1, 1), page=2**55 - 1)
        ),
        "Runs need not be the fewest, nor mark anything": reads(slip((1, 1), (1, 1), (9, 0)), slip((512, 0))),
        "The label's flags and key do not matter here": reads(slip(*runs, label=Label(255, STREAM, MAX, 0))),
        "No run, a length of 0, or more than a page": reads(
            slip(),
            slip((0, 1)),
            slip((1, 1), (0, 0)),
            slip((513, 1)),
            slip((512, 1), (1, 0)),
            slip((2**60, 1)),
        ),
        "A mark that the part does not have": reads(
            slip((1, 6)), slip((1, 1), (1, 7)), *(slip((1, mark), part=CANCEL) for mark in (1, 2, 5))
        ),
        "A page that is too high": reads(slip(*runs, page=2**55)),
        "A run that is cut short, is not minimal, or overflows": reads(
            *(slip((1, 1), tail=tail) for tail in (b"\x89", b"\x89\0", varint(2**64 + 9)))
        ),
        "An option byte above 1": reads(
            envelope(BASE, ROVER, RECEIPT, SERIES, b"\2" + ID + STREAM + b"\0\x09")
        ),
        "Another part, version or topic, or a fact": reads(
            *(slip(*runs, part=part) for part in (0, 2, 5)),
            receipt._replace(payload=b"\2" + payload[1:]),
            receipt._replace(topic=b"$tines/n"),
            receipt._replace(dest=None),
        ),
        "Cut short": reads(*(receipt._replace(payload=payload[:n]) for n in range(len(payload) - 3))),
        "A slip covers the numbers that it marks": asks(
            "covers",
            *((receipt, letter(number)) for number in range(6)),
            *((every_mark, letter(number)) for number in range(1, 6)),
            *((it, letter(number)) for it in (cancel, lapsed) for number in (1, 2, 3)),
        ),
        "Only on its page": asks("covers", *((slip(*runs, page=1), letter(n)) for n in (1, 512, 513))),
        "Both halves, a manifest and urgent mail, but no other part": asks(
            "covers",
            (receipt, letter(1, flags=1)),
            *((receipt, letter(1, part)) for part in (HEAD, TAIL, RECEIPT, CANCEL, MANIFEST, 6)),
        ),
        "Not another stream, sender or recipient, nor mail that goes the other way": asks(
            "covers",
            *(
                (it, letter(2, **change))
                for it in (receipt, cancel)
                for change in (
                    {"stream": SERIES.stream},
                    {"by": MULE},
                    {"to": MULE},
                    {"by": BASE, "to": ROVER},
                )
            ),
        ),
        "Not plain mail": asks("covers", (receipt, letter(1)._replace(topic=b"t"))),
        "A board's mail, and not its keeper's": asks(
            "covers",
            *((it, letter(2, to=to)) for it in (for_probe, to_probe, receipt) for to in (PROBE, BASE)),
        ),
        "A higher number of the same series replaces": asks(
            "replaces", (second, receipt), (receipt, second), (receipt, receipt)
        ),
        "Not from another writer, to another node, or in another series": asks(
            "replaces",
            (second._replace(observer=MULE), receipt),
            (second._replace(dest=Dest(MULE, 60_000)), receipt),
            (slip(*runs, label=Label(0, STREAM, 2, 1)), receipt),
        ),
        "Trusted: signed by its writer": [
            trusts(signed(receipt, "base", 1), base),
            trusts(signed(cancel, "rover", 2), rover),
        ],
        "Not unsigned, signed by another, vouched for, or by a writer who is unknown, out or has new keys": [
            trusts(receipt, base),
            trusts(signed(receipt, "mule", 3), base, mule),
            trusts(signed(receipt, "base", 1, version=2), base),
            trusts(signed(receipt, "base", 1), rover),
            trusts(signed(receipt, "base", 1), base, Record(Kind.REMOVAL, 5, "base")),
            trusts(signed(receipt, "base", 1), base, robot("base", 5)),
        ],
        "Not by a board, though its keeper vouches": [
            trusts(signed(receipt._replace(observer=PROBE), "base", 1, version=2), base, kept)
        ],
        "Not what is no slip": [trusts(signed(slip(), "base", 1), base)],
        "About a board: only from or to its keeper": [
            trusts(signed(it, *writer), base, rover, mule, *board)
            for it, writer in [(for_probe, ("base", 1)), (to_probe, ("rover", 2))]
            for board in ([kept], [strayed], [])
        ],
        "Not about a robot as if it were a board": [
            trusts(signed(slip(*runs, board=MULE), "base", 1), base, mule)
        ],
        "How a mark may change": [line("rises", *pair) for pair in product(range(6), repeat=2)],
    }


def rules():
    def any_of(*words):
        return [chosen for count in range(len(words) + 1) for chosen in combinations(words, count)]

    standings = {
        None: [*any_of("further", "covered"), ["no-carry"], ["kept", "no-carry", "covered"]],
        "spare": any_of("further", "wrote"),
        "carried": [(), ["peer-gave"], ["peer-gave", "wrote"], ["kept"]],
        "released": [(), ["peer-gave"], ["unvouched"]],
        "closed": [(), ["peer-gave"], ["evicted"], ["evicted", "covered"]],
    }
    peers = [
        (*words, *who) for who in [(), ["recipient"], ["keeper"]] for words in any_of("feature", "no-carry")
    ]
    return {
        "A recipient's verdicts": [
            line("verdicts", state, flags, "mine", *words)
            for state in (None, "inbox", "closed")
            for flags in (4, 8)
            for words in [(), ["no-carry", "covered", "further"]]
        ],
        "A carrier's verdicts": [
            line("verdicts", state, flags, *words)
            for state, cases in standings.items()
            for words in cases
            for flags in (4, 8, 12)
        ],
        "What an Arrived does": [
            line("arrived", state, *words) for state in standings for words in [(), ["kept"], ["label"]]
        ]
        + [line("arrived", "inbox", "mine")],
        "What goes to whom": [line("gives", state, *words) for state in standings for words in peers],
    }


def files():
    return {f"spread/{make.__name__}.vectors": text(make(), run_vector) for make in (frames, slips, rules)}
