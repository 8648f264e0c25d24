"""A radio link on a real serial device, which may be unplugged at any time."""

import os
from collections.abc import Iterator
from dataclasses import replace

from tines.core.transport import Addr, Event, MeasuredPath
from tines.links import serial
from tines.links.base import Link, LinkError, LinkStatus, PeerStatus
from tines.links.device import Device
from tines.links.radio import options
from tines.links.radio.link import RadioLink
from tines.links.radio.options import Air
from tines.links.sealed.gate import Gate
from tines.links.settings import LinkSettings

_FAREWELL_MS = 1000  # The most that closing waits for its goodbyes to reach the modem.


def open_ports(settings: LinkSettings, fleet_key: bytes, gate: Gate | None) -> Iterator[Link]:
    """One for each of `settings.radio`, once it is known that no device is named for two uses."""
    radios = dict.fromkeys(map(options.parse, settings.radio))
    wires = {os.path.realpath(serial.parse(setting)[0]) for setting in settings.serial}
    named: dict[str, str] = {}
    for device, _ in radios:
        path = os.path.realpath(device)
        if path in wires:
            raise LinkError(
                f"{device} is given both as a radio and as a serial line. A serial line is not sealed: "
                "if it is a radio, take it out of `serial`, in config.toml too"
            )
        if path in named:
            also = "" if named[path] == device else f", once as {named[path]}"
            raise LinkError(f"the radio {device} is given twice{also}: give it once, with all its settings")
        named[path] = device
    return (RadioPort(device, air, fleet_key, gate) for device, air in radios)


class RadioPort(Link):
    """While the device is missing the link stands still, so that it spends no airtime on nothing."""

    def __init__(self, device: str, air: Air, fleet_key: bytes, gate: Gate | None) -> None:
        self._link = RadioLink(f"radio:{device}", fleet_key, gate, air, os.urandom)
        self._port = Device(device, air.baud, self._lose_contacts)
        self._has_losses = False  # The node has yet to poll them.

    def poll(self) -> Event | None:
        """The next event among the bytes that `tick` has read."""
        event = self._link.poll()
        self._has_losses &= event is not None
        return event

    def send(self, addr: Addr, frame: bytes) -> None:
        """Queue one frame for its turn on the air."""
        self._link.send(addr, frame)

    def mtu(self) -> int:
        """As the link has it."""
        return self._link.mtu()

    def mtu_for(self, addr: Addr) -> int:
        """As the link has it."""
        return self._link.mtu_for(addr)

    def measured_path(self, addr: Addr) -> MeasuredPath | None:
        """As the link has it."""
        return self._link.measured_path(addr)

    def fileno(self) -> int:
        """Readable when bytes have come, there is room for those that wait, or the device has gone."""
        return self._port.fileno()

    def tick(self, now: int) -> None:
        """Open the device if need be, and pass bytes each way."""
        self._port.tick(now)
        if not self._port.down:
            self._link.tick(now)
            if data := self._port.read():
                self._link.hear(data)
            self._write()

    def flush(self, now: int) -> None:
        """Send what the node has just queued, if it is our turn."""
        if not self._port.down:
            self._link.flush(now)
            self._write()

    def next_tick(self) -> int | None:
        """The link's next timer, or the next try at opening."""
        if self._has_losses:
            return 0
        return self._port.reopen_at if self._port.down else self._link.next_tick()

    def status(self) -> list[LinkStatus]:
        """The link's, with what to check while the device is missing or nobody is in contact."""
        [status] = self._link.status()
        if self._port.down:
            return [replace(status, down=self._port.down, peers=())]
        return [
            status
            if status.peers
            else replace(status, peers=(PeerStatus(status.name, self._silence(status)),))
        ]

    def close(self) -> None:
        """Say goodbye, and close the device."""
        self._link.close()
        self._write()
        self._port.drain(_FAREWELL_MS)
        self._port.close()

    def _silence(self, status: LinkStatus) -> str:
        if status.traffic["control_in"]:
            return "nobody is in contact now"
        if status.drops.keys() == {"noise"}:
            return (
                f"only noise so far: check that the modem is transparent or KISS, at {self._port.baud} baud"
            )
        if status.drops:
            return "what it hears is dropped: the drops say why"
        return (
            f"nothing heard: check the modem's channel and air rate, and that it is at {self._port.baud} baud"
        )

    def _write(self) -> None:
        """A modem that has stopped reading loses packets, as the air does."""
        self._port.write(self._link.take_output())

    def _lose_contacts(self) -> None:
        self._link.reset()
        self._has_losses = True
