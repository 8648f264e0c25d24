"""A set of blocks is an int with a bit for each. On the wire and on disk it is a list of runs."""

from collections.abc import Iterable, Iterator

Run = tuple[int, int]
"""How many blocks to skip after the run before, and how many follow."""


def mask_of(blocks: range) -> int:
    return (1 << len(blocks)) - 1 << blocks.start


def lowest(mask: int) -> int:
    """Of a set that is not empty."""
    return (mask & -mask).bit_length() - 1


def first_from(mask: int, start: int) -> int:
    """Of a set that is not empty: its first block from `start` on, going round."""
    return start + lowest(later) if (later := mask >> start) else lowest(mask)


def runs_of(mask: int) -> Iterator[Run]:
    while mask:
        mask >>= (skip := lowest(mask))
        mask >>= (count := lowest(~mask))
        yield skip, count


def mask_in(runs: Iterable[Run]) -> int:
    mask = end = 0
    for skip, count in runs:
        mask |= mask_of(range(end + skip, end := end + skip + count))
    return mask
