"""Files as an application sees them."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from errno import EDQUOT, EFBIG, EIO, ENOENT, ENOSPC
from typing import BinaryIO

from tines.common.errors import Code, TinesError
from tines.core.backports import Self
from tines.robot.protocol import Message, bytes_field, read_bytes

PathOrFile = str | os.PathLike[str] | BinaryIO
OnProgress = Callable[[int, int | None], object]
"""Is told how many bytes have been copied, and how many there are in all, if that is known."""

_CODES: dict[int | None, Code] = {
    ENOENT: "not_found",
    ENOSPC: "full",
    EDQUOT: "full",
    EFBIG: "full",
    EIO: "storage",
}


@dataclass(frozen=True, slots=True)
class File:
    """What a message says of the file that it is."""

    name: str
    """What its sender called it. It may be empty, or hold `/` and `..`: never make a path of it."""
    size: int
    """In bytes."""

    def to_json(self) -> Message:
        """The `file` of a message, as `--json` prints it."""
        return bytes_field("name", self.name.encode(errors="surrogateescape")) | {"size": self.size}

    @classmethod
    def from_json(cls, item: Message) -> Self:
        """Undo `to_json`."""
        return cls(_name_of(item), item["size"])


@dataclass(frozen=True, slots=True)
class SentFile:
    """How far a file that this robot sent is known to have got."""

    name: str
    """What this robot called it."""
    size: int
    """In bytes."""
    arrived: int
    """The most bytes that the recipient is known to have."""
    carried: int
    """The most bytes that any one carrier is known to have."""

    def to_json(self) -> Message:
        """The `file` of an outcome, as `--json` prints it."""
        return File(self.name, self.size).to_json() | {"arrived": self.arrived, "carried": self.carried}

    @classmethod
    def from_json(cls, item: Message) -> Self:
        """Undo `to_json`."""
        return cls(_name_of(item), item["size"], item["arrived"], item["carried"])


@dataclass(frozen=True, slots=True)
class Incoming:
    """A file for this robot that is not whole yet."""

    id: str
    """32 hex digits: the id that it will have in the inbox."""
    sender: str
    """A robot's name."""
    topic: str
    """What it is about."""
    file: File
    """Its name and its whole size."""
    received: int
    """How many of its bytes are here."""
    remaining_ms: int
    """How long until it expires."""

    @classmethod
    def from_json(cls, item: Message) -> Self:
        """From an item of the socket's `incoming`."""
        topic, file = read_bytes(item, "topic", b"").decode(errors="surrogateescape"), item["file"]
        return cls(
            item["id"], item["from"], topic, File.from_json(file), file["received"], item["remaining_ms"]
        )


def file_of(item: Message) -> File | None:
    """None for a plain value."""
    return File.from_json(item["file"]) if item.get("file") else None


def failed(action: str, error: OSError) -> TinesError:
    """For a failure on the application's own file, as opposed to the robot's disk."""
    cause = "that disk is full" if error.errno == ENOSPC else error.strerror or str(error)
    if isinstance(error, io.UnsupportedOperation):  # Its text may be only "read" or "write".
        cause = "it is not open for that"
    return TinesError(_CODES.get(error.errno, "invalid"), f"cannot {action}: {cause}")


def _name_of(item: Message) -> str:
    return read_bytes(item, "name", b"").decode(errors="surrogateescape")
