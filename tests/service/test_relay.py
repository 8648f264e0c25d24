"""The main job: a tasking is carried between robots that have not met."""

import pytest

from tests.service.harness import wait_for


def test_status_follows_a_tasking_from_drone_to_mule_to_rover(drone, mule, rover):
    def why():
        return drone.client.message(task)["why"]

    task = drone.client.send("ROVER", "task", "inspect", "2h")
    assert why() == "waiting for `tines run`"
    drone.start()
    assert why().startswith("waiting to meet rover")
    mule.start(drone)
    wait_for(lambda: why().startswith("mule took custody"))
    assert (mule.inbox(), mule.values()) == ([], {})

    assert drone.stop() == 0
    down = drone.client.status()
    assert not down["running"] and down["links"][0]["down"] == "the service is not running"
    assert [(peer["name"], peer["in_contact"]) for peer in down["peers"]] == [("mule", False)]
    (held,) = down["mail"]
    assert (held["state"], held["taken_by"], held["to"], held["topic"]) == (
        "released",
        "mule",
        "rover",
        "task",
    )
    assert 7_000_000 < held["remaining_ms"] < 7_200_000

    rover.start(mule)
    (mail,) = wait_for(rover.client.inbox)
    assert (mail.id, mail.sender, mail.text) == (task, "drone", "inspect")
    wait_for(lambda: mule.client.message(task[:8])["why"].startswith("reached rover's inbox"))
    rover.client.done(mail)
    drone.start(rover)
    wait_for(lambda: why() == "reached rover, and was done")
    assert rover.inbox() == [] and rover.client.message(task)["why"] == "done"


@pytest.mark.slow
def test_the_longest_message_reaches_a_watcher_and_a_reader_once_and_no_carrier(drone, mule, rover):
    topic, value = "plan/" + "t" * 59, "".join(f"{number:04}" for number in range(256))
    drone.client.send("rover", topic, value, "2h")
    mule.start(drone)
    drone.start()
    wait_for(lambda: list(drone.states().values()) == ["released"])
    drone.stop()
    mule.kill()
    assert not any(
        b"plan/ttt" in file.read_bytes() or b"02540255" in file.read_bytes()
        for file in mule.home.glob("store*")
    )
    rover.start(mule)
    rover.client.put("plan/a", "first")
    watch = rover.client.watch("plan/", timeout=30)
    assert next(watch).text == "first"
    mule.start()
    seen, mail = next(watch), next(rover.client.mail(timeout=30))
    assert (
        (seen.topic, seen.text, seen.id)
        == (mail.topic, mail.text, mail.id)
        == (topic, value, *drone.states())
    )
    rover.client.put("plan/a", "last")
    assert next(watch).text == "last" and rover.inbox() == [value]
