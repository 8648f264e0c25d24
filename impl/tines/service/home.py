"""The folder that holds one robot's identity, settings and store."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tines.common.errors import TinesError

_MAX_SOCKET_PATH = 107


class Home:
    """The paths in a home, and its locks.

    Whoever has the store open holds the store lock: the service, or for a moment a command. The service
    also holds the service lock, so that it can wait for a command and yet refuse a second service.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if not sys.platform.startswith("linux"):
            raise TinesError("setup", "the tines service needs Linux: use a container or a virtual machine")
        chosen = path or os.environ.get("TINES_HOME")
        if not chosen:
            from platformdirs import user_data_dir

            chosen = user_data_dir("tines")
        self.path = Path(chosen).expanduser().absolute()
        self.identity = self.path / "identity.json"
        self.config = self.path / "config.toml"
        self.store = self.path / "store.db"
        self.files = self.path / "files"
        self.socket = self.path / "tines.sock"
        self.lock = self.path / "lock"

    def require_joined(self) -> None:
        """Raise unless a robot lives here."""
        try:
            self.identity.stat()
        except PermissionError:
            raise TinesError("setup", f"{self.path} belongs to another user: run as that user") from None
        except OSError:
            raise TinesError(
                "setup",
                f"no robot has joined a fleet in {self.path}: run `tines join INVITE`, "
                "or name another home with --home or TINES_HOME",
            ) from None

    def store_files(self) -> list[Path]:
        """The database and the files that SQLite keeps beside it."""
        return sorted(self.path.glob(self.store.name + "*"))

    def try_lock_store(self) -> "Lock | None":
        """Take the store lock, unless another holds it."""
        return _try_lock(self.lock, os.O_RDONLY | os.O_CREAT)

    def try_lock_service(self) -> "Lock | None":
        """Take the service lock, unless another holds it."""
        return _try_lock(self.path, os.O_RDONLY)

    @contextmanager
    def lock_identity(self) -> Iterator[None]:
        """Wait for the turn to read and replace `identity.json`."""
        while True:
            with self.identity.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                # Whoever had the turn before may have replaced the file, and its lock with it.
                if os.path.samestat(os.fstat(file.fileno()), self.identity.stat()):
                    yield
                    return

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """A name for the socket that fits a Unix address, however deep the home lies."""
        if len(os.fsencode(self.socket)) <= _MAX_SOCKET_PATH:
            yield str(self.socket)
            return
        folder = os.open(self.path, os.O_RDONLY)
        try:
            yield f"/proc/self/fd/{folder}/{self.socket.name}"
        finally:
            os.close(folder)


class Lock:
    """A held lock. It ends with its `with` block, or with the process."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        # Closing alone would leave it held by any child that has been forked meanwhile.
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        os.close(self._descriptor)


def _try_lock(path: Path, flags: int) -> Lock | None:
    try:
        descriptor = os.open(path, flags, 0o600)
    except OSError as error:
        raise TinesError("setup", f"cannot open {path}: {error.strerror}") from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return Lock(descriptor)
