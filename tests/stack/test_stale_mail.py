"""A carrier says that an old message is young."""

import pytest

from tests.stack.fleet import Fleet
from tests.stack.forgeries import drops, say, stored
from tines.core import wire
from tines.robot.identity.witnesses import _thinned, _Witness

MINUTE, DAY = 60_000, 86_400_000


@pytest.fixture
def barn():
    with Fleet("base", "mule", "rover", calls={"base": ["udp:mule", "udp:rover"]}) as fleet:
        fleet.watchers.clear()  # They take every age to be honest.
        fleet["rover"].reads_mail = False
        yield fleet


def meet(fleet, ms=5000):
    fleet.connect("base", "rover")
    fleet.run(ms)
    fleet.part()


def replay(fleet, mail):
    """The mule gives it to the base, as if it had just been sent."""
    fleet["base"].reads_mail = False
    fleet.connect("base", "mule")
    say(fleet["mule"], "base", wire.Obs(fleet.node_id("mule"), mail.with_age(0)))
    return [item["value"] for item in fleet["base"].pages("inbox")]


def kept_back(rover):
    mail = stored(rover, rover.send("base", "pump", "start", lifetime_ms=10 * MINUTE))
    rover.robot.node.done(mail.id, rover.machine.now())  # A program's `done` would cancel it.
    return mail


@pytest.mark.parametrize("loses_power", [False, True])
def test_a_message_that_was_done_is_not_shown_again_once_its_stub_has_gone(barn, loses_power):
    base, _, rover = barn
    mail = stored(rover, rover.send("base", "pump", "start", lifetime_ms=MINUTE))
    barn.connect("base", "rover")
    barn.run_until(lambda: base.store.knows(mail.id), within_ms=5000, every_ms=1)
    barn.part()
    base.read_mail()
    if loses_power:
        base.cut_power()
        base.start()
    assert base.store.knows(mail.id)
    barn.sleep(8 * DAY)
    barn.run(100)
    assert not base.store.knows(mail.id)
    assert replay(barn, mail) == [] and drops(base)["stale_mail"] == 1


@pytest.mark.parametrize("days", [8, 40, 61])
def test_nor_is_one_with_a_long_life_that_first_came_as_nearly_expired(barn, days):
    base, mule, rover = barn
    base.reads_mail = False
    mail = stored(rover, rover.send("base", "pump", "start", lifetime_ms=30 * DAY))
    rover.call("done", id=mail.id.hex())
    barn.connect("base", "mule")
    say(mule, "base", wire.Obs(barn.node_id("mule"), mail.with_age(30 * DAY - MINUTE)))
    base.call("done", id=mail.id.hex())
    barn.sleep(days * DAY)
    barn.run(100)
    assert base.store.knows(mail.id) == (days < 60) and replay(barn, mail) == []


@pytest.mark.parametrize(("held_ms", "shown"), [(9 * MINUTE, ["start"]), (11 * MINUTE, [])])
def test_a_later_fact_of_its_sender_bounds_how_long_a_message_can_be_held_back(barn, held_ms, shown):
    mail = kept_back(barn["rover"])
    barn["rover"].put("pose", "row 7")
    meet(barn)
    barn.sleep(held_ms)
    assert replay(barn, mail) == shown


def test_an_earlier_fact_says_nothing_of_a_message(barn):
    barn["rover"].put("pose", "row 7")
    meet(barn)
    barn.sleep(DAY)
    assert replay(barn, kept_back(barn["rover"])) == ["start"]


def test_a_wrong_clock_at_the_recipient_stops_no_mail(barn):
    base, _, rover = barn
    mail = kept_back(rover)
    rover.put("pose", "row 7")
    meet(barn)
    base.machine.synchronised, base.machine.wall_error_ms = True, 300 * DAY
    barn.run(MINUTE)
    assert replay(barn, mail) == ["start"]


def test_a_sender_that_is_restored_from_a_disk_image_still_gets_through(barn):
    _, _, rover = barn
    rover.put("pose", "row 1")
    rover.stop()
    image, stamp = rover.backup(), rover.machine.copy_stamp()
    rover.start()
    for row in range(5):
        latest = stored(rover, rover.put("pose", f"row {row}"))
    meet(barn)
    barn.sleep(DAY)
    rover.stop()
    rover._write_files(image)
    rover.machine.copy_stamp = lambda: stamp
    rover.start()
    mail = kept_back(rover)
    assert mail.seq >> 32 == latest.seq >> 32 and mail.seq < latest.seq
    assert replay(barn, mail) == ["start"]


def test_a_year_of_witnesses_takes_little_room_and_loosens_the_bound_by_half_at_most():
    run, times = [], [n * n * 1000 for n in range(5600)]
    for seq, now in enumerate(times):
        run = _thinned([*run, _Witness(seq, 0, now)], now)
    assert len(run) < 40
    for seq, since in enumerate(times):
        known_ms = now - next(one.since for one in run if one.seq >= seq)
        assert 2 * (now - since) <= 3 * known_ms
