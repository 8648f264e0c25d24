"""A receipt says what is on disk, soon, and costs little."""

from contextlib import suppress

import pytest

from tests.inbox.scenes import DAY, LONG, Yard, receipts_at, text_of
from tests.spread.scenes import fleet_of, meet, send_many
from tests.stack.network import Path
from tests.stack.station import HOUR, NoReply
from tests.stack.taps import Watcher
from tines import MailState
from tines.core import wire
from tines.core.slip import Mark, slip_of
from tines.robot.inbox.ledgers import Listing


def test_a_mule_that_stays_a_second_takes_one_receipt_for_the_arrival_and_a_prompt_done():
    with fleet_of("base", "mule", "rover") as fleet:
        fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        meet(fleet, "mule", "rover", ms=1000)
        assert [(one.mark(1), one.label.number) for one in receipts_at(fleet["mule"])] == [(Mark.DONE, 1)]


def test_what_happens_with_the_service_down_is_told_when_it_next_runs():
    with Yard() as yard:
        yard.write("done")
        yard.write("unread", "done too late", lifetime_ms=5000)
        yard.bring("done", "unread", "done too late")
        yard.rover.kill()
        yard.run(6000)
        yard.done("done", "done too late")
        yard.restart()
        assert yard.marks() == {"done": "done", "unread": "unread", "done too late": "done"}


def test_a_page_is_kept_for_a_week_past_its_mail_and_then_forgotten():
    def notes():
        yard.rover.start()
        yard.run(100)
        kinds = "marks/", "gone/", "owed/", "waiting/", "late/", "urgent/", "replaced/"
        keys = [key for kind in kinds for key in yard.rover.store.note_keys(kind)]
        yard.rover.stop()
        return {key.partition("/")[0] for key in keys}

    with Yard() as yard:
        yard.write("first", replace=True)
        yard.write("late", "lost")
        yard.write("urgent", urgent=True)
        yard.write("a", "b", topic="door", replace=True)
        yard.bring("first", "late", "urgent", "b")
        assert notes() >= {"marks", "waiting", "late", "urgent", "replaced"}
        for station in yard:
            station.stop()
        yard.run(7 * DAY)
        assert notes() == {"marks", "gone", "replaced"}
        yard.run(3 * HOUR)
        assert notes() == set()


@pytest.mark.slow
@pytest.mark.parametrize("rate", [1_000, 1_250_000])
def test_receipts_are_a_small_part_of_a_bulk_transfer(rate):
    count = 200 if rate < 10_000 else 1000
    with fleet_of("base", "rover", checked=False) as fleet:
        send_many(fleet["base"], "rover", count)
        fleet.connect(path=Path(rate=rate, delay_ms=20))
        fleet.run_until(lambda: not fleet["base"].store.counts().mail, 300_000, every_ms=500)
        fleet.run(5000)
        bodies = [frame.observation for frame in fleet.traffic.of(wire.Obs) if frame.observation.dest]
        assert 0 < sum(slip_of(body) is not None for body in bodies) <= 0.04 * count
        assert sum(slip.marks.count(Mark.DONE) for slip in receipts_at(fleet["base"])) == count


class Truthful(Watcher):
    """Each receipt that leaves the rover is true of what its disk holds."""

    def __init__(self, yard):
        self.yard, self.states, self.handed, self.receipts = yard, {}, [], 0

    def flushed(self, who):
        if who.name == "rover":
            self.states = {
                name: who.store.mail_state(bytes.fromhex(id)) for name, id in self.yard.ids.items()
            }

    def answered(self, who, request, reply):
        if request["op"] == "inbox":
            self.handed += (text for text in map(text_of, reply["items"]) if text not in self.handed)

    def sent(self, who, peer, frame):
        body = getattr(wire.decode(frame, True), "observation", None) if who.name == "rover" else None
        if body and (slip := slip_of(body)) and not slip.is_cancel:
            self.receipts += 1
            for name in self.yard.ids:
                mark, state = slip.mark(self.yard.label(name).number), self.states.get(name)
                assert mark is not Mark.DELIVERED or state is not None, f"{name} is not on disk"
                assert mark not in (Mark.DONE, Mark.WITHDRAWN) or state is MailState.CLOSED, f"{name} is open"
                assert mark is not Mark.CANCELLED or name not in self.handed, f"{name} was handed out"


def errand(harm):
    """Returns whether `harm`, which sets a fault up and gives a way to tell, struck before the end."""
    with Yard(synchronised=True) as yard:
        yard.write("one", "two")
        yard.write("three", size=LONG)
        yard.write("four", "five")
        yard.watchers.append(truthful := Truthful(yard))
        yard.run(500)
        has_struck, rover = harm(yard.rover), yard.rover
        steps = [
            lambda: yard.bring("five"),
            lambda: yard.bring("three"),
            lambda: yard.cancel("four"),
            lambda: yard.bring("one"),
            rover.read_mail,
            lambda: yard.bring("two"),
            rover.read_mail,
        ]
        struck = False
        for step in steps:
            for _ in range(2):
                with suppress(NoReply):
                    step()
                yard.run(60)
                if struck or not has_struck():
                    break
                struck = True
                rover.fuse.clear()
                if rover.robot is None:
                    yard.restart()
        assert truthful.handed == ["one", "two", "three", "five"]
        assert (
            yard.marks() == dict.fromkeys(truthful.handed, "done") | {"four": "cancelled"}
            and truthful.receipts
        )
        return struck


def power_cut_at(edge):
    def harm(rover):
        rover.fuse.set(edge)
        return lambda: not rover.powered

    return harm


def failure_of(flush):
    class Counter(Watcher):
        left = flush

        def flushed(self, who):
            if who.name == "rover":
                self.left -= 1
                who.store.failures = self.left == 0

    def harm(rover):
        rover.store.failures = flush == 0
        rover.fleet.watchers.append(counter := Counter())
        return lambda: counter.left <= 0 and not rover.store.failures

    return harm


def kill_at(edge):
    def harm(rover):
        rover.fuse.set(edge)
        rover.cut_power = rover.kill
        return lambda: rover.robot is None

    return harm


@pytest.mark.slow
@pytest.mark.parametrize("fault", [power_cut_at, kill_at, failure_of])
def test_marks_and_order_outlast_a_fault_at_every_flush(fault):
    at = 0
    while errand(fault(at)):
        at += 1
    assert at >= 8


def test_a_sender_that_waits_for_each_receipt_gets_each_promptly():
    with fleet_of("base", "rover") as fleet:
        fleet.connect()
        fleet.run(1000)
        for _ in range(12):
            id = fleet["base"].send("rover", "task", "go")
            fleet.run_until(
                lambda id=id: fleet["base"].call("message", id=id)["outcome"] == "done", 200, every_ms=50
            )


def test_a_receipt_that_is_owed_only_in_memory_is_caught(monkeypatch):
    write_back = Listing.write_back
    monkeypatch.setattr(Listing, "write_back", lambda self: self._prefix == "owed/" or write_back(self))
    with pytest.raises(AssertionError):
        test_what_happens_with_the_service_down_is_told_when_it_next_runs()
