"""How a packet crosses the serial line to a modem: the first section of docs/radio-format.md."""

import re
from math import ceil

END = b"\xc0"
MAX_PACKET, MAX_SEGMENTS, SHORTEST_SEGMENT = 512, 16, 15
FIRST_HEAD, FOLLOWS = 0xA0, 0x10


def line_of(segment: bytes) -> bytes:
    """A KISS data frame for port 0."""
    return END + b"\0" + segment.replace(b"\xdb", b"\xdb\xdd").replace(END, b"\xdb\xdc") + END


def segments_of(packet: bytes, room: int) -> list[bytes]:
    """The packet, cut evenly into the fewest segments of at most `room` bytes of data."""
    size = ceil(len(packet) / ceil(len(packet) / room))
    pieces = [packet[start : start + size] for start in range(0, len(packet), size)]
    return [
        bytes([FIRST_HEAD + place + FOLLOWS * (place < len(pieces) - 1)]) + piece
        for place, piece in enumerate(pieces)
    ]


def segment_in(stretch: bytes) -> bytes | None:
    """The segment that lay between two C0s, or None for noise."""
    if re.search(rb"\xdb(?![\xdc\xdd])", stretch) or stretch[0] != 0:
        return None
    segment = stretch[1:].replace(b"\xdb\xdc", END).replace(b"\xdb\xdd", b"\xdb")
    is_right = 1 <= len(segment[1:]) <= MAX_PACKET and 0 <= segment[0] - FIRST_HEAD < 2 * MAX_SEGMENTS
    return segment if is_right else None


class Receiver:
    """Turns the bytes from a modem into packets."""

    def __init__(self) -> None:
        self.stretch = b""
        self.pieces: list[bytes] = []

    def feed(self, data: bytes) -> list[bytes | None]:
        """Each packet that these bytes complete, and None for each piece of noise."""
        *stretches, self.stretch = (self.stretch + data).split(END)
        return [found for stretch in stretches if stretch for found in self.join(segment_in(stretch))]

    def join(self, segment: bytes | None) -> list[bytes | None]:
        """The same for one segment."""
        if segment is None:
            return [None]
        follows, place = divmod(segment[0] - FIRST_HEAD, FOLLOWS)
        pieces, self.pieces = [*(self.pieces if place else []), segment[1:]], []
        if place != len(pieces) - 1 or len(b"".join(pieces)) > MAX_PACKET:
            return [None]
        if follows:
            self.pieces = pieces
            return []
        return [b"".join(pieces)]
