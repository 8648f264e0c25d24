"""No outcome is false or lost, whatever happens to the sender's power, disk or card, and whoever lies."""

import os
from contextlib import suppress

import pytest

from tests.sent.scenes import SECOND, fleet_of, has_body, label, meet, tell_slip, told, values
from tests.stack.fleet import Fleet
from tests.stack.meetings import FailingStation
from tests.stack.station import NoReply
from tests.stack.storm import FAULTS, RECALLS, Storm
from tests.stack.test_twins import copy_of, image_of, put_back
from tines.client import TinesError
from tines.core.envelope import Part
from tines.core.slip import Mark


def test_a_power_cut_at_any_flush_keeps_a_replacement_whole_or_not_at_all():
    seen = set()
    for edge in range(4):
        with fleet_of("base", "mule", "rover") as fleet:
            base, _, rover = fleet
            old = base.send("rover", "goal", "old")
            meet(fleet, "base", "mule")
            base.fuse.set(edge)
            with suppress(NoReply):
                base.send("rover", "goal", "new", replace=True)
            base.cut_power()
            base.start()
            is_kept = len(base.pages("sent")) == 2
            assert (told(base, old, "cancel") == ("chasing",)) == is_kept
            fleet.heal()
            fleet.run(3 * SECOND)
            assert values(rover) == ["new" if is_kept else "old"]
            assert told(base, old) == ("cancelled" if is_kept else "delivered")
            seen.add(is_kept)
    assert seen == {False, True}


@pytest.mark.parametrize("fault", ["power", "disk"])
def test_a_receipt_counts_whichever_flush_is_lost(fault):
    for edge in range(6):
        with fleet_of("base", "rover") as fleet:
            base, rover = fleet
            rover.reads_mail = True
            id = base.send("rover", "task", "go")
            fleet.run(SECOND)
            fleet.connect()
            if fault == "power":
                base.fuse.set(edge)
            else:
                fleet.run_until(lambda rover=rover: rover.store.counts().mail_records, SECOND, every_ms=1)
                base.store.failures = edge
            fleet.run(5 * SECOND)
            base.fuse.clear()
            base.start()
            fleet.run_until(lambda base=base, id=id: told(base, id) == "done", 120 * SECOND, SECOND)
            base.cut_power()
            base.boot()
            assert told(base, id) == "done"


def test_a_cancel_or_a_send_whose_flush_fails_leaves_no_trace():
    with fleet_of("base", "mule", "rover") as fleet:
        base, _, rover = fleet
        kept, cancelled = (base.send("rover", "task", value) for value in ("kept", "cancelled"))
        meet(fleet, "base", "mule")
        for request in (lambda: base.call("cancel", id=kept), lambda: base.send("rover", "task", "lost")):
            base.store.failures = 1
            with pytest.raises(TinesError, match="is full"):
                request()
        base.call("cancel", id=cancelled)
        base.send("rover", "task", "last")
        assert [one["cancel"] for one in base.pages("sent")] == [None, "chasing", None]
        meet(fleet, "base", "mule", "rover")
        assert values(rover) == ["kept", "last"]


@pytest.mark.parametrize("how", ["wiped", "restored", "imaged", "cloned"])
def test_old_receipts_neither_destroy_new_mail_nor_make_it_delivered(how):
    with fleet_of("base", "mule", "rover") as fleet:
        sender, mule, rover = fleet
        sender.send("rover", "task", "first")
        image = image_of(sender)
        later = copy_of(sender, is_image=True, calls=["udp:mule"]) if how == "cloned" else sender
        for value in ("second", "third"):
            sender.send("rover", "other", value)
        meet(fleet, "base", "rover", "mule")
        if how == "imaged":
            fleet.watchers.clear()  # It may use sequence numbers again, until it meets one of them.
        go_back = {"wiped": sender.wipe, "restored": lambda: sender.restore(image[0])}
        go_back.get(how, lambda: put_back(sender, image))()
        later.start()
        ids = [later.send("rover", "new", value) for value in "123"]
        meet(fleet, later.name, "mule")
        assert [(told(later, id), has_body(mule, id)) for id in ids] == [("pending", True)] * 3
        meet(fleet, "mule", "rover")
        meet(fleet, later.name, "mule")
        assert values(rover)[3:] == ["1", "2", "3"] and {told(later, id) for id in ids} == {"delivered"}


