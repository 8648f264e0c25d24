"""One sender's mail on one topic is handed out in the order sent, or says that it is late."""

import pytest

from tests.inbox.scenes import DAY, LONG, Reader, Yard
from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.station import HOUR
from tests.stack.taps import PowerCut, Watcher
from tines.robot.inbox.order import Order
from tines.robot.inbox.threads import Threads
from tines.robot.settings import RobotSettings
from tines.robot.time.withholding import mail_to_look_at


class Handed(Watcher):
    def __init__(self):
        self.values, self.announced = [], []

    def answered(self, who, request, reply):
        if request["op"] == "inbox":
            self.values += (mail["value"] for mail in reply["items"])

    def stepped(self, who, events):
        ids = filter(None, map(mail_to_look_at, events))
        shown = (who.robot.views.visible(id, who.machine.now()) for id in ids)
        self.announced += (mail.payload.decode() for mail in shown if mail)


@pytest.fixture
def no_order(monkeypatch):
    monkeypatch.setattr(Order, "wait_for", lambda *_: None)


COMMANDS = [f"{number:02}" * 250 for number in range(40)]


def commands_at_a_tenth_lost():
    with Fleet("base", "pump", seed=1, watchers=[handed := Handed()]) as fleet:
        for command in COMMANDS:
            fleet["base"].send("pump", "motor", command)
        fleet.connect(path=Path(rate=20_000, delay_ms=20, loss=0.1))
        fleet.run_until(lambda: len(handed.values) == len(COMMANDS), 120_000)
        return handed.values


def meet(fleet, *names):
    fleet.connect(*names)
    fleet.run(3000)
    fleet.part()


def start_and_stop_by_different_carriers():
    with Fleet("base", "slow", "fast", "pump", watchers=[handed := Handed()]) as fleet:
        fleet["base"].send("pump", "motor", "start")
        meet(fleet, "base", "slow")
        fleet["base"].send("pump", "motor", "stop")
        # Or the fast one would get a spare of the first.
        fleet["base"].call("done", id=next(iter(fleet.promises.mail)).hex())
        for pair in ("base", "fast"), ("fast", "pump"), ("slow", "pump"):
            meet(fleet, *pair)
        return handed.values


def test_forty_commands_at_a_tenth_lost_are_handed_over_in_the_order_sent():
    assert commands_at_a_tenth_lost() == COMMANDS


def test_start_and_stop_by_different_carriers_leave_the_pump_stopped():
    assert start_and_stop_by_different_carriers() == ["start", "stop"]


def test_without_the_wait_both_come_out_of_order(no_order):
    assert start_and_stop_by_different_carriers() == ["stop", "start"]
    assert commands_at_a_tenth_lost() != COMMANDS


def test_the_bench_catches_mail_that_is_silently_out_of_order(no_order, monkeypatch):
    monkeypatch.setattr(Threads, "show", lambda *_: False)
    with pytest.raises(AssertionError, match="after a later message, and does not say so"):
        start_and_stop_by_different_carriers()


def test_waiting_mail_is_delivered_and_shown_nowhere_and_then_comes_past_every_reader():
    with Yard(watchers=[handed := Handed()]) as yard:
        yard.write("one", "two", "three")
        yard.write("open", topic="door")
        yard.bring("three", "two", "open")
        reader = Reader(yard.rover)
        assert reader.take() == yard.inbox() == handed.announced == ["open"]
        assert yard.rover.get() == {"door": "open"}
        assert yard.why("two").startswith(
            "held back until the message that base sent before it on this topic"
        )
        assert "for 29m" in yard.why("two") and yard.rover.call("status")["held_back"] == 2
        assert yard.marks() == dict.fromkeys(["two", "three", "open"], "delivered")
        yard.bring("one")
        assert reader.take() == handed.announced[1:] == ["one", "two", "three"]
        assert (
            yard.rover.get() == {"door": "open", "pump": "three"}
            and not yard.rover.call("status")["held_back"]
        )


def test_a_newcomer_goes_behind_the_earlier_mail_that_it_passes():
    with Yard(watchers=[handed := Handed()]) as yard:
        yard.write("one", "two")
        yard.write("three", lifetime_ms=10_000)
        yard.write("four", "five")
        yard.bring("four")
        yard.run(11_000)
        yard.bring("two", "five")
        assert yard.inbox() == ["four", "two late", "five"]
        assert sorted(handed.announced) == ["five", "four", "two"]


