"""A home that 1.0 made and filled opens whole in this version."""

import json
import shutil
from contextlib import closing

import pytest

from tests.release.harness import NEW, OLD, MixedFleet, planted
from tests.service.harness import wait_for
from tests.service.test_socket import Raw

pytestmark = pytest.mark.system

SENT_ONCE = {"op": "send", "to": "rover", "topic": "task", "value": "carried", "lifetime_ms": 7_200_000}
# These change with the time, the place or the wording, even under one version.
PASSING = {"age_ms", "remaining_ms", "last_seen_ms", "why", "meaning", "home", "disk", "clock", "down"}


def send_once(robot):
    with closing(Raw(robot)) as socket:
        return socket.ask(SENT_ONCE | {"token": "once", "retry": True})["id"]


def fill(fleet):
    """Give the mule facts, mail in every state, a member that it learned of, and flags to remember."""
    mule, scout = fleet["mule"], fleet.add("scout", OLD)
    mule.configure(max_mail=500)
    scout.start(mule.start(args=["--max-facts", "5000"]))
    scout.client.put_many((f"door/{n}", "open") for n in range(300))
    wait_for(lambda: "scout" in mule.client.status()["members"] and len(mule.values("door/")) == 300)

    scout.client.send_many([("mule", "task", "unread"), ("mule", "task", "done")], "2h")
    mule.client.done(*wait_for(lambda: [mail for mail in mule.client.inbox() if mail.text == "done"]))
    to = ("rover", "rover", "scout")
    released, given_up, delivered = mule.client.send_many((name, "task", "handed on") for name in to)
    handed_on = {released: "released", given_up: "released", delivered: "closed"}
    wait_for(lambda: len(states := mule.states()) == 5 and handed_on.items() <= states.items())
    mule.client.done(given_up)
    scout.stop()
    wait_for(lambda: not mule.in_contact())

    carried = send_once(mule)
    mule.client.put_many([("battery", "90"), ("battery", "80"), (b"map/\xff", bytes(range(256)) * 4)])
    assert set(mule.states().values()) == {"carried", "released", "inbox", "closed"}
    return carried


def shown(robot, home):
    """All that a robot's commands show of a home."""
    facts = [json.loads(line) for line in robot.cli("export", "--home", home).stdout.splitlines()]
    return {"facts": facts} | {name: robot.ask(name, "--home", home) for name in ("get", "inbox", "status")}


def assert_kept(old, new, where="home"):
    """Everything in `old` is in `new`, whose objects may have more fields."""
    if isinstance(old, dict):
        # 1.0 forgot that it had written its closed mail. The record of what was sent knows.
        learnt = {"sender"} if "outcome" in new and old["sender"] is None else set()
        for key in old.keys() - PASSING - learnt:
            assert_kept(old[key], new[key], f"{where}.{key}")
        if old.get("age_ms") is not None:
            assert 0 <= new["age_ms"] - old["age_ms"] < 240_000, f"{where} has changed its age"
    elif isinstance(old, list):
        assert len(new) == len(old), f"{where} has changed"
        for pair in zip(old, new, strict=True):
            assert_kept(*pair, where)
    else:
        assert new == old, f"{where} has changed"


def upgrade(root, end, version):
    with MixedFleet(root, mule=OLD, rover=OLD) as fleet:
        mule, rover = fleet
        carried = fill(fleet)
        getattr(mule, end)()
        assert (mule.home / "store.db-wal").exists() == (end == "kill")
        # 1.0 reads a copy, so that this version is the first to open what was left.
        copy = shutil.copytree(mule.home, root / "copy", ignore=shutil.ignore_patterns("*.sock"))
        before = shown(mule, copy)
        assert len(before["facts"]) == 303 and before["status"]["quotas"]["facts"]["limit"] == 5000
        assert before["status"]["forwarding"] == "custody"
        before["status"]["forwarding"] = "spread"  # It was never set, so it follows the default.
        assert_kept(before, shown(mule.become(version), mule.home))

        assert send_once(mule.start()) == carried
        mule.client.put("battery", "70")
        _, last_old, first_new = mule.client.export("battery")
        assert first_new.text == "70" and last_old.seq < first_new.seq < last_old.seq + 2**24
        rover.start(mule)
        wait_for(lambda: sorted(rover.inbox()) == ["carried", "handed on"])
        wait_for(lambda: rover.values("battery") == {"battery": "70"} and len(rover.values("door/")) == 300)
        wait_for(lambda: "scout" in rover.client.status()["members"])
        assert mule.inbox() == ["unread"]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_shows_all_that_1_0_showed_and_carries_on(tmp_path, end):
    upgrade(tmp_path, end, NEW)


def test_a_home_that_was_only_joined_runs_and_takes_a_new_key(tmp_path):
    with MixedFleet(tmp_path, mule=OLD, rover=OLD) as fleet:
        mule, rover = fleet
        mule.become(NEW).start().client.send("rover", "task", "inspect")
        mule.cli("fleet", "add", fleet.folder, "scout")
        mule.cli("fleet", "rekey", fleet.folder)
        rover.cli("fleet", "add", fleet.folder, "crane")  # 1.0 still reads the folder too.
        for robot in fleet:
            robot.cli("join", robot.invite)
        assert wait_for(rover.start(mule).inbox) == ["inspect"]
        assert rover.client.status()["key_generation"] == 2


@pytest.mark.parametrize(
    "bug",
    [
        "Path(store + '-wal').unlink(missing_ok=True)",
        "connect(store).executescript(\"DELETE FROM meta WHERE key LIKE '%/took/%'\").connection.close()",
    ],
    ids=["the log is lost", "a kind of note is lost"],
)
def test_a_loss_is_caught(tmp_path, bug):
    setting = f"from pathlib import Path; from sqlite3 import connect; store = '{tmp_path}/mule/store.db'"
    with pytest.raises(AssertionError, match="has changed"):
        upgrade(tmp_path, "kill", planted(f"{setting}\n{bug}"))
