"""Ranges of the id space, and the fingerprints by which two stores compare them."""

from collections.abc import Iterable
from typing import NamedTuple

from .consts import ID_BYTES
from .hashing import blake2s
from .observation import ObservationId

PARTS = 8
_BITS_PER_LEVEL = 3
_ID_BITS = 8 * ID_BYTES


class Span(NamedTuple):
    """The ids whose first `3 * depth` bits equal `prefix`. `Span()` is all of them."""

    depth: int = 0
    """How many times the id space has been cut in eight."""
    prefix: int = 0
    """Which of the pieces."""

    def bounds(self) -> tuple[ObservationId, ObservationId]:
        """Its lowest and highest id."""
        spare = _ID_BITS - _BITS_PER_LEVEL * self.depth
        low = self.prefix << spare
        return low.to_bytes(ID_BYTES, "big"), (low + (1 << spare) - 1).to_bytes(ID_BYTES, "big")

    def parts(self) -> list["Span"]:
        """The eight equal spans that make it up."""
        return [Span(self.depth + 1, PARTS * self.prefix + k) for k in range(PARTS)]


EVERYTHING = Span()


class Fingerprint(NamedTuple):
    """Sums up the facts in a span."""

    facts: int
    """How many there are."""
    xor: int
    """The XOR of their ids, read as big-endian numbers."""

    @classmethod
    def of(cls, ids: Iterable[ObservationId]) -> "Fingerprint":
        """The fingerprint of these ids."""
        facts = xor = 0
        for id in ids:
            facts += 1
            xor ^= int.from_bytes(id, "big")
        return cls(facts, xor)


_NO_FACTS = Fingerprint(0, 0)


def short_print(fingerprint: Fingerprint, token: int) -> bytes:
    """Four bytes, salted by the token so that a collision does not last."""
    facts, xor = fingerprint
    return blake2s(
        token.to_bytes(4, "little") + facts.to_bytes(8, "little") + xor.to_bytes(16, "big")
    ).digest()[:4]


class SpanTree:
    """Keeps the fingerprints of the wide spans up to date, so that a store scans only narrow ones."""

    DEPTH = 4

    def __init__(self, ids: Iterable[ObservationId] = ()) -> None:
        # Indexed by the prefix behind a leading 1, so that a span's parent is one shift away.
        self._counts: list[int] = []  # These two take 128 kB, so they are made for the first fact.
        self._xors: list[int] = []
        self._whole: Fingerprint | None = None  # Every Digest, sent or heard, asks for it.
        for id in ids:
            self.update(id, +1)

    def update(self, id: ObservationId, change: int) -> None:
        """Count a fact in (+1) or out (-1)."""
        if not self._counts:
            self._counts, self._xors = [0] * (2 * PARTS**self.DEPTH), [0] * (2 * PARTS**self.DEPTH)
        value = int.from_bytes(id, "big")
        key = (value | 1 << _ID_BITS) >> _ID_BITS - _BITS_PER_LEVEL * self.DEPTH
        counts, xors, self._whole = self._counts, self._xors, None
        while key:
            counts[key] += change
            xors[key] ^= value
            key >>= _BITS_PER_LEVEL

    def get(self, span: Span) -> Fingerprint | None:
        """None for a span too narrow to be kept."""
        if not self._counts:
            return _NO_FACTS
        if span.depth == 0:
            self._whole = self._whole or Fingerprint(self._counts[1], self._xors[1])
            return self._whole
        if span.depth > self.DEPTH:
            return None
        key = 1 << _BITS_PER_LEVEL * span.depth | span.prefix
        return Fingerprint(self._counts[key], self._xors[key])
