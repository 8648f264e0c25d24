"""More watchers than the service takes, and batches larger than the socket holds."""

import asyncio
import resource
import subprocess
import sys
from contextlib import closing

import pytest

from tests.service.expect import refused
from tests.service.harness import Fleet
from tines.client import AsyncClient, Client

MOST = 512


@pytest.fixture
def client(drone):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 1024), hard))
    drone.start().client.put("door", "open")
    drone.client.send("drone", "task", "first")
    with Client(drone.home) as client:
        yield client


def watching(client, count):
    watches = [client.watch("door", timeout=60) for _ in range(count)]
    assert [next(watch).text for watch in watches] == ["open"] * count
    return watches


@pytest.mark.slow
def test_many_watchers_each_see_a_value_once_while_other_clients_come_and_go(drone, client):
    watches = watching(client, MOST)
    callers = [Client(drone.home) for _ in range(150)]
    assert all(caller.get("door") for caller in callers * 2)
    drone.cli("put", "door", "shut")
    assert [next(watch).text for watch in watches] == ["shut"] * MOST


def test_one_too_many_is_told_so_and_gets_in_when_another_leaves(drone, client):
    async def first_of(kind):
        async with AsyncClient(drone.home) as other:
            return await anext(getattr(other, kind)())

    watches, arrivals = watching(client, MOST - 1), client.mail()
    next(arrivals)
    for kind in ("watch", "mail"):
        with refused("full", f"{MOST} watch and mail"):
            next(getattr(client, kind)())
        with refused("full", f"{MOST} watch and mail"):
            asyncio.run(first_of(kind))
    watches.pop().close()
    client.status()
    assert next(client.watch("door")).text == "open"


def test_a_process_that_hoards_watches_is_told_that_it_lost_its_newest(drone, client):
    *kept, newest = watching(client, MOST)
    script = "import sys, tines.client; next(tines.client.Client(sys.argv[1]).watch())"
    subprocess.run([sys.executable, "-c", script, drone.home], check=True, timeout=60)
    with refused("full", "has the most"):
        next(newest)
    client.put("door", "shut")
    assert {next(watch).text for watch in kept} == {"shut"}


def test_a_service_with_few_descriptors_takes_fewer_watchers(drone):
    drone.start(command=["sh", "-c", 'ulimit -n 100; exec "$@"', "sh", *drone.fleet.command])
    drone.client.put("door", "open")
    watches = watching(drone.client, 50)
    with refused("full", "50 watch and mail"):
        next(drone.client.watch(timeout=10))
    callers = [Client(drone.home, timeout=10) for _ in range(100)]
    assert all(caller.get("door") for caller in callers)
    drone.client.put("door", "shut")
    assert {next(watch).text for watch in watches} == {"shut"}


@pytest.mark.parametrize("kind", ["blocking", "asyncio"])
def test_a_batch_whose_requests_and_replies_both_outgrow_the_socket(tmp_path, kind):
    async def send_many(home, messages):
        async with AsyncClient(home, timeout=10) as client:
            return await client.send_many(messages)

    # Each refusal lists the fleet, and JSON takes six bytes for each byte of this value.
    names = [f"robot-with-a-long-name-{n}" for n in range(40)]
    messages = [("rovr", "task", "\1" * 1024)] * 600 + [("drone", "task", "x")]
    with Fleet(tmp_path, "drone", boards=names) as fleet:
        home = fleet["drone"].start().home
        with closing(Client(home, timeout=10)) as client:
            *refusals, sent = (
                client.send_many(messages) if kind == "blocking" else asyncio.run(send_many(home, messages))
            )
            assert [refusal.code for refusal in refusals] == ["unknown_name"] * 600
            assert [mail.id for mail in client.inbox()] == [sent]


def test_a_batch_goes_on_past_a_request_that_ends_the_connection(client):
    before, refusal, after = client.send_many((to, "task", "x") for to in ("drone", "x" * 10**6, "drone"))
    assert refusal.code == "invalid"
    assert [mail.id for mail in client.inbox()][1:] == [before, after]


def test_a_wait_counts_as_a_watcher_only_while_it_waits(drone):
    drone.start(command=["sh", "-c", 'ulimit -n 100; exec "$@"', "sh", *drone.fleet.command])
    drone.client.put("door", "open")
    brief, waits = (drone.client.send("rover", "task", "go", lifetime) for lifetime in (0.3, 3600))
    assert drone.client.wait(brief, timeout=10).outcome == "expired"
    watches = watching(drone.client, 50)
    assert drone.client.wait(brief, timeout=10).outcome == "expired"
    with refused("full", "takes 50"):
        drone.client.wait(waits, timeout=10)
    drone.client.put("door", "shut")
    assert {next(watch).text for watch in watches} == {"shut"}
