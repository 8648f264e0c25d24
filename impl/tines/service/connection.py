"""One client of the socket, with bounded buffers both ways."""

import json
import socket
import struct
from contextlib import suppress

from tines.common.errors import TinesError
from tines.robot.protocol import MAX_REQUEST_BYTES, Message, encode, failure

_READ_BYTES = 65_536


class Connection:
    """Splits what a client writes into requests, and holds the replies that it has not read yet."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.socket = sock
        self.pid: int = struct.unpack("3i", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        self.greeted = False
        self.ended = False
        """No more requests will be read. Those that have been are still answered."""
        self.unsent = bytearray()
        self._unread = bytearray()
        self._next: Message | None = None

    @property
    def has_request(self) -> bool:
        """Whether a whole line is waiting."""
        return self._next is not None or b"\n" in self._unread

    def receive(self) -> None:
        """Take in what has arrived. Call it only while no request is waiting, which bounds the buffer."""
        try:
            # A line that one read did not end is a file's, and each read costs a step of the robot.
            data = self.socket.recv(MAX_REQUEST_BYTES if len(self._unread) >= _READ_BYTES else _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._unread += data
        if not data:
            self.ended = True
        elif len(self._unread) > MAX_REQUEST_BYTES and not self.has_request:
            self.refuse(TinesError("invalid", f"a request is one line of at most {MAX_REQUEST_BYTES} bytes"))

    def expect_silence(self) -> None:
        """A client that watches, or waits for mail, has made its socket readable: it has left, or should."""
        self.refuse(TinesError("invalid", "a connection that watches or waits takes no further requests"))

    def peek(self) -> Message | None:
        """The next request. A line that is no JSON object comes as one without an `op`."""
        if self._next is None and (end := self._unread.find(b"\n")) >= 0:
            self._next = {}
            with suppress(ValueError, RecursionError):
                if end < MAX_REQUEST_BYTES and isinstance(request := json.loads(self._unread[:end]), dict):
                    self._next = request
            del self._unread[: end + 1]
        return self._next

    def take(self) -> None:
        """Move past the request that `peek` gave."""
        self._next = None

    def reply(self, message: Message) -> None:
        """Queue a line for the client."""
        self.unsent += encode(message)

    def refuse(self, error: TinesError) -> None:
        """Say why, and hear no more."""
        self.reply(failure(error))
        self._end()

    def transmit(self) -> None:
        """Send as much as the client will take."""
        try:
            del self.unsent[: self.socket.send(self.unsent, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()
            self._end()

    def _end(self) -> None:
        self.ended = True
        self._next = None
        self._unread.clear()
