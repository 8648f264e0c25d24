"""Mail that expires in the inbox is logged, counted once, and told from mail that was done."""

import pytest

from tests.robot.rig import HOUR, MINUTE, meet, run
from tests.service.expect import refused
from tines import StoreError
from tines.service.store import DiskStore

DAY = 24 * HOUR


@pytest.fixture
def unread(drone, rover):
    """The id of an hour's mail in the rover's inbox."""
    mail = drone.start().send("rover", "task", "1h")
    meet(drone, rover.start())
    assert rover.inbox() == ["task"]
    return mail


def expired(rig):
    return rig.ask("status")["expired_unread"]


def fate(rig, mail):
    message = rig.ask("message", id=mail)
    return message["expired_unread"], message["why"].partition(":")[0]


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if "unread" in record.getMessage()]


def test_it_is_logged_counted_and_told_from_what_was_done(drone, rover, unread, caplog):
    done = rover.send("rover", "other", "1h")
    rover.ask("done", id=done)
    drone.send("mule", "only carried", "1h")
    assert expired(rover) == {"count": 0, "latest": []}
    run(HOUR + MINUTE, drone, rover)
    latest = {"id": unread, "sender": "drone", "topic": "task", "ago_ms": MINUTE + 4999}
    assert expired(rover) == {"count": 1, "latest": [latest]} and expired(drone)["count"] == 0
    assert (fate(rover, unread), fate(rover, done)) == ((True, "expired unread"), (False, "done"))
    (warning,) = warnings(caplog)
    assert unread in warning and "from drone" in warning


def test_the_sender_does_not_say_that_it_was_read(drone, unread):
    assert drone.ask("message", id=unread)["why"] == "reached rover's inbox, where it may not have been read"


@pytest.mark.parametrize("first", ["the service", "a command"])
@pytest.mark.parametrize("off_ms", [2 * HOUR, 30 * DAY])
def test_it_counts_once_when_it_expired_while_the_service_was_down(rover, unread, caplog, first, off_ms):
    rover.kill()
    rover.skip(off_ms)
    if first == "the service":
        rover.start().kill()
    else:
        rover.values()
    assert len(warnings(caplog)) == 1
    assert expired(rover)["count"] == expired(rover.start())["count"] == 1
    assert len(warnings(caplog)) == 1


def test_the_first_status_after_it_expired_shows_it(rover, unread):
    rover.kill()
    rover.skip(2 * HOUR)
    assert expired(rover)["count"] == 1


@pytest.mark.parametrize("request_", [{"op": "put", "topic": "a", "value": "b"}, {"op": "status"}])
def test_a_kill_before_the_next_step_neither_loses_nor_repeats_it(rover, unread, request_):
    rover.skip(2 * HOUR)
    rover.robot.answer([request_])  # A put purges and flushes, and a status only purges.
    rover.kill()
    assert expired(rover.start())["count"] == 1 and fate(rover, unread)[0]


def test_a_flush_that_fails_does_not_count_it_twice(rover, unread, caplog, monkeypatch):
    def fail_once(now):
        monkeypatch.undo()
        rover.store._db._connection.rollback()
        rover.store._roll_back()
        raise StoreError("the disk failed")

    rover.skip(2 * HOUR)
    monkeypatch.setattr(rover.store, "flush", fail_once)
    run(5 * MINUTE, rover)
    assert expired(rover)["count"] == len(warnings(caplog)) == 1


def test_a_flood_is_all_counted_and_logged_in_few_lines(rover, caplog):
    rover.start()
    sent = [rover.send("rover", "task", f"{n}s") for n in range(1, 51)]
    run(2 * MINUTE, rover)
    assert expired(rover)["count"] == 50 and [mail["id"] for mail in expired(rover)["latest"]] == sent[-10:]
    assert [warning.split()[0] for warning in warnings(caplog)] == ["1", "49"]


def test_its_mark_goes_with_its_stub(rover, unread):
    for ms in (2 * HOUR, 8 * DAY):
        rover.skip(ms)
        assert expired(rover)["count"] == 1
    assert rover.store.note_keys("unread/") == []
    with refused("not_found"):
        rover.ask("message", id=unread)


def test_what_expired_under_an_earlier_release_is_not_called_done(rover, unread):
    rover.skip(2 * HOUR)
    rover.stop()
    with DiskStore(rover.path) as store:
        for key in store.note_keys("unread"):
            store.set_note(key, None)
        store.flush(0)
    assert fate(rover.start(), unread) == (False, "it arrived here, and has expired")
