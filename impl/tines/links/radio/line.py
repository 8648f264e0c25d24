"""Packets as bytes on the line to a modem: cut into segments, each in a KISS frame."""

MOST_PACKET_BYTES = 512
FRAMING_BYTES = 5
"""What the line adds to a segment's data, with one escape."""

_END, _ESCAPE = b"\xc0", b"\xdb"
_ESCAPED_END, _ESCAPED_ESCAPE = b"\xdb\xdc", b"\xdb\xdd"
_HEAD, _HEAD_MASK, _CONTINUES, _PLACE = 0xA0, 0xE0, 0x10, 0x0F
_LONGEST_STRETCH = 2 * (MOST_PACKET_BYTES + 2)


def framed(packet: bytes, most_data: int) -> list[bytes]:
    """The frames of its segments, which have at most `most_data` bytes each, and about the same."""
    count = -(-len(packet) // most_data)
    cuts = [len(packet) * place // count for place in range(count + 1)]
    frames = []
    for place in range(count):
        head = _HEAD + place + _CONTINUES * (place < count - 1)
        segment = bytes((head,)) + packet[cuts[place] : cuts[place + 1]]
        frames.append(
            _END + b"\0" + segment.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END) + _END
        )
    return frames


class Unframer:
    """Finds the packets in what a modem sends, however it is cut up or damaged."""

    def __init__(self) -> None:
        self._stretch = b""
        self._segments: list[bytes] = []

    @property
    def is_midway(self) -> bool:
        """Whether part of a packet has come."""
        return bool(self._stretch or self._segments)

    def feed(self, data: bytes) -> list[bytes | None]:
        """The packets that this completes, with None for each stretch of noise."""
        *stretches, rest = (self._stretch + data).split(_END)
        self._stretch = rest[: _LONGEST_STRETCH + 1]
        found: list[bytes | None] = []
        for stretch in filter(None, stretches):
            if (segment := _segment_in(stretch)) is None:
                found.append(None)
            elif not self._join(segment):
                self._segments = []
                found.append(None)
            elif not segment[0] & _CONTINUES:
                found.append(b"".join(self._segments))
                self._segments = []
        return found

    def _join(self, segment: bytes) -> bool:
        if (place := segment[0] & _PLACE) == 0:
            self._segments = []
        self._segments.append(segment[1:])
        return place == len(self._segments) - 1 and sum(map(len, self._segments)) <= MOST_PACKET_BYTES


def _segment_in(stretch: bytes) -> bytes | None:
    escapes = stretch.count(_ESCAPED_END) + stretch.count(_ESCAPED_ESCAPE)
    if stretch[0] or stretch.count(_ESCAPE) != escapes:
        return None
    segment = stretch[1:].replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
    return segment if 1 < len(segment) <= 1 + MOST_PACKET_BYTES and segment[0] & _HEAD_MASK == _HEAD else None
