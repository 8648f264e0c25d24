"""Bulk transfers over every kind of link, through the whole sealed stack in virtual time."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

from tests.stack.network import Path
from tests.stack.transfer import Job, transfer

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


def cells():
    for bits, round_trips in LINKS.items():
        for round_trip_ms in round_trips:
            for choices in product(*map(enumerate, (LOSSES, QUEUES, MTUS, CARGOES))):
                loss, queue, mtu, cargo = (choice for _, choice in choices)
                cell = Cell(bits, round_trip_ms, loss, queue, mtu, *cargo)
                if cell.job.line_bytes(mtu) < LONG_JOB or sum(index for index, _ in choices) % 3 == 0:
                    yield cell


def measure(cell, seed=0):
    return cell, transfer(cell.path, cell.job, seed=f"{seed} {cell}", checked=False)


def measure_all(chosen):
    with ProcessPoolExecutor() as pool:
        return list(pool.map(measure, chosen))
