"""Plays a trace and a workload to a fleet of real robots."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from ..core.observation import ObservationId
from ..robot.checkpoints import CHECKPOINT_MS
from .agenda import WORLD, Agenda
from .air import Air
from .airtime import Meter
from .audit import Audit
from .driver import Driver
from .journey import Journey
from .keys import invites
from .line import Medium
from .reach import Reach
from .result import FactSpread, Result
from .roles import roles
from .settings import Settings
from .trace import Trace, Window
from .verdict import judge
from .workload import Fact, Workload

_SLICES = 400
_DEFAULTS = Settings()


class Simulation:
    """One run. `finish` plays all of it; `run_until` and `heal` let a test stop part way."""

    def __init__(self, trace: Trace, workload: Workload, settings: Settings = _DEFAULTS) -> None:
        self._trace = trace = trace.with_one_way(settings.one_way, settings.random("one way"))
        self._settings = settings
        made = [item.at for item in workload.messages] + [item.at for item in workload.facts]
        in_flight = settings.delay_ms + settings.jitter_ms + max(w.delay_ms for w in trace.windows)
        self._start = min([trace.start, *made])
        self._end = max([trace.end + in_flight, *made])
        self._agenda = agenda = Agenda(self._start)
        self._audit = audit = Audit(agenda, lambda node, id: self.robots[node].outcome_of(id))
        self._facts: dict[ObservationId, Fact] = {}
        self._medium = Medium(agenda, settings, Meter(audit.journeys, self._facts))
        self._air = Air(self._medium)
        members = invites(len(trace.names), settings.random("fleet"))
        numbers = {invite.node_id: n for n, invite in enumerate(members)}
        self.robots: list[Driver] = [
            Driver(agenda, self._air, audit, invite, numbers, role)
            for invite, role in zip(members, roles(trace, settings), strict=True)
        ]
        """Each has a `node`, and `now`, the time on its own clock."""
        self._journeys = [Journey(message) for message in workload.messages]
        self._windows_passed = 0  # Each counts when it opens, and again when it closes.
        self._workload = workload
        self._schedule(workload)

    def run_until(self, time: int) -> None:
        """Play everything up to and including this time on the trace's clock."""
        self._agenda.run_until(time)

    def heal(self) -> None:
        """From now on no frame is lost, repeated or overtaken, no power is cut, and stores have room."""
        self._medium.settings = replace(self._settings, loss=0, duplicate=0, jitter_ms=0, reboots=0)
        for robot in self.robots:
            robot.raise_quotas(max_mail=2 * len(self._workload.messages), max_facts=len(self._workload.facts))

    def finish(self, progress: Callable[[float], object] = float) -> Result:
        """Play the rest, telling `progress` now and then what share is done."""
        airtime, sent_by = self._medium.meter.airtime, []
        for slice in range(1, _SLICES + 1):
            time = self._start + (self._end - self._start) * slice // _SLICES
            self.run_until(time)
            sent_by.append((time, airtime.bytes))
            progress(self._windows_passed / (2 * len(self._trace.windows)))
        for robot in self.robots:
            robot.power_on()  # To be asked. The contacts are over.
        self._audit.hear_senders()
        # Mail that waits in an inbox for an earlier message is handed out in its own time.
        waiting = (one.message.deadline for one in self._journeys if one.has_arrived and not one.shown)
        self.run_until(max(waiting, default=self._end))
        reach = Reach(self._trace)
        spread = FactSpread(
            made=len(self._facts),
            reachable=sum(len(reach.spread(fact.observer, fact.at)) for fact in self._facts.values()),
            delivered=sum(
                self._facts[id].observer != r.number
                for r in self.robots
                for id in r.facts_learned & self._facts.keys()
            ),
        )
        if declining := {robot.number for robot in self.robots if not robot.role.carries}:
            reach = Reach(self._trace, dead_ends=declining)
        verdicts = tuple(judge(journey, reach, self.robots) for journey in self._journeys)
        return Result(self._settings, verdicts, spread, airtime, tuple(sent_by))

    def _schedule(self, workload: Workload) -> None:
        add, trace = self._agenda.add, self._trace
        for windows in _by_pair((window.start, window) for window in trace.windows):
            add(windows[0].start, WORLD, self._open, windows)
        for windows in _by_pair((window.end, window) for window in trace.windows):
            add(windows[0].end, WORLD, self._close, windows)
        for journey in self._journeys:
            add(journey.message.at, WORLD, self.robots[journey.message.sender].send, journey)
        for fact in workload.facts:
            add(fact.at, WORLD, self._observe, fact)
        random, phases = self._settings.random("reboots"), self._settings.random("checkpoints")
        for _ in range(self._settings.reboots):
            at, robot = random.randrange(trace.start, trace.end), random.choice(self.robots)
            add(max(self._start, at - phases.randint(1, CHECKPOINT_MS)), WORLD, robot.expect_power_cut, at)
            add(at, WORLD, self._cut_power, robot)

    def _open(self, windows: list[Window]) -> None:
        self._windows_passed += len(windows)
        self._air.open(windows)
        first = windows[0]
        ends_at_once = len(windows) == 2 and first.end == windows[1].end
        if not (ends_at_once and first.target in self.robots[first.source].radio.paths):
            for window in windows:
                self._look_later(window)

    def _close(self, windows: list[Window]) -> None:
        self._windows_passed += len(windows)
        self._air.close(windows)

    def _look_later(self, window: Window) -> None:
        if (at := self._agenda.now + self._settings.limits.idle_ms + 1000) < window.end:
            self._agenda.add(at, WORLD, self._look, window)

    def _look(self, window: Window) -> None:
        """Discovery goes on while a link is up: it finds again a peer that was dropped for its silence."""
        robot = self.robots[window.source]
        if window.target not in (*robot.radio.paths, *(peer.addr for peer in robot.node.peers())):
            self._air.introduce(window.source, window.target)
        self._look_later(window)

    def _observe(self, fact: Fact) -> None:
        if id := self.robots[fact.observer].observe(fact):
            self._facts[id] = fact

    def _cut_power(self, robot: Driver) -> None:
        if robot.radio.on and self._medium.settings.reboots:
            back_at = self._agenda.now + self._settings.downtime_ms
            robot.power_off(until=back_at)
            self._agenda.add(back_at, WORLD, robot.power_on)


def _by_pair(timed: Iterable[tuple[int, Window]]) -> Iterable[list[Window]]:
    """A link's two directions go together where their times are the same."""
    groups: dict[tuple[int, int, int], list[Window]] = {}
    for at, window in timed:
        a, b = window.source, window.target
        groups.setdefault((at, a, b) if a < b else (at, b, a), []).append(window)
    return groups.values()


def simulate(trace: Trace, workload: Workload, settings: Settings = _DEFAULTS) -> Result:
    """Run the whole trace."""
    return Simulation(trace, workload, settings).finish()
