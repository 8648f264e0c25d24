"""What carriers can read of a file's manifest."""

from typing import NamedTuple

from ..codec import Reader, WireError
from ..envelope import Label, Part, envelope_of
from ..observation import Observation
from .tree import HASH, MAX_FILE, FileId, file_id, hash_of


class Manifest(NamedTuple):
    label: Label
    size: int
    root: bytes
    sealed: bytes

    @property
    def file(self) -> FileId:
        return file_id(self.size, self.root)


def manifest_of(mail: Observation) -> Manifest | None:
    """None unless it is a manifest with a size and a root."""
    if (envelope := envelope_of(mail)) is None or envelope.part != Part.FILE:
        return None
    reader = Reader(envelope.rest)
    try:
        manifest = Manifest(envelope.label, reader.number(MAX_FILE), reader.raw(HASH), reader.rest())
    except WireError:
        return None
    return manifest if manifest.size or manifest.root == hash_of(b"") else None
