"""Files between real services that are killed, or whose disks are full."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest

from tests.service.files import MB, digest, make_file
from tests.service.harness import Fleet, wait_for

pytestmark = pytest.mark.system

SIZE = 20 * MB


@pytest.fixture
def mount():
    def mount(folder, size):
        """Move a folder onto a small disk."""
        before = folder.rename(folder.with_suffix(".before"))
        folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", folder], check=True)
        mounts.callback(subprocess.run, ["umount", folder], check=True)
        shutil.copytree(before, folder, dirs_exist_ok=True)

    with ExitStack() as mounts:
        yield mount


@pytest.fixture
def fleet(tmp_path, mount):
    with Fleet(tmp_path, "drone", "mule", "rover") as fleet:
        fleet.map = make_file(tmp_path / "map.bin", SIZE)
        yield fleet


def fill(folder):
    """Take all the room, with a file that can be deleted."""
    with pytest.raises(OSError, match="No space"), (folder / "ballast").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(MB))
    return folder / "ballast"


def check_arrival(fleet, file):
    rover, copy = fleet["rover"], fleet.root / "copy.bin"
    assert [mail.id for mail in wait_for(rover.client.inbox, 120)] == [file]
    rover.cli("save", file, copy)
    assert digest(copy) == digest(fleet.map)


def wait_until_it_has(robot, share):
    """By its disk, and often: loopback moves all of the file within a second."""
    deadline = time.monotonic() + 60
    while sum(path.stat().st_blocks for path in robot.home.glob("files/*")) * 512 < share * SIZE:
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_file_crosses_a_mule_though_each_robot_is_killed_in_the_middle_of_it(fleet):
    drone, mule, rover = fleet
    file = drone.client.send_file("rover", "map", fleet.map)
    mule.start(drone.start())
    for share, victim, peers in [(0.1, drone, []), (0.5, mule, [drone])]:
        wait_until_it_has(mule, share)
        victim.kill()
        assert file not in mule.states(), "the kill came too late"
        victim.start(*peers)
    wait_for(lambda: file in mule.states(), 60)
    drone.kill()

    rover.start(mule)
    for share, victim, peers in [(0.1, mule, []), (0.5, rover, [mule])]:
        wait_until_it_has(rover, share)
        victim.kill()
        shown = rover.cli("inbox")
        assert not shown.stdout and f'{file}  from drone  map  file "map.bin" of 20 MB' in shown.stderr
        assert "% is here" in rover.cli("status").stdout
        for command in (["save", file, "/dev/null"], ["status", file[:6]]):
            assert "of 20 MB is here" in rover.cli(*command, check=False).stderr
        victim.start(*peers)
    check_arrival(fleet, file)

    rover.client.done(file)
    drone.start(mule)
    assert drone.client.wait(file, "done", 60).outcome == "done"
    wait_for(lambda: [robot.used("files") for robot in fleet] == [0, 0, 0])


def test_a_sender_whose_disk_is_full_says_so_and_keeps_nothing(fleet, mount):
    drone, _, rover = fleet
    mount(drone.home, 50 * MB)
    ballast = fill(drone.start().home)
    os.truncate(ballast, 40 * MB)
    for source, given in [(fleet.map, None), ("-", fleet.map.read_bytes())]:
        refusal = drone.cli("send", "rover", "map", "--file", source, input=given, text=False, check=False)
        assert refusal.returncode == 1 and b"disk" in refusal.stderr and b"Traceback" not in refusal.stderr
        assert list(drone.client.sent()) == [] and drone.used("files") == 0

    with pytest.raises(Exception, match="disk") as refusal:
        ballast.unlink()
        drone.client.send_file("rover", "map", fleet.map, on_progress=lambda *_: fill(drone.home))
    assert refusal.value.code == "full" and drone.used("files") == 0

    ballast.unlink()
    rover.start(drone)
    check_arrival(fleet, drone.client.send_file("rover", "map", fleet.map))


def test_a_recipient_without_room_says_so_and_still_takes_small_mail(fleet, mount):
    drone, _, rover = fleet
    mount(rover.home, 15 * MB)
    file = drone.client.send_file("rover", "map", fleet.map)
    rover.start(drone.start())
    assert drone.client.wait(drone.client.send("rover", "map", "small"), timeout=30).arrived
    wait_for(lambda: "waiting for room: from drone  file of 20 MB" in rover.cli("inbox").stderr)
    assert "Files that wait for room" in rover.cli("status").stdout
    wait_for(lambda: "room" in drone.client.outcome(file).why)


def test_saving_to_a_full_disk_says_so_and_leaves_it_as_it_was(fleet, mount):
    drone, _, rover = fleet
    (stick := fleet.root / "stick").mkdir()
    (stick / "map.bin").write_text("yesterday's")
    mount(stick, MB)
    rover.start(drone.start())
    file = drone.client.send_file("rover", "map", make_file(fleet.map, 2 * MB))
    wait_for(rover.client.inbox)
    refusal = rover.cli("save", file, stick / "map.bin", "--force", check=False)
    assert refusal.stderr == f"Error: cannot write {stick}/map.bin: that disk is full\n"
    assert os.listdir(stick) == ["map.bin"] and (stick / "map.bin").read_text() == "yesterday's"
    check_arrival(fleet, file)