def test_a_restored_sender_does_not_take_mail_that_has_arrived_for_mail_that_never_left():
    with fleet_of("base", "rover") as fleet:
        base, rover = fleet
        id = base.send("rover", "task", "go")
        base.stop()
        image = image_of(base)
        base.start()
        meet(fleet, "base", "rover")
        rover.read_mail()
        put_back(base, image)
        base.boot()
        assert base.call("cancel", id=id)["cancel"] == "chasing"


def test_a_receipt_for_a_number_yet_to_be_used_ends_the_stream_and_counts_for_nothing():
    """As after a snapshot of the whole machine, memory and all, has been restored."""
    with fleet_of("base", "rover") as fleet:
        base, rover = fleet
        id = base.send("rover", "task", "go")
        old = label(base, id)
        base.robot.node._custody._is_ready = lambda *_: False  # The message itself stays behind.
        fleet.connect()
        tell_slip(rover, "base", Part.RECEIPT, to="base", about=old, marks=[0, Mark.DONE, Mark.DONE])
        assert has_body(base, id) and label(base, base.send("rover", "task", "on")).stream != old.stream
        base.stop()
        outcome, cannot_learn = told(base, id, "outcome", "cannot_learn")
        assert outcome == "pending" and "snapshot" in cannot_learn


@pytest.mark.parametrize("to", ["rover", "probe"])
def test_a_member_s_forged_slips_change_nothing_of_another_s_mail(to):
    with fleet_of("base", "mule", "thief", "rover", boards={"probe": "rover"}) as fleet:
        base, mule, thief, rover = fleet
        id, probe = base.send(to, "task", "go"), fleet.wire("probe", "rover")
        forged = {"about": label(base, id), "board": "probe" if to == "probe" else None}
        receipt = forged | {"part": Part.RECEIPT, "to": "base", "marks": [0, Mark.DONE]}
        cancel = forged | {"part": Part.CANCEL, "to": "rover", "marks": [0, Mark.CANCELLED]}
        lies = (
            receipt,
            receipt | {"in_name_of": "rover"},
            receipt | {"board": to},
            cancel,
            cancel | {"in_name_of": "base"},
        )
        fleet.connect("thief", "rover")
        for lie in lies[3:]:
            tell_slip(thief, "rover", **lie)
        fleet.part()
        fleet.connect("base", "mule", "thief")
        for lie in lies:
            tell_slip(thief, "base", **lie)
            tell_slip(thief, "mule", **lie)
        assert told(base, id) == "pending" and has_body(base, id) and has_body(mule, id)
        fleet.connect()
        fleet.run_until(lambda: told(base, id) == "delivered", 60 * SECOND)
        assert (probe.inbox(), values(rover)) == (([("task", "go")], []) if to == "probe" else ([], ["go"]))


class FailingStorm(Storm):
    def fail_flushes(self, one, _):
        if one.store is not None:
            one.store.failures = self.random.randint(1, 3)

    def _send(self, *arguments, **options):
        with suppress(TinesError):
            super()._send(*arguments, **options)

    def cancel(self, one, other):
        with suppress(TinesError):
            super().cancel(one, other)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("EFFORT", "1"))))
def test_no_outcome_is_false_or_lost_in_a_storm_of_cancels_and_failing_flushes(seed):
    with Fleet("base", "mule", "rover", seed=seed, station=FailingStation) as fleet:
        recalls = {name: 3 * weight for name, weight in RECALLS.items()}
        FailingStorm(fleet, FAULTS | recalls | {"send": 10, "fail_flushes": 4}).blow(90_000, mean_gap_ms=400)
        fleet.heal()
        fleet.run_until(lambda: not fleet.promises.outcomes.unheard(), 120 * SECOND, 5 * SECOND)
        assert any(mail.was_stopped for mail in fleet.promises.mail.values())
