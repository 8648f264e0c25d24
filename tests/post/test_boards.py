"""Mail for a board is private as far as its keeper, and is plain only on the keeper's wire."""

import pytest

from tests.post.scenes import LONG, SECRET, meet
from tests.stack.fleet import Fleet
from tests.stack.forgeries import say, stored
from tests.stack.privacy import Privacy
from tines.client import TinesError
from tines.core import wire
from tines.core.envelope import is_envelope

pytestmark = pytest.mark.slow
NAMES = "base", "mule", "rover"


@pytest.fixture
def fleet():
    with Fleet(*NAMES, boards={"probe": "rover", "valve": "rover"}) as fleet:
        yield fleet


def has_heard(board, sent):
    return any(text.encode()[:16] in frame for frame in board.heard for text in sent)


def rewire(fleet, board, keeper):
    fleet.authority = fleet.authority.with_boards({board: keeper}, clock=0)


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("sent", [SECRET, LONG], ids=["short", "long"])
def test_its_keeper_opens_it_keeps_it_and_hands_it_over_plain(fleet, sent, sync):
    base, mule, rover = fleet
    fleet.watchers.append(Privacy())
    id = base.send("probe", *sent)
    head = stored(base, id)
    meet(fleet, "base", "mule")
    meet(fleet, "mule", "rover")
    rover.cut_power()
    rover.start()
    fleet.add("scout")
    sibling = fleet.wire("valve", "rover")
    meet(fleet, "scout", "rover")
    (held,) = rover.pages("held")
    assert (held["id"], held["state"], held["value"]) == (id, "carried", sent[1])
    assert held["why"] == "waiting to meet probe on this robot's wire"
    assert not fleet["scout"].pages("held") and not sibling.node.store.knows(head.id)
    board = fleet.wire("probe", "rover", sync)
    fleet.run(3000)
    (mail,) = board.node.inbox(fleet.now)
    assert board.inbox() == [sent] and (mail.observer, mail.seq, mail.dest) == (
        head.observer,
        head.seq,
        head.dest,
    )
    assert mail.sig is None and 180_000 < mail.age_ms <= fleet.now
    assert [mail["why"][:21] for mail in rover.pages("held")] == ["reached probe's inbox"]
    mule.kill()


def test_another_robots_wire_gives_its_name_nothing(fleet):
    base, mule, _ = fleet
    base.send("probe", *SECRET)
    meet(fleet, "base", "mule")
    posers = [fleet.wire("probe", name) for name in ("base", "mule")]
    fleet.run(5000)
    assert not any(has_heard(poser, SECRET) or poser.node.inbox(fleet.now) for poser in posers)
    assert mule.pages("held")[0]["state"] == "carried"


def test_the_keepers_own_mail_for_it_goes_to_no_carrier_even_after_it_has_been_moved(fleet):
    _, mule, rover = fleet
    id = rover.send("probe", *SECRET)
    assert stored(rover, id).sig and not is_envelope(stored(rover, id))
    rover.send("valve", *SECRET)
    meet(fleet, "mule", "rover")
    rewire(fleet, "probe", "base")
    rover.join()
    meet(fleet, "mule", "rover")
    assert not mule.pages("held") and rover.call("message", id=id)["why"].startswith("stuck")
    board = fleet.wire("valve", "rover")
    fleet.run(3000)
    assert board.inbox() == [SECRET]


def test_nor_when_a_robot_has_taken_its_name_and_its_removal_is_still_on_the_way(fleet):
    _, mule, rover = fleet
    fleet.watchers.clear()  # They would have the mail delivered.
    id = rover.send("probe", *SECRET)
    fleet.remove("probe")
    fleet.authority = fleet.authority.with_robots(["probe"], fleet.random("probe").randbytes, clock=0)
    fact = fleet.invite("probe").record.fact(fleet.node_id("$authority"))
    fleet.connect("mule", "rover")
    say(mule, "rover", wire.Obs(fleet.node_id("mule"), fact))
    fleet.run(60_000)
    assert rover.store.knows(fact.id) and not mule.store.knows(bytes.fromhex(id))


@pytest.mark.parametrize("sent", [SECRET, LONG], ids=["short", "long"])
def test_a_keeper_that_hears_of_its_board_late_opens_what_it_has_carried(fleet, sent):
    base, _, rover = fleet
    rewire(fleet, "lamp", "rover")
    base.join()
    base.send("lamp", *sent)
    for id in base.store.mail_ids(base.machine.now()):
        rover.robot.node._introduce(stored(base, id.hex()), rover.machine.now())
    assert rover.pages("held")[0]["value"] is None
    rover.join()
    board = fleet.wire("lamp", "rover")
    fleet.run(3000)
    assert board.inbox() == [sent] and rover.store.counts().mail == 0


def test_mail_for_a_board_whose_keeper_is_gone_is_not_sent_plain(fleet):
    fleet.remove("rover")
    removal = fleet.authority.roster.removal(fleet.node_id("rover"))
    fleet["base"].robot._members.add(removal)  # That of its boards has yet to come.
    with pytest.raises(TinesError, match=r"cannot be made private.*wired to rover.*tines fleet wire"):
        fleet["base"].send("probe", *SECRET)


def test_until_its_keeper_is_ready_it_goes_plain_by_any_way():
    with Fleet(*NAMES, signed=False, boards={"probe": "rover"}) as fleet:
        base, _, rover = fleet
        fleet.upgrade()
        for station in base, rover:
            station.join()
        meet(fleet, "base", "rover")
        base.send("probe", "from", "base")
        rover.send("probe", "from", "rover")
        meet(fleet, "base", "rover")
        meet(fleet, "mule", "rover")
        board = fleet.wire("probe", "mule")
        fleet.run(3000)
        assert ("from", "base") in board.inbox()
        assert [mail["state"] for mail in rover.pages("held")] == ["released"] * 2


def test_once_its_keeper_is_ready_it_is_sealed_though_the_upgrade_goes_on():
    with Fleet(*NAMES, signed=False, boards={"probe": "rover"}) as fleet:
        base, mule, rover = fleet
        fleet.upgrade()
        for station in base, rover:
            station.join()
        board = fleet.wire("probe", "rover")
        fleet.run(3000)
        rover.unplug(board)
        meet(fleet, "base", "rover")
        assert base.call("status")["identity"]["upgrade"]["waiting_for"] == ["mule"]
        assert is_envelope(stored(base, base.send("probe", *LONG)))
        mule.send("probe", "from", "a robot without keys")
        meet(fleet, "base", "mule")
        meet(fleet, "mule", "rover")
        meet(fleet, "base", "rover")
        poser = fleet.wire("probe", "base")
        rover.plug(board)
        fleet.run(3000)
        assert sorted(board.inbox()) == [("from", "a robot without keys"), LONG]
        assert not has_heard(poser, LONG)
