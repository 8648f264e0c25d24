"""The socket protocol, spoken by hand, by clients that behave and clients that do not."""

import json
import random
import socket
from contextlib import ExitStack, suppress

import pytest

from tests.service.harness import wait_for
from tines.service.home import Home
from tines.service.server import MAX_CLIENTS

HELLO = {"op": "hello", "protocol": 1}


class Raw:
    def __init__(self, robot, greet=True):
        self.socket = socket.socket(socket.AF_UNIX)
        with Home(robot.home).socket_address() as address:
            self.socket.connect(address)
        self.socket.settimeout(30)
        self.lines = self.socket.makefile("rb")
        if greet:
            assert self.ask(HELLO) == {"protocol": 1, "name": robot.name}

    def write(self, *requests):
        self.socket.sendall(b"".join(json.dumps(request).encode() + b"\n" for request in requests))

    def read(self):
        return json.loads(self.lines.readline() or "null")

    def ask(self, request):
        self.write(request)
        return self.read()

    def close(self):
        self.lines.close()
        self.socket.close()


@pytest.fixture
def connect(drone):
    drone.start()
    with ExitStack() as cleanup:

        def connect(greet=True):
            client = Raw(drone, greet)
            cleanup.callback(client.close)
            return client

        yield connect
    assert drone.process.poll() is None


def test_versions_are_checked_and_pipelined_replies_keep_their_order(connect):
    rude = connect(greet=False)
    assert rude.ask({"op": "get"})["error"] == "version" and rude.read() is None
    future = connect(greet=False)
    assert future.ask(HELLO | {"protocol": 2})["error"] == "version"
    assert future.ask(HELLO)["protocol"] == 1

    future.write(
        {"op": "put", "topic": "a", "value_base64": "/w==", "unknown": 1},
        {"op": "put", "topic": "b"},
        {"op": "get"},
    )
    future.socket.shutdown(socket.SHUT_WR)
    put, bad, get, end = (future.read() for _ in range(4))
    assert bad["error"] == "invalid" and end is None and get["after"] is None
    assert [(item["id"], item["value_base64"]) for item in get["items"]] == [(put["id"], "/w==")]


def test_no_request_can_stop_the_service(connect):
    client, chance = connect(), random.Random(1)
    for line in (b"", b"[]", b"\xff\xfe", b"[" * 10_000, b"1" * 10_000, b'{"op": {}}', b" " * 65_536 + b"{}"):
        client.socket.sendall(line + b"\n")
        assert client.read()["error"] == "invalid"

    ops = ["hello", "put", "get", "export", "send", "inbox", "done", "held", "message", "reload", "x", None]
    fields = [
        "topic",
        "value",
        "value_base64",
        "prefix",
        "after",
        "to",
        "lifetime_ms",
        "token",
        "retry",
        "id",
    ]
    values = [
        None,
        True,
        -1,
        0,
        5000,
        2**64,
        1.5,
        "",
        "drone",
        "ab",
        "abcd",
        "9:9",
        "f" * 32,
        "\ud800",
        "é",
        [],
        {},
    ]
    outcomes = set()
    for _ in range(1500):
        request = {"op": chance.choice(ops), "topic": "t", "value": "v", "to": "drone", "lifetime_ms": 5}
        reply = client.ask(request | {field: chance.choice(values) for field in chance.sample(fields, 2)})
        outcomes.add(reply.get("error"))
    assert outcomes == {None, "invalid", "unknown_name", "not_found", "version"}


def test_a_line_without_end_is_refused(connect):
    client = connect()
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            client.socket.sendall(b"x" * 100_000)
    assert client.read()["error"] == "invalid"


def test_clients_that_never_read_hold_up_nobody_and_grow_no_memory(drone, connect):
    drone.client.put_many((f"n/{n}", "x" * 1000) for n in range(200))
    drone.client.get()
    before = drone.rss_kb()
    connect().socket.sendall(b'{"op": "put", "top')
    for _ in range(10):
        greedy = connect()
        greedy.socket.settimeout(0.05)
        with suppress(TimeoutError):
            for _ in range(10_000):
                greedy.socket.sendall(b'{"op": "get"}\n' * 1000)
    drone.client.put("still", "here")
    assert drone.values("still") == {"still": "here"}
    assert drone.rss_kb() - before < 4000


def test_a_slow_watch_grows_no_memory_and_ends_on_the_newest_values(drone, connect):
    def put(rounds):
        drone.client.put_many((f"n/{n}", f"{round:01000}") for round in rounds for n in range(20))

    drone.stop()
    drone.start(args=["--max-facts", "200"])
    slow = connect()
    assert slow.ask({"op": "watch", "prefix": "n/"}) == {"items": []}
    put(range(100))
    before = drone.rss_kb()
    put(range(100, 350))
    assert drone.rss_kb() - before < 3000

    seen, count = {}, 0
    while seen != {f"n/{n}": 349 for n in range(20)}:
        for item in slow.read()["items"]:
            assert int(item["value"]) >= seen.get(item["topic"], 0)
            seen[item["topic"]] = int(item["value"])
            count += 1
    assert count < 2000


def test_a_watch_that_never_catches_up_still_sees_every_topic(drone, connect):
    drone.client.put("chatty", "x")
    drone.client.put_many((f"quiet/{n:03}", "x" * 1000) for n in range(500))
    slow, seen = connect(), set()
    slow.write({"op": "watch"})
    for _ in range(12):
        items = []
        while len(items) < 100:
            items += slow.read()["items"]
        seen.update(item["topic"] for item in items)
        if len(seen) == 501:
            return
        drone.client.put_many([("chatty", "x" * 1000)] * 200)
    pytest.fail(f"saw only {len(seen)} topics")


def test_a_process_that_hoards_connections_loses_its_own(drone, connect):
    hoard = [connect() for _ in range(MAX_CLIENTS + 20)]
    drone.cli("put", "a", "b")
    assert hoard[0].read() is None and hoard[-1].ask({"op": "get"})["items"]


def test_clients_that_wait_or_vanish_cost_no_cpu(drone, connect):
    connect().write({"op": "next_mail"})
    connect().ask({"op": "watch"})
    logger = connect()
    logger.write({"op": "next_facts", "after": logger.ask({"op": "next_facts"})["cursor"]})
    for request in ({"op": "next_mail"}, {"op": "watch"}, {"op": "status"}):
        gone = connect()
        gone.write(request, request)
        gone.close()
    wait_for(drone.is_asleep)
