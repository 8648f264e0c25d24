"""What one poll costs on the SQLite store, at one size and at ten times that."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.bench.airtime import START, history
from tests.core.air import DAY, Air, node_id
from tines import Observation
from tines.stores.sqlite import SqliteStore


def held_mail(count):
    return [
        Observation.addressed(bytes(16), n, b"task", bytes(64), node_id("far"), DAY) for n in range(count)
    ]


def costs(observations):
    """Median microseconds of CPU for a poll that sends to a new peer, and for an idle one afterwards."""
    with TemporaryDirectory() as folder, SqliteStore(Path(folder, "store.db")) as store:
        for obs in observations:
            store.insert(obs, START)
        air = Air()
        air.now = START
        node = air.add("a", store)
        air.add("b")
        sending, idle, poll = [], [], node.poll

        def timed_poll(now):
            frames, start = len(air.log), time.process_time_ns()
            poll(now)
            (sending if len(air.log) > frames else idle).append((time.process_time_ns() - start) / 1000)

        node.poll = timed_poll
        air.link("a", "b")
        air.run(10_000)
        assert len(air.nodes["b"].store) == len(observations)
        idle.clear()
        for _ in range(2_000):
            timed_poll(air.now)
        return median(sending), median(idle)


def rows():
    """(case, microseconds at a tenth of the size, at the full size)"""
    for what, make, count in (("100,000 facts", history, 100_000), ("10,000 messages", held_mail, 10_000)):
        tenth, full = costs(make(count // 10)), costs(make(count))
        yield f"A poll that sends, {what}", tenth[0], full[0]
        yield f"An idle poll, {what}", tenth[1], full[1]
