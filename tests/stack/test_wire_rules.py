"""The checks on the wire rules notice a planted bug. test_storms.py holds robots to them in bad weather."""

import pytest

from tests.stack.fleet import Fleet
from tests.stack.station import Station
from tests.stack.taps import TappedStore
from tests.stack.wire_rules import REPLY, WireRules, decoded
from tines_reference import file_wire, sync_wire
from tines_reference.sync_wire import Bookmark, Pack, Place, Time


def two_days(station):
    """Two robots swap facts. Then one is wiped, and they meet again."""
    rules = WireRules()
    # With keys, a fact that has been given another stamp would be refused.
    with Fleet("a", "b", synchronised={"a": True}, watchers=[rules], station=station, signed=False) as fleet:
        for day in range(2):
            for robot in fleet:
                robot.start()
                robot.put(f"door/{day}", robot.name)
            fleet.connect()
            fleet.run(60_000)
            rules.check_all_answered()
            fleet.part()
            fleet["b"].wipe()
    return rules.census


def sending(kind, change):
    """Robots that put each frame of this kind through `change(station, frame)`. None is not sent."""

    class Faulty(Station):
        def _open_links(self, fleet_key, gate):
            def send(addr, data):
                frame = decoded(data)
                if frame := change(self, frame) if isinstance(frame, kind) else frame:
                    honest_send(addr, file_wire.encode(self.machine.invite.node_id, frame))

            link = super()._open_links(fleet_key, gate)
            honest_send, link.send = link.send, send
            return link

    return Faulty


def restamped(station, pack):
    facts = [(which, fact._replace(observed_at=fact.observed_at + 1)) for which, fact in pack.facts]
    return pack._replace(facts=facts)


def offering(change):
    return sending(Bookmark, lambda _, b: b._replace(offered=b.offered and change(b.offered)))


BUGS = {
    "a second stamp": sending(Pack, restamped),
    "kept its `boot`": sending(Time, lambda _, time: time._replace(boot=b"same")),
    "changed its `boot`": sending(
        Time, lambda who, time: time._replace(boot=who.machine.random.randbytes(4))
    ),
    "time since its boot": sending(Time, lambda _, time: time._replace(boot_ms=time.fleet_ms + 5_000)),
    "whether its wall clock": sending(Time, lambda _, time: time._replace(wall_ms=time.wall_ms or 0)),
    "misstated its wall clock": sending(Time, lambda _, t: t._replace(wall_ms=t.wall_ms and t.boot_ms)),
    "not replied to .* Time": sending(Time, lambda _, time: time if time.flags & REPLY else None),
    "not replied to .* Bookmark": sending(Bookmark, lambda _, b: b if b.flags or b.offered else None),
    "before . had listed it": sending(sync_wire.Digest, lambda *_: Bookmark(0, 0, None, None)),
    "not of the peer's last Digest": sending(Bookmark, lambda _, b: b._replace(nonce=b.nonce ^ 1)),
    "kept its log's number": offering(lambda place: place._replace(log=1)),
    "more than it has flushed": offering(lambda place: place._replace(serial=place.serial + 9)),
    "not taken and flushed": sending(
        Bookmark, lambda _, b: b._replace(held=b.held and Place(b.held.log, b.held.serial + 1))
    ),
}


def test_the_scene_is_sound_with_no_bug():
    census = two_days(sending(Time, lambda _, time: time))
    assert all(census[kind] for kind in ("Time", "offered", "held", "facts held"))


@pytest.mark.parametrize("complaint", BUGS)
def test_a_wrong_frame_is_caught(complaint):
    with pytest.raises(AssertionError, match=complaint):
        two_days(BUGS[complaint])


def test_a_robot_that_answers_for_facts_and_drops_them_is_caught():
    class Sieve(TappedStore):
        def _insert_facts(self, facts, encodings, now):
            return [True] * len(facts)

    with pytest.raises(AssertionError, match="not all the facts before it"):
        two_days(type("Faulty", (Station,), {"store_type": Sieve}))
