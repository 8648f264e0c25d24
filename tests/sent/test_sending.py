"""Several recipients, requests that are tried again, and the bounds of the record."""

from itertools import pairwise

import pytest

from tests.sent.scenes import HOUR, SECOND, fleet_of, meet, told, values
from tests.spread.scenes import send_many
from tests.stack.meetings import write
from tests.stack.network import Path
from tines.client import TinesError
from tines.robot.sent import ledger
from tines.robot.settings import RobotSettings

STOP = {"topic": "stop", "value": "now", "lifetime_ms": HOUR}


@pytest.fixture
def fleet():
    with fleet_of("base", "mule", "rover", boards={"probe": "rover"}) as fleet:
        yield fleet


def test_each_recipient_gets_one_message_with_an_outcome_of_its_own(fleet):
    base = fleet["base"]
    for to, names in (
        ("rover, mule,ROVER", ["rover", "mule"]),
        (["base"], ["base"]),
        ("*", ["mule", "probe", "rover"]),
    ):
        reply = base.call("send", to=to, **STOP)
        assert [one["to"] for one in reply["sent"]] == names and reply["id"] == reply["sent"][0]["id"]
    fleet.connect("base", "mule")
    fleet.run(3 * SECOND)
    assert [told(base, one["id"]) for one in reply["sent"]] == ["delivered", "pending", "pending"]
    assert [one["to"] for one in base.pages("sent", outcome="pending")] == ["rover", "probe", "rover"]
    assert {one["id"]: one["outcome"] for one in base.pages("held")} == {
        one["id"]: one["outcome"] for one in base.pages("sent")
    }


def test_a_bad_request_is_named_and_sends_nothing(fleet):
    base = fleet["base"]
    for request, words in (
        ({"op": "send", "to": "rover,ghost", **STOP}, "no robot is called 'ghost'"),
        ({"op": "send", "to": "rover,", **STOP}, "no robot is called ''"),
        ({"op": "send", "to": [], **STOP}, '"to" must be'),
        ({"op": "send", "to": ["rover", 1], **STOP}, '"to" must be'),
        ({"op": "send", "to": "rover", "urgent": "yes", **STOP}, "true or false"),
        ({"op": "cancel", "id": "xyz"}, "is not a message's id"),
        ({"op": "cancel", "id": "abcd"}, "has sent no message abcd"),
        ({"op": "outcome", "id": "abcd", "until": "ever"}, "one of delivered, done, cancel"),
        ({"op": "sent", "outcome": "lost"}, "one of pending"),
        ({"op": "next_outcomes", "after": "1"}, '"after" must be'),
    ):
        assert words in base.ask(request)[0]["message"]
    assert base.pages("sent") == base.pages("held") == []


def test_a_full_recipient_stops_no_other_and_a_retry_sends_only_what_was_not_sent():
    with fleet_of("base", "mule", "rover", settings=RobotSettings(max_mail=20)) as fleet:
        base = fleet["base"]
        send_many(base, "rover", 30)
        with pytest.raises(TinesError, match="quota of 20"):
            base.call("send", to="rover", **STOP)
        full, sent = base.call("send", to="rover,mule", token="t", **STOP)["sent"]
        assert full["error"] == "full" and "id" in sent
        base.kill()
        base.start()
        meet(fleet, "base", "rover")
        retry = {"op": "send", "to": "rover,mule", "token": "t", "retry": True, **STOP}
        first, again = base.ask(retry, retry)
        assert first == again and "id" in first["sent"][0] and first["sent"][1] == sent
        assert [one["to"] for one in base.pages("sent") if one["topic"] == "stop"] == ["rover", "mule"]


def test_every_sequence_number_that_a_request_takes_was_reserved(fleet, monkeypatch):
    monkeypatch.setattr("tines.robot.sequence._BLOCK", 0)
    base = fleet["base"]
    base.kill()
    base.start()
    for _ in range(3):
        base.call("send", to="*", replace=True, **STOP | {"value": "x" * 1024})
        assert base.robot.node.next_seq <= base.store.note("seq")


def test_the_record_keeps_to_its_bound_and_lets_go_first_of_what_is_finished(monkeypatch):
    monkeypatch.setattr(ledger, "RECENT_SENDS", 8)
    monkeypatch.setattr(ledger, "_STEP", 16)
    monkeypatch.setattr(RobotSettings, "sent_held", 40)
    with fleet_of("base", "rover") as fleet:
        base = fleet["base"]
        waits = base.send("rover", "task", "go")
        latest = send_many(base, "rover", 100, replace=True)[-8:]
        kept = [one["id"] for one in base.pages("sent")]
        assert len(kept) <= 40 and kept[-1] == waits and kept[:8] == [one["id"] for one in reversed(latest)]
        send_many(base, "rover", 50)
        assert len(base.pages("sent")) <= 40


@pytest.mark.parametrize("replace", [False, True])
def test_a_message_costs_the_same_however_many_went_before_it_on_its_topic(replace):
    with fleet_of("base", "rover") as fleet:
        base, steps = fleet["base"], []
        fleet.watchers.clear()
        base.store._db._connection.set_progress_handler(lambda: steps.append(None), 1)

        def cost():
            steps.clear()
            send_many(base, "rover", 16, replace=replace)
            return len(steps)

        # The notes of handovers are swept once in 16, and 64 at a time if there are that many.
        send_many(base, "rover", 64, replace=replace)
        at_first = cost()
        send_many(base, "rover", 240, replace=replace)
        assert cost() < 1.3 * at_first and len(base.store.note_keys("slip/")) == replace


@pytest.mark.slow
@pytest.mark.parametrize("way", [("base", "rover"), ("base", "relay", "rover")], ids=["direct", "relayed"])
def test_a_stop_behind_5000_messages_and_5000_facts_on_a_full_link_arrives_within_2_s(way):
    with fleet_of(*way) as fleet:
        base, rover = fleet["base"], fleet["rover"]
        fleet.watchers.clear()
        write(base, 5000, topics=5000, value="x" * 100)
        send_many(base, "rover", 5000, size=100)
        for pair in pairwise(way):
            fleet.connect(*pair, path=Path(rate=20_000, delay_ms=20))
        fleet.run(10 * SECOND)
        assert 0 < len(values(rover)) < 1000 and fleet.line(*way[:2]).offered_bytes > 150_000
        id = base.send("rover", "stop", "now", urgent=True)
        fleet.run_until(lambda: rover.call("next_mail")["items"][0]["id"] == id, 2 * SECOND)
