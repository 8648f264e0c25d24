"""One connection to the service."""

import json
import math
import os
import select
import socket
import time
from collections.abc import Sequence
from contextlib import suppress

from tines.client import forks
from tines.common.errors import TinesError
from tines.robot.protocol import HELLO, Message, checked, encode
from tines.service.home import Home

RETRY_S = 0.05
_READ_BYTES = 65_536
_LONGEST_POLL_S = 3600


def connect(home: Home) -> socket.socket:
    """A non-blocking socket to the service. Raises ConnectionError if none is listening."""
    home.require_joined()
    sock = socket.socket(socket.AF_UNIX)
    forks.close_in_children(sock)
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


def parse(line: bytes | bytearray) -> Message:
    """A line from the service. One that is cut short means that the service has gone."""
    if not line.endswith(b"\n"):
        raise ConnectionResetError
    message: Message = json.loads(line)
    return message


class Channel:
    """A blocking connection. Its methods raise ConnectionError or TimeoutError, after which it is useless.

    It reads while it writes, because the service takes no more requests until its replies have been read.
    """

    def __init__(self, home: Home) -> None:
        self._socket = connect(home)
        self._unsent = bytearray()
        self._unread = bytearray()
        self._greeted = False
        self._pid = os.getpid()

    def write(self, requests: Sequence[Message], timeout: float | None) -> None:
        """Queue requests, which go out during the `read`s of their replies."""
        if not self._greeted:
            self._unsent += encode(HELLO)
            checked(self.read(timeout))
            self._greeted = True
        self._unsent += b"".join(map(encode, requests))

    def flush(self, timeout: float) -> None:
        """Send the queued requests now."""
        deadline = time.monotonic() + timeout
        while self._unsent:
            self._transmit()
            if self._unsent:
                self._receive(deadline)

    def read(self, timeout: float | None) -> Message:
        """The next reply."""
        if self._pid != os.getpid():
            raise ConnectionResetError  # It came through a fork, and the replies are the parent's.
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while (end := self._unread.find(b"\n")) < 0:
            if self._unsent:
                self._transmit()
            self._receive(deadline)
        line = self._unread[: end + 1]
        del self._unread[: end + 1]
        return parse(line)

    def interrupt(self) -> None:
        """Make a `read` in another thread fail."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Hang up."""
        self._socket.close()

    def _transmit(self) -> None:
        try:
            del self._unsent[: self._socket.send(self._unsent, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except ConnectionError:
            self._unsent.clear()  # What the service said before it hung up can still be read.

    def _receive(self, deadline: float) -> None:
        """Wait until something arrives, or more can be sent."""
        left = max(0, deadline - time.monotonic())
        poll = select.poll()
        poll.register(self._socket, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        if not poll.poll(1000 * min(left, _LONGEST_POLL_S)) and left <= _LONGEST_POLL_S:
            raise TimeoutError
        try:
            data = self._socket.recv(_READ_BYTES)
        except BlockingIOError:
            return
        if not data:
            raise ConnectionResetError
        self._unread += data
