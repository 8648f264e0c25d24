"""Unsealed frames over a wire to one board or service, which may be unplugged at any time."""

import errno
import os
import selectors
import termios
from contextlib import suppress
from dataclasses import asdict

from serial import Serial

from tines.core.transport import Addr, Busy, Event, SendError
from tines.links.base import Link, LinkError, LinkStatus, PeerStatus
from tines.links.wired import MTU, Wire

DEFAULT_BAUD = 115_200
MIN_BAUD = 1200  # Any slower, and one packet would take most of the silence that ends a contact.
MAX_BAUD = 100_000_000
REOPEN_MS = 500
BACKLOG_MS = (
    100  # More than this in the driver's queue would only make the node resend what is waiting there.
)

_READ_BYTES = 4096
_ADVICE = {
    errno.ENOENT: "plug it in, or look for its name in /dev/serial/by-id",
    errno.EACCES: "add this user to the group that owns it, usually dialout",
    errno.EAGAIN: "another program has it open",
    errno.EBUSY: "another program has it open",
}


class SerialLink(Link):
    """The port named by `DEVICE` or `DEVICE@BAUD`. It is opened whenever it is there."""

    def __init__(self, setting: str) -> None:
        self.device, self._baud = _parse(setting)
        self.name = f"serial:{self.device}"
        self._wire = Wire(self.name, int.from_bytes(os.urandom(4), "little") or 1)
        self._selector = selectors.DefaultSelector()
        self._port: Serial | None = None
        self._down: str | None = "not opened yet"
        self._unwritten = b""
        self._now = self._reopen_at = 0

    def poll(self) -> Event | None:
        """The next event among the bytes that `tick` has read."""
        events = self._wire.events
        return events.popleft() if events else None

    def send(self, addr: Addr, frame: bytes) -> None:
        """Write one frame, or raise `Busy` while the line has enough to do."""
        self._wire.require_contact(addr)
        if not 0 < len(frame) <= MTU:
            raise SendError(f"a frame has 1 to {MTU} bytes, not {len(frame)}")
        with suppress(OSError):  # The write will find out what is wrong.
            if self._unwritten or (self._port and self._port.out_waiting * 10_000 > BACKLOG_MS * self._baud):
                raise Busy
        self._write(self._wire.wrap(frame, self._now))

    def mtu(self) -> int:
        """240 bytes."""
        return MTU

    def fileno(self) -> int:
        """Readable when bytes have come, there is room for those that wait, or the device has gone."""
        return self._selector.fileno()

    def tick(self, now: int) -> None:
        """Open the port if need be, read from it, and keep the contact alive."""
        self._now = now
        if self._port is None and now >= self._reopen_at:
            self._open()
        if self._port is not None and not self._wire.events:
            self._read(self._port)
        if self._port is not None:
            hello = self._wire.tick(now)
            self._write(self._unwritten or hello)

    def next_tick(self) -> int | None:
        """The next hello or try at opening, or the present while events wait."""
        if self._wire.events:
            return self._now
        return self._reopen_at if self._port is None else self._wire.next_tick()

    def status(self) -> list[LinkStatus]:
        """The port, and the other end if the port is open."""
        wire, silence = self._wire, None
        if wire.peer and not wire.up:
            silence = "we hear it, but it does not hear us: check the wire from our TX to its RX"
        elif not wire.up:
            silence = f"no answer: check that the other end runs tines, at {self._baud} baud"
        peers = () if self._down else (PeerStatus(self.name, silence),)
        return [LinkStatus(self.name, False, self._down, peers, asdict(wire.traffic), dict(wire.drops))]

    def close(self) -> None:
        """Close the port."""
        self._drop("closed")
        self._selector.close()

    def _open(self) -> None:
        try:
            self._port = Serial(self.device, self._baud, timeout=0, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            number = getattr(error, "errno", None)
            advice = _ADVICE.get(number or 0, f"check that it is a serial port that takes {self._baud} baud")
            self._drop(f"cannot open it: {os.strerror(number) if number else error}; {advice}")
            return
        self._selector.register(self._port, selectors.EVENT_READ)
        self._down = None

    # pyserial sets the port up, but its own reads and writes wait, so these two use the descriptor.

    def _read(self, port: Serial) -> None:
        if not any(ready & selectors.EVENT_READ for _, ready in self._selector.select(0)):
            return
        try:
            data = os.read(port.fileno(), _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self._wire.feed(data, self._now)
        else:
            self._drop("it was unplugged")

    def _write(self, data: bytes) -> None:
        if not data or self._port is None:
            return
        try:
            self._unwritten = data[os.write(self._port.fileno(), data) :]
        except BlockingIOError:
            self._unwritten = data
        except OSError:
            self._drop("it was unplugged")
            return
        self._selector.modify(
            self._port, selectors.EVENT_READ | (selectors.EVENT_WRITE if self._unwritten else 0)
        )

    def _drop(self, why: str) -> None:
        if self._port is not None:
            self._selector.unregister(self._port)
            with suppress(OSError, termios.error):
                self._port.reset_output_buffer()  # Or closing would wait for a stuck line to drain.
            with suppress(OSError):
                self._port.close()
        self._port, self._down, self._unwritten, self._reopen_at = None, why, b"", self._now + REOPEN_MS
        self._wire.forget()


def _parse(setting: str) -> tuple[str, int]:
    device, at, baud = (part.strip() for part in setting.rpartition("@"))
    if not at:
        device, baud = baud, str(DEFAULT_BAUD)
    if (
        not device
        or "\0" in device
        or not (baud.isdecimal() and len(baud) < 10 and MIN_BAUD <= int(baud) <= MAX_BAUD)
    ):
        raise LinkError(
            f"serial port {setting!r} is not DEVICE or DEVICE@BAUD with at least {MIN_BAUD} baud; "
            f"write it like /dev/ttyACM0@{DEFAULT_BAUD}"
        )
    return device, int(baud)
