"""The vectors for each layer of the radio by itself: each at its limits, and each way to be wrong."""

from tests.traces.driver import line
from tests.traces.radio.driver import FLEET_KEY, RadioDriver
from tests.traces.radio.stage import introduction, link_key
from tests.traces.vectors import noise, text
from tines_reference.radio_line import line_of, segments_of
from tines_reference.radio_wire import Greeting, Key, greeting_mac
from tines_reference.rules import MAX, varint
from tines_reference.wire import sized

KEY, LABEL = bytes(range(96, 128)), b"\xab\xcd"
A, B = b"\x01\x02\x03\x04", b"\xf5\xf6\xf7\xf8"


def feeds(*pieces):
    return ["reset", *(line("feed", bytes.fromhex(it) if isinstance(it, str) else it) for it in pieces)]


def lines(packet, room):
    return [line_of(segment) for segment in segments_of(packet, room)]


def line_table():
    first, second, third = lines(b"abcdef", 2)
    return {
        "Writing: what is escaped, and where a packet is cut": [
            line("write", 512, b"\x01"),
            line("write", 512, b"\xc0\xdb\xdc\xdd\xdb\xdb\xc0\xc0"),
            *(line("write", 32, noise(size)) for size in (32, 34, 64, 512)),
            line("write", 512, noise(512)),
        ],
        "One packet, and empty stretches": feeds("c000a001c0", "c0c0c0", "00a002c000a003c0"),
        "A byte at a time": feeds(*(bytes([it]) for it in line_of(b"\xa0\xc0\xdb"))),
        "DC and DD are plain bytes unless DB comes first": feeds("c000a0dcdddbdddcdbdcddc0"),
        "Bad escapes": feeds("c000a0db01c0", "00a0dbdbddc0", "00a001dbc0", "00a001c0"),
        "Not a data frame for port 0": feeds("c001a001c0", "10a001c0", "a001c0", "ffc0"),
        "No data": feeds("c000c0", "00a0c0", "00b0c0"),
        "Not our head": feeds("c0009f01c0", "00dbdc01c0", "000101c0", "00e001c0"),
        "The largest segment, counted without its escapes": feeds(*lines(b"\xc0" * 512, 512)),
        "One byte more, and then a good packet": feeds(*lines(noise(513), 513), "00a001c0"),
        "A long stretch is one piece of noise": feeds(
            b"\0\xa0" + b"\x55" * 1500, b"\x55" * 1500, "c000a001c0"
        ),
        "Three segments": feeds(first, second, third),
        "Sixteen": feeds(b"".join(lines(noise(512), 32))),
        "Sixteen that promise another": feeds(
            b"".join(line_of(bytes([0xB0 + n, n])) for n in range(16)), "00a001c0"
        ),
        "Segments past 512 bytes": feeds(*lines(noise(513), 256), "00a001c0"),
        "The first is lost": feeds(second, third),
        "The second is lost, and comes too late": feeds(first, third, second, third),
        "The second comes twice": feeds(first, second, second, third),
        "Place 0 begins again": feeds(first, second, first, second, third),
        "A whole packet in between": feeds(first, "c000a001c0", second),
        "A last segment comes twice": feeds(first, second, third, third),
        "Noise that is no segment leaves what was joined": feeds(first, "c05555c0", second, third),
    }


