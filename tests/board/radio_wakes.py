"""What a sleeping sensor costs on the radio: `make radio-wakes` prints the table.

At each wake a sensor publishes a reading of 20 bytes. The figures include the base's share.
"""

from dataclasses import dataclass
from itertools import product
from statistics import mean

from tests.board.radio_bench import Bench
from tests.stack.channel import Channel

MINUTE = 60_000
CASES = [(1, 9600, 1), (1, 1200, 1), (8, 9600, 1), (8, 1200, 5)]
"""Sensors, bits a second, and minutes between wakes."""


@dataclass
class Cost:
    """For each wake, with the base's share."""

    packets: float
    bytes: float
    air_s: float
    awake_s: float
    longest_s: float
    busy: float
    finished: float
    """The share of wakes that left no work."""


def measure(sensors, rate, commands, minutes=20, period_ms=MINUTE, **options):
    """With `commands`, the base sends each sensor one in every period."""
    names = [f"probe{number}" for number in range(sensors)]
    with Bench(names, channel=Channel(rate=rate, loss=options.pop("loss", 0)), **options) as bench:
        fleet, base, boards = bench.fleet, bench["base"], bench.boards.values()
        phases = fleet.random("phases")
        for board in boards:
            fleet.after(phases.randrange(period_ms), board.wake_every, period_ms)
        fleet.run(2 * period_ms)
        bench.channel.count_afresh()
        began_at = fleet.now
        for _ in range(minutes * MINUTE // period_ms):
            for name in names * commands:
                base.send(name, "valve", "open for 10 s")
            fleet.run(period_ms)
        wakes = [one for board in boards for one in board.wakes if one.began_at >= began_at and one.lasted_ms]
        counts = bench.channel.counts.values()
        return Cost(
            *(sum(getattr(one, name) for one in counts) / len(wakes) for name in ("packets", "bytes")),
            sum(one.airtime_ms for one in counts) / len(wakes) / 1000,
            mean(one.lasted_ms for one in wakes) / 1000,
            max(one.lasted_ms for one in wakes) / 1000,
            bench.channel.busy_share(),
            mean(one.is_all_done for one in wakes),
        )


def main():
    print("| Sensors | Bit/s | Every | With | Packets | Bytes | Air | Awake | Longest | Busy | Finished |")
    print("|--:|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|")
    for (sensors, rate, minutes), commands in product(CASES, (False, True)):
        cost = measure(sensors, rate, commands, 20 * minutes, minutes * MINUTE)
        print(
            f"| {sensors} | {rate:,} | {minutes} min | {'a command' if commands else 'no command'} "
            f"| {cost.packets:.0f} | {cost.bytes:,.0f} | {cost.air_s:.1f} s | {cost.awake_s:.1f} s "
            f"| {cost.longest_s:.0f} s | {cost.busy:.0%} | {cost.finished:.0%} |"
        )


if __name__ == "__main__":
    main()
