"""Taking a file from a program, and making parcels of it as it is sent."""

from collections.abc import Iterator
from contextlib import contextmanager

from tines.common.errors import TinesError
from tines.common.units import format_size
from tines.core.files.manifest import manifest_of
from tines.core.files.tree import BLOCK, MAX_FILE, FileId
from tines.core.observation import ObservationId
from tines.robot.files.blob import Blob
from tines.robot.files.shared import Shared
from tines.robot.files.shelf import cost_of
from tines.robot.files.upload import Upload
from tines.robot.post.letter import Attachment
from tines.robot.protocol import CHUNK, Message, failure, read_bytes, read_count, read_flag, read_text

_MOST_UPLOADS = 256
_IDLE_MS = 20_000
_ROOM_RETURNS = "Room returns as they are handed on, done or expire"


class Sending:
    """Its methods raise `TinesError` and `StoreError`."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self._shelf, self._room = shared, shared.shelf, shared.room
        self._sending: tuple[Upload, Blob] | None = None

    def is_sending(self, file: FileId) -> bool:
        return self._sending is not None and self._sending[1].file == file

    def upload(self, request: Message) -> Message:
        """It may flush."""
        shelf, token = self._shelf, _token(request)
        upload = shelf.uploads.get(token)
        if read_flag(request, "abandon"):
            if upload:
                shelf.abandon(upload)
            return {"received": 0}
        offset, data = read_count(request, "offset"), read_bytes(request, "data")
        size = max(read_count(request, "size", 0), offset + len(data), upload.size if upload else 0)
        if size > MAX_FILE:
            raise TinesError("invalid", f"the file is over the limit of 4 GiB ({MAX_FILE:,} bytes): split it")
        if offset != (received := upload.received if upload else 0):
            return {"received": received}
        if len(data) > CHUNK or (data and offset % BLOCK):
            raise TinesError(
                "invalid", f"each part but the last is a multiple of {BLOCK} bytes, up to {CHUNK}"
            )
        if upload is None and len(shelf.uploads) >= _MOST_UPLOADS:
            raise TinesError("full", f"{_MOST_UPLOADS} files are being handed over already: try again later")
        more = cost_of(size) - (cost_of(upload.size) if upload else 0)
        if more and not self._make_room(more, upload):
            raise TinesError("full", self._why_no_room(size, more))
        shelf.append(upload := upload or shelf.begin_upload(token), data, size)
        shelf.save_if_due()
        return {"received": upload.received}

    def shortfall(self, send: Message) -> Message | None:
        """The reply to a `send` whose file is not all here."""
        upload, size = self._shelf.uploads.get(_token(send)), read_count(send, "size")
        if upload and upload.received == size:
            return None
        received = upload.received if upload else 0
        error = TinesError("not_found", f"this robot has been given {received} bytes of a file of {size}")
        return failure(error) | {"received": received}

    @contextmanager
    def attached(self, send: Message) -> Iterator[Attachment]:
        """While one with no shortfall is being written. Each manifest is then passed to `note_sent`."""
        upload = self._shelf.uploads[_token(send)]
        self._sending = upload, (blob := self._shelf.finish(upload))
        try:
            yield Attachment(blob.size, blob.root, upload.key)
        finally:
            self._sending = None

    def note_sent(self, id: ObservationId) -> None:
        mail = self._shared.robot.store.stored_mail(id, self._shared.now())
        manifest = mail and manifest_of(mail)
        assert self._sending and mail and manifest
        upload, blob = self._sending
        self._shared.fates.note_new(parcel := self._shelf.add_own(mail, manifest, upload, blob))
        self._shared.fates.keep_only_as_mail(parcel)
        self._shelf.write_own(parcel, upload)  # Last, as it may fail.

    def _make_room(self, more: int, upload: Upload | None) -> bool:
        """The uploads of programs that seem to have died go last of all."""
        shelf = self._shelf
        idle = [one for one in shelf.uploads.values() if shelf.time() - one.touched_at > _IDLE_MS]
        while not self._room.make_for_own(more, is_new=upload is None):
            if not idle or more > self._room.limit:
                return False
            if (one := idle.pop()) is not upload:
                shelf.abandon(one)
        return True

    def _why_no_room(self, size: int, more: int) -> str:
        limit = format_size(self._room.limit)
        refusal = f"there is no room for a file of {format_size(size)}, so it was not sent"
        if cost_of(size) > self._room.limit:
            return f"{refusal}: max_file_disk is {limit}. Raise it in config.toml"
        if len(self._shelf.parcels) >= self._room.most_parcels:
            most = f"{self._room.most_parcels:,} files, a quarter of max_mail"
            return f"there is no room for another file: this robot holds {most}. {_ROOM_RETURNS}"
        if self._room.is_disk_short(more):
            return (
                f"{refusal}: the disk is too full, and files leave some of it for the store. Free some space"
            )
        used = format_size(self._shelf.used)
        return f"{refusal}: files take {used} of max_file_disk, which is {limit}. {_ROOM_RETURNS}"


def _token(request: Message) -> str:
    return read_text(request, "upload", r"[0-9a-f]{32}", "32 hex digits, in lower case")
