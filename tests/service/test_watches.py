"""What watchers and loggers are sent: first in virtual time, and then by a real service."""

import asyncio
import json
from datetime import timedelta
from itertools import count, islice
from types import SimpleNamespace

import pytest

from tests.robot.rig import new_rig
from tests.robot.test_history import fact, hold
from tests.service.expect import refused
from tines.client import AsyncClient
from tines.robot.protocol import PAGE, encode
from tines.service import watches


class Reader:
    def __init__(self):
        self.unsent = bytearray()

    def reply(self, message):
        self.unsent += encode(message)

    def transmit(self):
        pass

    def read(self):
        lines, self.unsent = self.unsent.splitlines(), bytearray()
        items = [item for line in lines for item in json.loads(line)["items"]]
        return [(item["topic"], None if item["deleted"] else item["value"]) for item in items]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    rig = new_rig(tmp_path, "drone").start()
    monkeypatch.setattr(watches, "clock", SimpleNamespace(now=rig.now))
    watching = watches.Watches(rig.robot)

    def watch(deletes=False):
        watching.add(reader := Reader(), b"", deletes)
        return reader

    def read(reader):
        watching.announce_facts()
        while watching.is_listing(reader):
            watching.list_beliefs(reader)
        return reader.read()

    yield SimpleNamespace(rig=rig, watching=watching, watch=watch, read=read)
    rig.kill()


def test_deletes_reach_only_those_that_ask_and_also_after_a_reconnection(bench):
    bench.rig.put("door", "open")
    plain, asking = bench.watch(), bench.watch(deletes=True)
    assert bench.read(plain) == bench.read(asking) == [("door", "open")]
    bench.rig.ask("delete", topic="door")
    assert bench.read(plain) == bench.read(bench.watch()) == []
    assert bench.read(asking) == bench.read(bench.watch(deletes=True)) == [("door", None)]


def test_a_watcher_that_fell_behind_still_learns_of_a_delete(bench, monkeypatch):
    monkeypatch.setattr(watches, "_MAX_BACKLOG_BYTES", 0)
    bench.read(slow := bench.watch(deletes=True))
    bench.rig.put("door", "open")
    bench.rig.put("wall", "up")
    bench.rig.ask("delete", topic="door")
    assert bench.read(slow) == [("door", "open"), ("door", None), ("wall", "up")]


def test_an_own_put_is_announced_only_if_it_is_believed(bench):
    bench.read(reader := bench.watch())
    bench.rig.put("t", "mine")
    hold(bench.rig, [fact(1, 1, stamp=2**47, value=b"newer")])
    assert bench.read(reader) == [("t", "newer")]


def test_facts_that_take_the_serials_of_lost_ones_are_announced(bench):
    bench.read(reader := bench.watch())
    store = bench.rig.store
    store.insert(fact(1, 1, topic=b"lost"), bench.rig.now())
    assert bench.read(reader) == [("lost", "")]
    store._db._failed(Exception("database or disk is full"))
    with pytest.raises(Exception, match="full"):
        store.flush(bench.rig.now())
    bench.watching.note_rollback()
    bench.rig.put("next", "1")
    assert ("next", "1") in bench.read(reader)


def test_a_large_transfer_is_announced_a_turn_at_a_time(bench, monkeypatch):
    bench.read(reader := bench.watch())
    hold(bench.rig, (fact(1, n, topic=b"%d" % n) for n in range(3 * PAGE)))
    ticks = count(bench.rig.now(), 20)
    monkeypatch.setattr(watches, "clock", SimpleNamespace(now=lambda: next(ticks)))
    assert [len(bench.read(reader)) for _ in range(4)] == [PAGE, PAGE, PAGE, 0]
    assert not bench.watching.has_news


def test_a_logger_is_woken_by_what_is_heard_and_carries_on_across_a_crash(drone, rover):
    rover.client.put_many([("soil", "1"), ("wall", "x"), ("soil", "2")])
    drone.start().client.put("soil", "0")
    facts = drone.client.watch_all("soil", timeout=30)
    assert next(facts).text == "0"
    rover.start(drone)
    heard = list(islice(facts, 2))
    assert {fact.text for fact in heard} == {"1", "2"}
    drone.kill()
    drone.client.delete("soil")
    drone.start()
    assert next(facts).deleted
    with refused("invalid", "another robot's store"):
        next(rover.client.watch_all(after=heard[0].cursor))

    async def the_same_with_asyncio():
        async with AsyncClient(drone.home) as client:
            await client.keep("pose", timedelta(minutes=10))
            assert [rule["duration_ms"] for rule in await client.keep_rules()] == [600_000]
            gone = await client.delete("wall")
            assert [fact.id async for fact in client.history("wall", 1)] == [gone]
            assert [fact.deleted async for fact in client.export("wall", deletes=True)] == [False, True]
            async for first in client.watch("wall", deletes=True):
                assert first.id == gone
                break
            rest = client.watch_all("soil", timeout=1, after=heard[0].cursor)
            return [fact.text async for fact in rest]

    assert asyncio.run(the_same_with_asyncio()) == [heard[1].text, ""]
