"""Seeded runs for the tie to `model/Sync.tla`. Each heals, comes to rest, and returns its events."""

from tests.core.air import DAY
from tests.stack.channel import Channel
from tests.stack.fleet import Fleet
from tests.stack.meetings import write
from tests.stack.network import Path
from tests.ties.node_fleet import MINUTE, NodeFleet
from tests.ties.node_taps import listening
from tests.ties.sync_recorder import SyncRecorder
from tines import Limits, MemStore, Quota, TrimPolicy
from tines.core.robot_node import RobotNode
from tines.robot.settings import RobotSettings


def _settle(fleet, recorder, complete, tidy=lambda: None):
    fleet.loss = fleet.duplicate = 0
    for _ in range(8):
        fleet.run(5_000)
        tidy()
    fleet.tick(1)
    recorder.rest(complete)
    fleet.run(10_000)
    return recorder.finish()


def rough(seed, measured=False):
    """Loss, small and shrinking MTUs, restarts, wipes, and a node without sync."""
    with listening(SyncRecorder(measured)) as recorder:
        faults = {} if measured else {"loss": 0.25, "duplicate": 0.1}
        fleet = NodeFleet(recorder, seed=seed, mtu=400, jitter_ms=200, measured=measured, **faults)
        shared = fleet.old_facts(10)
        for name in "abc":
            fleet.add(name, sync=name != "c", limits=Limits(peers=1 if measured and name == "a" else 8))
            fleet.give(name, shared + fleet.old_facts(6))
            fleet.post(name, name)

        def resize_frames(*_):
            fleet.mtu = fleet.random.choice([100, 200, 1400])

        def restart(name, other):
            fleet.restart(name, wipe=fleet.random.random() < 0.3)
            if measured:
                fleet.link(name, other)

        fleet.link(*"abc")
        deeds = [fleet.link, fleet.cut, resize_frames, restart, *[lambda name, _: fleet.write(name)] * 2]
        fleet.blow(20, deeds)
        fleet.options["a"]["limits"] = Limits()
        fleet.restart("a")
        fleet.link(*"abc")
        return _settle(fleet, recorder, "abc")


def deep(seed, measured=False):
    """Large stores that differ in a few old facts, and a contact that was cut short: Probes and leaps."""
    with listening(SyncRecorder(measured)) as recorder:
        mtu = 1400 if measured else 200
        fleet = NodeFleet(recorder, seed=seed, mtu=mtu, loss=0 if measured else 0.1, measured=measured)
        facts = fleet.old_facts(360)
        cut = fleet.random.randrange(250, 330) if measured else 360
        for name, kept in (("a", facts), ("b", facts[:cut])):
            fleet.add(name)
            missing = fleet.random.sample(facts[40:cut], 2 if name == "a" else 5)
            fleet.give(name, [fact for fact in kept if fact not in missing])
        fleet.link(*"ab")
        fleet.run(fleet.random.randrange(4, 12))
        fleet.mtu //= 2
        return _settle(fleet, recorder, "ab")


def choosy(seed):
    """b has less room, and then more. c keeps by topic, by age or by a quota."""
    with listening(SyncRecorder(False)) as recorder:
        fleet = NodeFleet(recorder, seed=seed, mtu=300, loss=0.05)
        rule = [TrimPolicy(keep_per_topic=2), TrimPolicy(max_age_ms=20 * MINUTE), None][seed % 3]
        fleet.add("a")
        fleet.add("b")
        fleet.add("c", MemStore(Quota(facts=None if rule else 25)))
        facts = fleet.old_facts(130, topics=12)
        fleet.give("a", facts)
        fleet.give("b", facts[:18] + facts[25:40])
        fleet.give("c", facts[:24] if seed % 3 == 0 else facts[:16])
        policies = {"b": TrimPolicy(max_facts=55), "c": rule}

        def tidy():
            for name, policy in policies.items():
                if policy:
                    fleet.nodes[name].trim(policy, fleet.now)

        tidy()
        fleet.link("a", "b")
        fleet.link("a", "c")
        fleet.run(5)
        for _ in range(5):  # Its Digest has just promised the room that these take.
            fleet.write("c")
        for room in (55, 30, 45):
            policies["b"] = TrimPolicy(max_facts=room)
            fleet.write("a")
            tidy()
            fleet.run(6_000)
        return _settle(fleet, recorder, "ab", tidy)


def cramped(seed):
    """a has tiny tables, and hears bursts that it must pass on. c has no sync, and for a while no room."""
    with listening(SyncRecorder(False)) as recorder:
        fleet = NodeFleet(recorder, seed=seed, mtu=300, loss=0.1)
        fleet.add("a", limits=Limits(table=3, window=1))
        fleet.add("b")
        fleet.add("c", MemStore(Quota(facts=2)), sync=False)
        fleet.add("d")
        for name in "bcd":
            fleet.link("a", name)
        for _ in range(2):
            fleet.run(5_000)
            for _ in range(fleet.random.randrange(5, 9)):
                fleet.write("b")
        fleet.run(5_000)
        fleet.add("c", fleet.nodes["c"].store, sync=False).store.quota = Quota()
        return _settle(fleet, recorder, "abcd")


def _named(recorder, fleet, *more):
    recorder.names |= {fleet.node_id(name): name for name in (*fleet.stations, *more)}
    return fleet


