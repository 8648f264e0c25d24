"""A base whose board begins an epoch at each boot, as all of 1.0 do. tests/board has the real firmware."""

from dataclasses import replace

import pytest

from tests.stack.fleet import DEFAULTS, Fleet
from tines import MemStore, Observation, TrimPolicy
from tines.core.robot_node import RobotNode
from tines.core.wire import Obs, Pack, decode
from tines.robot.identity.signatures import VOUCHED, signed
from tines.robot.retention.census import Census

MINUTE = 60_000
FIRST_BOOT = 70_000


def barn(**settings):
    return Fleet("base", "rover", boards={"probe": "base"}, settings=replace(DEFAULTS, **settings))


def give(robot, epochs, age_ms=lambda epoch: 0, topic=b"reading"):
    """A reading of the board's from each of these boots, as if it had come by the wire."""
    node, now = robot.robot.node, robot.machine.now()
    for epoch in epochs:
        fact = Observation(
            robot.fleet.node_id("probe"), epoch << 32, age_ms(epoch), None, topic, b"%d" % epoch
        )
        node._introduce(signed(fact, robot.machine.keys_of(robot.machine.invite.secret), VOUCHED), now)
    node.flush(now)
    robot.wake()


def boots(count):
    return range(FIRST_BOOT, FIRST_BOOT + count)


def oldest_first(epoch):
    return (FIRST_BOOT + 100_000 - epoch) * 1000


def values(robot, **fields):
    return [int(fact["value"]) for fact in robot.pages("history", topic="reading", **fields)]


