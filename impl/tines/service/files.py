"""Small files that hold secrets and must survive a power cut."""

import os
from contextlib import suppress
from pathlib import Path

from tines.common.errors import TinesError


def write_private(path: Path, text: str) -> None:
    """Replace `path`, whole or not at all, with a file that only the folder's owner can read."""
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.unlink(missing_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            give_to_owner(file.fileno(), path.parent)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        raise TinesError("storage", f"cannot write {path}: {error.strerror}") from error


def give_to_owner(file: int | Path, folder: Path) -> None:
    """Keep `sudo tines ...` from leaving a file that the service's own user cannot open."""
    if os.geteuid() == 0 and (owner := folder.stat()).st_uid != 0:
        os.chown(file, owner.st_uid, owner.st_gid)


def make_folder(folder: Path) -> None:
    """Make a private folder, unless it exists, so that the whole path to it survives a power cut."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for parent in folder.resolve().parents:
        with suppress(OSError):  # One that cannot be opened or synced is not one that we made.
            sync_folder(parent)


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
