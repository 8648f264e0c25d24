"""Whole robots on one simulated channel."""

from collections import Counter

from tests.radio.readings import MINUTE, Readings
from tests.stack.channel import Channel
from tests.stack.taps import Watcher

FAST = {"rate": 57_600, "baud": 57_600}


class Frames(Watcher):
    """What the nodes send in sessions, by tag."""

    def __init__(self):
        self.tags = Counter()

    def sent(self, who, peer, frame):
        self.tags[frame[1]] += 1


def joined(robots, channel=None, **options):
    """Robots that all have sessions with each other, and have said what there is to say."""
    readings = Readings(channel or Channel(**FAST), robots, **options)
    fleet = readings.fleet
    fleet.run_until(lambda: all(len(peers_of(one)) == robots - 1 for one in fleet), 30 * MINUTE, 1000)
    fleet.run(MINUTE)
    readings.channel.count_afresh()
    return readings


def peers_of(station):
    return {peer.id for peer in station.robot.node.peers() if peer.id}


def link_of(station):
    return station.radios[0].link


def by_rank(fleet):
    """The lowest, which covers the others' contacts, is first."""
    return sorted(fleet, key=lambda station: link_of(station)._broadcast.rank(None))


def bytes_sent(channel):
    return sum(counts.bytes for counts in channel.counts.values())


def outcome_of(station, id):
    return station.call("message", id=id)["outcome"]
