"""Which links to open, as a person would type it."""

from dataclasses import dataclass

MIN_BAUD = 1200  # Any slower, and one packet would take most of the silence that ends a wired contact.
MAX_BAUD = 100_000_000


@dataclass(frozen=True, slots=True)
class LinkSettings:
    """The links of one service. With nothing set there are none."""

    listen: str | None = None
    """`HOST:PORT` for UDP. Without it the system picks a port, on every address."""
    peers: tuple[str, ...] = ()
    """`HOST:PORT` of robots to call over UDP."""
    interfaces: tuple[str, ...] = ()
    """Network interfaces on which to discover robots. A name may be a pattern, such as `wl*`."""
    serial: tuple[str, ...] = ()
    """Wired, unsealed ports, as `DEVICE` or `DEVICE@BAUD`."""
    ble: str | None = None
    """A Bluetooth controller, named as a bumble transport such as `hci-socket:0` or `usb:0`."""
    radio: tuple[str, ...] = ()
    """Radio modems, as `DEVICE@BAUD`, with any of `,air=2400`, `,duty=1%`, `,packet=58` and `,lead=300ms`."""
