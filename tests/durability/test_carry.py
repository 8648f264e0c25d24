"""`tines carry` with a stick and a home on small tmpfs, which fill up or turn read-only."""

import subprocess

import pytest

from tests.durability.test_full_disk import fill, fleet

pytestmark = pytest.mark.system
__all__ = ["fleet"]


@pytest.fixture
def stick(tmp_path):
    (path := tmp_path / "stick").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", path], check=True)
    yield path
    subprocess.run(["umount", path], check=True)


def remount(path, options):
    subprocess.run(["mount", "-o", f"remount,{options}", path], check=True)


def test_a_full_stick_and_a_read_only_one(fleet, stick):
    drone, rover = fleet["drone"], fleet["rover"]
    drone.client.put_many((f"soil/{n}", "x" * 1000) for n in range(400))
    task = drone.client.send("rover", "task", "go")
    result = drone.cli("carry", stick, check=False)
    assert result.returncode == 3 and "is full" in result.stderr and "1 message" in result.stdout

    remount(stick, "ro")
    report = rover.client.carry(stick)
    assert report["read_only"] and 100 < report["taken"]["facts"] < 400 and rover.inbox() == ["go"]
    remount(stick, "rw")
    fill(stick)
    assert rover.client.carry(stick)["given"]["receipts"] == 1
    remount(stick, "size=2m")
    report = drone.client.carry(stick)
    assert not (report["damaged"] or report["full"]) and drone.client.outcome(task).arrived
    rover.client.carry(stick)
    assert len(rover.values("soil/")) == 400


@pytest.mark.parametrize("is_up", [True, False])
def test_a_robot_whose_disk_is_full_leaves_its_mail_on_the_stick_and_still_gives(fleet, stick, is_up):
    drone, mule = fleet["drone"], fleet["mule"].start()
    task = drone.client.send("mule", "task", "x" * 900)
    drone.client.carry(stick)
    mule.client.send("drone", "news", "held")
    mule.client.put("door", "open")
    if not is_up:
        mule.stop()
    ballast = fill(mule.home)
    report = mule.client.carry(stick)
    assert (report["no_room"], report["given"]["mail"], report["given"]["receipts"]) == (1, 1, 0)
    drone.client.carry(stick)
    assert drone.inbox() == ["held"] and drone.values("door") and not drone.client.outcome(task).arrived
    ballast.unlink()
    assert mule.client.carry(stick)["taken"]["mail"] == 1
