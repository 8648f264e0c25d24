"""How the service shares its time between the robot and its clients, with a made-up robot and clock."""

import gc
import json
import selectors
import socket
import weakref
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest

from tines.robot.protocol import BATCH, HELLO, MAX_REQUEST_BYTES, PAGE, encode
from tines.service import clock, daemon, offline, server, systemd
from tines.service.connection import Connection
from tines.service.home import Home


@pytest.fixture
def time(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: time.now)
    return (time := SimpleNamespace(now=1000))


class Desk:
    def __init__(self, stack, folder):
        self.stack, self.home, self.batches = stack, Home(folder), []
        self.selector = stack.enter_context(selectors.DefaultSelector())
        self.robot = MagicMock(answer=self.answer, outcomes_version=0)
        self.robot.views.configure_mock(last_fact_serial=0, flushed_fact_serial=0, upsets=0)
        self.server = stack.enter_context(closing(server.Server(self.home, self.robot, self.selector)))
        self.replies = {"next_mail": {"items": []}, "next_facts": {"cursor": "c"}}

    def answer(self, requests):
        self.batches.append([request.get("op") for request in requests])
        return [self.replies.get(request.get("op"), {}) for request in requests]

    def turn(self, count=1):
        self.batches.clear()
        for _ in range(count):
            for key, _ in self.selector.select(0):
                key.data()
            self.server.serve()
        return self.batches

    def connect(self, *requests, greets=True):
        client = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        with self.home.socket_address() as address:
            client.connect(address)
        client.setblocking(False)
        if greets:
            client.send(encode(HELLO))
            self.turn(2)
            assert heard(client) == [{}]
        if requests:
            client.send(b"".join(map(encode, requests)))
        return client


def heard(client):
    """The replies that wait. None if it has been hung up on."""
    try:
        return [json.loads(line) for line in client.recv(1 << 20).splitlines()] or None
    except BlockingIOError:
        return []
    except ConnectionResetError:
        return None


def error_of(client):
    (reply,) = heard(client)
    assert heard(client) is None
    return (
        ": ".join(reply["error"].values())
        if isinstance(reply["error"], dict)
        else f"{reply['error']}: {reply['message']}"
    )


@pytest.fixture
def desk(tmp_path, time, monkeypatch):
    monkeypatch.setattr(server.resource, "getrlimit", {server.resource.RLIMIT_NOFILE: (15, 0)}.get)
    with ExitStack() as stack:
        yield Desk(stack, tmp_path)


def test_a_turn_takes_a_page_of_writes_from_each_client_and_two_in_all(desk):
    clients = [desk.connect() for _ in range(3)]
    for client, op in zip(clients, ("put", "put", "send"), strict=True):
        client.send(encode({"op": op}) * (PAGE + 1))
    assert desk.turn() == [["put"] * 2 * PAGE] and desk.server.has_work
    assert desk.turn() == [["send"] * 86 + ["put"] * 2]


@pytest.mark.parametrize(("ms", "served"), [(25, 3), (26, 2)])
def test_a_turn_ends_after_fifty_milliseconds(desk, time, ms, served):
    def slowly(requests):
        time.now += ms
        return desk.answer(requests)

    for client in [desk.connect() for _ in range(3)]:
        client.send(encode({"op": "get"}))
    desk.robot.answer = slowly
    assert len(desk.turn()) == served


def test_a_quarter_of_the_descriptors_go_to_callers_and_half_to_subscribers(desk):
    waiting = []
    for _ in range(8):
        waiting.append(desk.connect({"op": "next_mail"}))
        desk.turn()
    assert error_of(waiting.pop()) == (
        "full: the service takes 7 watch and mail iterators at once, and this process has the most (8): "
        "end some, or watch one shorter prefix"
    )
    callers = [desk.connect() for _ in range(4)]
    assert list(map(heard, callers + waiting)) == [None] + [[]] * 10


def test_a_client_that_breaks_the_rules_is_told_which(desk):
    talkative, rude = desk.connect({"op": "next_mail"}), desk.connect({"op": "put"}, greets=False)
    desk.turn(2)
    talkative.send(b"{}\n")
    desk.turn()
    assert error_of(rude) == f"version: the first request must be {encode(HELLO).decode().strip()}"
    assert error_of(talkative) == "invalid: a connection that watches or waits takes no further requests"


def test_a_client_that_waits_for_facts_hastens_the_flush_and_is_served_after_it(desk):
    desk.robot.views.last_fact_serial = 1
    client = desk.connect({"op": "next_facts", "after": "c"})
    assert not desk.robot.hasten_flush.called
    assert (desk.turn(2), desk.robot.hasten_flush.call_count, heard(client)) == ([["next_facts"]], 2, [])
    desk.robot.views.flushed_fact_serial, desk.replies["next_facts"] = 1, {"cursor": "d"}
    desk.turn()
    assert (heard(client), desk.robot.hasten_flush.call_count, desk.server.has_work) == (
        [{"cursor": "d"}],
        2,
        False,
    )


