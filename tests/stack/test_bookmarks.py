"""What counts as shared, and what a meeting costs between robots that are never in step."""

from dataclasses import replace

import pytest

from tests.stack.fleet import Fleet
from tests.stack.meetings import FailingStation, Traffic, full_pair, meet, second_meeting_bytes, write
from tests.stack.network import Path
from tests.stack.scenes import pair
from tests.stack.sharing import Sharing, bookmarks_of
from tests.stack.storm import FAULTS, WORK, Storm
from tines.core import wire
from tines.core.bookmarking import Bookmarking
from tines.core.contact.sync.coverage import Coverage
from tines.core.robot_node import RobotNode
from tines.core.writer import Writer
from tines.robot import bookmarks, logs
from tines.robot.settings import RobotSettings


def is_shared(station, id):
    return station.store.fact_serial(id) <= bookmarks_of(station).shared_through


def test_a_receipt_whose_flush_fails_is_asked_for_again():
    with pair(watchers=[Sharing()], station=FailingStation) as fleet:
        rover, base = fleet
        fleet.connect()
        fleet.run(70_000)
        base.store.failures = 1
        (id,) = write(rover, 1)
        fleet.run(1000)
        assert not is_shared(rover, id)
        fleet.run_until(lambda: is_shared(rover, id), 31_000)


def test_a_put_that_fails_leaves_nothing_to_ask_about():
    traffic = Traffic()
    with pair(watchers=[traffic], station=FailingStation) as fleet:
        rover, _ = fleet
        write(rover, 1)
        fleet.connect()
        fleet.run(5000)
        rover.store.failures = 1
        assert rover.ask({"op": "put", "topic": "door", "value": "open"})[0]["error"] == "full"
        traffic.clear()
        fleet.run(70_000)
        assert not traffic.of(wire.Bookmark)


def test_a_fact_is_shared_at_once_and_the_next_within_half_a_minute():
    traffic = Traffic()
    with pair(watchers=[Sharing(), traffic]) as fleet:
        rover, _ = fleet
        (first,) = write(rover, 1)
        fleet.run(60_000)
        assert not is_shared(rover, first)
        fleet.connect()
        fleet.run_until(rover.robot.node.peers, 20_000, every_ms=10)
        fleet.run_until(lambda: is_shared(rover, first), 200, every_ms=10)
        traffic.clear()
        for _ in range(29):
            (last,) = write(rover, 1)
            fleet.run(1000)
        fleet.run_until(lambda: is_shared(rover, last), 2000)
        fleet.run(120_000)
        assert len(traffic.of(wire.Bookmark)) == 2


def test_what_a_peer_without_the_feature_has_answered_for_is_shared(monkeypatch):
    traffic = Traffic()
    with pair(watchers=[Sharing(), traffic]) as fleet:
        rover, base = fleet
        monkeypatch.setattr(RobotNode, "_adopt_log", lambda *_: None)
        base.stop()
        base.start()
        (id,) = write(rover, 1)
        meet(fleet, ms=500)
        assert is_shared(rover, id)
        assert not traffic.of(wire.Bookmark)


def test_one_peer_is_asked_and_robots_in_step_send_no_bookmark():
    traffic = Traffic()
    with Fleet("a", "b", "c", "d", watchers=[Sharing(), traffic]) as fleet:
        fleet.connect()
        fleet.run(60_000)
        (id,) = write(fleet["a"], 1)
        fleet.run(1000)
        assert is_shared(fleet["a"], id)
        assert len(traffic.of(wire.Bookmark)) == 2
        fleet.part()
        fleet.run(60_000)
        fleet.connect()
        fleet.run(60_000)
        assert len(traffic.of(wire.Bookmark)) == 2


@pytest.mark.parametrize("settings", [{"max_facts": 40}, {"keep_per_topic": 2}, {"max_fact_age": 3000}])
def test_a_peer_that_keeps_much_less_shares_nothing_until_it_keeps_more(settings):
    with pair(settings={"base": RobotSettings(**settings)}, watchers=[Sharing()]) as fleet:
        rover, base = fleet
        ids = write(rover, 200)
        fleet.run(5000)
        meet(fleet)
        meet(fleet)
        assert not is_shared(rover, ids[0])
        base.stop()
        base.settings = RobotSettings()
        base.start()
        meet(fleet)
        assert all(map(base.store.contains, ids))
        assert is_shared(rover, ids[-1])


