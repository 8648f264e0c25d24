"""A fleet on one channel, in which each robot puts a 20-byte reading a minute."""

from collections import defaultdict
from math import inf

from tests.stack.fleet import Fleet
from tests.stack.taps import Watcher

MINUTE = 60_000


class Readings(Watcher):
    """Use it in a `with` block. The robots start together, and know only `air` of the channel."""

    def __init__(self, channel, robots=8, air=None, watchers=(), **options):
        self._stored_at = defaultdict(dict)
        names = [f"r{number}" for number in range(robots)]
        self.fleet = Fleet(*names, calls={}, watchers=[self, *watchers], **options)
        self.channel = self.fleet.radio(channel=channel, air=air)
        self._random = self.fleet.random("readings")
        self._phases = [self._random.randrange(MINUTE) for _ in names]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.fleet.__exit__()

    def inserted(self, who, obs):
        if obs.topic.startswith(b"soil/"):
            self._stored_at[obs.id].setdefault(who.name, self.fleet.now)

    def run(self, minutes, together=False):
        """With `together` all put at the same moment, as they would under cron."""
        for _ in range(minutes):
            for station, phase in zip(self.fleet, self._phases, strict=True):
                self.fleet.after(0 if together else phase, self._put, station)
            self.fleet.run(MINUTE)

    def delays_ms(self, but_last_ms=0):
        """For each reading, in order, how long it took to be everywhere."""
        count, until = len(self.fleet.stations), self.fleet.now - but_last_ms
        times = [sorted(at.values()) for at in self._stored_at.values()]
        return [at[-1] - at[0] if len(at) == count else inf for at in times if at[0] <= until]

    def _put(self, station):
        if station.robot:
            station.put(f"soil/{station.name}", self._random.randbytes(10).hex())
