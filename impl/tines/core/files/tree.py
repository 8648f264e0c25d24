"""How a file is cut into blocks, and where each block's hash is."""

from hashlib import blake2b

BLOCK = 16_384
HASH = 32
FILE_ID = 16
MAX_FILE = 2**32
FAN = BLOCK // HASH
"""How many hashes one block holds."""
TOP = 0
_GROUP = 1 + FAN  # An index, and the data blocks that it lists.

FileId = bytes


def hash_of(block: bytes) -> bytes:
    return blake2b(block, digest_size=HASH).digest()


def file_id(size: int, root: bytes) -> FileId:
    return blake2b(size.to_bytes(8, "little") + root, digest_size=FILE_ID).digest()


def data_blocks(size: int) -> int:
    return -(-size // BLOCK)


def indexes(size: int) -> int:
    return -(-data_blocks(size) // FAN)


def block_count(size: int) -> int:
    return size and 1 + indexes(size) + data_blocks(size)


MAX_BLOCKS = block_count(MAX_FILE)


def index_number(group: int) -> int:
    return 1 + _GROUP * group


def data_number(offset: int) -> int:
    """The block in which this byte of the file lies."""
    group, place = divmod(offset // BLOCK, FAN)
    return index_number(group) + 1 + place


def is_data(number: int) -> bool:
    return number != TOP and (number - 1) % _GROUP != 0


def parent_of(number: int) -> tuple[int, int]:
    """For any block but the top: the one that holds its hash, and at which byte."""
    group, place = divmod(number - 1, _GROUP)
    return (index_number(group), HASH * (place - 1)) if place else (TOP, HASH * group)


def lineage(number: int) -> list[int]:
    """It and the blocks that prove it, from the top down."""
    return [TOP] if number == TOP else [*lineage(parent_of(number)[0]), number]


def family(number: int, size: int) -> range:
    """It and the blocks that it proves."""
    end = block_count(size) if number == TOP else number + (1 if is_data(number) else _GROUP)
    return range(number, min(end, block_count(size)))


def length_of(number: int, size: int) -> int:
    """Of a block that such a file has."""
    if number == TOP:
        return HASH * indexes(size)
    group, place = divmod(number - 1, _GROUP)
    if place == 0:
        return HASH * min(FAN, data_blocks(size) - FAN * group)
    return min(BLOCK, size - BLOCK * (FAN * group + place - 1))


def bytes_in(blocks: int, size: int) -> int:
    """About how much of a file so many of its blocks are. It is the size only for all of them."""
    return size if blocks >= block_count(size) else size * blocks // block_count(size)
