"""A serial device that may be missing, or unplugged at any time. Nothing here waits, but for `drain`."""

import errno
import os
import selectors
import termios
import time
from collections.abc import Callable
from contextlib import suppress

from serial import Serial

REOPEN_MS = 500

_READ_BYTES = 4096
_ADVICE = {
    errno.ENOENT: "plug it in, or look for its name in /dev/serial/by-id",
    errno.EACCES: "add this user to the group that owns it, usually dialout",
    errno.EAGAIN: "another program has it open",
    errno.EBUSY: "another program has it open",
}


class Device:
    """It is opened whenever it is there. `on_loss` is called when an open one has gone."""

    def __init__(self, path: str, baud: int, on_loss: Callable[[], None]) -> None:
        self.path, self.baud, self._on_loss = path, baud, on_loss
        self.down: str | None = "not opened yet"
        """Why it is not open, or None while it is."""
        self.reopen_at = 0
        self.unwritten = b""
        """What the driver had no room for. `tick` tries again."""
        self._selector = selectors.DefaultSelector()
        self._port: Serial | None = None
        self._now = 0

    def fileno(self) -> int:
        """Readable when bytes have come, there is room for those that wait, or the device has gone."""
        return self._selector.fileno()

    def tick(self, now: int) -> None:
        self._now = now
        if self._port is None and now >= self.reopen_at:
            self._open()
        self._write(self.unwritten)

    # pyserial sets the port up, but its own reads and writes wait, so these use the descriptor.

    def read(self) -> bytes:
        """What has come, if anything."""
        if self._port is None or not any(
            ready & selectors.EVENT_READ for _, ready in self._selector.select(0)
        ):
            return b""
        try:
            data = os.read(self._port.fileno(), _READ_BYTES)
        except BlockingIOError:
            return b""
        except OSError:
            data = b""
        if not data:
            self._drop("it was unplugged")
        return data

    def write(self, data: bytes) -> None:
        """All of `data` goes, now or later. None does if it is closed, or earlier bytes are `unwritten`."""
        if not self.unwritten:
            self._write(data)

    def queued(self) -> int:
        """The bytes that the driver has yet to put on the line."""
        with suppress(OSError):  # A write will find out what is wrong.
            return self._port.out_waiting if self._port else 0
        return 0

    def drain(self, most_ms: int) -> None:
        """Wait for what has been written to leave."""
        deadline = time.monotonic() + most_ms / 1000
        while self.queued() and time.monotonic() < deadline:
            time.sleep(0.005)

    def close(self) -> None:
        self._drop("closed")
        self._selector.close()

    def _open(self) -> None:
        try:
            self._port = Serial(self.path, self.baud, timeout=0, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            number = getattr(error, "errno", None)
            advice = _ADVICE.get(number or 0, f"check that it is a serial port that takes {self.baud} baud")
            self._drop(f"cannot open it: {os.strerror(number) if number else error}; {advice}")
            return
        self._selector.register(self._port, selectors.EVENT_READ)
        self.down = None

    def _write(self, data: bytes) -> None:
        if not data or self._port is None:
            return
        try:
            self.unwritten = data[os.write(self._port.fileno(), data) :]
        except BlockingIOError:
            self.unwritten = data
        except OSError:
            self._drop("it was unplugged")
            return
        self._selector.modify(
            self._port, selectors.EVENT_READ | (selectors.EVENT_WRITE if self.unwritten else 0)
        )

    def _drop(self, why: str) -> None:
        port, is_stuck = self._port, self.unwritten or self.queued()
        self._port, self.down, self.unwritten, self.reopen_at = None, why, b"", self._now + REOPEN_MS
        if port is None:
            return
        self._selector.unregister(port)
        if is_stuck:
            with suppress(OSError, termios.error):
                port.reset_output_buffer()  # Or closing would wait for the line to drain.
        with suppress(OSError):
            port.close()
        self._on_loss()
