"""The parcels that are about files. A set of blocks is an int with a bit for each."""

from collections.abc import Iterable, Iterator, Mapping

from tines.core.codec import Reader, WireError, sized, varint
from tines.core.files import tree
from tines.core.files.runs import mask_in, runs_of
from tines.core.files.tree import FileId

Holdings = Mapping[FileId, int]


def numbers_in(mask: int) -> Iterator[int]:
    end = 0
    for skip, count in runs_of(mask):
        yield from range(end + skip, end := end + skip + count)


def mask_with(numbers: Iterable[int]) -> int:
    return sum(1 << number for number in set(numbers))


def pack_holdings(holdings: Holdings) -> bytes:
    def runs(mask: int) -> bytes:
        pairs = [varint(skip) + varint(count) for skip, count in runs_of(mask)]
        return varint(len(pairs)) + b"".join(pairs)

    return b"".join(file + runs(mask) for file, mask in sorted(holdings.items()))


def read_holdings(data: bytes) -> Holdings:
    """Raises `WireError`."""
    reader, holdings = Reader(data), {}
    while reader.position < len(data):
        file, count = reader.raw(tree.FILE_ID), reader.number(tree.MAX_BLOCKS)
        runs = [(reader.number(), reader.count(tree.MAX_BLOCKS)) for _ in range(count)]
        if sum(map(sum, runs)) > tree.MAX_BLOCKS:
            raise WireError("a run of blocks ends past the largest file")
        holdings[file] = mask_in(runs)
    return holdings


def pack_blocks(blocks: Mapping[int, bytes]) -> bytes:
    return b"".join(varint(number) + sized(blocks[number]) for number in sorted(blocks))


def read_blocks(data: bytes) -> dict[int, bytes]:
    """Raises `WireError`."""
    reader, blocks = Reader(data), {}
    while reader.position < len(data):
        number = reader.number(tree.MAX_BLOCKS - 1)
        blocks[number] = reader.sized(tree.BLOCK)
    return blocks
