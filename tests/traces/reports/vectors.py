"""The vectors for the Word and Doubted frames: each at its limits, and each way to be wrong."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.traces.driver import line
from tests.traces.identity.driver import id_of, secret_of
from tests.traces.reports.driver import run_vector
from tests.traces.vectors import FACT, ID, MAIL, SENDER, decodes, encoded, noise, text
from tines_reference.reports import MAX_AGE, MAX_SERIAL, Body, Line, Report, Word, signed_bytes
from tines_reference.rules import MAX, varint
from tines_reference.signatures import private_key
from tines_reference.spread_wire import Arrived, Spare, SpareFrag
from tines_reference.wire import Ack, Frag, Summary, header, sized

TAG = ID[:6]
BODY = Body(300, 5, b"1.1.0", [ID[6:12]])
REPORT = Report(TAG, BODY, None)
LINE = Line(TAG, 300, 2)


def word(flags=0, lines=(), reports=()):
    return header(27, SENDER) + Word(flags, list(lines), list(reports)).encode()


def saying(**fields):
    return word(reports=[(REPORT._replace(body=BODY._replace(**fields)), 0, 0)])


def with_body(body):
    return word() + TAG + sized(body) + bytes(3)


def words():
    fits = 127 - len(BODY.encode())
    longest = word(lines=[Line(TAG, 0, 0)] * 210 + [Line(TAG, 2**12, 0)])
    groups = {
        "Every flag": [word(flags) for flags in range(16)],
        "Lines, which may repeat": [
            word(1, [LINE._replace(stand=stand) for stand in range(4)]),
            word(lines=[Line(TAG, 0, 0), Line(TAG, MAX_SERIAL, 3)]),
            longest,
        ],
        "Reports, whatever their signatures": [
            word(reports=[(REPORT, 0, 0), (REPORT._replace(signature=noise(64)), 128, 1)]),
            word(3, [LINE], [(REPORT, MAX_AGE, MAX_AGE)]),
        ],
        "Bodies, with unknown warnings and fields, and any bytes as the version": [
            with_body(bytes(4)),
            saying(serial=MAX_SERIAL, warnings=MAX, version=noise(32), disputes=[TAG] * 3),
            saying(rest=noise(fits)),
        ],
        "Another format": [header(27, SENDER) + bytes([head, 0]) for head in (0x00, 0x0F, 0x20, 0x90)],
        "A number above its limit": [
            word(lines=[Line(TAG, MAX_SERIAL + 1, 0)]),
            saying(serial=MAX_SERIAL + 1),
            saying(warnings=MAX + 1),
            word(reports=[(REPORT, MAX_AGE + 1, 0)]),
            word(reports=[(REPORT, 0, MAX_AGE + 1)]),
        ],
        "Too long": [
            saying(version=noise(33)),
            saying(disputes=[TAG] * 4),
            saying(rest=noise(fits + 1)),
            longest[:-1] + b"\x81\1",
        ],
        "A body that is cut short": [with_body(BODY.encode()[:n]) for n in range(len(BODY.encode()))],
        "More lines than there are": [word()[:-1] + varint(count) + TAG + b"\0" for count in (2, MAX)],
        "An option byte above 1": [
            word() + REPORT.encode()[:-1] + b"\2" + noise(n) + bytes(2) for n in (0, 64)
        ],
        "A varint that is not minimal": [
            word()[:-1] + b"\x80\0",
            word()[:-1] + b"\1" + TAG + b"\x80\0",
            word() + TAG + b"\x84\0" + bytes(7),
            *(with_body(bytes(n) + b"\x80\0" + bytes(3 - n)) for n in range(4)),
            *(word() + REPORT.encode() + age for age in (b"\x80\0\0", b"\0\x80\0")),
        ],
        "One bad report spoils the Word": [word(reports=[(REPORT, 0, 0)]) + with_body(b"")[len(word()) :]],
    }
    whole = word(1, [LINE], [(REPORT._replace(signature=noise(64)), 300, 300)])
    return decodes(groups, [whole])


def doubted(inner, flags=1, ms=300):
    """A frame's tag is its second byte, and its fields follow `from`."""
    data = encoded(inner)
    return header(28, SENDER) + bytes([flags]) + varint(ms) + data[1:2] + data[18:]