def test_what_is_shared_outlasts_a_new_epoch_and_a_backup_knows_no_more_than_it_did():
    with pair(watchers=[Sharing()]) as fleet:
        rover, _ = fleet
        (old,) = write(rover, 1)
        meet(fleet)
        rover.stop()
        backup = rover.backup()
        rover.start()
        write(rover, 5)
        meet(fleet)
        rover.restore(backup)
        rover.start()
        (new,) = write(rover, 1)
        rover.stop()
        rover.start()
        assert (is_shared(rover, old), is_shared(rover, new)) == (True, False)
        meet(fleet)
        assert is_shared(rover, new)


@pytest.mark.parametrize(("is_live", "is_offline"), [(False, False), (True, True)])
def test_a_bookmark_does_not_cover_what_came_after_an_image_was_restored(is_live, is_offline):
    settings = {"rover": RobotSettings(max_fact_age=10**9)}  # That makes them use bookmarks.
    with pair(settings=settings, watchers=[Sharing()]) as fleet:
        rover, base = fleet
        write(rover, 5)
        meet(fleet)
        if not is_live:
            rover.stop()
        image, copy_stamp = rover.backup(), rover.machine.copy_stamp()
        rover.start()
        write(base, 300)  # None of its own is lost, so nothing gives the image away.
        meet(fleet)
        meet(fleet)
        rover.restore(image)
        rover.machine._copy_stamp = copy_stamp
        rover.boot() if is_offline else rover.start()
        ids = write(rover, 320)
        rover.kill()
        rover.start()
        meet(fleet)
        assert all(map(base.store.contains, ids))
        assert is_shared(rover, ids[-1])


def test_a_bookmark_outlasts_restarts_and_commands_that_find_the_service_down(monkeypatch):
    monkeypatch.setattr(logs, "MOST_LOGS", 3)
    with pair(settings={"rover": RobotSettings(max_fact_age=10**9)}) as fleet:
        rover, base = fleet
        write(rover, 5)
        meet(fleet)
        held = bookmarks_of(base).bookmark(rover.machine.invite.node_id)
        for is_known in (True, True, True, False):
            rover.kill()
            for _ in range(3):
                write(rover, 1)
            rover.start()
            assert bookmarks_of(rover).reach_of(held) == ((held.serial, True) if is_known else None)
            fleet.run(100)


@pytest.mark.parametrize("quotas", [(500, 500), (200, 1000), (500, 700)])
def test_a_later_meeting_costs_by_what_has_come_since(quotas):
    assert second_meeting_bytes(*quotas, news=10) < 6000


def test_without_bookmarks_it_costs_by_the_stores(monkeypatch):
    monkeypatch.setattr(bookmarks.Bookmarks, "bookmark", lambda *_: None)
    assert second_meeting_bytes(200, 1000, news=10) > 6000


def test_short_contacts_get_through_a_backlog_and_share_it():
    """The base keeps only some of them, and says of the rest at every Offer that it lacks them."""
    with full_pair(600, 800, watchers=[Sharing()]) as fleet:
        rover, base = fleet
        meet(fleet)
        ids = write(rover, 150, topics=1)
        contacts = 0
        while not is_shared(rover, ids[-1]):
            meet(fleet, ms=2000, path=Path(rate=4000, delay_ms=20))
            contacts += 1
            assert contacts <= 8
        assert contacts > 2
        assert all(map(base.store.contains, ids[-20:]))


@pytest.mark.parametrize("loss", ["wipe", "salvage", "salvage and full disk", "failed flush"])
def test_a_peer_that_loses_facts_is_offered_them_again(loss):
    settings = {"rover": RobotSettings(max_fact_age=10**9)}  # That makes them use bookmarks.
    with pair(settings=settings, station=FailingStation, watchers=[Sharing()]) as fleet:
        rover, base = fleet
        write(base, 1)
        ids = write(rover, 100)
        fleet.run(1000)
        base.store.failures = 2 * (loss == "failed flush")
        meet(fleet)
        assert bookmarks_of(base).bookmark(rover.machine.invite.node_id)
        if loss == "wipe":
            base.wipe()
        elif loss.startswith("salvage"):
            fleet.watchers = []  # A fact goes behind the robot's back.
            base.store.remove(ids[0])
            base.store.claim(base.machine.invite.node_id)
            base.store.flush(base.machine.now())
            base.kill()
        base.start()
        base.store.failures += loss.endswith("full disk")
        meet(fleet)
        assert all(map(base.store.contains, ids))


