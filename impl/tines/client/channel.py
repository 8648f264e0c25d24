"""One connection to the service."""

import json
import os
import socket
from collections.abc import Sequence
from contextlib import suppress

from tines.common.errors import TinesError
from tines.robot.protocol import HELLO, Message, checked, encode
from tines.service.home import Home

RETRY_S = 0.05


def connect(home: Home) -> socket.socket:
    """A non-blocking socket to the service. Raises ConnectionError if none is listening."""
    home.require_joined()
    sock = socket.socket(socket.AF_UNIX)
    sock.setblocking(False)
    try:
        with home.socket_address() as address:
            sock.connect(address)
    except OSError as error:
        sock.close()
        if isinstance(error, FileNotFoundError | BlockingIOError | ConnectionError):
            raise ConnectionRefusedError from error
        raise TinesError("setup", f"cannot open {home.socket}: {error.strerror}") from error
    return sock


def parse(line: bytes) -> Message:
    """A line from the service. One that is cut short means that the service has gone."""
    if not line.endswith(b"\n"):
        raise ConnectionResetError
    message: Message = json.loads(line)
    return message


class Channel:
    """A blocking connection. Its methods raise ConnectionError or TimeoutError, after which it is useless."""

    def __init__(self, home: Home) -> None:
        self._socket = connect(home)
        self._lines = self._socket.makefile("rb")
        self._greeted = False
        self._pid = os.getpid()

    @property
    def inherited(self) -> bool:
        """Whether it came through a fork. Then the parent may still use it, and replies go to either."""
        return self._pid != os.getpid()

    def write(self, requests: Sequence[Message], timeout: float | None) -> None:
        """Send requests, without waiting for their replies."""
        self._socket.settimeout(timeout)
        if not self._greeted:
            self._socket.sendall(encode(HELLO))
            checked(self.read(timeout))
            self._greeted = True
        self._socket.sendall(b"".join(map(encode, requests)), socket.MSG_NOSIGNAL)

    def read(self, timeout: float | None) -> Message:
        """The next reply."""
        if timeout != self._socket.gettimeout():
            self._socket.settimeout(timeout)
        return parse(self._lines.readline())

    def interrupt(self) -> None:
        """Make a `read` in another thread fail."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Hang up."""
        self._lines.close()
        self._socket.close()
