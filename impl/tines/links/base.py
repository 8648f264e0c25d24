"""A transport that an event loop can sleep on, and what it says about itself."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field

from tines.core.transport import Addr, Busy, Event, Received, Transport

REMIND_MS = 35_000
"""Two nodes that have evicted each other stay silent for good, so a link that lives this long without
a frame from its peer reports `Contact` again."""

DROP_CAUSES = {
    "stranger": "not made with this fleet's key: another fleet, an old key, or junk",
    "altered": "damaged or changed on the way",
    "replayed": "a copy of an earlier packet",
    "stale": "meant for a contact that has ended",
    "echo": "this robot's own packet, come back",
    "version": "from a robot on another version of the link",
    "removed": "from a robot that has been removed from the fleet, or whose name now has other keys",
    "anonymous": "from a robot that has no keys of its own: it needs `tines join` with its new invite",
    "foreign": "from a robot whose keys were not made by this fleet's folder",
    "twin": "from another robot that runs from a copy of this one's card",
    "noise": "bytes on a serial line that are not a packet: interference, log text or the wrong baud rate",
    "overload": "more than this robot could take in",
}
"""What each key of `LinkStatus.drops` means."""


class LinkError(Exception):
    """A link cannot be opened as configured. The message names the cause and the next step."""


@dataclass(frozen=True, slots=True)
class PathStatus:
    """What a link has measured of the way to one peer."""

    round_trip_ms: int
    """Smoothed, with the time that packets spend in queues."""
    rate: int | None
    """Bytes a second towards the peer, headers included. None until enough has been sent to tell."""
    loss: float
    """The share of recent packets that were lost, from 0 to 1."""
    packet_bytes: int
    """The largest packet that is known to get through, without IP and UDP headers."""
    full: bool = False
    """Whether frames have been waiting for the path's capacity."""
    silent_ms: int = 0
    """How long the peer has owed a reply, once that is overdue; else 0."""


@dataclass(frozen=True, slots=True)
class PeerStatus:
    """One peer that a link has reached, or is trying to."""

    address: str
    """As in `Contact`, or as configured while it is out of contact."""
    down: str | None = None
    """Why it cannot be reached, or None while it can."""
    path: PathStatus | None = None
    """None out of contact, on a serial line, and with a 1.0 robot, which gives nothing to measure by."""


@dataclass(frozen=True, slots=True)
class LinkStatus:
    """A snapshot of one link. `dataclasses.asdict` makes it fit for JSON."""

    name: str
    """Its kind and its own address, such as `udp:0.0.0.0:7465` or `discovery:wlan0`."""
    sealed: bool
    """Whether it is encrypted, and closed to all without the fleet key."""
    down: str | None = None
    """Why the link as a whole does not work, or None while it does."""
    peers: tuple[PeerStatus, ...] = ()
    """Those in contact, then those that it is trying to reach."""
    traffic: dict[str, int] = field(default_factory=dict)
    """`frames_` (the node's) and `control_` (the link's own) `in` and `out`, each also as `_bytes`."""
    drops: dict[str, int] = field(default_factory=dict)
    """Packets thrown away, by cause."""
    usual_drops: tuple[str, ...] = ()
    """The causes that are no sign of a fault on this link. They are counted, and not logged."""


@dataclass(slots=True)
class Traffic:
    """What a link has carried. Bytes are counted as on the medium, envelope included."""

    frames_in: int = 0
    frames_in_bytes: int = 0
    frames_out: int = 0
    frames_out_bytes: int = 0
    control_in: int = 0
    control_in_bytes: int = 0
    control_out: int = 0
    control_out_bytes: int = 0


class Link(Transport):
    """A `Transport` with timers and a file descriptor. Its addresses are strings fit to show.

    Call `tick` before each poll of the node, then sleep until `fileno` is readable or `next_tick` comes.
    """

    @abstractmethod
    def fileno(self) -> int:
        """A descriptor that is readable while there is work. It stays the same until `close`."""

    @abstractmethod
    def tick(self, now: int) -> None:
        """Tell the link the time, in monotonic ms, and run its timers. Cheap when none is due."""

    @abstractmethod
    def next_tick(self) -> int | None:
        """When there is next work that `fileno` will not announce, or None. May be in the past."""

    def flush(self, now: int) -> None:
        """The node has no more to send just now, so a packet need not wait a tick for further frames."""

    def lists(self, address: str) -> bool:
        """Whether its settings have it call there. Then they decide that after a restart too."""
        return False

    def recall(self, address: str) -> None:
        """Call for a while where a peer was before a restart, as it may not have noticed that."""

    @abstractmethod
    def status(self) -> list[LinkStatus]:
        """How this link, or each link within it, is doing."""

    @abstractmethod
    def close(self) -> None:
        """Say goodbye to the peers, if that can be done at once, and release everything."""


class PassiveLink(Link):
    """A link with no descriptor, timers or status of its own, such as a simulated one."""

    def fileno(self) -> int:
        return -1

    def tick(self, now: int) -> None:
        pass

    def next_tick(self) -> None:
        return None

    def status(self) -> list[LinkStatus]:
        return []

    def close(self) -> None:
        pass


def earliest(times: Iterable[int | None]) -> int | None:
    """The soonest of some deadlines, where None means never."""
    soonest = None
    for time in times:  # Every step calls this many times, and `min` with a filter takes thrice as long.
        if time is not None and (soonest is None or time < soonest):
            soonest = time
    return soonest


def require_reported(events: Iterable[Event], addr: Addr) -> None:
    """Raise `Busy` until the node has heard that the contact at `addr` has changed.

    Its frame may be meant for the robot that was there before, and a stray ack can lose mail.
    """
    if any(type(event) is not Received and event.addr == addr for event in events):
        raise Busy
