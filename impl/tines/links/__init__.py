"""UDP, serial and BLE as transports for a node."""

from tines.links.base import DROP_CAUSES, Link, LinkError, LinkStatus, PeerStatus
from tines.links.mux import Links
from tines.links.settings import LinkSettings

__all__ = [
    "DROP_CAUSES",
    "Link",
    "LinkError",
    "LinkSettings",
    "LinkStatus",
    "Links",
    "PeerStatus",
    "open_links",
]


def open_links(settings: LinkSettings, fleet_key: bytes) -> Links:
    """Open every link in `settings`, sealing UDP and BLE with the 32-byte `fleet_key`."""
    if settings != LinkSettings():
        raise LinkError("this build has no links yet")
    return Links([])
