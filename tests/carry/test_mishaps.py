"""A stick that is pulled out, filled or tampered with, and a robot that loses its power."""

from contextlib import suppress
from itertools import chain, count

import pytest

from tests.carry.sticks import FatStick, amiss, carry, inbox, moved, outcome, put_many, sites
from tests.stack.station import NoReply
from tines.carry import stick as stick_module
from tines.carry.format import Marks
from tines.common.errors import TinesError
from tines.robot.carry.records import from_text


def loaded(fleet, stick):
    fleet["base"].put("door", "open")
    fleet["base"].send("shed", "task", "wait")
    task = fleet["base"].send("rover", "task", "go")
    carry(fleet["base"], stick)
    return task


def pull_at_every_change():
    with sites("base", "rover", "shed") as fleet:
        (base, rover, shed), start = fleet, FatStick()
        task = loaded(fleet, start)
        rover.put("soil", "wet")
        rover.stop()
        card = rover.backup()
        for changes in count():
            stick, stick.pulled_after = start.copy(), changes
            rover.restore(card)
            rover.start()
            shed.wipe()
            shed.start()
            with suppress(OSError):
                carry(rover, stick)
                break
            carry(shed, stick)  # All that was on it is still there.
            assert inbox(shed) == ["wait"] and shed.get("door") == {"door": "open"}
            assert not amiss(carry(rover, stick)) and inbox(rover) == ["go"]
        stick.pulled_after = None
        carry(base, stick)
        assert changes > 10 and outcome(base, task) == "delivered" and base.get("soil") == {"soil": "wet"}


@pytest.mark.slow
def test_pulling_it_out_at_any_moment_loses_nothing():
    pull_at_every_change()


@pytest.mark.slow
def test_that_check_finds_an_old_index_that_is_removed_first(monkeypatch):
    write = stick_module.Stick._write_index
    monkeypatch.setattr(
        stick_module.Stick, "_write_index", lambda s, n: s._remove(chain(*s._indexes)) or write(s, n)
    )
    with pytest.raises(AssertionError):
        pull_at_every_change()


@pytest.mark.slow
def test_a_power_cut_at_any_commit_loses_nothing():
    for edges in count():
        with sites("base", "rover", "shed") as fleet:
            (base, rover, _), stick = fleet, FatStick()
            task = loaded(fleet, stick)
            rover.fuse.set(edges)
            with suppress(NoReply):
                carry(rover, stick)
                break
            rover.start()
            fleet.run(31_000)
            carry(rover, stick)
            carry(base, stick)
            assert inbox(rover) == ["go"] and rover.get("door") and outcome(base, task) == "delivered"
    assert edges > 4


@pytest.mark.parametrize("tells_free_space", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_full_stick_takes_mail_before_facts_and_the_rest_when_there_is_room(tells_free_space):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick(capacity=100_000)
        stick.tells_free_space = tells_free_space
        put_many(base, "soil", 150, "x" * 1000)
        first = carry(base, stick)
        assert first["full"] and 0 < first["given"]["facts"] < 150
        task = base.send("rover", "task", "go")
        assert carry(base, stick)["given"]["mail"] == 1
        assert "damaged" not in amiss(carry(rover, stick)) and inbox(rover) == ["go"]
        stick.capacity *= 4
        assert not amiss(carry(base, stick)) and outcome(base, task) == "delivered"
        carry(rover, stick)
        assert len(rover.get("soil/")) == 150


@pytest.mark.parametrize(("messages", "facts"), [(40, 0), (1, 40)])
def test_receipts_fit_on_a_stick_that_somebody_has_filled(messages, facts):
    with sites() as fleet:
        (base, rover), stick = fleet, FatStick()
        tasks = [base.send("rover", "task", "x" * 500) for _ in range(messages)]
        put_many(base, "soil", facts, "x" * 500)
        carry(base, stick)
        stick.capacity = stick.used()
        carry(rover, stick)
        assert not carry(base, stick)["damaged"] and outcome(base, tasks[-1]) == "delivered"


@pytest.mark.parametrize("limit", [{"capacity": 0}, {"capacity": 9000}, {"entries": 6}])
def test_a_stick_with_no_room_at_all_is_reported_and_left_sound(limit):
    with sites() as fleet:
        stick = FatStick(**limit)
        fleet["base"].put("door", "open")
        report = carry(fleet["base"], stick)
        assert amiss(report) == {"full": True} and not moved(report, "given")
        assert "damaged" not in amiss(carry(fleet["rover"], stick))


def flip(files, name, _):
    files[name] = files[name][:-20] + bytes([files[name][-20] ^ 1]) + files[name][-19:]


def cut(files, name, _):
    files[name] = files[name][:-1]


def extend(files, name, _):
    files[name] += b"\0"


def delete(files, name, _):
    del files[name]


def exchange(files, name, other):
    files[name], files[other] = files[other], files[name]


@pytest.mark.parametrize("harm", [flip, cut, extend, delete, exchange])
def test_any_change_is_noticed_and_mended_and_what_is_sound_is_taken(harm):
    with sites("base", "rover", "shed") as fleet:
        (base, rover, _), sound = fleet, FatStick()
        loaded(fleet, sound)
        (mail, _, facts), (index, twin) = sound.parcels(), sound.indexes()

        harm((stick := sound.copy()).files, facts, index)
        assert carry(rover, stick)["damaged"] and inbox(rover) == ["go"] and not rover.get("door")
        assert not amiss(carry(base, stick))

        harm((stick := sound.copy()).files, twin, mail)
        assert carry(rover, stick)["damaged"] and rover.get("door")


def test_the_loss_of_both_indexes_is_noticed():
    with sites("base", "rover", "shed") as fleet:
        loaded(fleet, stick := FatStick())
        for name in stick.indexes():
            del stick.files[name]
        assert amiss(carry(fleet["rover"], stick)) == {"damaged": 3}


def test_a_later_format_is_left_alone_and_a_changed_version_is_only_damage():
    with sites("base", "rover", "shed") as fleet:
        loaded(fleet, stick := FatStick())
        name = stick.indexes()[0]
        stick.files[name] = later = b"tines\2" + stick.files[name][6:]
        assert amiss(carry(fleet["rover"], stick.copy())) == {"damaged": 1}

        marks = Marks(from_text(fleet["base"].call("carry", step="begin")["mark_key"]))
        stick.files[name] = marks.checked(name.lower(), later)
        before = dict(stick.files)
        with pytest.raises(TinesError, match="later release of tines, in format 2"):
            carry(fleet["rover"], stick)
        assert stick.files == before