@pytest.mark.slow
def test_a_failed_flush_brings_back_no_bookmark_from_when_a_robot_kept_less():
    # The rover's limit makes them use bookmarks. Facts that the mule has are not offered again as unshared.
    settings = {"rover": RobotSettings(max_fact_age=10**9), "base": RobotSettings(keep_per_topic=1)}
    with Fleet("rover", "base", "mule", settings=settings, station=FailingStation, signed=False) as fleet:
        rover, base, _ = fleet
        ids = write(rover, 100, topics=2)
        fleet.connect("rover", "mule")
        fleet.connect("rover", "base")
        fleet.run(70_000)
        assert is_shared(rover, ids[-1]) and bookmarks_of(base).bookmark(fleet.node_id("rover"))
        fleet.part()
        base.stop()
        base.settings = RobotSettings()
        base.start()
        base.store.failures = 1
        fleet.run(40_000)
        assert not base.store.failures
        fleet.connect("rover", "base")
        fleet.run(300_000)
        assert all(map(base.store.contains, ids))


def test_the_bookmark_that_moved_longest_ago_makes_way(monkeypatch):
    monkeypatch.setattr(bookmarks, "MOST_BOOKMARKS", 2)
    with Fleet("base") as fleet:
        kept = bookmarks_of(fleet["base"])
        for serial, peer in enumerate((b"a", b"b", b"a", b"c")):
            kept.set_bookmark(peer, wire.Place(7, serial))
            fleet.run(31_000)
        assert [kept.bookmark(peer) for peer in (b"a", b"b", b"c")] == [(7, 2), None, (7, 3)]


class FloodingStorm(Storm):
    """The floods fill the stores. The other topics are seldom trimmed, so bookmarks answer for them."""

    def flood(self, one, _):
        one.ask(*[{"op": "put", "topic": f"flood/{one.name}", "value": "x"}] * 40)

    def fail_a_flush(self, one, _):
        if one.store:
            one.store.failures = 1

    def put(self, one, _):
        one.ask({"op": "put", "topic": f"topic/{self.random.randrange(10**6)}", "value": self._value()})


def weather_a_storm(seed, ms=150_000):
    small, sharing = RobotSettings(max_facts=200), Sharing()
    settings = {
        "a": small,
        "b": small,
        "c": replace(small, max_facts=300),
        "d": replace(small, max_facts=2000),
    }
    with Fleet(*settings, seed=seed, settings=settings, watchers=[sharing], station=FailingStation) as fleet:
        weights = FAULTS | WORK | {"send": 0, "flood": 8, "fail_a_flush": 1.5}
        FloodingStorm(fleet, weights).blow(ms)
        for station in fleet:
            station.fuse.clear()
            station.start()
            station.store.failures = 0
        fleet.connect()
        fleet.run(120_000)
        assert len({frozenset(station.get("topic/").items()) for station in fleet}) == 1
        for station in (fleet[name] for name in "abc"):  # The others keep too little of what d holds.
            assert bookmarks_of(station).shared_through >= bookmarks_of(station).written_through
    return sharing.checked


def test_bookmarks_hold_through_a_short_storm():
    assert weather_a_storm(0, ms=40_000).keys() == {"shared", "bookmarks"}


@pytest.mark.system
def test_bookmarks_hold_through_a_storm_with_small_and_unequal_quotas(seed):
    assert weather_a_storm(seed)["shared"]


def test_a_reply_ahead_of_the_flush_is_caught(monkeypatch):
    monkeypatch.setattr(
        Writer,
        "flush_in_this_poll",
        lambda writer: setattr(writer, "dirty", writer.dirty or writer.lazy.is_due()),
    )
    monkeypatch.setattr(Writer, "is_flushed", lambda _: True)
    with pytest.raises(AssertionError, match="nobody else has flushed it"):
        test_a_fact_is_shared_at_once_and_the_next_within_half_a_minute()


@pytest.mark.system
def test_a_bookmark_ahead_of_the_answers_is_caught(monkeypatch):
    monkeypatch.setattr(Coverage, "expect", lambda *_: None)
    monkeypatch.setattr(Bookmarking, "refresh", lambda *_: None)
    with pytest.raises(AssertionError, match="a fact that its keeper lacks"):
        for seed in range(20):
            weather_a_storm(seed)


def test_a_first_meeting_of_stores_that_nearly_match_costs_by_their_difference():
    quotas = {"rover": 3000, "mule": 9000, "base": 9000}
    settings = {name: RobotSettings(max_facts=quota) for name, quota in quotas.items()}
    with Fleet(*quotas, settings=settings) as fleet:
        rover, mule, base = fleet
        write(rover, 3000)
        for one, other in (("rover", "mule"), ("mule", "base")):
            fleet.connect(one, other)
            fleet.run(20_000)
            fleet.part(one, other)
        mule.stop()
        write(base, 5)
        traffic = Traffic()
        fleet.watchers.append(traffic)
        fleet.connect("rover", "base")
        fleet.run(30_000)
        assert rover.get("base/") == base.get("base/")
        assert sum(len(offer.shorts) for offer in traffic.of(wire.Offer)) < 600