def test_late_mail_is_never_the_newest_value_of_its_topic():
    with Yard() as yard:
        yard.write("start")
        yard.write("stop", lifetime_ms=4_000)
        yard.bring("stop")
        yard.run(2_500)
        yard.done("stop")
        yard.bring("start")
        assert yard.inbox() == ["start late"] and yard.rover.get() == {}


def test_a_wait_ends_on_time_for_a_driver_that_skips_the_routine():
    def sleep_until_idle(events):
        while (due_at := robot.next_deadline(routine=False)) <= yard.rover.machine.now():
            events += robot.step(routine=False)
        return due_at

    with Yard(watchers=[handed := Handed()]) as yard:
        yard.write("one", "two", lifetime_ms=200_000)
        yard.bring("two")
        waited_ms = yard.now
        yard.base.stop()
        yard.mule.stop()
        yard.run(1000)
        robot, yard.rover._step_until_idle = yard.rover.robot, sleep_until_idle
        yard.run(99_990 - yard.now)
        assert handed.announced == []
        yard.run(100_010 + waited_ms - yard.now)
        assert handed.announced == ["two"]


@pytest.mark.parametrize("end", ["stop", "kill", "cut_power"])
def test_a_wait_ends_on_time_though_the_service_is_down(end):
    with Yard(synchronised=True) as yard:
        yard.write("one", "two", lifetime_ms=600_000)
        yard.bring("two")
        getattr(yard.rover, end)()
        yard.wait(280_000)
        yard.rover.boot()
        assert yard.inbox() == []
        yard.wait(40_000)
        assert yard.inbox() == ["two"]
        assert abs(yard.rover.pages("inbox")[0]["remaining_ms"] - 280_000) < 2000


@pytest.mark.parametrize("halves", [slice(None), slice(None, None, -1)], ids=["head first", "tail first"])
def test_long_messages_keep_their_place(halves):
    with Yard() as yard:
        yard.write("one", "two", size=LONG)
        yard.write("three")
        yard.bring("one", parts=slice(1))
        yard.bring("three", "two", parts=halves)
        assert yard.inbox() == [] and yard.marks().keys() == {"two", "three"}
        yard.bring("one", parts=slice(1, 2))
        assert yard.inbox() == ["one", "two", "three"]


def test_a_full_inbox_takes_what_it_is_waiting_for():
    names, settings = [str(number) for number in range(12)], {"rover": RobotSettings(max_mail=2)}
    with Fleet("base", "mule", "rover", settings=settings, watchers=[handed := Handed()]) as fleet:
        base, _, rover = fleet
        first = [base.send("rover", "pump", name) for name in names[:3]]
        meet(fleet, "base", "mule")
        for name in names[3:]:
            base.send("rover", "pump", name)
        base.ask(*({"op": "done", "id": id} for id in first))
        fleet.connect("base", "rover")
        fleet.run(3000)
        assert handed.values == [] and 2 <= rover.store.counts().mail < len(names[3:])
        fleet.connect("mule", "rover")
        fleet.run_until(lambda: handed.values == names, 60_000, every_ms=1000)


def test_a_full_inbox_keeps_room_for_the_next_in_the_stream():
    with Yard(room=2) as yard:
        names = list("abcdefgh")
        yard.write(*names)
        yard.bring(*reversed(names))
        assert yard.inbox() == ["a"]
        yard.watchers.append(handed := Handed())
        yard.rover.reads_mail = True
        yard.rover.read_mail()
        yard.bring(*names)
        assert handed.values == names


def test_an_inbox_that_is_full_of_first_halves_asks_a_carrier_for_the_second():
    with Yard(room=2) as yard:
        yard.write("one", "two", size=LONG)
        yard.bring("one", "two", parts=slice(1))
        assert yard.rover.store.counts().mail == 2
        yard.mule.stop()
        yard.base.calls.append("udp:rover")
        yard.base.cut_power()  # It no longer knows that they have never left, so it names them first.
        yard.base.start()
        yard.connect("base", "rover")
        yard.run(5000)
        assert yard.inbox() == ["one", "two"]


