"""One fleet's parcels in a folder, changed so that it may be pulled out at any moment.

No file is ever changed. New parcels are written first, then a new index, and only then is the old index
removed, with the parcels that only it lists. So there is always a whole index whose parcels are all there.
"""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

from tines.carry.folder import Folder, NoRoom
from tines.carry.format import (
    INDEX,
    MOST_PARCELS,
    PARCEL,
    Body,
    Entry,
    Head,
    Kind,
    Marks,
    Origin,
    decrypt,
    digest_of,
    encrypt,
    encrypted_size,
)
from tines.carry.robot import Robot
from tines.carry.survey import survey
from tines.core.codec import WireError
from tines.robot.carry.records import from_text, to_text
from tines.robot.identity.keys import KEY_BYTES
from tines.robot.identity.records import Record

_COPIES = 2  # Of an index, since all is lost with it.
_INDEX_BYTES, _ENTRY_BYTES = 8192, 320  # About.


class Stick:
    """Its methods raise `OSError`."""

    def __init__(self, folder: Folder, robot: Robot) -> None:
        self._folder, self._robot, self._marks = folder, robot, Marks(robot.mark_key)
        self.found = found = survey(folder, robot, self._marks)
        self._entries = {
            name: one._replace(origin=robot.timed(one.origin)) for name, one in found.entries.items()
        }
        self._files = dict(found.files)
        self._indexes = found.indexes
        self._committed = self._sizes()  # Of the parcels that those indexes list.
        self._has_less_than_it_says = False
        self.is_writable, self.has_made_way = folder.is_writable, False
        if self.is_writable:
            self._remove(self._files.keys() - set(chain(*self._indexes)) - self._committed.keys())

    def entries(self, kind: Kind) -> list[Entry]:
        """The oldest first."""
        return [entry for entry in self._entries.values() if entry.kind is kind]

    def free_bytes(self) -> int:
        """With the room of what has been dropped."""
        return self._folder.free_bytes() + sum(self._committed[name] for name in self._dropped())

    def read(self, entry: Entry) -> bytes | None:
        """None if it is damaged, and then it is dropped; or if it has been dropped already."""
        if entry.name not in self._entries:
            return None
        with suppress(OSError, WireError):
            data = self._folder.read(self._files[entry.name], entry.size)
            if data is not None and digest_of(data) == entry.digest:
                return decrypt(entry.key, data)
        self.condemn(entry)
        return None

    def condemn(self, entry: Entry) -> None:
        """It is damaged."""
        self.found.damaged.add(entry.name)
        self.drop(entry)

    def drop(self, entry: Entry) -> None:
        """It goes with the next commit."""
        self._entries.pop(entry.name, None)
        if entry.name not in self._committed:
            self._remove([entry.name])

    def add(self, kind: Kind, text: bytes, origin: Origin, about: bytes = b"") -> Entry:
        """Later kinds make way for it. Raises `NoRoom`."""
        while True:
            try:
                entry = self._write(kind, text, origin, about)
            except NoRoom:
                if not self._make_room(kind, encrypted_size(len(text))):
                    raise
            else:
                break
        self._entries[entry.name] = entry
        if self._has_less_than_it_says:  # Only writing the index shows that it still fits.
            self.commit()
            if entry.name not in self._entries:
                raise NoRoom
        return entry

    def replace(self, old: Entry, text: bytes) -> None:
        """In the same place in the order. If there is no room for both, it stays as it is."""
        if not self.is_writable or old.name not in self._entries:
            return
        with suppress(NoRoom):
            new = self._write(old.kind, text, old.origin, old.about)
            in_order = (new if entry.name == old.name else entry for entry in self._entries.values())
            self._entries = {entry.name: entry for entry in in_order}
            self.drop(old)

    def commit(self) -> None:
        """Write the index, for which new parcels make way. Raises `NoRoom`."""
        count = _COPIES
        while True:
            try:
                copies = self._write_index(count)
                break
            except NoRoom:
                fresh = [entry for entry in self._entries.values() if entry.name not in self._committed]
                if dropped := self._dropped():
                    self._remove(dropped)  # Should it be pulled out now, they count as missing.
                elif fresh:
                    later = self._after(min(entry.kind for entry in fresh))
                    self.drop((later or fresh)[-1])
                    self.has_made_way = True
                elif count > 1:  # One copy takes the room of another.
                    self._remove(name for copies in self._indexes for name in copies[1:])
                    count = 1
                else:
                    raise
        self._remove(chain(*self._indexes))
        self._remove(self._dropped())
        self._indexes, self._committed = [copies], self._sizes()

    def _sizes(self) -> dict[str, int]:
        return {name: entry.size for name, entry in self._entries.items()}

    def _dropped(self) -> set[str]:
        return (self._committed.keys() & self._files.keys()) - self._entries.keys() - self.found.spared

    def _after(self, kind: Kind) -> list[Entry]:
        """The parcels of later kinds. The last is the first to make way."""
        return sorted((one for one in self._entries.values() if one.kind > kind), key=lambda one: one.kind)

    def _make_room(self, kind: Kind, size: int) -> bool:
        """Returns whether there may be more now."""
        later = [] if self._dropped() else self._after(kind)
        freed, files = 0, len(self._files)
        while later and freed < size:
            self.drop(last := later.pop())
            freed, self.has_made_way = freed + last.size, True
        if self._dropped():
            self.commit()
            return True
        return len(self._files) < files

    def _write(self, kind: Kind, text: bytes, origin: Origin, about: bytes) -> Entry:
        folder, size = self._folder, encrypted_size(len(text))
        index = _INDEX_BYTES + sum(_ENTRY_BYTES + len(entry.about) for entry in self._entries.values())
        # Room for the next index, and so for each one after it, which takes the place of the last.
        needed = folder.room_for(size) + (2 if not self._indexes else 1) * _COPIES * folder.room_for(index)
        if len(self._entries) >= MOST_PARCELS or folder.free_bytes() < needed:
            raise NoRoom
        name, key = self._marks.new_name(PARCEL), secrets.token_bytes(KEY_BYTES)
        try:
            folder.write(name, data := encrypt(key, text))
        except NoRoom:
            self._has_less_than_it_says = True
            raise
        self._files[name] = name
        return Entry(name, kind, size, key, digest_of(data), origin, about)

    def _write_index(self, count: int) -> list[str]:
        robot, lock = self._robot, self._robot.ask("lock")
        copies = [self._marks.new_name(INDEX) for _ in range(count)]
        slots = list(map(from_text, lock["slots"]))
        head = Head(from_text(lock["salt"]), copies, list(self._entries), slots).to_bytes()
        records = [Record.from_bytes(from_text(text)) for text in lock["records"]]
        body = Body(robot.id, lock["fleet_ms"], records, list(self._entries.values())).to_bytes()
        signature = from_text(robot.ask("sign", digest=to_text(digest_of(head, body)))["signature"])
        index = head + encrypt(from_text(lock["key"]), signature + body)
        self._folder.sync()
        try:
            for name in copies:
                self._folder.write(name, self._marks.checked(name, index))
                self._files[name] = name
        except NoRoom:
            self._remove(copies)
            raise
        self._folder.sync()
        return copies

    def _remove(self, names: Iterable[str]) -> None:
        if self.is_writable and (gone := (set(names) & self._files.keys()) - self.found.spared):
            for name in sorted(gone):
                self._folder.remove(self._files.pop(name))
            self._folder.sync()
