"""`history` and `export`: the fleet's order, a page at a time, at the cost of a page."""

from random import Random

import pytest

from tests.robot.rig import MINUTE
from tines import Observation
from tines.common.errors import TinesError
from tines.core.belief import newest_first
from tines.core.stamps import marked
from tines.robot import history, views
from tines.robot.protocol import MAX_REQUEST_BYTES, PAGE, encode


def fact(observer, seq, stamp=None, age_ms=0, value=b"", topic=b"t"):
    observed_at = None if stamp is None else marked(stamp)
    return Observation(observer.to_bytes(16, "big"), seq, age_ms, observed_at, topic, value)


def hold(rig, facts):
    for one in facts:
        rig.store.insert(one, rig.now())
    rig.store.flush(rig.now())


def pages(rig, op, between=lambda: None, **fields):
    after = None
    while True:
        request = {"op": op, "after": after, **fields}
        assert len(encode(request)) < MAX_REQUEST_BYTES
        (page,) = rig.robot.answer([request])
        yield page["items"]
        if (after := page["after"]) is None:
            return
        between()


def every(rig, op, field="id", **fields):
    return [item[field] for page in pages(rig, op, **fields) for item in page]


def ids(facts):
    return [one.id.hex() for one in facts]


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(views, "PAGE", 3)


def test_pages_give_the_order_of_newest_first_whatever_the_stamps_and_ages(drone, small_pages):
    drone.start()
    for seed in range(40):
        random, topic = Random(seed), f"t{seed}/"
        facts = [
            fact(
                random.randrange(3),
                random.randrange(2) << 32 | random.choice([*range(8), 2**32 - 1]),
                random.choice([None, random.randrange(9), random.randrange(9)]),
                random.randrange(9),
                bytes([n]),
                topic.encode(),
            )
            for n in range(random.randrange(1, 25))
        ]
        hold(drone, facts)
        order = ids(newest_first(facts))
        assert every(drone, "history", topic=topic, between=lambda: drone.skip(7)) == order
        exported = every(drone, "export", prefix=topic, between=lambda: drone.skip(7))
        assert sorted(exported) == sorted(order) and exported[-1] == order[0]


@pytest.mark.parametrize("most_entries", [1, 640])
def test_series_that_the_cursor_has_no_room_for_are_found_again(
    drone, small_pages, monkeypatch, most_entries
):
    monkeypatch.setattr(history, "_MOST_ENTRIES", most_entries)
    facts = [fact(n % 5, n * n if n % 5 < 2 else n // 5, stamp=n) for n in range(40)]
    hold(drone.start(), facts)
    assert every(drone, "export") == ids(facts)
    assert every(drone, "history", topic="t") == ids(facts)[::-1]


def test_a_cursor_fits_a_request_with_any_number_of_writers(drone):
    hold(drone.start(), facts := [fact(n % 1100, n, stamp=n) for n in range(1400)])
    hold(drone, older := [fact(n, 0, stamp=0, value=b"first") for n in range(1, 1100)])
    first_pages = zip(range(6), pages(drone, "history", topic="t"), strict=False)
    seen = [item["id"] for _, page in first_pages for item in page]
    assert seen == ids(newest_first(facts + older))[: 6 * PAGE]


@pytest.mark.parametrize("op", ["history", "export"])
def test_writes_between_pages_neither_hide_nor_repeat_a_fact(drone, small_pages, op):
    facts = [fact(n // 6, n, stamp=n) for n in range(24)]
    hold(drone.start(), facts)
    later = iter([fact(n % 4, n, stamp=n) for n in range(100, 106)])
    seen = every(drone, op, topic="t", between=lambda: hold(drone, filter(None, [next(later, None)])))
    assert len(set(seen)) == len(seen)
    assert [id for id in seen if id in ids(facts)] == ids(facts)[:: 1 if op == "export" else -1]


@pytest.mark.parametrize("op", ["history", "export"])
def test_a_page_reads_little_more_than_it_returns(drone, monkeypatch, op):
    hold(drone.start(), (fact(n % 3, n, stamp=n) for n in range(8 * PAGE)))
    reads, read = [], drone.store._fact
    monkeypatch.setattr(drone.store, "_fact", lambda row: reads.append(row) or read(row))
    for page in pages(drone, op, topic="t"):
        assert len(page) <= len(reads) < 2 * PAGE
        reads.clear()


def test_history_is_of_one_topic_with_its_deletes_and_has_a_limit(drone, small_pages):
    drone.start()
    for value in "abcd":
        drone.put("door/3", value)
    drone.ask("delete", topic="door/3")
    drone.put("door/30", "other")
    assert every(drone, "history", "value", topic="door/3") == ["", "d", "c", "b", "a"]
    assert every(drone, "history", "deleted", topic="door/3", limit=4) == [True, False, False, False]
    assert len(list(pages(drone, "history", topic="door/3", limit=3))) == 1
    assert every(drone, "history", topic="door") == []


def test_history_leaves_out_what_a_rule_has_condemned(drone):
    drone.start()
    for value in "abc":
        drone.put("pose", value)
        drone.skip(MINUTE)
    for rule, kept in [({"duration_ms": 2 * MINUTE}, "cb"), ({"count": 2}, "cb"), ({"duration_ms": 1}, "c")]:
        drone.robot.answer([{"op": "keep", "prefix": "po", **rule}])
        assert every(drone, "history", "value", topic="pose") == list(kept)


def test_export_and_get_give_tombstones_only_when_asked(drone):
    drone.start()
    for topic in ("back", "gone"):
        drone.put(topic, "old")
        drone.ask("delete", topic=topic)
    drone.put("back", "new")
    assert every(drone, "export", "value") == ["old", "new"]
    assert every(drone, "export", "deleted", deletes=True) == [False, True, False, False, True]
    assert every(drone, "get", "topic") == ["back"]
    assert every(drone, "get", "deleted", deletes=True) == [False, True]


@pytest.mark.parametrize("op", ["get", "export"])
def test_a_page_passes_over_only_so_many_deleted_topics(drone, monkeypatch, op):
    monkeypatch.setattr(views, "_MOST_SCANNED", 4)
    drone.start().robot.answer([{"op": "delete", "topic": f"gone/{n}"} for n in range(9)])
    drone.put("gone/not", "here")
    assert [len(page) for page in pages(drone, op, prefix="gone/")] == [0, 0, 1]


@pytest.mark.parametrize(
    "fields",
    [{"limit": 0}, {"limit": True}, {"after": "zz"}, {"after": "é"}, {"topic": "$tines/x"}, {"topic": ""}],
)
def test_a_bad_request_for_history_is_refused(drone, fields):
    with pytest.raises(TinesError) as refusal:
        drone.ask("history", **{"topic": "t"} | fields)
    assert refusal.value.code == "invalid"
