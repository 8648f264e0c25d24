"""Stamps greetings, and tells a new one from a replay with no clock but our own."""

from bisect import insort
from collections.abc import Container

from tines.links.envelope import ANSWER, FleetKeys, Greeting, Rejected

FRESH_MS = 5000
MAX_REMEMBERED = 1024

_STAMPS_PER_MS = 1024
_STAMPS_KEPT = 16


class Greeter:
    """One running instance's side of the greetings. It never forgets the stamps of those in `dear`."""

    def __init__(self, fleet: FleetKeys, seed: bytes, dear: Container[int]) -> None:
        self.instance = int.from_bytes(seed[:8], "little") or 1
        self.stamps: dict[int, list[int]] = {}
        self._fleet = fleet
        self._dear = dear
        # A random start keeps the stamps from telling how long the robot has been up.
        self._start = self._stamp = int.from_bytes(seed[8:15], "little")

    def write(self, kind: int, body: bytes, now: int, answering: Greeting | None = None) -> bytes:
        """A greeting with a stamp above all earlier ones."""
        self._stamp = max(self._stamp + 1, self._stamp_at(now))
        to, echo = (answering.sender, answering.stamp) if answering else (0, 0)
        return self._fleet.write(Greeting(kind, self.instance, self._stamp, to, echo, body))

    def admit(self, greeting: Greeting, now: int) -> None:
        """Remember another instance's greeting, or raise `Rejected` if it is a copy or too late."""
        stamps = self.stamps.get(greeting.sender, [])
        if greeting.stamp in stamps or (len(stamps) == _STAMPS_KEPT and greeting.stamp < stamps[0]):
            raise Rejected("replayed")
        if greeting.kind >= ANSWER and (
            greeting.to != self.instance or greeting.echo < self._stamp_at(now - FRESH_MS)
        ):
            raise Rejected("stale")
        insort(stamps, greeting.stamp)
        self.stamps.pop(greeting.sender, None)
        if len(self.stamps) >= MAX_REMEMBERED:
            del self.stamps[next(sender for sender in self.stamps if sender not in self._dear)]
        self.stamps[greeting.sender] = stamps[-_STAMPS_KEPT:]

    def _stamp_at(self, now: int) -> int:
        return self._start + now * _STAMPS_PER_MS
