"""The links between the nodes: when they are up, and which contacts they make.

A contact is measured while its lines run both ways between two radios that measure. Otherwise each frame is
sent once, and it is the node that resends. A change from one kind to the other is a new contact.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from ..core.observation import NodeId
from ..core.transport import Addr, Busy, Contact, Event, Lost, Received, SendError
from ..links.base import PassiveLink
from .agenda import WORLD
from .line import Line, Medium
from .path import LONGEST_ROUND_TRIP_MS, SimulatedPath
from .settings import DEFAULT_RATE
from .trace import Window

_SMALL_FRAME = 32


class Radio(PassiveLink):
    """One node's links, as one, with no timers or descriptor. Its addresses are node numbers."""

    def __init__(
        self,
        air: "Air",
        node: int,
        id: NodeId,
        measures: bool,
        wake: Callable[[], None],
        clock: Callable[[], int],
    ) -> None:
        self._air = air
        self._mtu = air.medium.settings.mtu
        self.node = node
        self.id = id  # Which its link proves to each peer, as a handshake would.
        self.measures = measures
        self.met, self.lost = Contact(node), Lost(node)  # As others are told of it.
        self.wake = wake
        self.clock = clock
        self.on = True
        self.events: deque[Event] = deque()
        self.lines: dict[Addr, Line] = {}
        self.paths: dict[Addr, SimulatedPath] = {}
        self._unflushed: deque[SimulatedPath] = deque()

    def report(self, event: Event) -> None:
        if self.on:
            self.events.append(event)
            self.wake()

    def lose(self, other: "Radio") -> None:
        """A real link too is slow to notice. With nobody else to send to, it can wait for the next step."""
        if self.lines:
            self.report(other.lost)
        elif self.on:
            self.events.append(other.lost)

    def receive(self, source: "Radio", frames: list[bytes], held_ms: int) -> None:
        for frame in frames:
            self.events.append(Received(source.node, frame, held_ms, source.id))
        self.wake()

    def poll(self) -> Event | None:
        return self.events.popleft() if self.events else None

    def send(self, addr: Addr, frame: bytes) -> None:
        if path := self.paths.get(addr):
            path.send(frame)
            self._unflushed.append(path)
        elif line := self.lines.get(addr):
            self._air.send_once(line, frame)
        else:
            raise SendError("there is no link in this direction")

    def flush(self, now: int) -> None:
        while self._unflushed:
            self._unflushed.popleft().flush()

    def mtu(self) -> int:
        return self._mtu

    def mtu_for(self, addr: Addr) -> int:
        return self._mtu

    def measured_path(self, addr: Addr) -> SimulatedPath | None:
        return self.paths.get(addr)

    def close(self) -> None:
        self.switch(on=False)

    def switch(self, on: bool) -> None:
        self.on = on
        self.events.clear()
        self._air.rediscover(self)


