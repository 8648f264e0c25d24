"""Datagrams in virtual time. An address is `NETWORK:ROBOT`, and each direction has its own queue."""

from dataclasses import dataclass, field
from math import ceil, inf

from tines.sim.agenda import WORLD

HEADERS = 28  # IPv4 and UDP


@dataclass(frozen=True, kw_only=True)
class Path:
    rate: float = 1_250_000  # bytes a second, headers counted
    delay_ms: int = 2  # one way
    jitter_ms: int = 0  # up to this much more, so packets overtake each other
    queue: int = 256_000  # bytes that may wait for the line; further packets are dropped
    loss: float = 0.0
    duplicate: float = 0.0
    burst: int = 0  # bytes that pass at once after a rest, as through a token bucket
    mtu: int = 1500  # larger packets vanish, as in a tunnel


@dataclass
class Line:
    """One direction between two addresses. `path` is None while they are apart."""

    path: Path | None = None
    free_at: float = -inf
    offered_bytes: int = 0
    carried_bytes: int = 0
    queued_ms: list = field(default_factory=list)  # How long each packet waited for the line.
    dropped: dict = field(default_factory=lambda: dict.fromkeys(["apart", "mtu", "queue", "loss"], 0))


RADIO_INSTANCES = {}
"""The name of each that has said Hello, by its instance as a radio link's addresses end in it."""


def robot_at(address):
    if "#" in address:
        return RADIO_INSTANCES[address.rpartition("#")[2]]
    return address.partition(":")[2]


class Network:
    def __init__(self, agenda, random, deliver):
        self.agenda, self.random, self.deliver = agenda, random, deliver
        self.lines = {}
        self.longest_flight_ms = 0

    def line(self, source, target):
        return self.lines.setdefault((source, target), Line())

    def share(self, lines):
        """Give these pairs of addresses one line, with one queue."""
        self.lines.update(dict.fromkeys(lines, Line()))

    def send(self, sender, target, datagram):
        source = f"{target.partition(':')[0]}:{sender}"
        line, size, now = self.line(source, target), len(datagram) + HEADERS, self.agenda.now
        line.offered_bytes += size
        if cause := self._why_not_sent(line, size):
            line.dropped[cause] += 1
            return
        path = line.path
        line.queued_ms.append(max(0, line.free_at - now))
        line.free_at = max(line.free_at, now - 1000 * path.burst / path.rate) + 1000 * size / path.rate
        if self.random.random() < path.loss:  # It has had its time on the air all the same.
            line.dropped["loss"] += 1
            return
        for _ in range(1 + (self.random.random() < path.duplicate)):
            at = max(ceil(line.free_at), now) + path.delay_ms + self.random.randint(0, path.jitter_ms)
            self.longest_flight_ms = max(self.longest_flight_ms, at - now)
            self.agenda.add(at, WORLD, self._arrive, line, source, target, datagram)

    def _why_not_sent(self, line, size):
        if line.path is None:
            return "apart"
        if size > line.path.mtu:
            return "mtu"
        waiting = (line.free_at - self.agenda.now) * line.path.rate / 1000
        return "queue" if waiting > 0 and waiting + size > line.path.queue else None

    def _arrive(self, line, source, target, datagram):
        if line.path is None:
            line.dropped["apart"] += 1
        else:
            line.carried_bytes += len(datagram) + HEADERS
            self.deliver(robot_at(target), source, datagram)
