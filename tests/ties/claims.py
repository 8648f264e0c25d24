"""Plays steps on three robots, and notes each claim of the time that they make or hear."""

from unittest.mock import patch

from model.runner.values import Record
from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.taps import Watcher
from tests.stack.wire_rules import decoded
from tines import Received
from tines.robot.time.timeline import Timeline
from tines.sim.machine import WALL_ZERO_MS
from tines_reference.sync_wire import Time

UNIT_MS = 25 * 60_000
"""No multiple of it is near an hour or a year, so a link's delay never decides a comparison."""
DAY = 86_400_000 // UNIT_MS
# From docs/time.md, and not from the code.
START_OF_2020_MS = 1_577_836_800_000
SCALE = {
    "Hour": 3_600_000 // UNIT_MS,
    "Year": 366 * 86_400_000 // UNIT_MS,
    "Calendar": START_OF_2020_MS // UNIT_MS,
    "Right": WALL_ZERO_MS // UNIT_MS,
    "Ceiling": 2**47 // UNIT_MS,
}
ORIGIN, UNSET = 0, -1
PATHS = {
    "good": Path(),
    "slow": Path(delay_ms=400, jitter_ms=300),
    "lossy": Path(delay_ms=30, loss=0.3, duplicate=0.1),
}


class Claims(Watcher):
    """Its methods without `who` are the steps."""

    def __init__(self):
        self.events, self.fleet, self._latest = [], None, {}

    def set_wall(self, name, error):
        machine = self.fleet[name].machine
        machine.synchronised, machine.wall_error_ms = True, error * UNIT_MS
        self._note("SetWall", name, self._reading(machine.read_clocks().wall_ms))

    def meet(self, names, path="good"):
        self.fleet.connect(*names, path=PATHS[path])
        self.fleet.run(6_000)
        self.fleet.part(*names)
        self.fleet.run(1_000)

    def switch_off(self, name, length):
        """The other services are down meanwhile, so that the hours cost nothing."""
        for station in self.fleet:
            station.stop()
        self.fleet[name].cut_power()
        self.fleet.run(length * UNIT_MS)
        for station in self.fleet:
            self._note(*(("Off", name, length) if station.name == name else ("Restart", station.name)))
            station.start()

    def restart(self, name):
        self.fleet[name].stop()
        self._note("Restart", name)
        self.fleet[name].start()

    def wipe(self, name):
        self.fleet[name].wipe()
        self._note("Wipe", name)
        self.fleet[name].start()

    def show(self):
        for station in self.fleet:
            clock = station.call("status")["clock"]
            now_ms = clock["fleet_ms"]
            doubted = {
                Record(source=one["clock"], claim=self._time(now_ms + one["ahead_ms"]))
                for one in clock["disputed"]
            }
            self._note("Shows", station.name, self._time(now_ms), doubted)

    def read_wall(self, name, wall_ms):
        if wall_ms is not None:
            self._note("HearWall", name, self._reading(wall_ms))

    def sent(self, who, peer, frame):
        if isinstance(time := decoded(frame), Time):
            self._note("Tells", who.name, self._time(time.fleet_ms), self._reading(time.wall_ms))

    def polled(self, who, event, peer):
        if isinstance(event, Received) and isinstance(time := decoded(event.frame), Time):
            self._note("HearPeer", who.name, peer, self._time(time.fleet_ms), self._reading(time.wall_ms))

    def _note(self, kind, name, *arguments):
        event = (kind, name, *arguments)
        if kind != "HearWall" or self._latest.get(name) != event:
            self.events.append(event)
        if kind not in ("Tells", "Shows"):
            self._latest[name] = event

    def _time(self, ms):
        return ORIGIN if ms < START_OF_2020_MS else self._reading(ms)

    def _reading(self, ms):
        """The model holds true time still."""
        return UNSET if ms is None else round((ms - self.fleet.now) / UNIT_MS)


def record(steps, seed=0):
    """Each step is the name of a method of `Claims`, and its arguments."""
    claims, take = Claims(), Timeline._take

    def tapped(timeline, reading):
        claims.read_wall(timeline._machine.invite.name, reading.wall_ms)
        take(timeline, reading)

    with patch.object(Timeline, "_take", tapped), Fleet(*"abc", seed=seed, watchers=[claims]) as fleet:
        claims.fleet = fleet
        for step, *arguments in steps:
            getattr(claims, step)(*arguments)
            claims.show()
    return claims.events
