"""Where a robot on the bench keeps the blocks of files."""

from tines.core.store import StoreFull
from tines.robot.files.disk import FileDisk, Space


class BenchDisk(FileDisk):
    """A power cut undoes each write since its file's last sync. Set `total` or `taken` at any time."""

    def __init__(self):
        self.files, self.total, self.taken = {}, 64_000_000_000, 0
        self._undo = {}  # For each file, what its unsynced writes replaced.

    @property
    def used(self):
        return sum(map(len, self.files.values()))

    def durable(self, name):
        """What a power cut would leave of it."""
        file = self.files[name].copy() if name in self._undo else self.files[name]
        for offset, before in reversed(self._undo.get(name, ())):
            file[offset : offset + len(before)] = before
        return file

    def names(self):
        return list(self.files)

    def read(self, name, offset, length):
        return bytes(self.files.get(name, b"")[offset : offset + length])

    def write(self, name, offset, data):
        file = self.files.setdefault(name, bytearray())
        if (growth := offset + len(data) - len(file)) > 0:
            if self.taken and growth > self.space().free:
                raise StoreFull("cannot write files: No space left on device")
            file += bytes(growth)
        self._undo.setdefault(name, []).append((offset, file[offset : offset + len(data)]))
        file[offset : offset + len(data)] = data

    def sync(self, name):
        self._undo.pop(name, None)

    def remove(self, name):
        self.files.pop(name, None)
        self._undo.pop(name, None)

    def space(self):
        return Space(max(0, self.total - self.taken - self.used), self.total)

    def cut_power(self):
        self.files |= {name: self.durable(name) for name in self._undo}
        self._undo = {}

    def restore(self, files):
        self.files, self._undo = {name: bytearray(data) for name, data in files.items()}, {}