class Air:
    """It alone changes the radios' `lines` and `paths`."""

    def __init__(self, medium: Medium) -> None:
        settings = medium.settings
        self.medium = medium
        self.radios: list[Radio] = []
        self.busy_ms = max(settings.limits.busy_ms, 1000 * _SMALL_FRAME // (settings.rate or DEFAULT_RATE))
        """How soon a node tries again after `Busy`. On a very slow link, sooner would only cost CPU."""
        self._agenda = medium.agenda

    def add_radio(
        self, id: NodeId, measures: bool, wake: Callable[[], None], clock: Callable[[], int]
    ) -> Radio:
        self.radios.append(Radio(self, len(self.radios), id, measures, wake, clock))
        return self.radios[-1]

    def open(self, windows: Sequence[Window]) -> None:
        """Those of one pair that begin now. Call it before `close` for any that they follow without a gap."""
        new = []
        for window in windows:
            lines = self.radios[window.source].lines
            if line := lines.get(window.target):
                line.go_on(window)
            else:
                lines[window.target] = Line(self.medium, window)
                new.append(window)
        a, b = self.radios[windows[0].source], self.radios[windows[0].target]
        if new and not self._connect(a, b, at_once=len(new) == 1):
            for window in new:
                self.introduce(window.source, window.target)
        elif (b.node in a.paths) != self._can_measure(a, b) and not self._connect(a, b, at_once=True):
            self._introduce_both(a, b)  # The light time has changed.

    def close(self, windows: Sequence[Window]) -> None:
        """Those of one pair that end now."""
        a, b = self.radios[windows[0].source], self.radios[windows[0].target]
        has_closed = False
        for window in windows:
            lines = self.radios[window.source].lines
            if lines[window.target].window is window:
                del lines[window.target]
                has_closed = True
        if not has_closed:
            return
        if b.node in a.lines or a.node in b.lines:
            if path := a.paths.get(b.node):
                self._disconnect(a, b, path)
                self._introduce_both(a, b)
        elif b.node in a.paths:
            self._drain(a, b)
        else:
            a.report(b.lost)
            b.report(a.lost)

    def introduce(self, source: int, target: int) -> None:
        """Tell a node that it can send to another."""
        if self.radios[target].on:
            self.radios[source].report(self.radios[target].met)

    def rediscover(self, radio: Radio) -> None:
        """It has been switched on or off."""
        for other in self.radios:
            is_near = other.node in radio.lines or radio.node in other.lines or other.node in radio.paths
            if is_near and not self._connect(radio, other, at_once=True):
                self._introduce_both(radio, other)

    def send_once(self, line: Line, frame: bytes) -> None:
        # The radio buffers just enough to stay busy until the node's next try.
        if line.free_at > self._agenda.now + self.busy_ms:
            raise Busy
        if line.transmit([frame], len(frame)):
            for _ in range(1 + (self.medium.chance() < self.medium.settings.duplicate)):
                self._agenda.add(line.arrival(), WORLD, self._land, line.window, frame)

    def _connect(self, a: Radio, b: Radio, at_once: bool = False) -> bool:
        """End any measured contact of these two, and begin one if there can be one.

        As at the end of a handshake, `b` learns of it a packet's flight after `a`. It must learn `at_once` if
        it may still be serving a one-way contact.
        """
        if path := a.paths.get(b.node):
            self._disconnect(a, b, path)
        if not self._can_measure(a, b):
            return False
        out, back = a.lines[b.node], b.lines[a.node]
        a.paths[b.node] = SimulatedPath(self.medium, out, back, partial(b.receive, a), a.wake, a.clock)
        b.paths[a.node] = SimulatedPath(self.medium, back, out, partial(a.receive, b), b.wake, b.clock)
        a.report(b.met)
        if at_once:
            b.report(a.met)
        else:
            self._agenda.add(self._agenda.now + out.delay_ms + 1, WORLD, self._answer, a, b, a.paths[b.node])
        return True

    def _can_measure(self, a: Radio, b: Radio) -> bool:
        out, back = a.lines.get(b.node), b.lines.get(a.node)
        if not (out and back and a.on and b.on and a.measures and b.measures):
            return False
        return out.delay_ms + back.delay_ms <= LONGEST_ROUND_TRIP_MS

    def _answer(self, a: Radio, b: Radio, path: SimulatedPath) -> None:
        if a.paths.get(b.node) is path:
            b.report(a.met)

    def _drain(self, a: Radio, b: Radio) -> None:
        """The contact outlasts its lines for as long as it has packets in flight."""
        out, back = a.paths[b.node], b.paths[a.node]
        if out.last_arrival < self._agenda.now > back.last_arrival:
            self._disconnect(a, b, out)
        else:
            out.stop_sending()
            back.stop_sending()
            self._agenda.add(max(out.last_arrival, back.last_arrival), WORLD, self._disconnect, a, b, out)

    def _disconnect(self, a: Radio, b: Radio, path: SimulatedPath) -> None:
        if a.paths.get(b.node) is path:
            a.paths.pop(b.node).end()
            b.paths.pop(a.node).end()
            a.lose(b)
            b.lose(a)

    def _introduce_both(self, a: Radio, b: Radio) -> None:
        if b.node in a.lines:
            self.introduce(a.node, b.node)
        if a.node in b.lines:
            self.introduce(b.node, a.node)

    def _land(self, window: Window, frame: bytes) -> None:
        source, target = self.radios[window.source], self.radios[window.target]
        if window.source in target.paths:
            return  # It was meant for a contact that has ended.
        target.report(Received(window.source, frame, proven=source.id))
        if window.target not in source.lines and window.source not in target.lines:
            target.report(source.lost)  # The frame outlived its contact.
