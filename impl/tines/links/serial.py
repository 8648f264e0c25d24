"""Unsealed frames over a wire to one board or service, which may be unplugged at any time."""

import os
from dataclasses import asdict

from tines.core.transport import Addr, Busy, Event, SendError
from tines.links.base import Link, LinkError, LinkStatus, PeerStatus
from tines.links.device import Device
from tines.links.settings import MAX_BAUD, MIN_BAUD
from tines.links.wired import MTU, Wire

DEFAULT_BAUD = 115_200
BACKLOG_MS = (
    100  # More than this in the driver's queue would only make the node resend what is waiting there.
)


class SerialLink(Link):
    """The port named by `DEVICE` or `DEVICE@BAUD`. It is opened whenever it is there."""

    def __init__(self, setting: str) -> None:
        self.device, baud = parse(setting)
        self.name = f"serial:{self.device}"
        self._wire = Wire(self.name, int.from_bytes(os.urandom(4), "little") or 1)
        self._port = Device(self.device, baud, self._wire.forget)
        self._now = 0

    def poll(self) -> Event | None:
        """The next event among the bytes that `tick` has read."""
        events = self._wire.events
        return events.popleft() if events else None

    def send(self, addr: Addr, frame: bytes) -> None:
        """Write one frame, or raise `Busy` while the line has enough to do."""
        self._wire.require_contact(addr)
        if not 0 < len(frame) <= MTU:
            raise SendError(f"a frame has 1 to {MTU} bytes, not {len(frame)}")
        if self._port.unwritten or self._port.queued() * 10_000 > BACKLOG_MS * self._port.baud:
            raise Busy
        self._port.write(self._wire.wrap(frame, self._now))

    def mtu(self) -> int:
        """240 bytes."""
        return MTU

    def fileno(self) -> int:
        """Readable when bytes have come, there is room for those that wait, or the device has gone."""
        return self._port.fileno()

    def tick(self, now: int) -> None:
        """Open the port if need be, read from it, and keep the contact alive."""
        self._now = now
        self._port.tick(now)
        if not self._wire.events and (data := self._port.read()):
            self._wire.feed(data, now)
        if not self._port.down:
            self._port.write(self._wire.tick(now))

    def next_tick(self) -> int | None:
        """The next hello or try at opening, or the present while events wait."""
        if self._wire.events:
            return self._now
        return self._port.reopen_at if self._port.down else self._wire.next_tick()

    def status(self) -> list[LinkStatus]:
        """The port, and the other end if the port is open."""
        wire, down, silence = self._wire, self._port.down, None
        if wire.peer and not wire.up:
            silence = "we hear it, but it does not hear us: check the wire from our TX to its RX"
        elif not wire.up:
            silence = f"no answer: check that the other end runs tines, at {self._port.baud} baud"
        peers = () if down else (PeerStatus(self.name, silence),)
        return [LinkStatus(self.name, False, down, peers, asdict(wire.traffic), dict(wire.drops))]

    def close(self) -> None:
        """Close the port."""
        self._port.close()


def parse(setting: str) -> tuple[str, int]:
    """The device and its baud."""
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
