"""The command and both clients, with real services that are killed."""

import asyncio
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.harness import Fleet, wait_for
from tines.carry.folder import NAME, Folder
from tines.client import AsyncClient

pytestmark = pytest.mark.slow


@pytest.fixture
def fleet(tmp_path):
    (tmp_path / "stick").mkdir()
    with Fleet(tmp_path, "base", "rover") as fleet:
        yield fleet


def test_a_carry_wakes_whoever_waits_and_the_command_says_what_was_amiss(fleet, tmp_path):
    base, rover, stick = fleet["base"].start(), fleet["rover"].start(), tmp_path / "stick"
    base.client.put("door", "open")
    task = base.client.send("rover", "task", "go")

    async def carry_at_rover():
        async with AsyncClient(rover.home) as client:
            return await client.carry(stick)

    with ThreadPoolExecutor() as pool:
        feeds = rover.client.mail(30), rover.client.watch("door", 30), rover.client.watch_all("", 30)
        arrivals = [pool.submit(next, feed) for feed in feeds]
        outcome = pool.submit(base.client.wait, task, timeout=30)
        assert json.loads(base.cli("carry", stick, "--json").stdout)["given"]["mail"] == 1
        assert asyncio.run(carry_at_rover())["taken"]["mail"] == 1
        assert [arrival.result().text for arrival in arrivals] == ["go", "open", "open"]
        next((stick / NAME).glob("*.idx")).write_text("")
        result = base.cli("carry", stick, check=False)
        assert outcome.result().outcome == "delivered"
    assert (result.returncode, result.stdout) == (3, "took 1 receipt\ngave nothing\n")
    assert "changed, missing or cut short: 1." in result.stderr


def test_untimed_mail_says_so_to_a_program_and_a_person(fleet, tmp_path, monkeypatch):
    base, rover = fleet
    base.client.send("rover", "task", "go")
    monkeypatch.setattr("tines.service.clock.time.time_ns", lambda: 0)
    base.client.carry(tmp_path / "stick")
    monkeypatch.undo()
    assert rover.client.carry(tmp_path / "stick")["untimed"] == 1
    assert rover.client.inbox()[0].to_json()["untimed"] and rover.client.get()[0].untimed
    assert rover.cli("inbox").stdout.endswith("  untimed\n")


def test_a_stick_that_hangs_holds_up_no_service_and_a_killed_service_does_not_end_the_carry(
    fleet, tmp_path, monkeypatch
):
    base, rover, stick = fleet["base"], fleet["rover"].start(), tmp_path / "stick"
    base.client.put("door", "open")
    task = base.client.send("rover", "task", "go")
    base.client.carry(stick)
    hangs, goes_on, write = threading.Event(), threading.Event(), Folder.write
    monkeypatch.setattr(Folder, "write", lambda *a: (hangs.set(), goes_on.wait(30), write(*a)))
    with ThreadPoolExecutor() as pool:
        report = pool.submit(rover.client.carry, stick)
        assert hangs.wait(30) and rover.inbox() == ["go"]
        rover.kill()
        goes_on.set()
        assert report.result()["given"]["receipts"] == 1
    base.client.carry(stick)
    assert base.client.outcome(task).outcome == "delivered" and rover.values("door") == {"door": "open"}


def test_a_command_that_is_killed_as_it_writes_loses_nothing(fleet, tmp_path):
    (base, rover), stick = fleet, tmp_path / "stick"
    base.client.put_many((f"soil/{n}", "wet") for n in range(2500))
    tasks = base.client.send_many(("rover", "task", str(n)) for n in range(50))
    for robot in base, rover:
        before = set(stick.glob(f"{NAME}/*"))
        with subprocess.Popen([*robot.command, "carry", stick, "--home", robot.home]) as command:
            wait_for(lambda before=before: set(stick.glob(f"{NAME}/*")) != before)
            command.kill()
        robot.client.carry(stick)
    assert not base.client.carry(stick)["damaged"] and len(os.listdir(stick / NAME)) <= 7
    assert rover.inbox() == list(map(str, range(50))) and len(rover.values("soil/")) == 2500
    assert base.client.outcome(tasks[-1]).outcome == "delivered"
