"""What `keep` rules and the local settings remove, and which heads a contact opens with."""

import pytest

from tests.retention.keeping import A, B, fact
from tests.robot.rig import HOUR, MINUTE, run
from tines.core.ages import ANY_AGE_MS
from tines.core.contact.sync.digests import is_selective

pytestmark = pytest.mark.parametrize("simulated", [False, True])


def series(topic, start, count=5, **options):
    return [fact(A, seq, topic, **options) for seq in range(start, start + count)]


def digest(holder):
    return holder.robot.node._sync.retention.digest()


def test_the_longest_prefix_applies_and_all_lifts_the_local_count(make, simulated, caplog):
    holder = make(simulated=simulated, keep_per_topic=3)
    holder.ask("keep", prefix="a/", count=1)
    holder.ask("keep", prefix="a/log/", all=True)
    holder.ask("keep", prefix="b/", count=4)
    topics = ["a/x", "a/log/x", "b/x", "c"]
    for at, topic in enumerate(topics):
        holder.hear(series(topic, 10 * at))
    holder.rest()
    assert [len(holder.seqs(topic)) for topic in topics] == [1, 5, 3, 3]
    assert holder.dropped() == {"by_rule": 8} and not caplog.messages
    assert digest(holder).keep_per_topic is None and is_selective(digest(holder), 0)


def test_a_rule_applies_at_once_and_lifting_it_lets_history_come_back(make, simulated, caplog):
    (holder := make(simulated=simulated)).hear(facts := series("pose", 0))
    holder.put_all(["pose/mine"] * 3)
    assert not is_selective(digest(holder), 100)
    holder.ask("keep", prefix="pose", count=1)
    assert holder.dropped() == {"by_rule": 6, "unshared": 2} and holder.hear(facts) == []
    holder.ask("keep", prefix="pose", clear=True)
    assert holder.values() and holder.hear(facts) == facts[:4] and not caplog.messages


def test_a_duration_takes_history_but_no_current_value_or_tombstone(make, simulated):
    holder = make(simulated=simulated)
    holder.ask("keep", prefix="", duration_ms=HOUR)
    old = [*series("door", 0, age_ms=2 * HOUR), fact(B, 0, "gone", age_ms=2 * HOUR)]
    holder.hear([*old, fact(A, 9, "gone", deleted=True, age_ms=2 * HOUR), *series("pose", 10)])
    assert [holder.seqs(topic) for topic in ("door", "gone", "pose")] == [[4], [9], [10, 11, 12, 13, 14]]
    holder.skip(HOUR)
    holder.rest()
    assert holder.seqs("pose") == [14] and holder.values() == {"door": "4", "pose": "14"}


def test_an_age_that_was_not_counted_destroys_nothing(make, simulated):
    holder = make(simulated=simulated, max_fact_age=HOUR)
    holder.hear(series("pose", 0))
    holder.store.age_facts([(holder.store.last_fact_serial, 100 * HOUR)])
    holder.rest()
    assert len(holder.seqs("pose")) == 5


def test_max_fact_age_takes_current_values_and_says_so_but_spares_tombstones(make, simulated, caplog):
    holder = make(simulated=simulated, max_fact_age=MINUTE)
    holder.ask("keep", prefix="", all=True)
    holder.hear(facts := [*series("door", 0), fact(A, 9, "gone", deleted=True)])
    run(2 * MINUTE, holder)
    assert holder.values() == {} and holder.seqs("gone") == [9] and holder.ask("keep_rules")["rules"]
    assert holder.dropped() == {"by_rule": 4, "current": 1} and holder.hear(facts) == []
    assert caplog.messages == [
        f"dropped the current value of 1 topic, to keep to max_fact_age: the last was by {A.hex()}, on door"
    ]


def test_the_records_of_tines_keep_little_history(make, simulated):
    (holder := make(simulated=simulated)).hear(series("$tines/members/0", 0, 100))
    assert len(holder.seqs("$tines/members/0")) == 8


def test_a_full_robot_asks_for_old_facts_too(make, simulated):
    (holder := make(simulated=simulated, max_facts=3)).hear(series("pose", 0))
    run(HOUR, holder)
    assert (digest(holder).room, digest(holder).max_age_ms) == (3, ANY_AGE_MS)


def test_headlines_are_each_run_s_latest_heads_in_turn_also_after_a_restart(make, simulated):
    holder = make(simulated=simulated)
    record, fence = fact(A, 0, "$tines/x"), fact(B, 0, "geofence")
    gone, poses = fact(B, 9, "gone", deleted=True), [fact(B, seq, "pose") for seq in range(1, 6)]
    flood = [fact(A, seq, f"t/{seq}") for seq in range(1, 2200)]
    holder.hear([record, *flood, fence, *poses[::-1], gone])
    expected = [record, gone, flood[-1], poses[-1], flood[-2], fence, *flood[-3::-1]][:1024]
    for _ in range(2):
        assert list(holder.store._headlines(holder.now())) == [one.id for one in expected]
        holder.stop()
        holder.start()


def test_headlines_are_bounded_however_many_runs_there_are(make, simulated):
    headlines = make(simulated=simulated).store.headlines
    for epoch in range(1500):
        for seq in range(12):
            headlines.note((A, epoch), b"%d" % seq, seq, False)
    assert len(list(headlines.series())) == 1024
    assert sum(len(run.seqs) for run in headlines._runs.values()) <= 8192
