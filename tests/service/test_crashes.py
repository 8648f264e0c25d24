"""SIGKILL at any moment."""

import itertools
import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.harness import wait_for
from tines.client import Client, blocking
from tines.client.channel import Channel


@pytest.mark.parametrize("kills", [6, pytest.param(30, marks=pytest.mark.system)])
def test_nothing_accepted_is_lost_or_shown_twice(drone, mule, rover, kills):
    peers = {drone: [], mule: [drone, rover], rover: []}
    for robot in peers:
        robot.start(*peers[robot])
    facts, sent, shown = [], {}, []
    enough = threading.Event()

    def produce():
        for n in itertools.count():
            facts.append(drone.client.put(f"fact/{n}", "x"))
            sent[drone.client.send("rover", "task", str(n))] = str(n)
            if enough.wait(0.02):
                return

    def consume():
        for mail in consumer.mail():
            shown.append((mail.id, mail.text))
            rover.client.done(mail)

    with ThreadPoolExecutor() as pool, Client(rover.home) as consumer:
        producer, reader = pool.submit(produce), pool.submit(consume)
        try:
            chance = random.Random(kills)
            for victim in itertools.islice(itertools.cycle(peers), kills):
                time.sleep(chance.uniform(0, 0.3))
                victim.kill()
                victim.start(*peers[victim])
        finally:
            enough.set()
        producer.result()
        wait_for(lambda: reader.done() or len(shown) >= len(sent), 60)
    reader.result()

    assert len(sent) > kills and sorted(shown) == sorted(sent.items())
    rover.kill()
    assert rover.start().inbox() == []
    wait_for(lambda: {fact.id for fact in rover.client.export()} >= set(facts))
    seqs = [fact.seq for fact in drone.client.export()]
    assert len(set(seqs)) == len(seqs)


def test_seq_rises_across_kills_and_commands_that_find_the_service_down(drone):
    for n in range(2):
        drone.start().client.put("n", f"{n} up")
        drone.kill()
        drone.client.put("n", f"{n} down")
    facts = list(drone.client.export())
    assert [fact.text for fact in facts] == ["0 up", "0 down", "1 up", "1 down"]
    assert len({fact.seq for fact in facts}) == 4 and len({fact.seq >> 32 for fact in facts}) == 1


def test_a_send_whose_reply_is_lost_makes_one_message(drone, monkeypatch):
    class Doomed(Channel):
        def read(self, timeout):
            reply = super().read(timeout)
            if "id" in reply:
                drone.kill()
                raise ConnectionResetError
            return reply

    monkeypatch.setattr(blocking, "Channel", Doomed)
    mail = drone.start().client.send("rover", "task", "once")
    assert drone.process.poll() is not None
    assert drone.states() == {mail: "carried"}


def test_delivered_and_given_up_are_still_told_apart_after_a_kill(drone, rover):
    drone.start(rover.start())
    given_up = drone.client.send("mule", "task", "x")
    drone.client.done(given_up)
    delivered = drone.client.send("rover", "task", "x")
    wait_for(lambda: drone.states()[delivered] == "closed")
    drone.kill()
    drone.client.done(delivered)
    assert drone.client.message(delivered)["why"].startswith(("reached rover", "handed to rover"))
    assert drone.client.message(given_up)["why"].startswith("given up here")


def test_a_stale_socket_is_no_service(drone):
    with socket.socket(socket.AF_UNIX) as stale, drone.client._home.socket_address() as address:
        stale.bind(address)
    assert not drone.client.running()
    assert drone.start().client.running()


@pytest.mark.system
def test_each_reply_follows_a_sync_and_many_requests_share_one(drone, tmp_path):
    trace = tmp_path / "trace"
    strace = ["strace", "-D", "-o", trace, "-e", "trace=fsync,fdatasync,sendto,recvfrom"]
    drone.start(command=[*strace, *drone.fleet.command])
    drone.client.put("warm", "up")
    drone.client.put("a", "b")
    drone.client.done(drone.client.send("drone", "a", "b"))
    drone.client.send_many([("rover", "a", "b")] * 200)
    drone.stop()
    wait_for(lambda: "exited" in trace.read_text())

    calls = "".join(
        "s" if "sync(" in line else "<" if line.startswith("recvfrom") else ">" if r"{\"id" in line else ""
        for line in trace.read_text().splitlines()
    )
    exchanges = calls.split(">")[:-1]
    assert len(exchanges) >= 5 and all("s" in before.rpartition("<")[2] for before in exchanges)
    assert "".join(exchanges[4:]).count("s") <= 5