@pytest.mark.parametrize(
    ("size", "end", "request_", "is_refused"),
    [(-1, b"\n", {"a": 1}, False), (0, b"\n", {}, False), (0, b"", None, False), (1, b"", None, True)],
)
def test_a_request_may_be_as_long_as_the_limit(size, end, request_, is_refused):
    line = bytearray(b'{"a": 1}'.ljust(MAX_REQUEST_BYTES + size) + end)
    asked = []

    def recv(most):
        asked.append(most)
        taken, line[:most] = bytes(line[:most]), b""
        return taken

    connection = Connection(Mock(recv=recv, getsockopt=lambda *_: b"\1\1\1\1" + bytes(8)))
    while line:
        connection.receive()
    assert (connection.pid, asked) == (0x01010101, [65_536, MAX_REQUEST_BYTES])
    assert (connection.peek(), connection.ended) == (request_, is_refused)
    assert (
        f'"a request is one line of at most {MAX_REQUEST_BYTES} bytes"'.encode() in connection.unsent
    ) == is_refused


@pytest.mark.parametrize(
    ("due_in_ms", "watchdog_ms", "sleep_s"),
    [(None, None, None), (500, None, 0.493), (500, 100, 0.093), (3, 100, 0)],
)
def test_the_loop_sleeps_until_the_robot_or_the_watchdog_is_due(
    time, monkeypatch, due_in_ms, watchdog_ms, sleep_s
):
    def serve():
        time.now += 7
        loop._stop()

    monkeypatch.setattr(systemd, "watchdog_interval_ms", lambda: watchdog_ms)
    monkeypatch.setattr(systemd, "notify", (told := []).append)
    monkeypatch.setattr(daemon, "Server", lambda *_: Mock(serve=serve, has_work=False))
    robot, selector = Mock(next_deadline=lambda: due_in_ms and 1000 + due_in_ms), MagicMock()
    (loop := daemon._Loop(robot, selector, slack := Mock())).run(None, None)
    assert [call.args for call in selector.select.call_args_list] == [(0,), (sleep_s,)]
    assert (slack.before_sleeping.call_args.args, robot.step.call_count) == ((sleep_s,), 2)
    assert told == ["READY=1", *["WATCHDOG=1"] * bool(watchdog_ms), "STOPPING=1"]


def test_a_busy_robot_gets_as_long_as_the_clients_took(time, monkeypatch):
    turns, steps = iter((5, 30, 0)), []

    def serve():
        steps.append(robot.step.call_count - sum(steps))
        time.now += (ms := next(turns))
        if not ms:
            loop._stop()

    def step():
        time.now += 1

    monkeypatch.setattr(daemon, "Server", lambda *_: Mock(serve=serve, has_work=True))
    robot, selector = Mock(next_deadline=clock.now, step=Mock(side_effect=step)), MagicMock()
    (loop := daemon._Loop(robot, selector, Mock())).run(None, None)
    assert steps == [21, 20, 30] and {call.args for call in selector.select.call_args_list} == {(0,)}


def test_an_error_does_not_end_a_conversation_and_a_client_that_has_gone_is_dropped(desk):
    desk.replies["get"] = {"error": "x"}
    client = desk.connect({"op": "get"}, {"op": "watch", "prefix": 5}, {"op": "status"})
    desk.turn(3)
    assert [bool(reply) for reply in heard(client)] == [True, True, False]
    client.send(encode({"op": "status"}))
    client.close()
    desk.turn(2)
    assert len(desk.selector.get_map()) == 1


@pytest.mark.parametrize(
    "request_",
    [
        {"op": "next_mail"},
        {"op": "next_facts", "after": "c"},
        {"op": "next_outcomes", "after": "c"},
    ],
    ids=lambda request: request["op"],
)
def test_nothing_is_kept_of_a_client_that_hangs_up_while_it_waits(desk, request_):
    desk.replies["next_outcomes"] = {"items": [], "after": "c"}
    client = desk.connect(request_)
    desk.turn(3)
    (connection,) = map(weakref.ref, desk.server._clients)
    assert desk.server._is_parked(connection())
    heard(client), client.close()
    desk.turn(2)
    gc.collect(1)
    assert connection() is None


@pytest.mark.parametrize(("op", "last", "pages"), [("list", 3, 3), ("list", 99, 4), ("next_outcomes", 3, 1)])
def test_with_the_service_down_pages_are_read_ahead_up_to_a_batch_but_not_those_of_a_feed(op, last, pages):
    def page(number):
        return {"items": [number] * (BATCH // 4), "after": number if number < last else None}

    robot, reply = Mock(answer=lambda requests: [page(requests[0]["after"] + 1)]), page(1)
    offline._read_ahead(robot, {"op": op}, reply)
    assert (sorted(set(reply["items"])), reply["after"]) == ([*range(1, pages + 1)], page(pages)["after"])


def test_a_client_that_waits_for_outcomes_costs_nothing_until_one_changes(desk):
    desk.replies["next_outcomes"] = {"items": [], "after": "c"}
    client = desk.connect({"op": "next_outcomes", "after": "c"})
    desk.turn(2)
    assert (desk.turn(2), heard(client)) == ([], [])
    desk.robot.outcomes_version, desk.replies["next_outcomes"] = 1, {"items": [1], "after": "d"}
    desk.turn()
    assert heard(client) == [{"items": [1], "after": "d"}]
