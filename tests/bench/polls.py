"""What one poll costs at one size and at ten times that: of the SQLite store, and of the crowd of peers."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.bench.airtime import START, history
from tests.core.air import DAY, Air, Script, node_id, settle
from tines import LatestWins, Limits, MailState, MemStore, Node, Observation
from tines.core import wire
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


def crowd_costs(count):
    """The same with so many idle contacts: for a poll that hears one's Digest, and for an idle one."""
    node = Node(node_id("base"), 0, MemStore(), Script(), limits=Limits(peers=count))
    digests = [
        wire.encode(wire.Digest(node_id(str(n)), 0, 0, bytes(16), None, None, None)) for n in range(count)
    ]
    for addr, digest in enumerate(digests):
        node.transport.feed(addr, digest)
    settle(node, 0)
    assert len(node.peers()) == count

    def timed_poll(*frames):
        node.transport.feed(0, *frames)
        start = time.process_time_ns()
        node.poll(4000)
        node.next_poll(4000)
        return (time.process_time_ns() - start) / 1000

    return median(timed_poll(digests[0]) for _ in range(2_000)), median(timed_poll() for _ in range(2_000))


def watched_inbox_cost(count, senders):
    """Median microseconds of CPU to learn what is believed after one more message, as a `watch` must."""
    with TemporaryDirectory() as folder, SqliteStore(Path(folder, "store.db")) as store:
        node, costs = Node(node_id("base"), 0, store, Script()), []
        for n in range(count + 100):
            mail = Observation.addressed(node_id(str(n % senders)), n, b"task", bytes(64), node.id, DAY)
            store.insert(mail, n, MailState.INBOX)
            if n >= count:
                start = time.process_time_ns()
                assert node.beliefs(b"task", LatestWins(), n, limit=1) == [mail]
                costs.append((time.process_time_ns() - start) / 1000)
        return median(costs)


def rows():
    """(case, microseconds at a tenth of the size, at the full size)"""
    for what, make, count in (("100,000 facts", history, 100_000), ("10,000 messages", held_mail, 10_000)):
        tenth, full = costs(make(count // 10)), costs(make(count))
        yield f"A poll that sends, {what}", tenth[0], full[0]
        yield f"An idle poll, {what}", tenth[1], full[1]
    for who, senders in (("one sender", 1), ("500 senders", 500)):
        tenth, full = watched_inbox_cost(900, senders), watched_inbox_cost(9_000, senders)
        yield f"A watched message, 9,000 in the inbox from {who}", tenth, full
    tenth, full = crowd_costs(25), crowd_costs(250)
    yield "A poll that hears a Digest, 250 contacts", tenth[0], full[0]
    yield "An idle poll, 250 contacts", tenth[1], full[1]
