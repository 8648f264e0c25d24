"""UDP, serial, BLE and radio as transports for a node. Each loads its libraries only when it is opened."""

from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec

from tines.links.base import DROP_CAUSES, Link, LinkError, LinkStatus, PathStatus, PeerStatus
from tines.links.mux import Links
from tines.links.sealed.gate import Gate
from tines.links.settings import LinkSettings

__all__ = [
    "DROP_CAUSES",
    "Link",
    "LinkError",
    "LinkSettings",
    "LinkStatus",
    "Links",
    "PathStatus",
    "PeerStatus",
    "open_links",
]


def open_links(settings: LinkSettings, fleet_key: bytes, gate: Gate | None = None) -> Links:
    """Open every link in `settings`, sealing all but serial lines with the 32-byte `fleet_key`.

    They are anonymous, unless given the `gate` of a robot that has keys of its own.
    Raises `LinkError` for what cannot come right by waiting. All else shows in `status` until it does.
    """
    with ExitStack() as on_error:
        links = []
        for link in _open_each(settings, fleet_key, gate):
            on_error.callback(link.close)
            links.append(link)
        on_error.pop_all()
    return Links(links)


def _open_each(settings: LinkSettings, fleet_key: bytes, gate: Gate | None) -> Iterator[Link]:
    if settings.listen is not None or settings.peers or settings.interfaces:
        from tines.links.udp import UdpLink

        yield UdpLink(fleet_key, settings.listen, settings.peers, settings.interfaces, gate)
    for port in dict.fromkeys(settings.serial):
        from tines.links.serial import SerialLink

        yield SerialLink(port)
    if settings.radio:
        from tines.links.radio.port import open_ports

        yield from open_ports(settings, fleet_key, gate)
    if settings.ble is not None:
        if find_spec("bumble") is None:
            raise LinkError("BLE needs bumble; install tines with its `ble` extra: pip install '.[ble]'")
        from tines.links.ble.link import BleLink

        yield BleLink(fleet_key, settings.ble, gate)
