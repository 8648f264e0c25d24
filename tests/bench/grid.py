"""Bulk transfers over every kind of link, through the whole sealed stack in virtual time."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple
from itertools import product
from statistics import mean
from typing import NamedTuple

from tests.bench import real_links
from tests.stack.network import Path
from tests.stack.transfer import Job, Outcome, transfer

# Bits a second, and round trips in ms. The last of each has 250 kB in flight, or is the longest.
LINKS = {
    2_400: (2, 600, 10_000),
    32_000: (2, 600, 10_000),
    200_000: (2, 600, 10_000),
    1_000_000: (2, 50, 2_000),
    10_000_000: (2, 20, 200),
}
LOSSES = (0, 0.05, 0.2)
QUEUES = {"shallow": 6_000, "deep": 2_000_000}
MTUS = (576, 1280, 1500)
CARGOES = (("facts", 64), ("mail", 500))
ROUND_TRIPS = 60
REPLY = 100  # Bytes.
SHORT_JOB, LUCKY_RUNS = 200_000, 3
LONG_JOB = (
    1_000_000  # Bytes. Such a link gets a third of the cells, in which each pair of choices still meets.
)


class Cell(NamedTuple):
    bits: int
    round_trip_ms: int
    loss: float
    queue: str
    mtu: int
    cargo: str
    size: int

    @property
    def path(self):
        queue, delay_ms = QUEUES[self.queue], self.round_trip_ms // 2
        return Path(rate=self.bits / 8, delay_ms=delay_ms, queue=queue, loss=self.loss, mtu=self.mtu)

    @property
    def job(self):
        """A round trip counts the time to send a full packet and its reply, and is 10 ms at least."""
        seconds = ROUND_TRIPS * max(self.round_trip_ms / 1000 + 8 * (self.mtu + REPLY) / self.bits, 0.01)
        return Job.lasting(seconds, self.path, self.cargo, self.size)

    def __str__(self):
        link = f"{self.bits / 1000:,g} kbit/s, {self.round_trip_ms:,} ms, {self.loss:.0%} loss"
        return f"{link}, {self.queue}, MTU {self.mtu}, {self.cargo}"


REPEATED = (
    Cell(32_000, 2, 0, "deep", 1500, "mail", 500),
    Cell(32_000, 600, 0, "shallow", 576, "mail", 500),
    Cell(200_000, 600, 0.2, "shallow", 1280, "facts", 64),
    Cell(1_000_000, 50, 0.05, "deep", 576, "mail", 500),
    Cell(10_000_000, 20, 0, "deep", 1500, "facts", 64),
)


def cells():
    for bits, round_trips in LINKS.items():
        for round_trip_ms in round_trips:
            for choices in product(*map(enumerate, (LOSSES, QUEUES, MTUS, CARGOES))):
                loss, queue, mtu, cargo = (choice for _, choice in choices)
                cell = Cell(bits, round_trip_ms, loss, queue, mtu, *cargo)
                if cell.job.line_bytes(mtu) < LONG_JOB or sum(index for index, _ in choices) % 3 == 0:
                    yield cell


def measure(cell, seed=0):
    """A short transfer under loss is mostly luck, so it is the mean of several."""
    path, job = cell.path, cell.job
    runs = LUCKY_RUNS if cell.loss and job.line_bytes(cell.mtu) < SHORT_JOB else 1
    outcomes = [transfer(path, job, seed=f"{seed + run} {cell}", checked=False) for run in range(runs)]
    return cell, Outcome(*map(mean, zip(*map(astuple, outcomes), strict=True)))


def measure_all():
    longest_first = sorted(cells(), key=lambda cell: -cell.job.line_bytes(cell.mtu))
    with ProcessPoolExecutor() as pool:
        return list(pool.map(measure, longest_first))


def worst(results):
    """(what it is worst at, cell, outcome): two for each target, and every other cell that misses one."""
    shown = set()
    for is_lossy, kind in ((False, "no loss"), (True, "loss")):
        some = [result for result in results if bool(result[0].loss) == is_lossy]
        for title, key in (("Least busy", lambda one: one[1].busy), ("Most sent", lambda one: -one[1].sent)):
            for cell, outcome in sorted(some, key=key)[:2]:
                shown.add(cell)
                yield f"{title}, {kind}", cell, outcome
    for cell, outcome in results:
        if cell not in shown and not outcome.meets_target(cell.path):
            yield "Missed", cell, outcome


def on_sockets():
    """(cell, in virtual time, between real services)."""
    for cell in REPEATED:
        path, job = cell.path, cell.job
        shape = {"rate": path.rate, "loss": path.loss, "queue": path.queue, "mtu": path.mtu}
        real = real_links.transfer(
            round_trip_ms=cell.round_trip_ms, cargo=job.cargo, count=job.count, **shape
        )
        assert real.seconds, f"only {real.arrived} of {job.count} arrived over {cell}"
        yield *measure(cell), Outcome.of(job, path, real.seconds, real.out_bytes + real.back_bytes)
