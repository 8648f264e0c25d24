"""The links between the nodes: when they are up, how fast they are, and what they do to a frame."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil
from typing import cast

from ..core import wire
from ..core.observation import ObservationId
from ..core.transport import Addr, Busy, Contact, Event, Lost, Received, SendError
from ..links.base import PassiveLink
from .agenda import WORLD, Agenda
from .settings import DEFAULT_RATE, Settings
from .trace import Window

KINDS = ("mail", "facts", "receipts", "summaries")
_SMALL_FRAME = 32
_KIND_OF_TAG = {
    frame.TAG: kind
    for kind, frames in {
        "facts": (wire.Pack,),
        "receipts": (wire.Ack, wire.Holding, wire.Answer),
        "summaries": (wire.Summary, wire.Digest, wire.Probe, wire.Offer),
    }.items()
    for frame in frames
}


@dataclass
class Airtime:
    """Every core frame that was transmitted, whether or not it arrived."""

    frames: int = 0
    seconds: float = 0.0
    """Time spent transmitting, summed over the links."""
    by_kind: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    """Bytes."""
    by_node: Counter[int] = field(default_factory=Counter)
    """Bytes that each node sent."""

    @property
    def bytes(self) -> int:
        """Bytes in all."""
        return sum(self.by_kind.values())


@dataclass(slots=True)
class _Path:
    window: Window
    free_at: float


class Radio(PassiveLink):
    """One node's links, as one, with no timers or descriptor. Its addresses are node numbers."""

    def __init__(self, air: "Air", node: int, wake: Callable[[], None]) -> None:
        self._air = air
        self._node = node
        self._wake = wake
        self.on = True
        self.events: deque[Event] = deque()
        self.links: dict[int, _Path] = {}

    def report(self, event: Event) -> None:
        if self.on:
            self.events.append(event)
            self._wake()

    def poll(self) -> Event | None:
        return self.events.popleft() if self.events else None

    def send(self, addr: Addr, frame: bytes) -> None:
        link = self.links.get(cast(int, addr))
        if link is None:
            raise SendError("there is no link in this direction")
        self._air.transmit(link, frame)

    def mtu(self) -> int:
        return self._air.settings.mtu

    def close(self) -> None:
        self.switch(on=False)

    def switch(self, on: bool) -> None:
        self.on = on
        self.events.clear()
        if on:
            self._air.rediscover(self._node)


class Air:
    """Each direction of each link has its own bandwidth: links do not interfere."""

    def __init__(self, agenda: Agenda, settings: Settings, is_mail: Callable[[ObservationId], bool]) -> None:
        self.settings = settings
        self.radios: list[Radio] = []
        self.airtime = Airtime()
        self.busy_ms = max(settings.limits.busy_ms, 1000 * _SMALL_FRAME // (settings.rate or DEFAULT_RATE))
        """How soon a node tries again after `Busy`. On a very slow link, sooner would only cost CPU."""
        self._agenda = agenda
        self._is_mail = is_mail
        self._random = settings.random("air")

    def add_radio(self, wake: Callable[[], None]) -> Radio:
        self.radios.append(Radio(self, len(self.radios), wake))
        return self.radios[-1]

    def open(self, window: Window) -> None:
        """Call this before `close` for a window that it follows without a gap."""
        links = self.radios[window.source].links
        if link := links.get(window.target):
            link.window = window
        else:
            links[window.target] = _Path(window, window.start)
            self.introduce(window.source, window.target)

    def close(self, window: Window) -> None:
        source, target = self.radios[window.source], self.radios[window.target]
        if source.links[window.target].window is window:
            del source.links[window.target]
            if window.source not in target.links:
                source.report(Lost(window.target))
                target.report(Lost(window.source))

    def introduce(self, source: int, target: int) -> None:
        """Tell a node that it can send to another."""
        if self.radios[target].on:
            self.radios[source].report(Contact(target))

    def rediscover(self, node: int) -> None:
        for other, radio in enumerate(self.radios):
            if other in self.radios[node].links:
                self.introduce(node, other)
            if node in radio.links:
                self.introduce(other, node)

    def transmit(self, link: _Path, frame: bytes) -> None:
        settings, window, now = self.settings, link.window, self._agenda.now
        if len(frame) > settings.mtu:
            raise AssertionError(f"a frame of {len(frame)} bytes was sent over an MTU of {settings.mtu}")
        # The radio buffers just enough to stay busy until the node's next try.
        if link.free_at > now + self.busy_ms:
            raise Busy
        seconds = len(frame) / (settings.rate or window.rate or DEFAULT_RATE)
        link.free_at = max(link.free_at, now) + 1000 * seconds
        self._meter(window.source, frame, seconds)
        chance = self._random.random
        if link.free_at > window.end or chance() < settings.loss:
            return
        arrives = ceil(link.free_at) + window.delay_ms + settings.delay_ms
        for _ in range(1 + (chance() < settings.duplicate)):
            self._agenda.add(arrives + round(chance() * settings.jitter_ms), WORLD, self._land, window, frame)

    def _land(self, window: Window, frame: bytes) -> None:
        source, target = self.radios[window.source], self.radios[window.target]
        target.report(Received(window.source, frame))
        if window.target not in source.links and window.source not in target.links:
            target.report(Lost(window.source))  # The frame outlived its contact.

    def _meter(self, node: int, frame: bytes, seconds: float) -> None:
        airtime = self.airtime
        airtime.frames += 1
        airtime.seconds += seconds
        airtime.by_kind[_KIND_OF_TAG.get(frame[1]) or self._cargo(frame)] += len(frame)
        airtime.by_node[node] += len(frame)

    def _cargo(self, data: bytes) -> str:
        frame = wire.decode(data)
        id = frame.observation.id if isinstance(frame, wire.Obs) else cast(wire.Frag, frame).id
        return "mail" if self._is_mail(id) else "facts"
