"""The blocks of one file on this robot's disk. Each is checked as it comes, and again as it is read.

Block n lies at n times 16,384 in one sparse file, and a note says which blocks are there.
"""

from typing import Any

from tines.core.files import tree
from tines.core.files.runs import lowest, mask_in, mask_of, runs_of
from tines.core.recent import Recent
from tines.core.store import StoreError
from tines.robot.files.disk import FileDisk

_PARENTS_KEPT = 16


class Blob:
    """The sets of blocks are ints with a bit for each. It holds no block without that block's parent."""

    __slots__ = ("all", "doubted", "file", "grown_at", "held", "name", "root", "saved", "size", "start")

    def __init__(self, name: str, size: int, root: bytes, grown_at: int) -> None:
        self.name, self.size, self.root = name, size, root
        self.file = tree.file_id(size, root)
        self.all = (1 << tree.block_count(size)) - 1
        self.held = 0
        self.saved = 0
        """Those of `held` that would outlast a power cut."""
        self.doubted = 0
        """Those of `held` that have not been checked since this robot started."""
        self.start = 0
        """Where the last carrier stopped."""
        self.grown_at = grown_at
        """On the store's clock."""

    @property
    def has_all(self) -> bool:
        return self.held == self.all

    @property
    def is_whole(self) -> bool:
        return self.saved == self.all and not self.doubted

    @property
    def is_unsynced(self) -> bool:
        return self.held != self.saved

    @property
    def missing_bytes(self) -> int:
        return self.size - tree.bytes_in(self.held.bit_count(), self.size)

    def has(self, number: int) -> bool:
        return bool(self.held >> number & 1)

    def can_prove(self, number: int) -> bool:
        """Whether it holds that block's parent."""
        return number == tree.TOP or self.has(tree.parent_of(number)[0])

    def to_note(self) -> object:
        return self.size, self.root.hex(), self.grown_at, self.start, list(runs_of(self.held))

    @classmethod
    def from_note(cls, name: str, note: Any, *, is_on_disk: bool) -> "Blob":
        size, root, grown_at, start, runs = note
        blob = cls(name, size, bytes.fromhex(root), grown_at)
        blob.held = blob.saved = blob.doubted = mask_in(runs) if is_on_disk else 0
        blob.start = start
        return blob


class Damaged(StoreError):
    """A block has failed its check, and is no longer held."""

    def __init__(self) -> None:
        super().__init__("a file has been damaged or deleted on this robot's disk")


class Blocks:
    """Reads and writes the blocks of any blob. Each method may raise `StoreError`, such as `Damaged`."""

    def __init__(self, disk: FileDisk) -> None:
        self._disk = disk
        self._parents: Recent[tuple[str, int], bytes] = Recent(_PARENTS_KEPT)

    def read(self, blob: Blob, number: int) -> bytes:
        """One that is held."""
        hash = self._hash_of(blob, number)
        block = self._disk.read(blob.name, number * tree.BLOCK, tree.length_of(number, blob.size))
        if tree.hash_of(block) != hash:
            sound = ~mask_of(tree.family(number, blob.size))
            blob.held, blob.saved, blob.doubted = blob.held & sound, blob.saved & sound, blob.doubted & sound
            raise Damaged
        if blob.doubted:
            blob.doubted &= ~(1 << number)
        return block

    def check(self, blob: Blob, most: int) -> None:
        """Read so many of the blocks that are in doubt."""
        for _ in range(most):
            if blob.doubted:
                self.read(blob, lowest(blob.doubted))

    def put(self, blob: Blob, number: int, block: bytes) -> bool:
        """One whose parent is held. False if it is not the true block."""
        has_its_length = len(block) == tree.length_of(number, blob.size)
        if not (has_its_length and tree.hash_of(block) == self._hash_of(blob, number)):
            return False
        self._disk.write(blob.name, number * tree.BLOCK, block)
        blob.held |= 1 << number
        return True

    def _hash_of(self, blob: Blob, number: int) -> bytes:
        if number == tree.TOP:
            return blob.root
        parent, at = tree.parent_of(number)
        if (hashes := self._parents.get((blob.name, parent))) is None:
            self._parents.put((blob.name, parent), hashes := self.read(blob, parent))
        return hashes[at : at + tree.HASH]
