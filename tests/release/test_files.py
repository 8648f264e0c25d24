"""Files beside robots of 1.0, which are sent none."""

import pytest

from tests.release.harness import NEW, OLD, MixedFleet
from tests.release.test_outcomes import has_heard_of_keys
from tests.service.files import MB, make_file, saved
from tests.service.harness import wait_for

pytestmark = pytest.mark.system


@pytest.mark.parametrize("version", [OLD, NEW], ids=["1.0", "now"])
def test_a_small_file_reaches_1_0_as_a_value_and_a_large_one_is_refused(tmp_path, version):
    with MixedFleet(tmp_path, drone=version, rover=OLD) as fleet:
        drone, rover = fleet
        rover.start(drone.start())
        refusal = drone.cli("send", "rover", "map", "--file", make_file(tmp_path / "map", MB), check=False)
        assert refusal.returncode == 1
        assert ("over the limit of 1024" if version is OLD else "keys") in refusal.stderr
        drone.cli("send", "rover", "tile", "--file", make_file(tmp_path / "tile", 1024))
        assert [mail.value for mail in wait_for(rover.client.inbox)] == [(tmp_path / "tile").read_bytes()]


def test_a_1_0_robot_is_no_recipient_and_is_given_nothing_to_carry(tmp_path):
    with MixedFleet(tmp_path, drone=NEW, mule=OLD, rover=NEW) as fleet:
        drone, mule, rover = fleet
        fleet.upgrade()
        drone.take_keys().start(mule.start())
        rover.take_keys().start(mule)
        wait_for(lambda: has_heard_of_keys(drone, rover) and has_heard_of_keys(rover, drone))
        rover.stop()

        path = make_file(tmp_path / "map", MB)
        result = drone.cli("send", "mule,rover", "map", "--file", path, check=False)
        assert result.returncode == 1 and "not sent to mule" in result.stderr and "1.0" in result.stderr
        file, to = result.stdout.split()
        task = drone.client.send("rover", "task", "after the map")
        wait_for(lambda: task in mule.states())
        wait_for(mule.is_asleep)
        assert to == "rover" and list(mule.states()) == [task] and mule.drops() == {}
        assert drone.states()[file] == "carried"

        rover.start(drone)
        assert drone.client.wait(file, timeout=30).arrived and saved(rover, file) == path.read_bytes()


def test_a_service_that_still_runs_1_0_is_named_as_the_cause(tmp_path):
    with MixedFleet(tmp_path, drone=OLD, rover=OLD) as fleet:
        drone = fleet["drone"].start().become(NEW)
        path = make_file(tmp_path / "map", MB)
        for command in (["send", "rover", "map", "--file", path], ["save", "ffff", tmp_path / "copy"]):
            assert "still runs tines 1.0" in drone.cli(*command, check=False).stderr
        drone.cli("send", "rover", "tile", "--file", make_file(path, 1024))
        assert (
            "the inbox is empty" in drone.cli("inbox").stderr
            and "drone -> rover" in drone.cli("status").stdout
        )
