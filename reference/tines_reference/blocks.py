"""A file's blocks and the tree of their hashes: "Blocks" in docs/blocks.md."""

from collections.abc import Mapping
from hashlib import blake2b

from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20

BLOCK, HASH, FAN = 16_384, 32, 512
MAX_SIZE, MAX_BLOCKS = 2**32, 262_657
TOP = 0


def hash_of(block: bytes) -> bytes:
    """BLAKE2b-256."""
    return blake2b(block, digest_size=HASH).digest()


def name_of(size: int, root: bytes) -> bytes:
    """What frames call the file."""
    return blake2b(size.to_bytes(8, "little") + root, digest_size=16).digest()


def crypt(key: bytes, data: bytes) -> bytes:
    """Encrypt a whole file, or decrypt one. The library takes the counter and the nonce as one."""
    return Cipher(ChaCha20(key, bytes(16)), None).encryptor().update(data)


def cut(data: bytes) -> list[bytes]:
    """Into blocks, of which the last may be shorter."""
    return [data[start : start + BLOCK] for start in range(0, len(data), BLOCK)]


def tree(encrypted: bytes) -> list[bytes]:
    """Every block of a file, by number."""
    data = cut(encrypted)
    indexes = cut(b"".join(map(hash_of, data)))
    top = cut(b"".join(map(hash_of, indexes)))
    return top + [block for g, index in enumerate(indexes) for block in [index, *data[FAN * g :][:FAN]]]


def root_of(blocks: list[bytes]) -> bytes:
    """Of a tree."""
    return hash_of(blocks[TOP] if blocks else b"")


def pieces(amount: int, each: int) -> int:
    """How many it takes to hold so much."""
    return (amount + each - 1) // each


def count(size: int) -> int:
    """How many blocks a file has, of all three kinds."""
    data = pieces(size, BLOCK)
    return data + pieces(data, FAN) + (size > 0)


def parent(number: int) -> tuple[int, int]:
    """The block that holds this one's hash, and which of its hashes that is. The top has none."""
    g, place = divmod(number - 1, FAN + 1)
    return (TOP, g) if place == 0 else (number - place, place - 1)


def length(size: int, number: int) -> int:
    """Of one of the file's blocks."""
    data = pieces(size, BLOCK)
    if number == TOP:
        return HASH * pieces(data, FAN)
    above, place = parent(number)
    if above == TOP:
        return HASH * min(FAN, data - FAN * place)
    return min(BLOCK, size - BLOCK * (FAN * parent(above)[1] + place))


def checks(size: int, root: bytes, kept: Mapping[int, bytes], number: int, block: bytes) -> bool:
    """Whether a robot that has kept these blocks may keep this one too."""
    if number >= count(size) or len(block) != length(size, number):
        return False
    if number == TOP:
        return hash_of(block) == root
    above, place = parent(number)
    return above in kept and hash_of(block) == kept[above][HASH * place :][:HASH]


def is_whole(size: int, root: bytes, blocks: Mapping[int, bytes]) -> bool:
    """Whether every block is there, and checks."""
    return all(n in blocks and checks(size, root, blocks, n, blocks[n]) for n in range(count(size)))
