"""The Python client, blocking and asyncio."""

import asyncio
import inspect
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.service.expect import refused
from tests.service.harness import wait_for
from tines.client import AsyncClient, Client


@pytest.fixture(params=["running", "down"])
def client(request, drone):
    return (drone.start() if request.param == "running" else drone).client


def test_calls_do_the_same_whether_the_service_runs_or_not(client):
    assert client.name == "drone"
    client.put("door/3", "closed")
    newest = client.put("door/3", "open")
    client.put(b"\xff", b"\xfe")
    client.put("doors", b"")
    (fact,) = client.get("door/")
    assert (fact.id, fact.topic, fact.text, fact.observer) == (newest, "door/3", "open", "drone")
    assert [(fact.topic, fact.value) for fact in client.get()][1:] == [("doors", b""), ("\udcff", b"\xfe")]
    assert [fact.text for fact in client.export("door/")] == ["closed", "open"]

    for lifetime in ("1h", 3600, timedelta(hours=1)):
        client.send("drone", "note", "to self", lifetime)
    first, *rest = client.inbox()
    assert len(rest) == 2 and all(3_500_000 < mail.remaining_ms <= 3_600_000 for mail in [first, *rest])
    assert client.get("note")[0].id == rest[-1].id
    client.done(first, first.id, rest[0].id[:8].upper(), rest[1])
    assert client.inbox() == client.get("note") == []

    for topic, value, why in [("", "", "1 to 64"), ("t" * 65, "", "has 65"), ("t", "x" * 1025, "1024")]:
        with refused("invalid", why):
            client.put(topic, value)
    with refused("invalid", "1024"):
        client.put("t", bytes(1_000_000))
    with refused("invalid", "lifetime"):
        client.send("rover", "t", "v", 0)
    with refused("not_found", "no message"):
        client.done("0" * 32)
    with pytest.raises(TypeError):
        client.put("count", 5)


def test_long_lists_come_whole_and_in_order(client):
    topics = [f"n/{n:03}" for n in range(600)]
    client.put_many((topic, "x") for topic in topics)
    client.put_many(("big", f"{n:01024}") for n in range(100))
    sent = client.send_many(("drone", f"m/{n:03}", "x") for n in range(600))
    assert [fact.topic for fact in client.get("n/")] == topics
    assert [fact.id for fact in client.get("m/")] == [mail.id for mail in client.inbox()] == sent
    assert [int(fact.value) for fact in client.export("big")] == list(range(100))
    assert len(list(client.export())) == 700
    assert [mail["id"] for mail in client.status()["mail"]] == sent


def test_watch_gives_beliefs_then_changes_and_outlasts_a_restart(drone, rover):
    rover.client.put_many([("door/1", "ancient"), ("door/2", "old"), ("door/2", "shut")])
    drone.start().client.put("door/1", "open")
    changes = ((fact.topic, fact.text, fact.observer) for fact in drone.client.watch("door/", timeout=30))
    assert next(changes) == ("door/1", "open", "drone")
    rover.start(drone)
    assert next(changes) == ("door/2", "shut", "rover")
    drone.client.put_many([("wall", "x"), ("door/1", "a"), ("door/1", "b")])
    assert [next(changes)[1], next(changes)[1]] == ["a", "b"]
    drone.kill()
    drone.client.put("door/1", "while down")
    drone.start()
    assert next(changes)[1] == "while down"


def test_mail_comes_once_to_an_iterator_and_again_to_the_next_until_done(drone, rover):
    drone.start(rover.start())
    arrivals = rover.client.mail(timeout=30)
    drone.client.send("rover", "task", "one")
    assert next(arrivals).text == "one"
    rover.kill()
    drone.client.send("rover", "task", "two")
    rover.start()
    two = next(arrivals)
    assert two.text == "two"
    rover.client.done(two)
    assert next(rover.client.mail()).text == "one"
    rover.client.done(*rover.client.inbox())
    assert list(rover.client.mail(timeout=0.2)) == []


def test_mail_that_expires_or_is_done_while_the_reader_is_busy_is_not_shown(drone):
    client = drone.start().client
    client.send("drone", "t", "first")
    brief = client.send("drone", "t", "brief", lifetime=0.5)
    finished = client.send("drone", "t", "finished")
    client.send("drone", "t", "last")
    arrivals = client.mail(timeout=30)
    assert next(arrivals).text == "first"
    client.done(finished)
    wait_for(lambda: client.message(brief)["remaining_ms"] == 0 and "brief" not in drone.inbox())
    assert next(arrivals).text == "last"


