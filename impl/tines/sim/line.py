"""One direction of one link: how long a packet takes on it, and whether it gets there."""

from math import ceil

from .agenda import Agenda
from .airtime import Meter
from .settings import DEFAULT_RATE, Settings
from .trace import Window


class Medium:
    """What all lines share."""

    def __init__(self, agenda: Agenda, settings: Settings, meter: Meter) -> None:
        self.agenda = agenda
        self.settings = settings
        self.meter = meter
        self.chance = settings.random("air").random


class Line:
    """It has its own bandwidth: lines do not interfere."""

    def __init__(self, medium: Medium, window: Window) -> None:
        self._medium = medium
        self.free_at: float = window.start
        self.go_on(window)

    def go_on(self, window: Window) -> None:
        """With a window that follows the last without a gap."""
        settings = self._medium.settings
        _, self._end, self._source, _, rate, delay_ms = self.window = window
        self.rate = settings.rate or rate or DEFAULT_RATE
        self.delay_ms = delay_ms + settings.delay_ms

    def free_after(self, size: int) -> float:
        """When it would have sent so many more bytes."""
        now = self._medium.agenda.now
        return (self.free_at if self.free_at > now else now) + 1000 * size / self.rate

    def transmit(self, frames: list[bytes], size: int) -> bool:
        """Put a packet on the line, behind any others. Returns whether it gets through."""
        medium, loss = self._medium, self._medium.settings.loss
        if size > medium.settings.mtu:
            raise AssertionError(f"{size} bytes were sent over an MTU of {medium.settings.mtu}")
        self.free_at = self.free_after(size)
        medium.meter.count(self._source, frames, size, size / self.rate)
        return self.free_at <= self._end and not (loss and medium.chance() < loss)

    def arrival(self) -> int:
        """When a copy of the last packet gets to the other end."""
        jitter_ms = self._medium.settings.jitter_ms
        return ceil(self.free_at) + self.delay_ms + (jitter_ms and round(self._medium.chance() * jitter_ms))