def wake(fleet, store, epoch, policy, ms=3000, sync=True):
    """One boot of a board. Returns the facts that it was sent."""
    board = fleet.wire("probe", "base", sync)
    board.node = RobotNode(board.node.id, epoch << 32, store, board, sync=sync)
    board.put("reading", str(epoch))
    for _ in range(ms // 500):
        if policy:
            board.node.trim(policy, fleet.now)
        fleet.run(500)
    fleet["base"].unplug(board)
    fleet.run(1500)
    frames = [decode(frame) for frame in board.heard]
    packed = [fact for frame in frames if isinstance(frame, Pack) for fact in frame.facts]
    return packed + [frame.observation for frame in frames if isinstance(frame, Obs)]


@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("policy", [TrimPolicy(1, None, 16), TrimPolicy(1), TrimPolicy(max_facts=2), None])
def test_a_board_is_not_sent_its_old_readings(policy, sync):
    with barn() as fleet:
        give(fleet["base"], boots(40), oldest_first)
        store = MemStore()
        for epoch in boots(42)[40:]:
            assert wake(fleet, store if policy else MemStore(), epoch, policy, sync=sync) == []
            assert fleet["base"].get() == {"reading": str(epoch)}


@pytest.mark.parametrize("policy", [TrimPolicy(1, None, 4), TrimPolicy(1)])
def test_a_board_is_sent_no_fact_twice_and_an_erased_one_gets_the_current_values(policy):
    with barn() as fleet:
        base, rover = fleet
        fleet.connect()
        give(base, [FIRST_BOOT], topic=b"setting")
        for n in range(12):
            (base if n % 2 else rover).put(f"door/{n % 7}", str(n))
            fleet.run(100)
        store, sent = MemStore(), []
        for epoch in boots(5)[1:]:
            new = base.put("door/0", str(epoch))
            sent += wake(fleet, store, epoch, policy)
            assert bytes.fromhex(new) in [fact.id for fact in sent]
        assert len({fact.id for fact in sent}) == len(sent)

        shown = {
            fact.topic.decode(): fact.payload.decode() for fact in wake(fleet, MemStore(), 9, TrimPolicy(1))
        }
        assert shown | {"reading": "9"} == base.get()


@pytest.mark.slow
def test_a_board_that_keeps_everything_gets_everything():
    with barn() as fleet:
        base = fleet["base"]
        base.ask(*({"op": "put", "topic": f"door/{n % 1500}", "value": str(n)} for n in range(1600)))
        board = fleet.wire("probe", "base")
        fleet.run_until(lambda: board.node.store.fact_count() == base.store.fact_count(), MINUTE)


def test_a_robot_that_keeps_few_of_a_topic_is_sent_only_those():
    with barn() as fleet:
        give(fleet["base"], boots(300), oldest_first)
        old = fleet.wire("rover", "base")
        old.node.trim(TrimPolicy(keep_per_topic=5), fleet.now)
        fleet.run(3000)
        assert sorted(int(fact.payload) for fact in old.node.store.under(b"reading", 0)) == [*boots(300)[-5:]]


def test_a_reading_that_comes_late_does_not_hide_a_later_one():
    """The board's clock stops in its sleep, so the older one seems the younger."""
    with barn() as fleet:
        base, rover = fleet
        give(base, [FIRST_BOOT + 1])
        fleet.run(1000)
        give(base, [FIRST_BOOT], lambda _: 300)
        fleet.heal()
        assert base.get() == rover.get() == {"reading": str(FIRST_BOOT + 1)}


def test_the_readings_of_a_board_that_was_erased_win_whatever_it_counts_from():
    with barn() as fleet:
        base = fleet["base"]
        for epoch in FIRST_BOOT, FIRST_BOOT - 1000, 7, 2**31 - 1:
            fleet.run(1000)
            give(base, [epoch])
            assert base.get() == {"reading": str(epoch)}


def test_many_boots_cost_little_to_read_and_keep_their_order():
    with barn() as fleet:
        base = fleet["base"]
        give(base, boots(1200), oldest_first)
        assert len(list(base.store._contenders(b"reading", 0))) <= 6
        assert len(list(base.store._headlines(0))) == 1
        assert values(base) == [*reversed(boots(1200))]


@pytest.mark.slow
def test_a_rule_and_the_quota_take_the_oldest_readings_which_then_stay_gone():
    with barn(max_facts=400) as fleet:
        base = fleet["base"]
        give(base, [FIRST_BOOT - 1], oldest_first, topic=b"battery")
        give(base, boots(600), oldest_first)
        fleet.run(5 * MINUTE)
        kept = values(base)
        assert 390 < len(kept) < 400 and kept == [*reversed(boots(600))][: len(kept)]
        base.call("keep", prefix="reading", count=3)
        fleet.run(5 * MINUTE)
        give(base, boots(600)[::7], oldest_first)
        assert values(base) == kept[:3] and base.get()["battery"] == str(FIRST_BOOT - 1)


@pytest.mark.slow
def test_a_full_base_does_not_go_through_its_store_at_each_visit(monkeypatch):
    with barn(max_facts=300) as fleet:
        base, store, sweeps = fleet["base"], MemStore(), []
        give(base, boots(300), oldest_first)
        monkeypatch.setattr(Census, "run", lambda self, run=Census.run: sweeps.append(fleet.now) or run(self))
        for epoch in boots(312)[300:]:
            wake(fleet, store, epoch, TrimPolicy(1), ms=500)
            fleet.run(20_000)
        assert 1 <= len([at for at in sweeps if at > 2 * MINUTE]) <= 2


@pytest.mark.parametrize("forwarding", ["spread", "custody"])
@pytest.mark.parametrize("has_keys", [True, False])
def test_a_board_that_says_nothing_of_carrying_is_given_only_its_own_mail(has_keys, forwarding):
    settings = replace(DEFAULTS, forwarding=forwarding)
    with Fleet("base", "rover", boards={"probe": "base"}, settings=settings, signed=has_keys) as fleet:
        base = fleet["base"]
        id = base.send("rover", "task", "inspect")
        base.send("probe", "task", "sample")
        board = fleet.wire("probe", "base")
        fleet.run(5000)
        assert board.inbox() == [("task", "sample")] and not board.node.store.knows(bytes.fromhex(id))
        assert base.call("message", id=id)["state"] == "carried"


@pytest.mark.slow
def test_the_log_says_when_short_visits_begin_and_end_and_nothing_between():
    with barn() as fleet:
        lines, store = fleet["base"].machine.journal.lines, MemStore()
        fleet.run(1000)
        lines.clear()
        for epoch in boots(12):
            wake(fleet, store, epoch, TrimPolicy(1), ms=2000)
        assert [line.split()[0] for line in lines] == ["met", "lost", "met", "lost", "met", "probe"]
        fleet.run(11 * MINUTE)
        assert lines[6:] == ["lost probe"]
        for epoch in boots(15)[12:]:
            wake(fleet, store, epoch, TrimPolicy(1), ms=2000)
        fleet.wire("probe", "base")
        fleet.run(6 * MINUTE)
        assert lines[13:] == ["met probe at serial:probe"]
