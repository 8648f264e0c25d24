"""A measured path in words, for a status."""

from tines.common.units import format_duration
from tines.links.base import PathStatus

_FAR_MS = 250  # Over a shorter round trip, mail has arrived before anyone can ask where it is.


def format_rate(bytes_a_second: int) -> str:
    """As links are sold: `32 kbit/s` or `1.5 Mbit/s`."""
    bits = float(f"{8 * bytes_a_second:.3g}")
    for unit, size in (("Gbit/s", 10**9), ("Mbit/s", 10**6), ("kbit/s", 1000)):
        if bits >= size:
            return f"{round(bits / size, 1):g} {unit}"
    return f"{bits:g} bit/s"


def figures(path: PathStatus) -> str:
    """Its round trip, rate, loss and packet size."""
    round_trip = format_duration(path.round_trip_ms) if path.round_trip_ms else "under 1ms"
    rate = "not measured yet" if path.rate is None else format_rate(path.rate)
    loss = "under 1%" if 0.0005 <= path.loss < 0.01 else f"{path.loss:.0%}"
    return f"round trip {round_trip}, rate {rate}, loss {loss}, packets {path.packet_bytes:,} B"


def obstacle(path: PathStatus, name: str) -> str | None:
    """What keeps mail from leaving for the peer called `name`, if the path does."""
    if path.silent_ms:
        return f"{name} has not answered for {format_duration(path.silent_ms)}"
    if path.full:
        return f"the link to {name} is full" + ("" if path.rate is None else f" at {format_rate(path.rate)}")
    return None


def distance(path: PathStatus, name: str) -> str | None:
    """Why mail that has left for that peer is not acked yet, if the path is long enough to be why."""
    if path.round_trip_ms < _FAR_MS:
        return None
    return f"the round trip to {name} takes {format_duration(path.round_trip_ms)}"
