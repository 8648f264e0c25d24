"""A fleet that works shifts for weeks. Services run only for meetings, so the hours between cost nothing."""

from contextlib import suppress
from typing import NamedTuple

from tests.stack.station import HOUR, NoReply

DAY = 24 * HOUR
WORK = {"write": 10, "meet": 6, "switch_off": 3}
FAULTS = {"delete": 2, "wipe": 0.5, "back_up": 2, "restore": 1, "wrong_clock": 1.5, "cut_meeting": 1}


class Write(NamedTuple):
    topic: str
    id: str
    seen: list  # The ids of that topic which the robot held.
    robot: str


class Shifts:
    """`writes` has each confirmed one, in true order."""

    def __init__(self, fleet, weights=WORK | FAULTS, topics=3):
        self.fleet, self.weights, self.topics = fleet, weights, topics
        self.random = fleet.random("shifts")
        self.writes, self._backups, self._off_until = [], {}, {}
        for station in fleet:
            station.stop()

    def work(self, steps, mean_gap_ms=HOUR):
        for _ in range(steps):
            self.fleet.run(round(self.random.expovariate(1 / mean_gap_ms)))
            on = [one for one in self.fleet if self._off_until.get(one.name, 0) <= self.fleet.now]
            for station in on:
                station.boot()
            if len(on) > 1:
                (name,) = self.random.choices(list(self.weights), list(self.weights.values()))
                with suppress(NoReply):
                    getattr(self, name)(*self.random.sample(on, 2))

    def write(self, one, _, op="put"):
        topic = f"topic/{self.random.randrange(self.topics)}"
        seen = [fact["id"] for fact in one.pages("history", topic=topic)]
        reply = one.call(op, topic=topic, value=str(len(self.writes)))
        self.writes.append(Write(topic, reply["id"], seen, one.name))

    def delete(self, one, other):
        self.write(one, other, "delete")

    def meet(self, one, other):
        one.start(), other.start()
        self.fleet.connect(one.name, other.name)
        self.fleet.run(4_000)
        self.fleet.part(one.name, other.name)
        one.stop(), other.stop()

    def cut_meeting(self, one, other):
        one.start()
        one.fuse.set(self.random.randrange(8))
        self.meet(one, other)
        one.fuse.clear()

    def switch_off(self, one, _):
        one.call("status")  # It saves its time, as a service does.
        one.cut_power()
        self._off_until[one.name] = self.fleet.now + self.random.randint(8 * HOUR, 16 * HOUR)

    def wipe(self, one, _):
        one.wipe()

    def back_up(self, one, _):
        self._backups[one.name] = one.backup()

    def restore(self, one, _):
        if one.name in self._backups:
            one.restore(self._backups[one.name])

    def wrong_clock(self, one, _):
        machine, choice = one.machine, self.random.choice
        machine.synchronised, machine.has_rtc = choice([False, True]), choice([False, True])
        machine.wall_error_ms = choice([0, 0, 2, -2, 200, 10_000, -10_000, 3_000_000]) * DAY
