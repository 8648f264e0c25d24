"""Plays a trace and a workload to a fleet of real robots."""

from collections.abc import Callable
from dataclasses import replace

from ..core.observation import ObservationId
from ..robot.checkpoints import CHECKPOINT_MS
from ..robot.invite import Fleet, Invite
from .agenda import WORLD, Agenda
from .air import Air
from .audit import Audit, Journey
from .driver import Driver
from .reach import Reach
from .result import FactSpread, Result
from .settings import Settings, robot_settings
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
        audit = Audit(agenda)
        self._air = Air(agenda, settings, audit.journeys.__contains__)
        epidemic = self._nodes_with("forwarding", settings.forwarding, everyone="epidemic")
        syncing = self._nodes_with("sync", settings.sync, everyone="on")
        # A trace's own names may be ones that a fleet does not allow.
        names = [f"node{n}" for n in range(len(trace.names))]
        fleet = Fleet.found("simulated", names, settings.random("fleet").randbytes)
        numbers = {fleet.node_id(name): n for n, name in enumerate(names)}
        self.robots = [
            Driver(
                agenda,
                self._air,
                audit,
                Invite(name, fleet),
                numbers,
                robot_settings(settings, "epidemic" if n in epidemic else "custody"),
                sync=n in syncing,
            )
            for n, name in enumerate(names)
        ]
        """Each has a `node`, and `now`, the time on its own clock."""
        self._journeys = [Journey(message) for message in workload.messages]
        self._facts: dict[ObservationId, Fact] = {}
        self._looks = 0
        self._workload = workload
        self._schedule(workload)

    def run_until(self, time: int) -> None:
        """Play everything up to and including this time on the trace's clock."""
        self._agenda.run_until(time)

    def heal(self) -> None:
        """From now on no frame is lost, repeated or overtaken, no power is cut, and stores have room."""
        self._air.settings = replace(self._settings, loss=0, duplicate=0, jitter_ms=0, reboots=0)
        for robot in self.robots:
            robot.raise_quotas(max_mail=len(self._workload.messages), max_facts=len(self._workload.facts))

    def finish(self, progress: Callable[[float], object] = float) -> Result:
        """Play the rest, telling `progress` now and then what share is done."""
        looks = sum(len(self._look_times(window)) for window in self._trace.windows)
        sent_by = []
        for slice in range(1, _SLICES + 1):
            time = self._start + (self._end - self._start) * slice // _SLICES
            self.run_until(time)
            sent_by.append((time, self._air.airtime.bytes))
            progress(self._looks / looks)
        reach, outages = Reach(self._trace), [robot.outages for robot in self.robots]
        spread = FactSpread(
            made=len(self._facts),
            reachable=sum(len(reach.spread(fact.observer, fact.at)) for fact in self._facts.values()),
            delivered=sum(
                self._facts[id].observer != r.number for r in self.robots for id in r.facts_learned
            ),
        )
        verdicts = tuple(judge(journey, reach, outages) for journey in self._journeys)
        return Result(self._settings, verdicts, spread, self._air.airtime, tuple(sent_by))

    def _nodes_with(self, feature: str, mode: str, everyone: str) -> set[int]:
        nodes = range(len(self._trace.names))
        if mode == "mixed":
            return set(self._settings.random(feature).sample(nodes, len(nodes) // 2))
        return set(nodes if mode == everyone else ())

    def _schedule(self, workload: Workload) -> None:
        add, trace = self._agenda.add, self._trace
        for window in trace.windows:
            add(window.start, WORLD, self._open, window)
        for window in trace.windows:
            add(window.end, WORLD, self._air.close, window)
        for journey in self._journeys:
            add(journey.message.at, WORLD, self.robots[journey.message.sender].send, journey)
        for fact in workload.facts:
            add(fact.at, WORLD, self._observe, fact)
        random, phases = self._settings.random("reboots"), self._settings.random("checkpoints")
        for _ in range(self._settings.reboots):
            at, robot = random.randrange(trace.start, trace.end), random.choice(self.robots)
            add(max(self._start, at - phases.randint(1, CHECKPOINT_MS)), WORLD, robot.expect_power_cut, at)
            add(at, WORLD, self._cut_power, robot)

    def _look_times(self, window: Window) -> range:
        return range(window.start, window.end, self._settings.limits.idle_ms + 1000)

    def _open(self, window: Window) -> None:
        self._air.open(window)
        self._look(window, self._look_times(window))

    def _look(self, window: Window, times: range) -> None:
        """Discovery goes on while a link is up: it finds again a peer that was dropped for its silence."""
        self._looks += 1
        robot = self.robots[window.source]
        if times[0] > window.start and all(peer.addr != window.target for peer in robot.node.peers()):
            self._air.introduce(window.source, window.target)
        if times[1:]:
            self._agenda.add(times[1], WORLD, self._look, window, times[1:])

    def _observe(self, fact: Fact) -> None:
        if id := self.robots[fact.observer].observe(fact):
            self._facts[id] = fact

    def _cut_power(self, robot: Driver) -> None:
        if robot.radio.on and self._air.settings.reboots:
            back_at = self._agenda.now + self._settings.downtime_ms
            robot.power_off(until=back_at)
            self._agenda.add(back_at, WORLD, robot.power_on)


def simulate(trace: Trace, workload: Workload, settings: Settings = _DEFAULTS) -> Result:
    """Run the whole trace."""
    return Simulation(trace, workload, settings).finish()
