"""The index of ids, and its warming up."""

import random
from itertools import islice

import pytest

from tests.robot.rig import new_rig, settle
from tests.stores.test_bulk import insert_all
from tests.stores.test_sqlite import fact, fail_once, fill, mail
from tines import Fingerprint, Span, StoreFull
from tines.robot.protocol import checked
from tines.robot.robot import Robot
from tines.service.store import DiskStore
from tines.stores import fact_table
from tines.stores.id_index import IdIndex


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(fact_table, "_WARM_UP_ROWS", 8)
    return tmp_path / "store.db"


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_a_dict_even_where_ids_match_across_entries(seed):
    rng, index, plain = random.Random(seed), IdIndex(), {}

    def any_id():
        """Mostly zeros, as serials are, so that an id's bytes turn up where no entry starts."""
        return bytes(rng.choice([0] * 12 + [1, 255]) for _ in range(16))

    for serial in range(400):
        if (id := any_id()) in plain or rng.random() < 0.2:
            index.discard(id := rng.choice([id, *plain]))
            plain.pop(id, None)
        else:
            index.add([(id, serial)])
            plain[id] = serial
        other = any_id()
        assert (index.serial_of(id), index.serial_of(other)) == (plain.get(id), plain.get(other))
        depth = rng.randrange(8)
        span = Span(depth, int.from_bytes(other, "big") >> 128 - 3 * depth)
        for low, high in (span.bounds(), (other[:8] + bytes(8), other[:8] + b"\xff" * 8), (other, other)):
            assert sorted(index.between(low, high)) == sorted(id for id in plain if low <= id <= high)
        assert index.fingerprint(span) == Fingerprint.of(index.between(*span.bounds()))
    assert index.serial_of(b"") is index.serial_of(bytes(8)) is None


@pytest.mark.parametrize("seed", range(12))
def test_changes_and_rollbacks_between_the_steps_of_warming_up_leave_it_true(path, seed):
    rng = random.Random(seed)
    fill(path, 60)
    with DiskStore(path) as store:
        while store.warm_up():
            for _ in range(4):
                some = [fact(rng.randrange(80), 100).with_age(rng.choice([0, 900])) for _ in range(3)]
                insert_all(store, some)
                store.remove(rng.choice(list(store.facts_of(b"door", 0))).id)
                if rng.random() < 0.3:
                    fail_once(store, "COMMIT", after=0)
                    with pytest.raises(StoreFull):
                        store.flush(0)
                elif rng.random() < 0.3:
                    store.flush(0)
            assert not store._facts.is_warm
        rows = store.fact_ids_after(0, 999)
        assert len({id for _, id in rows}) == len(rows) == store.fact_count()
        assert store.fingerprint(Span()) == Fingerprint.of(id for _, id in rows)
        assert [(store.fact_serial(id), id) for _, id in rows] == rows


def test_whatever_needs_it_finishes_it(path):
    fill(path, 30)
    for ask in (lambda: store.contains(fact(29, 100).id), lambda: store.fingerprint(Span()).facts == 30):
        with DiskStore(path) as store:
            assert ask() and not store.warm_up()


def test_a_fact_that_is_read_after_its_removal_is_still_gone(path):
    fill(path, 30)
    with DiskStore(path) as store:
        facts = store.facts_of(b"door", 0)
        next(facts)
        store.remove(fact(1, 100).id)
        store.remove(next(facts).id)
        assert (store.fact_count(), store.get(fact(1, 100).id, 0)) == (29, None)


def test_mail_and_the_oldest_facts_go_without_it(path):
    fill(path, 30)
    with DiskStore(path) as store:
        assert store.purge(0) == [] and store.purge(10**9) == [mail(0).id] and not store.contains(mail(0).id)
        store.remove(store.oldest(0, 1)[0].id)
        assert store.fact_count() == 29 and not store._facts.is_warm


@pytest.fixture
def rover(path):
    rover = new_rig(path.parent, "rover")
    with DiskStore(rover.path) as store:
        insert_all(store, [fact(seq) for seq in range(100)])
        store.flush(0)
    rover.store = DiskStore(rover.path)
    yield rover
    rover.store.close()


@pytest.mark.parametrize("is_running", [False, True])
def test_no_request_needs_it(rover, is_running):
    robot = Robot(rover.invite, rover.settings, rover.store, rover.open_links if is_running else None, rover)

    def ask(op, **fields):
        return checked(robot.answer([{"op": op, **fields}])[0])

    sent = ask("send", to="rover", topic="task", value="go", lifetime_ms=9000)["id"]
    put = ask("put", topic="door", value="shut")["id"]
    if is_running:
        robot.step()
        assert robot.views.visible(bytes.fromhex(put), rover.now())
    assert [item["value"] for item in ask("get", prefix="door")["items"]] == ["shut"]
    assert len(ask("export")["items"]) > 50 and len(ask("inbox")["items"]) == 1
    assert ask("status") and ask("done", id=sent) and ask("delete", topic="door")
    assert not rover.store._facts.is_warm


def test_a_robot_opens_its_links_at_once_and_takes_from_them_when_it_is_warm(rover, tmp_path):
    drone = new_rig(tmp_path, "drone").start()
    rover.robot = Robot(rover.invite, rover.settings, rover.store, rover.open_links, rover)
    rover.wire.plug(drone.wire)
    for _ in range(5):
        rover.robot.step()
        assert rover.robot.node.peers() == [] and rover.robot.next_deadline(routine=False) <= rover.now()
    settle(rover, drone)
    assert len(list(islice(drone.store.facts_of(b"door", 0), 101))) == 100
    drone.kill()
