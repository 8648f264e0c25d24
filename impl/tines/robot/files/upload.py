"""A file that a program is handing over. It is encrypted and hashed as it comes, and written once."""

from dataclasses import dataclass
from typing import Any

from tines.core.files import tree
from tines.robot.files.blob import Blob
from tines.robot.files.cipher import crypt
from tines.robot.files.disk import FileDisk


@dataclass(slots=True, eq=False)
class Upload:
    name: str
    token: str
    key: bytes
    touched_at: int
    """On the store's clock."""
    size: int = 0
    """What room has been made for."""
    received: int = 0
    saved: int = 0

    @property
    def is_unsynced(self) -> bool:
        return self.received != self.saved

    def write(self, disk: FileDisk, data: bytes) -> None:
        """The next bytes, which start a block. After a `StoreError` none of them counts."""
        sealed = crypt(self.key, self.received, data)
        for at in range(0, len(sealed), tree.BLOCK):
            block, number = sealed[at : at + tree.BLOCK], tree.data_number(self.received + at)
            index, place = tree.parent_of(number)
            disk.write(self.name, number * tree.BLOCK, block)
            disk.write(self.name, index * tree.BLOCK + place, tree.hash_of(block))
        self.received += len(data)

    def finish(self, disk: FileDisk) -> Blob:
        """Write the top, and make all of it durable."""
        name, size = self.name, self.received
        indexes = map(tree.index_number, range(tree.indexes(size)))
        top = b"".join(
            tree.hash_of(disk.read(name, n * tree.BLOCK, tree.length_of(n, size))) for n in indexes
        )
        if size:
            disk.write(name, 0, top)
            disk.sync(name)
        blob = Blob(name, size, tree.hash_of(top), self.touched_at)
        blob.held = blob.saved = blob.all
        return blob

    def to_note(self) -> object:
        return self.token, self.key.hex(), self.touched_at, self.size, self.received

    @classmethod
    def from_note(cls, name: str, note: Any, *, is_on_disk: bool) -> "Upload":
        token, key, touched_at, size, received = note
        received = received if is_on_disk else 0
        return cls(name, token, bytes.fromhex(key), touched_at, size, received, saved=received)