def packet_table():
    hello = Greeting(1, 3, 0x04030201, 0, 0x0D0C0B0A)
    open = hello._replace(first=0x82, flags=5, to=0xF8F7F6F5, attempt=255, body=noise(48))
    whole = hello.encode(FLEET_KEY)

    def greetings(*each):
        return [line("greeting", it if isinstance(it, bytes) else it.encode(FLEET_KEY)) for it in each]

    def opens(lowest, number, change=lambda packet: packet):
        return line("open", KEY, lowest, change(Key(KEY, LABEL, number).seal(0x84, b"\0\0")))

    def flip(index):
        return lambda packet: packet[:index] + bytes([packet[index] ^ 0x40]) + packet[index + 1 :]

    def contents(kind, *each):
        return [f"contents {kind} {it.replace(' ', '')}" for it in each]

    def named(name, fill):
        return line(fill * 32, link_key(name), introduction(name, fill).encode())

    return {
        "Greetings": greetings(hello, open, open._replace(first=0x83), open._replace(body=noise(489))),
        "Any bits of the first byte and of the flags": greetings(hello._replace(first=0xC1, flags=255)),
        "Unknown kinds": greetings(*(hello._replace(first=first) for first in (0, 7, 0x21, 0xFF)), b"\0"),
        "Too short, even with a right MAC": greetings(
            b"\1", whole[:-1], whole[:14] + greeting_mac(FLEET_KEY, whole[:14])
        ),
        "Changed on the way, or of another fleet": greetings(
            *(flip(index)(whole) for index in (0, 1, 2, 10, 14, 15, 22)), whole + b"\0", hello.encode(KEY)
        ),
        "From nobody; a Hello to somebody, or with a body": greetings(
            hello._replace(sender=0),
            open._replace(sender=0),
            hello._replace(to=1),
            hello._replace(body=b"\0"),
        ),
        "Handshakes": [
            line("handshake", A, B, b"\x11" * 32, None, None, b"\x22" * 32, None, None),
            line("handshake", B, A, b"\x11" * 32, None, None, b"\x22" * 32, None, None),
            line("handshake", A, B, named("base", b"\x11"), named("probe", b"\x22")),
            line("handshake", A, B, named("scout", b"\x33"), named("rover", b"\x44")),
        ],
        "Sealing": [
            line("seal", KEY, LABEL, 0, "05", None),
            *(
                line("seal", KEY, LABEL, number, "84", b"\0\0")
                for number in (0, 1, 255, 256, 2**32 + 5, 2**63)
            ),
            line("seal", KEY, LABEL, 7, "46", noise(492)),
        ],
        "The numbers that open": [
            opens(lowest, lowest + gap) for lowest in (0, 1, 255, 256, 700, 2**32 - 1) for gap in (0, 1, 255)
        ],
        "A replay, an older number, and one too far ahead": [
            opens(lowest, lowest + gap) for lowest in (256, 700) for gap in (-1, -256, 256)
        ],
        "Each part is covered": [opens(0, 0, flip(index)) for index in (0, 1, 2, 3, 4, 21)],
        "The shortest record, and less": [
            line("open", KEY, 0, Key(KEY, LABEL).seal(5, b"")[:size]) for size in (20, 19, 4, 1)
        ],
        "A Record": contents(
            4, "0000", "ffff", "0105 07 00 61", "0000 ff ac02 6162", "0000 00" + varint(MAX).hex() + "61"
        ),
        "A Record that does not parse": contents(
            4,
            "-",
            "00",
            "0000 00",
            "0000 00 00",
            "0000 00 80",
            "0000 00 8000 61",
            "0000 00" + varint(MAX + 1).hex() + "61",
        ),
        "A Bye": contents(5, "-", "0301"),
        "A Bye that does not parse": contents(5, "03", "0301 00", "0301 00 00 61"),
        "A Broadcast": contents(6, "00", "00 09 01 61", "01 abcd0300", "02 abcd0300 0102ff80 00 00 6162"),
        "A Broadcast that does not parse": contents(
            6, "-", "01", "01 abcd03", "02 abcd0300", "00 09", "00 09 01"
        ),
    }


def stream(*chunks, kind="session", index=0, early="keeps"):
    return [line("stream", kind, index, early), *(line("chunk", *chunk) for chunk in chunks)]


def stream_table():
    def items(*indexes, **more):
        return stream(*((index, 0, bytes([2, 3, index])) for index in indexes), **more)

    def long(size, **more):
        data = sized(noise(size))
        return stream(
            *((n, n, data[start : start + 400]) for n, start in enumerate(range(0, size, 400))), **more
        )

    either = {
        "Early chunks": (2, 1, 4, 0, 1, 2, 3, 4),
        "Eight may be early, and no more": (9, 8, 1, 0, 1, 2, 3, 4, 5, 6, 7, 8),
    }
    return {
        "Items that share a chunk": stream((0, 3, b"\x01a\x02bc\x01d")),
        "An item has the held of the chunk in which it ends": stream(
            (0, 9, b"\x01a\x03b"), (1, 0, b"c"), (2, 5, b"d")
        ),
        "A length that is cut in two": stream((0, 0, b"\x80"), (1, 0, b"\x01"), (2, 1, noise(128))),
        "Repeats, and chunks from before": items(0, 0, 1, 0, 255, 248, 129, 2),
        "The index wraps": items(254, 255, 0, 255, 1, kind="broadcast", index=254),
        "The longest item in a session": long(367),
        "The longest in a broadcast": long(1483, kind="broadcast"),
        "Too long for a session": stream((0, 0, varint(368) + b"a")),
        "Too long for a broadcast": stream((0, 0, varint(1484) + b"a"), kind="broadcast"),
        "A length of 0": stream((0, 0, b"\x01a"), (1, 0, b"\0")),
        "A length with a needless byte": stream((0, 0, b"\x81\x00a")),
        "A length of three bytes": stream((0, 0, b"\x81\x80\x01a")),
        **{
            f"{title}: {early}": items(*order, early=early)
            for title, order in either.items()
            for early in ("keeps", "ignores")
        },
        "In a broadcast 63 may be early, and have shows the first eight": items(
            64, 63, 9, 8, *range(8), *range(10, 63), kind="broadcast"
        ),
        "Early across the wrap": items(0, 1, 255, kind="broadcast", index=255),
        "An early chunk keeps its own held": stream((1, 7, b"\x01b"), (0, 2, b"\x01a")),
        "Acks that a sender takes, and those next to them": [
            line("acked", first, first + flying, (first + step) % 256)
            for first, flying in [(0, 0), (0, 1), (5, 9), (250, 9), (511, 1)]
            for step in sorted({-1, 0, 1, flying, flying + 1, 128})
        ],
    }


def files():
    tables = {"line": line_table(), "packets": packet_table(), "streams": stream_table()}
    return {f"radio/{name}.vectors": text(groups, RadioDriver().run) for name, groups in tables.items()}
