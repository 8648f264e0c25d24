"""Who can read a stick, and whose word on it is taken."""

import pytest

from tests.carry.sticks import FatStick, amiss, carry, inbox, moved, sites
from tests.stack.fleet import Fleet
from tines.carry.format import Body
from tines.common.errors import TinesError
from tines.robot.carry.giving import Giving


@pytest.mark.parametrize("signed", [True, False])
def test_a_finder_reads_nothing_and_cannot_tell_two_sticks_of_a_fleet(signed):
    with sites(signed=signed) as fleet:
        base, sticks = fleet["base"], [FatStick(), FatStick()]
        ids = base.put("greenhouse", "tomatoes"), base.send("rover", "errand", "fetch water")
        for stick in sticks:
            carry(base, stick)
        invite = base.machine.invite
        secrets = [b"greenhouse", b"tomatoes", b"errand", b"fetch water", b"rover", b"bench"]
        secrets += *map(bytes.fromhex, ids), invite.fleet.id, invite.node_id, fleet.node_id("rover")
        one, other = (b"".join(name.encode() + data for name, data in s.files.items()) for s in sticks)
        assert not [s for s in secrets if s in one or s.hex().upper().encode() in one]
        pieces = {one[at : at + 12] for at in range(len(one) - 12)}
        common = {piece for at in range(len(other) - 12) if (piece := other[at : at + 12]) in pieces}
        assert all(b"IDX" in piece or b"tines" in piece for piece in common)
        carry(fleet["rover"], sticks[0])
        assert inbox(fleet["rover"]) == ["fetch water"]


def test_two_fleets_share_a_stick_and_leave_other_files_alone():
    with sites(seed=1) as ours, sites(seed=2) as theirs:
        stick = FatStick()
        stick.files |= (litter := {"._0123456789ABCDEF0123.IDX": b"x", "0123456789ABCDEF0123.DAT": b"y"})
        for fleet, value in (ours, "ours"), (theirs, "theirs"):
            fleet["base"].put("door", value)
            assert carry(fleet["base"], stick)["was_blank"]
        for fleet, value in (ours, "ours"), (theirs, "theirs"):
            assert not amiss(carry(fleet["rover"], stick)) and fleet["rover"].get() == {"door": value}
        assert litter.items() <= stick.files.items()


def test_a_later_member_is_believed_and_reads_the_rest_once_an_earlier_one_has_carried():
    with sites() as fleet:
        base, stick = fleet["base"], FatStick()
        base.put("door", "open")
        carry(base, stick)
        scout = fleet.add("scout")
        scout.put("path", "clear")
        assert amiss(carry(scout, stick)) == {"locked": 1} and not scout.get("door")
        assert not amiss(carry(base, stick)) and base.get("path") == {"path": "clear"}
        assert not amiss(carry(scout, stick)) and scout.get("door") == {"door": "open"}


@pytest.mark.parametrize("is_up", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_removed_robot_reads_nothing_new_and_is_not_believed(is_up):
    with sites("base", "rover", "thief") as fleet:
        (base, rover, thief), stick = fleet, FatStick()
        thief.put("alarm", "off")
        carry(thief, early := FatStick())
        carry(rover, early)
        fleet.remove("thief")
        base.join()
        base.put("door", "open")
        carry(base, stick)

        thief.put("gate", "open")
        assert amiss(carry(thief, stick)) == {"locked": 1} and not thief.get("door")
        if not is_up:
            rover.stop()
        assert amiss(carry(rover, stick)) == {"distrusted": 1}
        assert rover.get() == {"door": "open"} and rover.call("status")["identity"]["removed"] == ["thief"]
        assert amiss(carry(base, early)) == {"refused": 1} and not base.get("alarm")
        assert not amiss(carry(base, early))


def test_an_heirs_copy_takes_the_place_of_the_original():
    with sites("base", "rover", "lost") as fleet:
        (base, rover, lost), stick = fleet, FatStick()
        lost.put("map", "old")
        carry(lost, stick)
        carry(base, stick)
        fleet.remove("lost")
        base.join()
        fleet.run(1000)
        carry(base, stick)
        assert not amiss(carry(rover, stick))
        assert [(fact["value"], fact["vouched_by"]) for fact in rover.pages("get")] == [("old", "base")]


def test_a_member_cannot_forge_a_fact_or_sign_in_anothers_name(monkeypatch):
    with sites("base", "rover", "liar") as fleet:
        (base, rover, liar), stick = fleet, FatStick()
        base.put("door", "open")
        carry(base, stick)
        carry(liar, stick)
        facts = Giving.facts
        with monkeypatch.context() as patch:
            patch.setattr(
                Giving, "facts", lambda *a: (r._replace(obs=r.obs.with_observed_at(1)) for r in facts(*a))
            )
            carry(liar, forged := FatStick())
        assert amiss(carry(rover, forged)) == {"refused": 1} and not rover.get()

        with monkeypatch.context() as patch:
            patch.setattr("tines.carry.stick.Body", lambda _, *rest: Body(fleet.node_id("base"), *rest))
            carry(liar, forged := FatStick())
        assert amiss(carry(rover, forged)) == {"distrusted": 1} and not rover.get()


def test_the_fleet_key_opens_a_stick_only_until_the_upgrade_ends():
    with sites(signed=False) as fleet:
        (base, rover), stick = fleet, FatStick()
        rover.put("soil", "wet")
        carry(rover, stick)
        unsigned, old_invite = stick.copy(), rover.machine.invite
        fleet.upgrade()
        base.join()
        base.send("rover", "task", "plain")
        assert not amiss(carry(base, stick)) and base.get("soil")
        assert not amiss(carry(rover, stick)) and inbox(rover) == ["plain"]

        rover.join()
        fleet.run(6000)
        assert amiss(carry(rover, stick)) == {"distrusted": 1}  # It wrote that itself, before the end.
        for station in base, rover:
            assert not amiss(carry(station, stick))
        assert base.call("status")["identity"]["upgrade"] is None
        assert [fact["vouched_by"] for fact in base.pages("get", prefix="soil")] == ["rover"]
        assert amiss(carry(base, unsigned)) == {"distrusted": 1}

        rover.machine.invite = old_invite
        rover.wipe()
        rover.start()
        report = carry(rover, stick)
        assert amiss(report) == {"locked": 1} and not moved(report, "taken")


def test_a_robot_that_knows_of_its_removal_does_not_carry():
    with sites() as fleet:
        fleet.remove("rover")
        fleet["base"].join()
        for record in fleet["base"].call("carry", step="lock")["records"]:
            fleet["rover"].call("carry", step="roster", records=[record])
        with pytest.raises(TinesError, match="has been removed"):
            carry(fleet["rover"], FatStick())


def test_mail_for_a_board_reaches_it_through_its_keeper():
    with Fleet("base", "rover", boards={"probe": "rover"}) as fleet:
        (base, rover), stick = fleet, FatStick()
        fleet.wire("probe", "rover")
        task = base.send("probe", "task", "go")
        carry(base, stick)
        carry(rover, stick)
        fleet.run(10_000)
        carry(rover, stick)
        carry(base, stick)
        assert base.call("message", id=task)["outcome"] == "delivered"
