"""A real service on a small tmpfs. `make durability` runs these in a mount namespace of their own."""

import errno
import shutil
import subprocess

import pytest

from tests.service.harness import Fleet, wait_for
from tines.client import TinesError

pytestmark = pytest.mark.system


@pytest.fixture
def fleet(tmp_path):
    fleet = Fleet(tmp_path, "drone", "mule", "rover")
    home = fleet["mule"].home
    joined = home.rename(tmp_path / "joined")
    home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", home], check=True)
    try:
        shutil.copytree(joined, home, dirs_exist_ok=True)
        with fleet:
            yield fleet
    finally:
        subprocess.run(["umount", home], check=True)


def fill(home):
    """Take all the room, with a file that can be deleted."""
    with pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        (home / "ballast").write_bytes(bytes(5_000_000))
    return home / "ballast"


def test_a_full_disk_refuses_and_acks_nothing_and_then_recovers_unaided(fleet):
    drone = fleet["drone"].start()
    mule = fleet["mule"].start(drone)
    before = drone.client.send("mule", "task", "before")
    wait_for(lambda: drone.states()[before] == "closed")
    ballast = fill(mule.home)

    refusal = mule.cli("send", "rover", "task", "refused", check=False)
    assert refusal.returncode == 1
    assert "disk" in refusal.stderr and "is full" in refusal.stderr and "Traceback" not in refusal.stderr
    for request in (lambda: mule.client.put("door", "refused"), lambda: mule.client.done(before)):
        with pytest.raises(TinesError) as error:
            request()
        assert error.value.code == "full"

    to_mule, to_rover = drone.client.send_many([("mule", "task", "during"), ("rover", "task", "during")])
    drone.client.put("door", "open")
    wait_for(lambda: mule.drops().get("refused", 0) >= 6)
    assert [drone.states()[mail] for mail in (to_mule, to_rover)] == ["carried", "carried"]
    assert [mail.text for mail in mule.client.inbox()] == ["before"]
    assert "is full" in mule.cli("status").stdout
    wait_for(lambda: "its disk is full" in drone.cli("status", "--fleet").stdout)

    ballast.unlink()
    wait_for(lambda: [drone.states()[mail] for mail in (to_mule, to_rover)] == ["closed", "released"], 90)
    wait_for(lambda: mule.values("door") == {"door": "open"}, 90)
    after = mule.client.send("rover", "task", "after")
    assert mule.process.poll() is None
    mule.kill()
    states = mule.states()
    assert states.pop(after) in ("carried", "released")
    assert states == {before: "inbox", to_mule: "inbox", to_rover: "carried"}


def test_a_store_that_fills_the_disk_itself_keeps_all_that_it_accepted(fleet):
    mule = fleet["mule"].start()
    results = mule.client.send_many(("rover", "task", f"{n:1000}") for n in range(4000))
    accepted = {result for result in results if isinstance(result, str)}
    assert accepted
    assert {result.code for result in results if isinstance(result, TinesError)} == {"full"}
    mule.kill()
    assert mule.states().keys() == accepted


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_service_starts_on_a_full_disk_and_hands_on_what_it_holds(fleet, end):
    mule, rover = fleet["mule"].start(), fleet["rover"].start()
    mule.client.send("rover", "task", "held")
    getattr(mule, end)()
    ballast = fill(mule.home)
    assert "mule -> rover" in mule.cli("status").stdout
    mule.start(rover)
    wait_for(rover.client.inbox)
    ballast.unlink()
    mule.client.send("rover", "task", "after")
    wait_for(lambda: [mail.text for mail in rover.client.inbox()] == ["held", "after"])