def doubts():
    first = Frag(ID, 0, 2, MAIL.head())
    each = [MAIL, Spare(MAIL), first, SpareFrag(first)]
    groups = {
        "Each inner frame": list(map(doubted, each)),
        "Doubts, of which one says nothing": [
            doubted(MAIL, *it) for it in [(0, 1), (1, 0), (1, MAX), (0, 0)]
        ],
        "The longest, and one byte more": [doubted(Frag(ID, 0, 64, noise(n))) for n in (1458, 1459)],
        "An unknown flag, or too much time": [doubted(MAIL, *it) for it in [(2, 0), (255, 0), (0, MAX + 1)]],
        "A fact": [doubted(FACT), doubted(Spare(FACT))],
        "A later fragment": [doubted(first._replace(place=1)), doubted(SpareFrag(first._replace(place=1)))],
        "Another inner frame": [
            *map(doubted, [Summary(1, b"\5"), Ack([ID]), Arrived([ID]), word(), doubted(MAIL)]),
            doubted(b"\xa1\xff" + encoded(MAIL)[2:]),
        ],
        "An inner frame that is malformed alone": [
            doubted(MAIL._replace(topic=bytes(65))),
            doubted(first._replace(pieces=0)),
            doubted(SpareFrag(first._replace(data=b""))),
        ],
        "A varint that is not minimal, and a tag as a varint": [
            header(28, SENDER) + start + encoded(MAIL)[18:] for start in (b"\1\x80\0\1", b"\1\0\x81\0")
        ],
    }
    groups["The next tag"] = [header(29, SENDER) + doubted(MAIL)[18:]]
    mail = MAIL.head() + MAIL.rest()
    endings = {
        "After a manifest": [b"", b"\0\0", b"\1\0", b"\0\1", b"\1" + varint(MAX)],
        "Anything else after a manifest": [b"\1", b"\2\0", b"\1\x80\0", b"\1\0\0", b"\1" + varint(MAX + 1)],
    }
    joined = {title: [line("joined", mail + end) for end in ends] for title, ends in endings.items()}
    return decodes(groups, [doubted(MAIL), doubted(SpareFrag(first))]) | joined


def report(name, serial, key=None, warnings=0, rest=b"", over=None):
    """`key` is the name and the serial of the Robot record whose key signs it."""
    body = Body(serial, warnings, b"1.1.0", [], rest)
    signer = key and Ed25519PrivateKey.from_private_bytes(private_key(secret_of(*key), "sign"))
    return Report(id_of(name)[:6], body, signer and signer.sign(signed_bytes(over or id_of(name), body)))


def keeping():
    """The numbers are cases of identity/rosters.json."""

    def keeps(roster, *heard):
        return line("keeps", roster, *(it.encode() for it in heard))

    def keyless(*heard):
        return line("keyless", "base,rover", *(it.encode() for it in heard))

    rover, scout = ("rover", 2), ("scout", 3)
    old, new = report("rover", 5, rover), report("rover", 6, rover, 1)
    return {
        "The highest serial, in either order": [keeps(0, old, new), keeps(0, new, old)],
        "The first of two with one serial": [keeps(0, old, report("rover", 5, rover, 1))],
        "The lowest and the highest serial": [
            keeps(0, report("rover", n, rover)) for n in (0, 1, MAX_SERIAL)
        ],
        "Fields of a later release are signed": [
            keeps(0, report("rover", 5, rover, rest=b"x")),
            keeps(0, old._replace(body=old.body._replace(rest=b"x"))),
        ],
        "One that is not believed keeps out nothing": [
            keeps(0, wrong, old)
            for wrong in (
                report("rover", 9),
                report("rover", 9, ("base", 1)),
                report("rover", 9, rover, over=id_of("rover")[:6]),
                new._replace(body=new.body._replace(serial=9)),
            )
        ],
        "A board, though its keeper signs, and a stranger": [
            keeps(0, report(name, 5, key))
            for name in ("probe", "nobody")
            for key in (None, rover, ("base", 1))
        ],
        "A removed robot, though an heir signs": [
            keeps(1, report("scout", 5, key)) for key in (None, scout, rover, ("base", 1))
        ],
        "Only the newest keys": [keeps(5, new, report("rover", 5, ("rover", 6)))],
        "In an upgrade, a robot that is awaited need not sign, but may not sign wrongly": [
            keeps(10, report("rover", 5), report("scout", 7, scout)),
            keeps(10, old, report("rover", 6)),
            keeps(10, report("rover", 5, scout)),
            keeps(10, report("probe", 5), report("mule", 5)),
        ],
        "One that has its keys must": [
            keeps(11, report("rover", 5), report("new", 5), report("scout", 5)),
            keeps(15, report("rover", 5)),
        ],
        "Without keys, any of a member": [
            keyless(report("rover", 5, scout)),
            keyless(new, report("rover", 7), old),
            keyless(report("rover", 0), report("nobody", 5)),
        ],
    }


def files():
    return {f"reports/{make.__name__}.vectors": text(make(), run_vector) for make in (words, doubts, keeping)}