def test_threads_share_a_client_and_close_ends_their_iterators(drone):
    client = drone.start().client
    with ThreadPoolExecutor(6) as pool:
        waiting = [pool.submit(list, client.mail()), pool.submit(list, client.watch("none"))]
        ids = list(pool.map(lambda n: client.put(f"{n:02}", "x"), range(40)))
        assert [fact.id for fact in client.get()] == ids
        client.close()
        assert [future.result(30) for future in waiting] == [[], []]


def test_a_frozen_service_times_out_and_later_replies_are_not_confused(drone):
    with Client(drone.start().home, timeout=1) as client:
        wait_for(client.running)
        drone.process.send_signal(signal.SIGSTOP)
        with refused("unavailable", "may yet act"):
            client.put("a", "b")
        drone.process.send_signal(signal.SIGCONT)
        drone.client.get()
        assert client.inbox() == []


def test_without_offline_a_client_waits_for_the_service(drone):
    with refused("unavailable", "check `tines run`"):
        Client(drone.home, timeout=0.1, offline=False).put("a", "b")
    assert drone.values() == {}


def test_the_asyncio_client(drone):
    async def main():
        async with AsyncClient(drone.home) as client:
            arrivals, changes = client.mail(), client.watch("door")
            waiting = asyncio.gather(anext(arrivals), anext(changes))
            await client.put("door", "open")
            first = await client.send("drone", "task", "one")
            await asyncio.to_thread(drone.start)
            mail, fact = await waiting
            assert (mail.id, fact.text, await client.name()) == (first, "open", "drone")

            drone.kill()
            assert not await client.running()
            (second,) = await client.send_many([("drone", "task", "two")])
            await asyncio.to_thread(drone.start)
            assert (await anext(arrivals)).id == second
            await client.done(second)
            assert [mail.id for mail in await client.inbox()] == [first]
            assert (await anext(client.mail())).id == first
            assert (await client.message(second))["state"] == "closed"
            assert len((await client.status())["mail"]) == 2

            ids = await client.put_many([("a", "1"), ("b", "2")])
            assert (
                [fact.id async for fact in client.export()][:2]
                == ids
                == [f.id for f in await client.get()][:2]
            )
            assert [fact async for fact in client.watch("none", timeout=0.1)] == []
            with refused("unknown_name"):
                await client.send("nobody", "task", "x")
            ending = asyncio.ensure_future(anext(arrivals, "ended"))
        assert await ending == "ended"

    asyncio.run(asyncio.wait_for(main(), 60))


def test_both_clients_take_the_same_arguments():
    for name, method in inspect.getmembers(Client, inspect.isfunction):
        if not name.startswith("_"):
            assert (
                inspect.signature(getattr(AsyncClient, name)).parameters
                == inspect.signature(method).parameters
            )


def test_a_forked_child_takes_none_of_its_parents_replies(drone):
    drone.start()
    script = """
import os, sys
from tines.client import Client
client = Client(sys.argv[1], timeout=5)
client.put_many([("parent", "1"), ("child", "1")])
me = "parent" if os.fork() else "child"
assert all([fact.topic for fact in client.get(me)] == [me] for _ in range(200))
sys.exit(me == "parent" and os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-c", script, drone.home], check=True, timeout=60)


def test_arguments_of_the_wrong_kind_are_explained(drone):
    client = drone.client
    with pytest.raises(TypeError, match="str or bytes, not dict"):
        client.put("soil", {"ph": 6.5})
    for lifetime in (None, float("inf"), float("nan"), 0, "0s", timedelta(seconds=-1)):
        with refused("invalid", "lifetime .* such as"):
            client.send("rover", "task", "x", lifetime)
    with refused("invalid", r"inbox\(\)"):
        client.mail(timeout=0)


def test_a_log_handler_may_use_the_client_whose_call_is_logging(drone):
    program = """
import logging, sys, time
from tines.client import Client

class ToFleet(logging.Handler):
    def emit(self, record):
        client.put("log", record.getMessage())

client = Client(sys.argv[1])
logging.getLogger().addHandler(ToFleet())
client.send("drone", "task", "go", lifetime=0.5)
time.sleep(0.6)
client.inbox()
"""
    subprocess.run([sys.executable, "-c", program, drone.home], check=True, timeout=30)
    (line,) = drone.client.get("log")
    assert b"expired unread" in line.value
