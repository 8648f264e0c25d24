"""Where a file is saved: whole under its name, or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from tines.client.files import PathOrFile
from tines.common.errors import TinesError
from tines.service.files import sync_folder


def open_target(target: PathOrFile, *, overwrite: bool) -> AbstractContextManager[BinaryIO]:
    """A file object is left open. Pipes and devices are written to as they are. It may raise OSError."""
    if not isinstance(target, str | os.PathLike):
        return nullcontext(target)
    path = os.fsdecode(target)
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        mode = None
    if os.path.basename(path) in ("", ".", "..") or (mode is not None and stat.S_ISDIR(mode)):
        raise TinesError(
            "invalid",
            f"{path!r} names a folder. A sender does not choose where its file goes, so give a name "
            f"of your own too, such as {os.path.join(path, 'NAME')!r}",
        )
    if mode is not None and (stat.S_ISREG(mode) or stat.S_ISBLK(mode)) and not overwrite:
        raise _exists(path)
    if mode is None or stat.S_ISREG(mode):
        return _whole_or_absent(path, mode, overwrite)
    return open(os.open(path, os.O_WRONLY | os.O_NOCTTY), "wb", buffering=0)


@contextmanager
def _whole_or_absent(asked: str, old_mode: int | None, overwrite: bool) -> Iterator[BinaryIO]:
    folder = os.path.dirname(path := os.path.realpath(asked))
    draft = os.path.join(folder, f".tines-{secrets.token_hex(8)}.part")
    nameless = _open_nameless(folder)
    try:
        with open(draft if nameless is None else nameless, "xb", buffering=0) as file:
            if old_mode is not None:
                with suppress(PermissionError):  # FAT has no modes.
                    os.fchmod(file.fileno(), old_mode & 0o777)
            yield file
            os.fsync(file.fileno())
            if nameless is not None:  # Given a descriptor, Python calls linkat, which follows /proc's link.
                os.link(f"/proc/self/fd/{nameless}", draft, src_dir_fd=nameless)
        if not overwrite and os.path.lexists(path):
            raise _exists(asked)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    with suppress(PermissionError):  # A folder may take files and yet not be readable.
        sync_folder(Path(folder))


def _open_nameless(folder: str) -> int | None:
    """Not even a kill or a power cut leaves such a file behind. Not every file system has them."""
    with suppress(OSError):
        if os.path.isdir("/proc/self/fd"):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _exists(path: str) -> TinesError:
    return TinesError(
        "invalid", f"{path} exists: choose another path, or replace it with --force (overwrite=True)"
    )
