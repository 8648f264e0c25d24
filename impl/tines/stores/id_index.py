"""The serial of each fact by its id, and the fingerprints of spans of ids, in memory.

Ids are random, so an index of them on disk would have most of its pages rewritten by every commit of a large
transfer: 4 kB of flash wear for each fact. A dict would take over 100 bytes for each. Here the ids that start
with the same 12 bits share one byte string, of 24 bytes for each, which `bytes.find` searches.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from struct import Struct

from ..core.consts import ID_BYTES
from ..core.observation import ObservationId
from ..core.spans import PARTS, Fingerprint, Span
from ..core.wire import SHORT_ID

_DEPTH = 4
"""Each bucket is one span of this depth."""
_BUCKETS = PARTS**_DEPTH
_ENTRY = Struct(f">{ID_BYTES}sq")
_SIZE = _ENTRY.size


class IdIndex:
    def __init__(self) -> None:
        self._buckets = [b""] * _BUCKETS
        self._xors: list[int | None] = [0] * _BUCKETS  # None where a bucket has changed since it was asked.
        self._count = self._xor = 0
        # A Probe asks about many narrow spans of one bucket in a row.
        self._last_sorted: tuple[bytes, list[ObservationId]] = (b"", [])

    def serial_of(self, id: ObservationId) -> int | None:
        if len(id) != ID_BYTES:
            return None
        bucket = self._buckets[id[0] << 4 | id[1] >> 4]
        if (at := bucket.find(id)) > 0 and at % _SIZE:
            at = _find(bucket, id)
        return None if at < 0 else _ENTRY.unpack_from(bucket, at)[1]

    def surely_lacks(self, ids: Iterable[ObservationId]) -> bool:
        """A quick test for the usual case in a transfer, where every one is new."""
        buckets = self._buckets
        return max([buckets[id[0] << 4 | id[1] >> 4].find(id) for id in ids], default=-1) < 0

    def add(self, entries: Iterable[tuple[ObservationId, int]]) -> None:
        """Each is an id that is not here, and its serial."""
        buckets, xors, pack, number = self._buckets, self._xors, _ENTRY.pack, int.from_bytes
        count, xor = self._count, self._xor
        for id, serial in entries:
            key = id[0] << 4 | id[1] >> 4
            buckets[key] += pack(id, serial)
            xors[key] = None
            count += 1
            xor ^= number(id, "big")
        self._count, self._xor = count, xor

    def discard(self, id: ObservationId) -> None:
        bucket = self._buckets[key := _key(id)]
        if (at := _find(bucket, id)) >= 0:
            self._buckets[key], self._xors[key] = bucket[:at] + bucket[at + _SIZE :], None
            self._count -= 1
            self._xor ^= int.from_bytes(id, "big")

    def between(self, low: bytes, high: bytes) -> Iterator[ObservationId]:
        """The ids from `low` to `high`, both included."""
        is_one_short_id = len(low) >= SHORT_ID and low[:SHORT_ID] == high[:SHORT_ID]
        for key in range(_key(low), _key(high) + 1):
            bucket = self._buckets[key]
            if is_one_short_id:
                at = -1
                while (at := _find(bucket, low[:SHORT_ID], at + 1)) >= 0:
                    if low <= (id := bucket[at : at + ID_BYTES]) <= high:
                        yield id
            elif bucket:
                ids = self._sorted(bucket)
                yield from ids[bisect_left(ids, low) : bisect_right(ids, high)]

    def fingerprint(self, span: Span) -> Fingerprint:
        if span.depth == 0:
            return Fingerprint(self._count, self._xor)
        if span.depth > _DEPTH:
            return Fingerprint.of(self.between(*span.bounds()))
        width, xor = PARTS ** (_DEPTH - span.depth), 0
        first = span.prefix * width
        for key, part in enumerate(self._xors[first : first + width], first):
            if part is None:
                part = self._xors[key] = _xor_of_ids(self._buckets[key])
            xor ^= part
        return Fingerprint(sum(map(len, self._buckets[first : first + width])) // _SIZE, xor)

    def _sorted(self, bucket: bytes) -> list[ObservationId]:
        if bucket is not self._last_sorted[0]:
            ids = sorted([bucket[at : at + ID_BYTES] for at in range(0, len(bucket), _SIZE)])
            self._last_sorted = bucket, ids
        return self._last_sorted[1]


def _key(id: bytes) -> int:
    return int.from_bytes(id[:2].ljust(2, b"\0"), "big") >> 4


def _find(bucket: bytes, start_of_id: bytes, start: int = 0) -> int:
    """Where the next entry that begins so is, or -1. The same bytes may also lie across two entries."""
    at = bucket.find(start_of_id, start)
    while at > 0 and at % _SIZE:
        at = bucket.find(start_of_id, at + 1)
    return at


def _xor_of_ids(bucket: bytes) -> int:
    """Folding one long number in half, again and again, is several times as quick as a loop over the ids."""
    value, entries = int.from_bytes(bucket, "big"), len(bucket) // _SIZE
    while entries > 1:
        entries -= entries // 2
        bits = 8 * _SIZE * entries
        value = value >> bits ^ value & (1 << bits) - 1
    return value >> 8 * (_SIZE - ID_BYTES)
