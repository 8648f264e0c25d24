"""What a sender is told of its mail."""

import pytest

from tests.sent.scenes import DAY, HOUR, SECOND, fleet_of, has_body, is_settled, meet, told, values
from tines.client import TinesError

LONG = "x" * 1024


@pytest.mark.parametrize("value", ["go", LONG], ids=["short", "long"])
def test_word_comes_back_by_another_carrier_and_clears_each_copy_that_it_passes(value):
    with fleet_of("base", "mule", "drone", "rover") as fleet:
        base, mule, drone, rover = fleet
        id = base.send("rover", "task", value)
        meet(fleet, "base", "mule")
        meet(fleet, "base", "drone")
        meet(fleet, "mule", "rover")
        assert told(base, id) == "pending" and has_body(base, id) and has_body(drone, id)
        meet(fleet, "rover", "drone")
        meet(fleet, "drone", "base")
        assert told(base, id) == "delivered" and not is_settled(base, id, "done")
        assert [one.name for one in (base, mule, drone) if one.store.counts().mail] == []

        rover.read_mail()
        meet(fleet, "rover", "mule")
        meet(fleet, "mule", "base")
        assert told(base, id, "outcome", "cannot_learn") == ("done", None) and is_settled(base, id, "done")


def test_expiry_with_no_word_says_that_it_may_have_arrived_and_a_late_receipt_corrects_it():
    with fleet_of("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        done, unread = (base.send("rover", topic, "go") for topic in "ab")
        meet(fleet, "base", "mule")
        stayed = base.send("rover", "c", "go", lifetime_ms=60 * SECOND)
        meet(fleet, "mule", "rover")
        rover.call("done", id=done)
        fleet.run(60 * SECOND)
        assert told(base, stayed, "outcome", "may_have_arrived") == ("expired", False)
        fleet.sleep(2 * HOUR)
        assert told(base, done, "outcome", "may_have_arrived", "remaining_ms") == ("expired", True, 0)
        assert is_settled(base, done, "done")
        meet(fleet, "base", "rover")
        assert told(base, done, "outcome", "may_have_arrived") == ("done", False)
        assert told(base, unread, "outcome", "expired_unread") == ("delivered", True)


def test_an_outcome_outlasts_its_mail_by_a_week():
    with fleet_of("base", "rover") as fleet:
        base = fleet["base"]
        id = base.send("rover", "task", "go")
        fleet.sleep(HOUR + 7 * DAY)
        message = base.call("message", id=id[:6])
        assert (message["outcome"], message["topic"], message["state"]) == ("expired", "task", "closed")
        fleet.sleep(2 * HOUR)
        assert base.pages("sent") == []
        with pytest.raises(TinesError, match="has forgotten it"):
            told(base, id)


def test_the_feed_gives_each_change_once_also_across_a_kill():
    with fleet_of("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        cursor = base.call("next_outcomes")["after"]

        def news():
            nonlocal cursor
            reply = base.call("next_outcomes", after=cursor)
            cursor = reply["after"]
            return [(item["id"], item["outcome"]) for item in reply["items"]]

        arrives, expires = base.send("rover", "a", "go"), base.send("mule", "a", "go", 100 * SECOND)
        assert news() == []
        meet(fleet, "base", "rover")
        assert (news(), news()) == ([(arrives, "delivered")], [])
        rover.read_mail()
        meet(fleet, "base", "rover")
        base.kill()
        base.start()
        version = base.robot.outcomes_version
        fleet.run(100 * SECOND)
        assert base.robot.outcomes_version != version, "a waiting client would sleep through the expiry"
        assert (news(), news()) == ([(arrives, "done"), (expires, "expired")], [])


def test_a_cursor_from_before_a_wipe_misses_nothing():
    with fleet_of("base", "rover") as fleet:
        base = fleet["base"]
        fleet.run(60 * SECOND)
        base.call("cancel", id=base.send("rover", "a", "go"))
        cursor = base.call("next_outcomes")["after"]
        base.wipe()
        base.start()
        id = base.call("cancel", id=base.send("rover", "a", "go"))["id"]
        assert [item["id"] for item in base.call("next_outcomes", after=cursor)["items"]] == [id]


def test_mail_to_oneself_has_every_outcome():
    with fleet_of("base", "rover") as fleet:
        base = fleet["base"]
        done, unread, withdrawn = (base.send("base", topic, topic, 60 * SECOND) for topic in "abc")
        urgent = base.send("base", "d", "d", urgent=True)
        assert values(base) == ["d", "a", "b", "c"] and told(base, urgent) == "delivered"
        base.call("done", id=done)
        unseen = base.send("base", "e", "e")
        assert [base.call("cancel", id=id)["cancel"] for id in (unseen, withdrawn)] == ["in_time", "too_late"]
        assert values(base) == ["d", "b"]
        fleet.run(61 * SECOND)
        assert [told(base, id, "outcome", "expired_unread") for id in (done, unread, withdrawn, unseen)] == [
            ("done", False),
            ("delivered", True),
            ("delivered", False),
            ("cancelled", False),
        ]


@pytest.mark.parametrize("sender", ["base", "rover"], ids=["its keeper", "another"])
def test_a_board_s_mail_is_delivered_when_the_board_has_it_and_is_never_done(sender):
    with fleet_of("base", "rover", boards={"probe": "base"}) as fleet:
        station = fleet[sender]
        (sent,) = station.call("send", to="probe", topic="led", value="on", lifetime_ms=HOUR)["sent"]
        assert "probe is a board" in sent["cannot_learn"]
        fleet.connect()
        fleet.run(3 * SECOND)
        assert told(station, sent["id"]) == "pending" and not is_settled(station, sent["id"], "delivered")
        assert is_settled(station, sent["id"], "done")
        probe = fleet.wire("probe", "base")
        fleet.run(5 * SECOND)
        assert probe.inbox() == [("led", "on")] and told(station, sent["id"]) == "delivered"


def test_plain_mail_is_delivered_only_by_its_recipient_s_own_ack():
    with fleet_of("base", "mule", "rover", signed=False) as fleet:
        base, _, rover = fleet
        id = base.send("rover", "task", "go")
        assert "tines fleet upgrade" in told(base, id, "cannot_learn")[0] and is_settled(base, id, "done")
        meet(fleet, "base", "mule")
        meet(fleet, "mule", "rover")
        meet(fleet, "base", "mule")
        assert values(rover) == ["go"] and told(base, id) == "pending"
        meet(fleet, "base", "rover")
        assert told(base, id) == "delivered" and base.call("cancel", id=id)["cancel"] == "too_late"


def test_a_recipient_without_keys_is_named_as_such():
    with fleet_of("base", "rover", signed=False) as fleet:
        fleet.upgrade()
        fleet["base"].join()
        id = fleet["base"].send("rover", "task", "go")
        assert "rover runs 1.0 or has no keys" in told(fleet["base"], id, "cannot_learn")[0]


def test_mail_for_a_robot_that_is_removed_says_what_is_known():
    with fleet_of("base", "mule", "rover") as fleet:
        base = fleet["base"]
        left = base.send("rover", "a", "go")
        meet(fleet, "base", "mule")
        stayed = base.send("rover", "b", "go")
        fleet.remove("rover")
        base.join()
        fleet.run(5 * SECOND)
        assert told(base, left, "outcome", "cannot_learn") == ("pending", "rover was removed from the fleet")
        assert is_settled(base, left, "delivered")
        assert told(base, stayed, "outcome", "cancel") == ("cancelled", None)
        assert len(base.pages("sent", to="rover")) == 2


def test_giving_up_a_copy_stops_only_mail_that_has_no_other():
    with fleet_of("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        left = base.send("rover", "task", "first")
        meet(fleet, "base", "mule")
        stayed = base.send("rover", "task", "second")
        base.send("rover", "task", "third")
        base.ask({"op": "done", "id": left}, {"op": "done", "id": stayed})
        assert (told(base, left), told(base, stayed)) == ("pending", "cancelled")
        assert told(base, left, "why")[0].startswith("given up here")
        meet(fleet, "mule", "rover")
        meet(fleet, "base", "rover")
        assert values(rover) == ["first", "third"] and told(base, left) == "delivered"


def test_downtime_that_network_time_measured_ends_a_life_and_can_be_taken_back():
    with fleet_of("base", "rover", synchronised=True) as fleet:
        base = fleet["base"]
        cursor, id = base.call("next_outcomes")["after"], base.send("rover", "task", "go")
        base.stop()
        base.cut_power()
        base.machine.wall_error_ms = DAY
        base.start()
        feed = base.call("next_outcomes", after=cursor)
        assert [(one["outcome"], one["may_have_arrived"]) for one in feed["items"]] == [("expired", True)]
        base.machine.wall_error_ms = 0
        fleet.run(40 * SECOND)
        assert [one["outcome"] for one in base.call("next_outcomes", after=feed["after"])["items"]] == [
            "pending"
        ]
        meet(fleet, "base", "rover")
        assert told(base, id) == "delivered"


def test_a_real_time_clock_alone_withholds_mail_and_decides_no_outcome():
    with fleet_of("base", "rover") as fleet:
        base = fleet["base"]
        base.machine.has_rtc = True
        id = base.send("rover", "task", "go")
        base.stop()
        base.cut_power()
        base.machine.wall_error_ms = DAY
        base.start()
        outcome, why = told(base, id, "outcome", "why")
        assert outcome == "pending" and why.startswith("withheld")
