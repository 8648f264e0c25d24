"""What the tests of files share."""

from contextlib import contextmanager
from dataclasses import replace
from random import Random

from tests.stack.fleet import DEFAULTS, Fleet
from tests.stack.network import Path
from tests.stack.taps import Watcher
from tines.core.files import wire
from tines.core.wire import is_of_a_file

FAST = Path(rate=1_000_000, delay_ms=2)


def contents(size, seed=0):
    return Random(seed).randbytes(size)


def room(max_file_disk, **settings):
    return replace(DEFAULTS, max_file_disk=max_file_disk, **settings)


class Traffic(Watcher):
    """The frames of files that each robot has sent."""

    def __init__(self):
        self.frames = []

    def sent(self, who, peer, frame):
        if is_of_a_file(frame):
            self.frames.append((who.name, peer.removeprefix("udp:"), wire.decode(frame)))

    def to(self, name):
        return [frame for _, target, frame in self.frames if target == name]

    def bytes_to(self, name):
        return sum(len(frame.data) for frame in self.to(name) if isinstance(frame, wire.Piece))


@contextmanager
def barn(*names, **options):
    """A fleet whose programs leave their mail in the inbox. It has `traffic`."""
    with Fleet(*names, watchers=[traffic := Traffic()], **options) as fleet:
        fleet.traffic = traffic
        for station in fleet:
            station.reads_mail = False
        yield fleet


def meet(fleet, *names, ms=2000, path=FAST):
    """A contact that ends without warning, and time for both to notice."""
    fleet.connect(*names, path=path)
    fleet.run_until(lambda: all(fleet[name].robot.node.peers() for name in names), 30_000, every_ms=10)
    fleet.run(ms)
    fleet.part(*names)
    fleet.run_until(lambda: not any(fleet[name].robot.node.peers() for name in names), 60_000, every_ms=1000)


def arrives(fleet, name, count=1, within_ms=30_000):
    """The inbox, once it has so many."""
    fleet.run_until(lambda: len(fleet[name].pages("inbox")) >= count, within_ms)
    return fleet[name].pages("inbox")


def received(station):
    return sum(one["file"]["received"] for one in station.pages("incoming"))


def message(station, id):
    return station.call("message", id=id)


def quota(station):
    return station.call("status")["quotas"]["files"]