def test_mail_that_is_withheld_after_a_reboot_says_when_it_was_overtaken_meanwhile():
    with Yard() as yard:
        yard.write("start", "faster")
        yard.write("open", topic="door")
        yard.write("stop", lifetime_ms=30 * DAY)
        yard.bring("start", "faster", "open", "stop")
        yard.part()
        yard.rover.cut_power()
        yard.rover.start()
        assert yard.inbox() == ["stop"]
        yard.rover.kill()
        yard.rover.start()
        yard.connect("mule", "rover")
        yard.run(60_000)
        assert yard.inbox() == ["start late", "faster late", "open", "stop"]


def test_mail_that_comes_back_together_is_not_late():
    with Yard() as yard:
        yard.write("start", "stop")
        yard.bring("start", "stop")
        yard.part()
        yard.rover.cut_power()
        yard.rover.start()
        assert yard.inbox() == []
        yard.connect("mule", "rover")
        yard.run(60_000)
        assert yard.inbox() == ["start", "stop"]


def test_a_stamp_from_a_wrong_clock_does_not_make_a_topic_late_for_ever():
    with Yard(synchronised={"base": True}) as yard:
        yard.watchers.clear()
        backup = yard.base.backup()
        yard.base.machine.wall_error_ms = 300 * DAY
        yard.base.restore(backup)
        yard.base.start()
        yard.write("from the future")
        yard.bring("from the future")
        for station in yard:
            station.stop()
        yard.base.machine.wall_error_ms = 0
        yard.base.restore(backup)
        yard.run(7 * DAY + 2 * HOUR)
        for station in yard:
            station.start()
        yard.write("today")
        assert yard.parts["today"][0].observed_at < yard.parts["from the future"][0].observed_at
        yard.bring("today")
        assert yard.inbox() == ["today"]


def test_a_restored_sender_starts_afresh_and_keeps_its_order():
    with Yard() as yard:
        yard.write("one")
        backup = yard.base.backup()
        yard.write("lost", "two")
        yard.run(1000)
        yard.base.restore(backup)
        yard.base.start()
        yard.write("three", "four")
        yard.bring("four", "three")
        assert yard.inbox() == []
        yard.say(*yard.parts["one"])  # With no age, as from a carrier that was switched off.
        assert yard.inbox() == ["one", "three", "four"] and yard.rover.get() == {"pump": "four"}


def test_a_wiped_recipient_waits_for_what_it_has_forgotten_no_longer_than_the_rule_says():
    with Yard() as yard:
        yard.write("one", "two", lifetime_ms=60_000)
        yard.bring("one")
        yard.done("one")
        yard.rover.wipe()
        yard.restart()
        yard.bring("two")
        assert yard.inbox() == []
        yard.run(31_000)
        assert yard.inbox() == ["two"]


@pytest.mark.slow
def test_a_long_chain_that_comes_in_reverse_takes_a_few_statements_for_each():
    names, statements = [str(number) for number in range(1200)], []
    with Yard() as yard:
        yard.watchers.clear()
        yard.write(*names)
        yard.base.stop()
        yard.bring(*names[:99:-1])
        reader = Reader(yard.rover)
        reader.take()
        rows = yard.rover.store._mail._read
        yard.rover.store._mail._read = lambda *row: statements.append(row) or rows(*row)
        for name in names[99::-1]:
            assert reader.take() == []
            yard.bring(name)
        assert reader.take() == names
        assert len(statements) < 20 * len(names)


@pytest.mark.parametrize("end", ["its predecessor", "time", "time, with the service down"])
def test_a_long_wait_ends_a_little_at_a_time_and_outlasts_a_kill(monkeypatch, end):
    monkeypatch.setattr("tines.robot.inbox.order._AT_ONCE", 3)
    with Yard() as yard:
        first, *rest = names = [str(number) for number in range(12)]
        yard.write(first, lifetime_ms=HOUR if end == "its predecessor" else 5000)
        yard.write(*rest)
        yard.bring(*rest)
        robot, passed = yard.rover.robot, []

        def step(step=robot.step):
            before, events = robot._store.last_serial, step()
            passed.append(robot._store.last_serial - before)
            if sum(passed) > 4:
                raise PowerCut
            return events

        robot.step = step
        if end == "time, with the service down":
            yard.rover.stop()
        if end == "its predecessor":
            yard.bring(first)
        yard.run(6000)
        if passed:
            assert max(passed) <= 7 and not yard.rover.powered
            yard.restart()
        assert yard.inbox() == (names if end == "its predecessor" else rest)
