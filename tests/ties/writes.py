"""Plays steps on three robots that write one topic, and notes its stamps and their clocks."""

from contextlib import ExitStack, contextmanager
from math import inf
from unittest.mock import patch

from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.taps import Watcher
from tests.stack.test_stamp_stories import with_lost_times
from tests.stack.wire_rules import decoded
from tines.robot.time.provisional import Provisional
from tines.robot.time.timeline import Timeline
from tines.sim.machine import WALL_ZERO_MS
from tines_reference.sync_wire import Time

WEEK_MS, ORIGIN_MS = 7 * 86_400_000, 2**38
SCALE = {"Start": 400_000_000, "Ceiling": 2_000_000_000, "Discount": 4_000_000}
"""The model's Discount stands for a week. A run lasts less than half of that."""
TOPIC = "door"
_AT_ONCE = Path(rate=inf, delay_ms=0)
_IN_A_CONTACT = {"Tells", "HearPeer", "HearWall", "Freeze", "Flush", "Ages", "Pass"}


def scaled(ms):
    zero_ms, zero = (ORIGIN_MS, 0) if ms < 2 * ORIGIN_MS else (WALL_ZERO_MS, SCALE["Start"])
    weeks = round((ms - zero_ms) / WEEK_MS)
    return zero + weeks * SCALE["Discount"] + (ms - zero_ms - weeks * WEEK_MS)


