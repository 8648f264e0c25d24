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
            if not self._join(stretch):
                self._segments = []
                found.append(None)
            elif not stretch[1] & _CONTINUES:
                found.append(b"".join(self._segments))
                self._segments = []
        return found

    def _join(self, stretch: bytes) -> bool:
        escapes = stretch.count(_ESCAPED_END) + stretch.count(_ESCAPED_ESCAPE)
        if (
            len(stretch) < 3
            or stretch[0]
            or stretch[1] & _HEAD_MASK != _HEAD
            or stretch.count(_ESCAPE) != escapes
        ):
            return False
        if (place := stretch[1] & _PLACE) == 0:
            self._segments = []
        self._segments.append(stretch[2:].replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE))
        return place == len(self._segments) - 1 and sum(map(len, self._segments)) <= MOST_PACKET_BYTES
