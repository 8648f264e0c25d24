"""Real services on one simulated channel, in real time. Each puts a 20-byte reading a minute, from its start.

It fails unless every reading reaches every robot within two minutes, with the air busy under half the time.
"""

import random
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from tests.service.harness import Fleet
from tines.sim.radio.channel import KINDS, Channel
from tines.sim.radio.ptys import PtyChannel

EVERY_S, WITHIN_S, MOST_BUSY = 60, 120, 0.5


@click.command(help=__doc__)
@click.option("--robots", default=8, show_default=True)
@click.option("--minutes", default=5, show_default=True, help="For how long readings are put.")
@click.option("--modem", type=click.Choice(list(KINDS)), default="e220", show_default=True)
@click.option("--air", default=9600, show_default=True)
@click.option("--loss", default=0.0, show_default=True, help="From 0 to 1.")
@click.option("--settings", default="", help="What follows DEVICE@9600, such as ,air=2400")
def main(robots, minutes, modem, air, loss, settings):
    with (
        TemporaryDirectory(prefix="tines-") as folder,
        PtyChannel(Channel(KINDS[modem], rate=air, loss=loss)) as ptys,
        Fleet(folder, *(f"robot{number}" for number in range(robots))) as fleet,
    ):
        for robot in fleet:
            port = ptys.plug(robot.name, Path(folder, f"{robot.name}.tty"))
            robot.start(args=["--radio", f"{port}@9600{settings}"], wait=False)
        for robot in fleet:
            robot.wait_until_up()
        by_minute, missing = read_for(list(fleet), minutes)
        with ptys.held() as channel:
            busy, counts = channel.ether.busy_share(), list(channel.ether.counts.values())
    delays = [delay for minute in by_minute for delay in minute]
    print(f"{robots} robots, {modem} modems, {air} bit/s")
    print(f"{len(delays)} readings arrived everywhere, and {missing} did not")
    if delays:
        print(f"they took {median(delays):.0f} s at the median, and {max(delays):.0f} s at most")
        print("the slowest of each minute's:", *(f"{max(minute, default=0):.0f} s" for minute in by_minute))
    packets, collided = sum(one.packets for one in counts), sum(one.collisions for one in counts)
    print(f"the air was busy {busy:.0%} of the time, with {packets} packets, of which {collided} collided")
    sys.exit(bool(missing or max(delays) > WITHIN_S or busy >= MOST_BUSY))


def read_for(robots, minutes):
    """How long each minute's readings took to be everywhere, and how many never were."""
    began, chance = time.monotonic(), random.Random(0)
    offsets = [began + chance.uniform(0, EVERY_S) for _ in robots]
    plan = sorted(
        (at + EVERY_S * minute, number) for minute in range(minutes) for number, at in enumerate(offsets)
    )
    waiting, delays, deadline = {}, [[] for _ in range(minutes)], plan[-1][0] + WITHIN_S
    while (plan or waiting) and time.monotonic() < deadline:
        while plan and plan[0][0] <= time.monotonic():
            at, number = plan.pop(0)
            waiting[robots[number].client.put(f"soil/{number}", chance.randbytes(20))] = at
        time.sleep(0.5)
        held = [{fact.id for fact in robot.client.export("soil/")} for robot in robots] if waiting else []
        for id in set(waiting).intersection(*held):
            at = waiting.pop(id)
            delays[int((at - began) // EVERY_S)].append(time.monotonic() - at)
    return delays, len(waiting)


if __name__ == "__main__":
    main()
