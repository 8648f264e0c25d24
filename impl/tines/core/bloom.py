"""The salted Bloom filter in a summary."""

from collections.abc import Iterable
from struct import Struct

from .consts import BLOOM_K, SUMMARY_BYTES
from .hashing import blake2s
from .wire import HEADER

FACTS_PER_BYTE = 4
"""Beyond this a filter hides more than half of what is missing, so further facts are left out."""

_OVERHEAD = HEADER + 5 + 2
# A one-byte filter is the sync hello, so real ones stay clear of it.
_SMALLEST = 8
_WORDS = Struct(f"<{BLOOM_K}H")


def salted(salt: int, id: bytes) -> bytes:
    return blake2s(salt.to_bytes(4, "little") + id).digest()


def positions(salt: int, id: bytes, size: int) -> list[int]:
    return [word % (8 * size) for word in _WORDS.unpack_from(salted(salt, id))]


def size_for(facts: int, mtu: int) -> int:
    size = _SMALLEST
    while size < 2 * facts and 2 * size <= min(SUMMARY_BYTES, mtu - _OVERHEAD):
        size *= 2
    return size


def build(salt: int, ids: Iterable[bytes], size: int) -> bytes:
    bits = bytearray(size)
    for id in ids:
        for position in positions(salt, id, size):
            bits[position // 8] |= 1 << position % 8
    return bytes(bits)


def holds(salt: int, bits: bytes, id: bytes) -> bool:
    return all(bits[position // 8] >> position % 8 & 1 for position in positions(salt, id, len(bits)))
