"""The stamp by which all robots put facts in one order. It rides in `observed_at`, behind a marker.

Without the marker, a program's own number could pass for one. This marker makes 8 bytes on the wire, and as
seconds, milliseconds, microseconds or nanoseconds since 1970 it is no date that a clock would show today.
"""

STAMP_BITS = 48
LAST_STAMP = (1 << STAMP_BITS) - 1
_VALUE, _TOMBSTONE = 0xF5, 0xF6


def marked(stamp: int, *, tombstone: bool = False) -> int:
    """The `observed_at` that carries this stamp."""
    return (_TOMBSTONE if tombstone else _VALUE) << STAMP_BITS | stamp


def stamp_in(observed_at: int | None) -> int | None:
    if observed_at is None or not _VALUE <= observed_at >> STAMP_BITS <= _TOMBSTONE:
        return None
    return observed_at & LAST_STAMP


def marks_tombstone(observed_at: int | None) -> bool:
    return observed_at is not None and observed_at >> STAMP_BITS == _TOMBSTONE
