"""The parcels, blobs and uploads that this robot holds, and keeping them across restarts.

Memory is ahead of the disk. `save` syncs the blocks, and only then flushes the notes that claim them.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from tines.core.files import tree
from tines.core.files.manifest import Manifest, manifest_of
from tines.core.observation import Observation, ObservationId
from tines.core.store import StoreError, best_effort
from tines.robot.files.blob import Blob, Blocks, Damaged
from tines.robot.files.disk import FileDisk
from tines.robot.files.door import NOTES, SALVAGED
from tines.robot.files.parcel import Parcel
from tines.robot.files.upload import Upload
from tines.robot.parts import Parts
from tines.robot.time.drawers import Drawer

_PARCELS, _BLOBS, _UPLOADS = (NOTES + kind for kind in ("parcel/", "blob/", "upload/"))
_SAVE_MS, _SAVE_BYTES = 2000, 8_000_000
_SYNCS_AT_ONCE = 4  # Small mail waits meanwhile.
_LAZY_SAVE_MS = 30_000
_NAME_BITS = 128
_OVERHEAD = 16_384  # The pages that its short blocks begin, and its notes in the store.

_Item = Parcel | Blob | Upload


def cost_of(size: int) -> int:
    """What a file takes of the quota."""
    return size + size // tree.FAN + _OVERHEAD


class Shelf:
    """Methods that touch the disk or the store may raise `StoreError`."""

    def __init__(self, robot: Parts, disk: FileDisk) -> None:
        self._robot, self._store, self._disk, self._blocks = robot, robot.store, disk, Blocks(disk)
        self.parcels: dict[ObservationId, Parcel] = {}
        self.blobs: dict[tree.FileId, Blob] = {}
        self.uploads: dict[str, Upload] = {}
        self.used = 0
        self.save_at: int | None = None
        self.on_change: Callable[[Blob], None] = lambda _: None
        """Is told when a blob has gained or lost blocks or become whole, and of a parcel's progress."""
        self._by_blob: defaultdict[Blob, list[Parcel]] = defaultdict(list)
        self._missing: dict[Blob, int] = {}
        self._missing_bytes = 0  # Their sum.
        self._unsaved: dict[str, _Item | None] = {}  # By the key of its note.
        self._unsaved_bytes = 0
        self._load()

    def time(self) -> int:
        """The store's."""
        return self._store.time_at(self._robot.machine.now())

    def parcels_of(self, blob: Blob) -> list[Parcel]:
        return self._by_blob.get(blob, [])

    def owed_bytes(self) -> int:
        """What has room in the quota, and has yet to take it on the disk."""
        uploads = sum(upload.size - upload.received for upload in self.uploads.values())
        return uploads + self._missing_bytes

    # Parcels

    def add(self, mail: Observation, manifest: Manifest, drawer: Drawer) -> Parcel:
        if (blob := self.blobs.get(manifest.file)) is None:
            self._list_blob(blob := Blob(self._new_name(), manifest.size, manifest.root, self.time()))
            self._note(blob)
        born, reboots = self.time() - mail.age_ms, self._robot.timeline.downtime.count
        self._list_parcel(
            parcel := Parcel(mail.with_age(0), manifest.label, blob, born, reboots, drawer=drawer)
        )
        self._note(parcel, within_ms=0 if blob.has_all else _SAVE_MS)
        return parcel

    def add_own(self, mail: Observation, manifest: Manifest, upload: Upload, blob: Blob) -> Parcel:
        """`blob` is what `finish` gave. Call `write_own` next."""
        if self.uploads.pop(upload.token, None):
            self.used -= cost_of(upload.size)
            self._unsaved.pop(_key_of(upload), None)
        if blob.file in self.blobs:  # It is for several recipients, or is empty.
            blob = self.blobs[blob.file]
        else:
            self._list_blob(blob)
        reboots = self._robot.timeline.downtime.count
        self._list_parcel(parcel := Parcel(mail, manifest.label, blob, self.time(), reboots, is_saved=True))
        return parcel

    def write_own(self, parcel: Parcel, upload: Upload) -> None:
        """Its notes share its manifest's flush."""
        self._store.set_note(_key_of(upload), None)
        for item in parcel.blob, parcel:
            self._store.set_note(_key_of(item), item.to_note())

    def remove(self, parcel: Parcel) -> None:
        """Its blocks go at once, unless another parcel has them."""
        blob = parcel.blob
        del self.parcels[parcel.id]
        self._by_blob[blob].remove(parcel)
        self._note(parcel, is_gone=True)
        if not self._by_blob[blob]:
            self._remove_blob(blob)

    def note_progress(self, parcel: Parcel, arrived: int, carried: int) -> None:
        most = tree.block_count(parcel.blob.size)
        counts = max(parcel.arrived, min(arrived, most)), max(parcel.carried, min(carried, most))
        if counts != (parcel.arrived, parcel.carried):
            parcel.arrived, parcel.carried = counts
            self._note(parcel, within_ms=_LAZY_SAVE_MS)
            self.on_change(parcel.blob)

    # Blocks

    def read(self, blob: Blob, number: int) -> bytes:
        try:
            return self._blocks.read(blob, number)
        except Damaged as damage:
            self._note_damage(blob, damage)
            raise

    def put(self, blob: Blob, number: int, block: bytes) -> bool:
        """One that is lacking, and whose parent is held. False if it is not the true block."""
        try:
            if not self._blocks.put(blob, number, block):
                return False
        except Damaged as damage:
            self._note_damage(blob, damage)
            raise
        blob.grown_at = self.time()
        self._recount(blob, blob.missing_bytes)
        self._note(blob, within_ms=0 if blob.has_all else self._ms_to_save(len(block)))
        self.on_change(blob)
        return True

    def check(self, blob: Blob, most: int) -> None:
        """Read again so many of the blocks from before the restart."""
        try:
            self._blocks.check(blob, most)
        except Damaged as damage:
            self._note_damage(blob, damage)
        if blob.is_whole:
            self.on_change(blob)

    def note_start(self, blob: Blob, start: int) -> None:
        if blob.start != start:
            blob.start = start
            self._note(blob, within_ms=_LAZY_SAVE_MS)

    # Uploads

    def begin_upload(self, token: str) -> Upload:
        key = self._robot.machine.random_bits(256).to_bytes(32, "big")
        upload = self.uploads[token] = Upload(self._new_name(), token, key, self.time())
        self.used += cost_of(0)
        return upload

    def append(self, upload: Upload, data: bytes, size: int) -> None:
        """`size` is what there is room for."""
        self.used += cost_of(size) - cost_of(upload.size)
        upload.size, upload.touched_at = size, self.time()
        self._note(upload, within_ms=self._ms_to_save(len(data)))
        upload.write(self._disk, data)

    def finish(self, upload: Upload) -> Blob:
        try:
            return upload.finish(self._disk)
        except StoreError:
            upload.received = upload.saved  # As in `_sync`.
            raise

    def abandon(self, upload: Upload) -> None:
        del self.uploads[upload.token]
        self.used -= cost_of(upload.size)
        self._note(upload, is_gone=True)
        self._unlink(upload.name)

    # Saving

    def save_soon(self) -> None:
        if self._unsaved:
            self.save_at = 0

    def save_if_due(self) -> None:
        if self.save_at is not None and self._robot.machine.now() >= self.save_at:
            self.save(_SYNCS_AT_ONCE)

    def save(self, most_syncs: int | None = None) -> None:
        """It flushes, so call it only between polls and batches of writes. What is left is due at once."""
        written = [
            item for item in self._unsaved.values() if isinstance(item, Blob | Upload) and item.is_unsynced
        ]
        synced = written[:most_syncs]
        for one in synced:
            self._sync(one)
        left: dict[str, _Item | None] = {_key_of(item): item for item in written[len(synced) :]}
        unsaved = {key: item for key, item in self._unsaved.items() if key not in left}
        with self._robot.host.transaction():
            for key, item in unsaved.items():
                self._store.set_note(key, item and item.to_note())
        self._unsaved, self._unsaved_bytes, self.save_at = left, 0, 0 if left else None
        for item in unsaved.values():
            if isinstance(item, Upload):
                item.saved = item.received
            elif isinstance(item, Blob) and item.saved != item.held:
                item.saved = item.held
                if item.has_all:
                    self.on_change(item)
            elif isinstance(item, Parcel) and not item.is_saved:
                item.is_saved = True
                self.on_change(item.blob)

    def _sync(self, item: Blob | Upload) -> None:
        """A failed sync may have lost what was written since the last, and will not fail again."""
        try:
            self._disk.sync(item.name)
        except StoreError:
            if isinstance(item, Upload):
                item.received = item.saved
            else:
                item.held = item.saved
                self._recount(item, item.missing_bytes)
                self.on_change(item)
            raise

    def _ms_to_save(self, new_bytes: int) -> int:
        self._unsaved_bytes += new_bytes
        return 0 if self._unsaved_bytes >= _SAVE_BYTES else _SAVE_MS

    def _note(self, item: _Item, *, within_ms: int = _SAVE_MS, is_gone: bool = False) -> None:
        self._unsaved[_key_of(item)] = None if is_gone else item
        at = self._robot.machine.now() + within_ms
        self.save_at = at if self.save_at is None else min(at, self.save_at)

    def _note_damage(self, blob: Blob, damage: Damaged) -> None:
        self._robot.activity.warn("file", self._robot.machine.now(), str(damage))
        self._recount(blob, blob.missing_bytes)
        self._note(blob)
        self.on_change(blob)

    def _list_blob(self, blob: Blob) -> None:
        self.blobs[blob.file] = blob
        self.used += cost_of(blob.size)
        self._recount(blob, blob.missing_bytes)

    def _recount(self, blob: Blob, missing_bytes: int) -> None:
        self._missing_bytes += missing_bytes - self._missing.pop(blob, 0)
        if missing_bytes:
            self._missing[blob] = missing_bytes

    def _list_parcel(self, parcel: Parcel) -> None:
        self.parcels[parcel.id] = parcel
        self._by_blob[parcel.blob].append(parcel)

    def _remove_blob(self, blob: Blob) -> None:
        del self.blobs[blob.file]
        self._by_blob.pop(blob, None)
        self._recount(blob, 0)
        self.used -= cost_of(blob.size)
        blob.held = blob.saved = blob.doubted = 0
        self._note(blob, is_gone=True)
        self._unlink(blob.name)

    def _unlink(self, name: str) -> None:
        with best_effort():  # The next start tries again.
            self._disk.remove(name)

    def _new_name(self) -> str:
        return f"{self._robot.machine.random_bits(_NAME_BITS):032x}"

    def _load(self) -> None:
        """The notes and the disk may disagree, after a crash or if only one of them was restored."""
        store = self._store
        blobs, uploads = (
            {key.removeprefix(kind): store.note(key) for key in store.note_keys(kind)}
            for kind in (_BLOBS, _UPLOADS)
        )
        try:
            on_disk = set(self._disk.names())
        except StoreError:  # Small mail must not fail with the folder. Each block is checked as it is read.
            on_disk = {*blobs, *uploads}
        for name, note in blobs.items():
            blob = Blob.from_note(name, note, is_on_disk=name in on_disk)
            if blob.file in self.blobs:  # An empty one was sent just after another had gone.
                self._unsaved[_key_of(blob)] = None
            else:
                self._list_blob(blob)
        for name, note in uploads.items():
            upload = Upload.from_note(name, note, is_on_disk=name in on_disk)
            self.uploads[upload.token] = upload
            self.used += cost_of(upload.size)
        for key in store.note_keys(_PARCELS):
            if parcel := Parcel.from_note(store.note(key), self.blobs):
                self._list_parcel(parcel)
            else:
                self._unsaved[key] = None
        strays = sorted(on_disk - {*blobs, *uploads})
        if store.note(SALVAGED):
            self._recover(strays)
        for blob in [blob for blob in self.blobs.values() if blob not in self._by_blob]:
            self._remove_blob(blob)
        for name in sorted(set(strays) - {blob.name for blob in self.blobs.values()}):
            self._unlink(name)
        self.save_soon()

    def _recover(self, strays: list[str]) -> None:
        """Give each manifest that is stored as mail the notes that it has lost. Its blocks may be a stray."""
        store, now = self._store, self._robot.machine.now()

        @cache
        def by_root(top_length: int) -> dict[bytes, str]:
            return {tree.hash_of(self._disk.read(name, 0, top_length)): name for name in strays if top_length}

        for record in store.mail_records(now):
            mail = None if record.id in self.parcels else store.stored_mail(record.id, now)
            if not (mail and (manifest := manifest_of(mail))):
                continue
            name = by_root(tree.length_of(tree.TOP, manifest.size)).get(manifest.root)
            if name and manifest.file not in self.blobs:
                blob = Blob(name, manifest.size, manifest.root, self.time())
                blob.held = blob.saved = blob.doubted = blob.all
                self._list_blob(blob)
                self._note(blob)
            self.add(mail, manifest, Drawer())
        self._unsaved[SALVAGED] = None


def _key_of(item: _Item) -> str:
    if isinstance(item, Parcel):
        return _PARCELS + item.id.hex()
    return (_BLOBS if isinstance(item, Blob) else _UPLOADS) + item.name
