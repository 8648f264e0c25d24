"""How much a channel carries: the tables of docs/radio.md. Each robot puts a 20-byte reading a minute."""

from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import NamedTuple

from tests.radio.readings import MINUTE, Readings
from tests.stack.channel import KINDS, Channel
from tines.links.radio.options import Air

SEEDS = range(2)
FIRST_MINUTES, MINUTES, GRACE_MINUTES = 10, 25, 5


class Case(NamedTuple):
    modem: str = "e220"
    rate: int = 9600
    loss: float = 0.05
    robots: int = 8
    together: bool = False
    is_told: bool = False

    def __str__(self):
        notes = ["all at once"] * self.together + ["`air` given"] * self.is_told
        return (
            f"{self.robots} | "
            + ", ".join([f"`{self.modem}`", *notes])
            + f" | {self.rate:,} | {self.loss:.0%}"
        )


TARGET = [Case(), Case(together=True), Case(loss=0.1), Case("e32")]
OTHERS = [Case(loss=0.2), Case("kiss"), Case(robots=16)]
SLOWER = [Case(rate=rate, is_told=True) for rate in (2400, 1800, 1200)]


def measure(case, seed):
    """The delays of the first minutes and of the rest, in seconds, and the share of the air."""
    channel = Channel(KINDS[case.modem], rate=case.rate, baud=9600, loss=case.loss)
    with Readings(
        channel, case.robots, Air(9600, case.rate if case.is_told else None), seed=seed
    ) as readings:
        readings.run(MINUTES + GRACE_MINUTES, case.together)
        delays = [ms / 1000 for ms in readings.delays_ms(GRACE_MINUTES * MINUTE)]
        return (
            delays[: FIRST_MINUTES * case.robots],
            delays[FIRST_MINUTES * case.robots :],
            channel.busy_share(),
        )


def seconds(delay):
    return "never" if delay == float("inf") else f"{delay:.0f} s"


def main():
    print("| Robots | Modem | Bit/s | Loss | Slowest at first | Median later | Slowest later | Air |")
    print("|--:|---|--:|--:|--:|--:|--:|--:|")
    missed = []
    with ProcessPoolExecutor() as pool:
        runs = {
            case: [pool.submit(measure, case, seed) for seed in SEEDS] for case in TARGET + OTHERS + SLOWER
        }
        for case, futures in runs.items():
            firsts, laters, shares = zip(*(future.result() for future in futures), strict=True)
            first, later = max(map(max, firsts)), [delay for delays in laters for delay in delays]
            figures = seconds(first), seconds(median(later)), seconds(max(later)), f"{max(shares):.0%}"
            print(f"| {case} | {' | '.join(figures)} |", flush=True)
            if case in TARGET and (max(first, *later) > 120 or max(shares) >= 0.5):
                missed.append(str(case))
    if missed:
        raise SystemExit(f"over two minutes, or half of the air: {missed}")


if __name__ == "__main__":
    main()