def _apart(fleet):
    """They are restarted, which ends their contacts sooner than waiting would."""
    fleet.part()
    fleet.sleep(1_000)


def robots(seed):
    """Whole robots with keys and unequal quotas, whose first meetings are cut short."""
    settings = {
        "a": RobotSettings(),
        "b": RobotSettings(max_facts=[100, 260][seed % 2]),
        "c": RobotSettings(),
    }
    with (
        listening(SyncRecorder(True)) as recorder,
        Fleet(*"abc", seed=seed, settings=settings, synchronised=True) as fleet,
    ):
        a, b, c = _named(recorder, fleet)
        random = fleet.random("scene")
        write(a, 240, topics=120)
        write(b, 30)
        for ms in (random.randrange(300, 900), random.randrange(300, 900), 20_000):
            fleet.connect("a", "b", path=Path(rate=20_000, delay_ms=20, loss=0.02, mtu=1280))
            fleet.run(ms)
            _apart(fleet)
            write(a, 10, topics=5)
        fleet.connect()
        fleet.run(3_000)
        c.cut_power()
        c.start()
        write(b, 3)
        fleet.run(70_000)
        recorder.rest("ac")
        fleet.run(10_000)
    return recorder.finish()


def alike(seed):
    """Full robots with one quota, one that keeps little of each topic, and a member who is new to both."""
    full, brief = RobotSettings(max_facts=150), RobotSettings(keep_per_topic=2)
    settings = {"a": full, "b": full, "c": brief, "d": RobotSettings()}
    with (
        listening(SyncRecorder(True)) as recorder,
        Fleet(*"abc", seed=seed, settings=settings, synchronised=True) as fleet,
    ):
        a, b, _ = _named(recorder, fleet)
        write(a, 130)
        fleet.connect("a", "c")
        fleet.run(5_000)
        fleet.connect("b", "c")
        write(a, 30, topics=3)
        write(b, 20)
        fleet.run(2_000)
        fleet.connect("a", "b")
        fleet.run(5_000)
        fleet.add("d")
        _named(recorder, fleet)
        a.join()
        fleet.connect(path=Path(delay_ms=fleet.random("scene").choice([5, 150]), mtu=576))
        fleet.run(330_000)
        recorder.rest("")
    return recorder.finish()


def board(seed, sync=True):
    """A board on a wire boots again and again. It has little room, is erased, and then has much."""
    with (
        listening(SyncRecorder(True)) as recorder,
        Fleet("a", seed=seed, boards={"b": "a"}, synchronised=True) as fleet,
    ):
        (a,), store = _named(recorder, fleet, "b"), MemStore()
        recorder.names["wire"], random = "a", fleet.random("scene")
        write(a, 40 if sync else 4, topics=25)
        rooms = [random.randrange(10, 50)] * 4 + [2_000] * 2 if sync else [4, 4]
        for boot, room in enumerate(rooms, 1):
            store = MemStore() if boot == 4 else store
            board = fleet.wire("b", "a")
            board.node = RobotNode(board.node.id, boot << 32, store, board, sync=sync)
            board.put("reading", str(boot))
            for _ in range(6):
                board.node.trim(TrimPolicy(max_facts=room, max_age_ms=DAY), fleet.now)
                fleet.run(500)
            a.unplug(board)
            write(a, 3, topics=2)
            fleet.run(random.randrange(100, 3_000))
    return recorder.finish()


def radio(seed):
    """Robots on one channel, with a backlog, a restart, and a pair that stops hearing each other."""
    with (
        listening(SyncRecorder(True)) as recorder,
        Fleet(*"abcd", seed=seed, calls={}, synchronised=True) as fleet,
    ):
        stations, random = list(_named(recorder, fleet)), fleet.random("scene")
        channel = fleet.radio(channel=Channel(loss=0.03, seed=seed))
        write(fleet["a"], 4)
        for step in range(6):
            fleet.run(20_000)
            write(
                random.choice([one for one in stations if one.robot]),
                40 if step == 2 else 2,
                topics=2,
                value="x",
            )
            if step == 2:
                fleet.run(300)
                lowest = min(stations, key=lambda one: one.radios[0].link._broadcast.rank(None))
                lowest.stop()
                fleet.after(40_000, lowest.start)
            if step == 4:
                channel.part(*random.sample("abcd", 2))
        fleet.run_until(lambda: len({one.store.fact_count() for one in fleet}) == 1, 30 * MINUTE, 5_000)
        fleet.run(5_000)
        recorder.rest("abcd", is_served=False)
    return recorder.finish()


def bridge(seed):
    """c brings old facts and new ones over IP to a, which shares a slow channel with b and d."""
    with (
        listening(SyncRecorder(True)) as recorder,
        Fleet(*"abcd", seed=seed, calls={"c": ["udp:a"]}, synchronised=True, signed=False) as fleet,
    ):
        *_, c, _ = _named(recorder, fleet)
        write(c, 3)
        fleet.sleep(60 * MINUTE)
        fleet.radio(*"abd", channel=Channel(seed=seed))
        fleet.run(30_000)
        fleet.connect("a", "c")
        fleet.run(20_000)
        write(c, 14, topics=2, value="x")
        fleet.run_until(lambda: all(one.store.fact_count() == 17 for one in fleet), 30 * MINUTE, 5_000)
    return recorder.finish()
