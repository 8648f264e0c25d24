"""Programs that fork while other threads use a client."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.harness import wait_for

PUTTING = """
import os, signal, sys, threading, time
from tines.client import Client

client = Client(sys.argv[1])
stopping = threading.Event()
acked = []

def keep_putting():
    while not stopping.is_set():
        acked.append(client.put(f"parent/{len(acked)}", "x"))

def fork(work):
    if (pid := os.fork()) == 0:
        signal.alarm(60)
        work()
        os._exit(0)
    return pid

thread = threading.Thread(target=keep_putting, daemon=True)
thread.start()
"""


def program(robot, script, **options):
    return subprocess.Popen([sys.executable, "-W", "ignore", "-c", script, robot.home], text=True, **options)


@pytest.mark.parametrize("service", ["up", "down"])
def test_children_can_use_a_client_that_was_busy_at_the_fork(drone, service):
    if service == "up":
        drone.start()
    # The first forks come while the thread is still importing what it needs to open the store.
    script = """
children = []
for n in range(12):
    children.append(fork(lambda: (client.put(f"child/{n}", "x"), client.close())))
    time.sleep(0.02)
stopping.set()
thread.join()
assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * 12
assert {fact.id for fact in client.get("parent/")} == set(acked)
"""
    assert program(drone, PUTTING + script).wait() == 0
    assert len(drone.values("child/")) == 12


@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
def test_children_that_never_touch_tines_keep_no_lock(drone, fork):
    script = f"""
import ctypes
while not acked:
    time.sleep(0.01)
for _ in range(12):
    if {fork}() == 0:
        os.read(0, 1)
        os._exit(0)
    time.sleep(0.02)
stopping.set()
thread.join()
print("forked", flush=True)
"""
    with program(drone, PUTTING + script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == "forked\n"
        assert drone.start().client.status()["running"]


def test_children_keep_none_of_a_dead_parents_connections(drone):
    script = """
import asyncio, os, sys
from tines.client import AsyncClient, Client

async def main():
    client = Client(sys.argv[1])
    client.put("door", "open")
    blocking, awaited = client.watch(), AsyncClient(sys.argv[1]).watch()
    next(blocking), await anext(awaited)
    if os.fork() == 0:
        os.read(0, 1)
    os._exit(0)

asyncio.run(main())
"""
    drone.start().client.status()
    descriptors = Path(f"/proc/{drone.process.pid}/fd")
    before = len(list(descriptors.iterdir()))
    with program(drone, script, stdin=subprocess.PIPE) as parent:
        assert parent.wait() == 0
        wait_for(lambda: len(list(descriptors.iterdir())) <= before)


@pytest.mark.parametrize("child", ["client.close()", "assert next(blocking).text == 'open'"])
def test_a_child_does_not_disturb_its_parents_watches(drone, child):
    script = f"""
import asyncio, os, sys, threading
from tines.client import AsyncClient, Client

async def main():
    client, other = Client(sys.argv[1]), AsyncClient(sys.argv[1])
    client.put("door", "open")
    blocking, awaited = client.watch(timeout=10), other.watch(timeout=10)
    next(blocking), await anext(awaited)
    if os.fork() == 0:
        {child}
        closing = threading.Thread(target=asyncio.run, args=[other.close()])
        closing.start(), closing.join()
        os._exit(0)
    assert os.wait()[1] == 0
    client.put("window", "shut")
    assert next(blocking).topic == (await anext(awaited)).topic == "window"

asyncio.run(main())
"""
    assert program(drone.start(), script).wait() == 0
