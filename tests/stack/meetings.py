"""Scenes in which robots meet again and again, for the tests and the benchmark."""

import sqlite3
from collections import Counter

from tests.stack.scenes import bytes_over, pair
from tests.stack.station import Station
from tests.stack.taps import TappedStore, Watcher
from tines.core import wire
from tines.robot.settings import RobotSettings


class Traffic(Watcher):
    """Each robot's frames and flushes."""

    def __init__(self):
        self.frames, self.flushes = [], Counter()

    def sent(self, who, peer, frame):
        self.frames.append((who.name, frame))

    def flushed(self, who):
        self.flushes[who.name] += 1

    def of(self, kind, name=None):
        return [
            wire.decode(frame, True)
            for who, frame in self.frames
            if frame[1] == kind.TAG and name in (None, who)
        ]

    def clear(self):
        self.frames.clear()
        self.flushes.clear()


class FailingStore(TappedStore):
    failures = 0
    """So many of the next flushes fail as on a full disk."""

    def flush(self, now):
        if self.failures:
            self.failures -= 1
            self._db._has_writes = True
            self._db._failed(sqlite3.OperationalError("database or disk is full"))
            self.tell("rolled_back")
        super().flush(now)


class FailingStation(Station):
    store_type = FailingStore


def write(station, count, topics=10, value="x" * 20):
    """Returns the ids."""
    puts = [{"op": "put", "topic": f"{station.name}/{n % topics}", "value": value} for n in range(count)]
    replies = [reply for at in range(0, count, 200) for reply in station.ask(*puts[at : at + 200])]
    return [bytes.fromhex(reply["id"]) for reply in replies]


def meet(fleet, ms=20_000, **how):
    """Returns the bytes that it cost. Afterwards the contact has ended at both ends."""
    fleet.connect(**how)
    fleet.run_until(lambda: all(station.robot.node.peers() for station in fleet), 120_000, every_ms=1)
    cost = bytes_over(fleet, ms)
    fleet.part()
    fleet.run_until(lambda: not any(station.robot.node.peers() for station in fleet), 300_000, every_ms=5000)
    return cost


def full_pair(rover_quota, base_quota, **options):
    """Each has written a store's worth, and they have met once, so each has dropped some of the other's."""
    settings = {"rover": RobotSettings(max_facts=rover_quota), "base": RobotSettings(max_facts=base_quota)}
    fleet = pair(settings=settings, **options)
    for station in fleet:
        for _ in range(10):
            write(station, station.settings.max_facts // 10)
            fleet.run(1000)
    meet(fleet, 60_000)
    return fleet


def second_meeting_bytes(rover_quota, base_quota, news=20):
    """Each brings `news` facts."""
    with full_pair(rover_quota, base_quota) as fleet:
        written = [id for station in fleet for id in write(station, news)]
        cost = meet(fleet)
        assert all(station.store.contains(id) for station in fleet for id in written)
        return cost
