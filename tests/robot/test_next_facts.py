"""What a logger is given, and what its cursor is good for."""

import shutil

import pytest

from tests.robot.rig import meet, run, settle
from tests.robot.test_history import fact, hold
from tests.service.expect import refused
from tines.robot import views


def read(rig, after=None, prefix=""):
    return rig.ask("next_facts", after=after, prefix=prefix)


def values(reply):
    return [item["value"] for item in reply["items"]]


def test_each_cursor_carries_on_past_its_fact_with_the_service_up_or_down(drone):
    drone.start().put("b", "1")
    drone.put("a", "2")
    drone.ask("delete", topic="b")
    drone.send("drone", "mail is no fact")
    first = read(drone)
    assert values(first) == ["1", "2", ""] and first["items"][2]["deleted"]
    drone.stop()
    assert values(read(drone, first["items"][0]["cursor"])) == ["2", ""]
    assert read(drone.start(), first["cursor"])["items"] == []


def test_a_fact_is_not_given_before_it_is_on_disk(drone):
    cursor = read(drone.start())["cursor"]
    drone.store.insert(fact(1, 1, value=b"heard"), drone.now())
    assert drone.robot.views.next_facts(b"", cursor) == {
        "items": [],
        "cursor": cursor,
        "missed": 0,
        "more": False,
    }
    drone.store.flush(drone.now())
    assert values(read(drone, cursor)) == ["heard"]


def test_a_waiting_logger_brings_the_flush_of_what_was_heard_forward(drone, rover):
    meet(drone.start(), rover.start(), 15_000)
    for value in "12":
        rover.put("soil", value)
        run(500, drone, rover)
    assert values(drone.robot.views.next_facts(b"soil", "")) != ["1", "2"]
    drone.robot.hasten_flush()
    settle(drone)
    assert values(drone.robot.views.next_facts(b"soil", "")) == ["1", "2"]


def test_a_prefix_is_searched_for_a_bounded_way_at_a_time(drone, monkeypatch):
    monkeypatch.setattr(views, "_MOST_SCANNED", 10)
    reply = read(drone.start())
    hold(drone, [*(fact(1, n) for n in range(25)), fact(1, 25, topic=b"soil", value=b"6.5")])
    replies = [reply := read(drone, reply["cursor"], "soil") for _ in range(3)]
    assert [(values(one), one["more"]) for one in replies] == [([], True), ([], True), (["6.5"], False)]


def test_what_was_dropped_before_it_was_read_is_counted_once(drone):
    cursor = read(drone.start())["cursor"]
    hold(drone, facts := [fact(1, n, value=b"%d" % n) for n in range(6)])
    for gone in (0, 2, 3, 5):
        drone.store.remove(facts[gone].id)
    drone.store.flush(drone.now())
    reply = read(drone, cursor)
    assert (values(reply), reply["missed"]) == (["1", "4"], 4)
    assert read(drone, reply["cursor"])["missed"] == 0


def restored_after_more_was_read(rig, *, noticed):
    rig.synchronised = True  # Or its stamps would be provisional, and a restore writes such facts again.
    rig.start().put("t", "before the backup")
    rig.stop()
    backup, stamp = shutil.copy(rig.path, rig.path.with_suffix(".backup")), rig._stamp
    rig.start().put("t", "lost")
    cursor = read(rig)["cursor"]
    rig.stop()
    shutil.copy(backup, rig.path)
    rig._stamp = rig._stamp if noticed else stamp
    rig.start()
    return cursor


def test_a_cursor_outlasts_a_restored_backup(drone):
    cursor = restored_after_more_was_read(drone, noticed=True)
    drone.put("t", "after")
    assert values(read(drone, cursor)) == ["after"]


@pytest.mark.parametrize("puts", [0, 3])
def test_a_card_restored_from_an_image_does_not_skip_facts_in_silence(drone, puts):
    cursor = restored_after_more_was_read(drone, noticed=False)
    for _ in range(puts):
        drone.put("t", "after")
    with refused("invalid", "disk image"):
        read(drone, cursor)


def test_a_foreign_or_spoilt_cursor_is_refused(drone, rover):
    cursor = read(drone.start())["cursor"]
    with refused("invalid", "another robot's store.*Leave the cursor out"):
        read(rover.start(), cursor)
    for spoilt in (cursor[:-1], "c2" + cursor[2:], cursor.replace("-", "-0", 2), "null", "0"):
        with refused("invalid", "is not a cursor"):
            read(drone, spoilt)