class Writes(Watcher):
    """Robots are a, b and c in the order of their ids, by which the model breaks a tie between stamps."""

    def __init__(self, fleet, lost_times):
        self.fleet, self.events, self._lost_times = fleet, [], lost_times
        by_id = sorted(fleet, key=lambda station: station.machine.invite.node_id)
        self._stations = dict(zip("abc", by_id, strict=True))
        self._names = {station.machine.invite.node_id: name for name, station in self._stations.items()}
        self._held = {name: set() for name in "abc"}
        self._told, self._senders, self._latest, self._drops = set(), {}, {}, []
        self._at = self._writes = 0
        self._tombstone = self._backup = None
        self._is_provisional = False
        for name in "abc":
            self._note("Wipe", name, self._epoch(name))

    # The steps

    def write(self, name, deletes=False):
        """A value is its own number. A run has at most one delete."""
        station = self._stations[name]
        self.wait(1)
        self._note_ages(name)
        self._writes, self._is_provisional = self._writes + 1, False
        if deletes:
            self._tombstone = self._writes
            station.call("delete", topic=TOPIC)
        else:
            station.put(TOPIC, str(self._writes))
        fact = self._facts(name)[id := (name, self._epoch(name), self._writes)]
        self._held[name].add(id)
        self._note("Write", name, self._is_provisional, id, scaled(fact.stamp))

    def wait(self, ms):
        self.fleet.run(ms)

    def meet(self, names, silent=""):
        """The Time frames of `silent` are lost, if each of the robots has been told the time before."""
        is_silent = silent and self._told >= set(names)
        if is_silent:
            self._lost_times.add(self._stations[silent].name)
        stations = [self._stations[name].name for name in names]
        self.fleet.connect(*stations, path=_AT_ONCE)
        self.fleet.run(45_000 if is_silent else 8_000)
        self.fleet.part(*stations)
        self._lost_times.clear()

    def set_wall(self, name, weeks_ahead=0):
        station = self._stations[name]
        station.machine.synchronised, station.machine.wall_error_ms = True, weeks_ahead * WEEK_MS
        station.call("status")

    def keep(self, name, count):
        self._stations[name].call("keep", prefix=TOPIC, count=count)

    def switch_off(self, name, keeps_wall=False):
        self._stop(name).cut_power()
        self._stations[name].machine.synchronised &= keeps_wall
        self._note("SwitchOff", name)

    def switch_on(self, name):
        self._note("SwitchOn", name)
        self._stations[name].start()

    def wipe(self, name):
        self._stop(name).wipe()
        self._start_afresh("Wipe", name)

    def back_up(self, name):
        self._backup = self._stop(name).backup()
        self._note("BackUp", name)
        self._stations[name].start()

    def restore(self, name):
        self._stop(name).restore(self._backup)
        self._start_afresh("Restore", name)

    # What is noted

    def look(self):
        self.wait(0)
        for name, station in self._stations.items():
            if station.robot and (facts := self._find_drops(name)):
                self._note("Holds", name, {(id, scaled(fact.stamp)) for id, fact in facts.items()})
                self._note("Answers", name, int(station.get(TOPIC).get(TOPIC) or self._tombstone or 0))

    def wrote_provisionally(self, *_):
        self._is_provisional = True

    def froze(self, provisional):
        self._note("Freeze", self._names[provisional._me])

    def read_wall(self, timeline, reading):
        if reading.wall_ms is not None:
            self._note_hearing("HearWall", timeline, scaled(reading.wall_ms))

    def heard(self, timeline, time, held_ms, *_):
        self._told.add(self._name(timeline._machine))
        self._note_hearing("HearPeer", timeline, (scaled(time.fleet_ms + held_ms), time.is_behind))

    def sent(self, who, peer, frame):
        if isinstance(time := decoded(frame), Time):
            self._note("Tells", self._name(who.machine), (scaled(time.fleet_ms), bool(time.flags & 2)))

    def polled(self, who, event, peer):
        self._senders[who.name] = peer and self._name(self.fleet[peer].machine)

    def inserted(self, who, obs):
        name, id = self._name(who.machine), obs.topic == TOPIC.encode() and self._id(obs)
        if id and who.robot and id[:2] != (name, self._epoch(name)):
            self._note_ages(sender := self._senders[who.name], {id: obs.age_ms})
            self._held[name].add(id)
            self._note("Pass", sender, name, id, scaled(obs.stamp), obs.age_ms)

    def flushed(self, who):
        self._note("Flush", name := self._name(who.machine))
        self._find_drops(name)

    def _stop(self, name):
        self._stations[name].stop()
        return self._stations[name]

    def _start_afresh(self, kind, name):
        """Its epoch is known only once it has started."""
        self._note(kind, name)
        place, self._held[name] = len(self.events) - 1, set()
        self._told.discard(name)
        self._stations[name].machine.synchronised = False
        self._stations[name].start()
        self.wait(0)
        self.events[place] += (self._epoch(name),)
        self._held[name] = set(self._facts(name))

    def _note_hearing(self, kind, timeline, claim):
        after = scaled(timeline.fleet_ms(timeline._machine.now())), timeline.fleet.is_behind
        self._note(kind, self._name(timeline._machine), claim, after)

    def _find_drops(self, name):
        facts = self._facts(name)
        for id in sorted(self._held[name] - facts.keys(), key=lambda id: id[2]):
            self._held[name].remove(id)
            self._drops.append(("Drop", name, id))
        return facts

    def _note_ages(self, name, sent=()):
        ages = {id: fact.age_ms for id, fact in self._find_drops(name).items()}
        self._note("Ages", name, set((dict(sent) | ages).items()))

    def _note(self, kind, name, *arguments):
        event = kind, name, *arguments
        if self._latest.get(name) == event and kind in ("Flush", "HearWall", "Ages"):
            return
        # The model passes a fact in one step, so a drop is noted once the frames of its millisecond are in.
        if self.fleet.now > self._at or kind not in _IN_A_CONTACT:
            self.events += self._drops
            self._drops.clear()
        if self.fleet.now > self._at:
            self.events.append(("Tick", self.fleet.now - self._at))
        self.events.append(event)
        self._at, self._latest[name] = self.fleet.now, event

    def _facts(self, name):
        station = self._stations[name]
        facts = (fact for _, fact in station.store.facts_after(0, station.machine.now(), 1000))
        return {self._id(fact): fact for fact in facts if fact.topic == TOPIC.encode()}

    def _id(self, fact):
        number = self._tombstone if fact.is_tombstone else int(fact.payload)
        return self._names[fact.observer], fact.seq >> 32, number

    def _epoch(self, name):
        return self._stations[name].robot.node.next_seq >> 32

    def _name(self, machine):
        return self._names[machine.invite.node_id]


@contextmanager
def _telling(kind, method, listener):
    """The listener is called after the method, with the same arguments."""
    real = getattr(kind, method)

    def tapped(*arguments):
        real(*arguments)
        listener(*arguments)

    with patch.object(kind, method, tapped):
        yield


def record(steps, seed=0):
    """Each step is the name of a method of `Writes`, and its arguments."""
    station, lost_times = with_lost_times()
    with Fleet("drone", "mule", "rover", seed=seed, station=station) as fleet, ExitStack() as taps:
        writes = Writes(fleet, lost_times)
        fleet.watchers[:] = [writes]  # The model alone is to judge.
        taps.enter_context(_telling(Provisional, "note_written", writes.wrote_provisionally))
        taps.enter_context(_telling(Provisional, "freeze", writes.froze))
        taps.enter_context(_telling(Timeline, "_take", writes.read_wall))
        taps.enter_context(_telling(Timeline, "hear", writes.heard))
        for step, *arguments in steps:
            getattr(writes, step)(*arguments)
            writes.look()
        assert fleet.now < SCALE["Discount"] // 2
    return writes.events
