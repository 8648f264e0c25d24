"""What goes at the quota, what is refused, and what is counted."""

from dataclasses import replace

import pytest

from tests.retention.keeping import A, B, C, fact
from tests.robot.rig import HOUR, MINUTE, run
from tests.service.expect import refused
from tines.robot.retention import census, floors, keeper, shares, survey, usage
from tines.robot.retention.pace import Pace

WEEK = 7 * 24 * HOUR


def flood(observer, seqs):
    return [fact(observer, seq, f"flood/{seq}") for seq in seqs]


def restart(holder, **settings):
    holder.stop()
    holder.settings = replace(holder.settings, **settings)
    holder.start()


def test_history_goes_then_lost_heads_then_old_tombstones_then_values(make):
    facts = [
        fact(A, 0, "old"),
        fact(A, 1, "new"),
        fact(A, 2, "gone", deleted=True, age_ms=2 * WEEK),
        fact(A, 3, "door"),
        fact(B, 0, "door", stamp=99),
        *(fact(A, seq, "pose") for seq in (4, 5)),
    ]
    holder, went = make(max_facts=7), []
    holder.hear(facts)
    for quota in range(6, 1, -1):
        before = holder.held()
        restart(holder, max_facts=quota)
        went += [seq for _, seq in before - holder.held()]
    assert went == [4, 3, 2, 0, 1]
    assert holder.dropped() == {"history": 2, "tombstones": 1, "current": 2}


def test_a_young_tombstone_outlasts_a_flood(make):
    holder = make(max_facts=10)
    holder.hear([fact(A, 0, "gone"), fact(A, 1, "gone", deleted=True), *flood(A, range(2, 50))])
    assert holder.seqs("gone") == [1] and holder.store.fact_count() == 11


def test_a_winner_over_another_robot_goes_last_and_takes_the_loser_along(make):
    holder = make(max_facts=5)
    holder.hear([fact(B, 0, "door"), fact(A, 1, "door"), *flood(A, range(2, 50))])
    assert holder.values()["door"] == "1"
    holder.hear(fact(who, seq, f"t/{seq}") for who, seq in [(C, 0), *((A, n) for n in range(50, 60))])
    restart(holder, max_facts=1)
    assert holder.values() == {"door": "1"}
    holder.hear([fact(bytes(16), 0, "first")])
    assert holder.values() == {"first": "0"}


def test_what_had_lost_to_a_dropped_winner_is_not_let_in_but_a_later_write_is(make):
    holder = make(max_facts=5)
    holder.skip(HOUR)
    holder.hear([fact(A, 0, "door", stamp=50), fact(A, 1, "pin", stamp=2**47)])
    holder.hear(fact(A, seq, f"t/{seq}", stamp=2**47 + seq) for seq in range(2, 20))
    restart(holder)
    later = fact(B, 2, "pin", stamp=2**46)
    assert holder.hear([fact(B, 0, "door", stamp=49), later]) == [later]
    holder.put("door", "mine")
    assert holder.values()["door"] == "mine"


def test_a_grave_holds_on_a_robot_whose_fleet_time_is_behind(make):
    holder, ahead = make(max_facts=2), 2**46
    first, unseen = fact(A, 0, "door", stamp=ahead), fact(B, 0, "door", stamp=ahead, age_ms=HOUR)
    winner = fact(A, 0, "door", stamp=ahead + 1, epoch=1)
    holder.hear([first, winner, *(fact(A, seq, f"t/{seq}", stamp=2 * ahead) for seq in (1, 2))])
    assert holder.seqs("door") == [] and holder.hear([first, unseen, winner]) == []


def test_past_the_last_graves_a_run_has_one_floor(make, monkeypatch):
    monkeypatch.setattr(floors, "MOST_GRAVES", 64)
    holder = make(max_facts=10)
    holder.hear([fact(B, 0, "door"), *flood(A, range(10, 400))])
    restart(holder)
    assert len(holder.store.note_keys("retention/graves/")) == 2 and not holder.store.note_keys("floor/")
    kept = [fact(A, 5, "door"), fact(A, 6, "gone", deleted=True), fact(A, 7, "$tines/members/0")]
    assert holder.hear([*flood(A, range(400)), *kept]) == kept


def test_raising_the_quota_lets_facts_come_back(make):
    facts = [*flood(A, range(20)), *(fact(A, seq, "pose") for seq in range(20, 40))]
    (holder := make(max_facts=10)).hear(facts)
    holder.store.set_note("bookmark/x", [1, 1])
    restart(holder)
    assert holder.hear(facts) == [] and holder.store.note("bookmark/x")
    restart(holder, max_facts=40)
    assert len(holder.hear(facts)) == 30 and not holder.store.note("bookmark/x")


def test_the_records_of_tines_outlast_their_own_robot_s_flood_but_cannot_be_one(make, monkeypatch):
    monkeypatch.setattr("tines.robot.retention.quota_sweep.MOST_RECORDS", 20)
    holder = make(max_facts=10)
    holder.hear([*(fact(A, seq, "$tines/a") for seq in range(3)), *flood(A, range(3, 50))])
    assert holder.seqs("$tines/a") == [2]
    holder.hear(fact(B, seq, f"$tines/{seq}") for seq in range(100))
    assert len(holder.held(b"$tines/")) == 21 and len(holder.values()) == 4


def test_a_crowd_of_observers_shares_one_account(make, monkeypatch):
    for module in (usage, census):
        monkeypatch.setattr(module, "MOST_OBSERVERS", 4)
    holder = make(max_facts=20)
    holder.hear(fact(bytes([n]) * 16, 0, f"t/{n}") for n in range(100))
    assert holder.store.fact_count() == 20
    assert holder.ask("status")["retention"]["biggest"][0] == {"observer": "others", "facts": 16}


def test_own_unshared_history_uses_the_slack_and_goes_after_the_shared(make, caplog):
    holder = make(max_facts=100)
    holder.put_all(["quiet"] * 30)
    holder.share_all()
    holder.put_all(["busy"] * 75)
    holder.rest()
    assert holder.dropped() == {} and holder.ask("status")["retention"]["unshared"] == 75
    holder.put_all(["busy"] * 20)
    holder.rest()
    assert (len(holder.seqs("quiet")), len(holder.seqs("busy"))) == (10, 95) and not caplog.messages
    for _ in range(6):
        holder.put_all(["busy"] * 20)
        run(5000, holder)
    assert holder.dropped() == {"history": 140, "unshared": 111} and len(caplog.messages) == 1
    holder.rest()
    assert caplog.messages[1] == (
        "dropped 100 facts that no other robot is known to have had, to keep to max_facts: "
        "the last was by drone, on busy"
    )
    holder.share_all()
    holder.rest()
    assert holder.store.fact_count() == 100 and holder.dropped()["unshared"] == 111


def test_an_own_flood_costs_no_other_observer_its_share(make):
    holder = make(max_facts=100)
    holder.hear(fact(A, seq, "soil") for seq in range(50))
    assert len(holder.put_all(["pose"] * 500 + [f"t/{n}" for n in range(100)])) == 51
    holder.rest()
    assert len(holder.seqs("soil")) == 50 and "current" not in holder.dropped()


def test_own_values_that_a_peer_crowds_out_stay_until_they_are_shared(make):
    holder = make(max_facts=100)
    assert holder.put_all(f"t/{n}" for n in range(100)) == []
    holder.hear(flood(A, range(20)))
    assert len(holder.values()) == 120
    holder.share_all()
    holder.rest()
    assert holder.dropped() == {"current": 20}
    assert holder.put_all(["t/99"], "delete") == [] and holder.put_all(["new", "newer"]) == ["newer"]


@pytest.mark.parametrize("running", [True, False])
def test_a_new_topic_is_refused_until_one_is_deleted(make, running):
    holder = make(max_facts=20)
    if not running:
        holder.stop()
    for n in range(20):
        holder.put(f"t/{n}", "x")
    with refused("full", "tines delete"):
        holder.put("new", "x")
    holder.put("t/0", "again")
    holder.ask("keep", prefix="elsewhere", all=True)
    for n in range(2):
        holder.ask("delete", topic=f"t/{n}")
    holder.put("new", "x")
    with refused("full"):
        holder.put("t/0", "x")
    assert len(holder.values()) == 19


def test_deletes_that_no_peer_has_had_are_not_pushed_out_for_a_week(make, monkeypatch):
    monkeypatch.setattr(shares, "SLACK_FOR_TOMBSTONES", 4)
    holder = make(max_facts=20)
    assert holder.put_all((f"t/{n}" for n in range(30)), "delete") == [f"t/{n}" for n in range(25, 30)]
    with refused("full", "meets another robot"):
        holder.put("new", "x")
    holder.skip(WEEK)
    holder.put("new", "x")
    holder.rest()
    assert holder.dropped() == {"tombstones": 6, "unshared": 6}


def test_max_facts_topics_fit_beside_a_few_facts_of_a_peer(make):
    holder = make(max_facts=3000)
    holder.hear(flood(A, range(3)))
    assert holder.put_all(f"t/{n}" for n in range(3001)) == ["t/3000"]
    holder.share_all()
    holder.rest()
    assert holder.dropped() == {}


def test_writes_to_a_store_at_its_limit_are_taken_and_help_the_sweep_without_waiting_for_it(make):
    holder = make(max_facts=10)
    facts = [fact(A, seq, "pose") for seq in range(holder.settings.facts_held)]
    holder.store._insert_facts(facts, [one.to_bytes() for one in facts], holder.now())
    replies = holder.robot.answer([{"op": "put", "topic": "mine", "value": "x"}] * 128)
    assert all("id" in reply for reply in replies)
    assert 1000 < holder.store.fact_count() < len(facts)


def test_a_sweep_whose_flush_fails_counts_nothing_and_is_tried_again(make, caplog):
    holder = make(max_facts=10)
    commit = holder.store._db.commit

    def fail():
        if holder.store.fact_count() < 50:
            holder.store._db.commit = commit
            holder.store._db._failed(Exception("database or disk is full"))
        commit()

    holder.store._db.commit = fail
    holder.hear(flood(A, range(50)))
    assert holder.store.fact_count() == 50 and holder.dropped() == {}
    assert not any("dropped" in line for line in caplog.messages)
    run(MINUTE, holder)
    assert holder.dropped() == {"current": 40}


def test_a_trickle_is_swept_seldom_and_an_idle_robot_never(make):
    holder = make(max_facts=2000)
    holder.hear(fact(A, seq, "pose") for seq in range(2000))
    sweeps, step = [], holder.robot._keeper.step
    holder.robot._keeper.step = lambda: sweeps.append(holder.now()) or step()
    for seq in range(2000, 2600):
        holder.hear([fact(A, seq, "pose")], wait_ms=1000)
    assert sweeps[-1] - sweeps[-2] == 2 * MINUTE and len(sweeps) < 12
    holder.rest()
    sweeps.clear()
    run(HOUR, holder)
    assert holder.store.fact_count() == 2000 and not sweeps


def test_the_status_follows_who_holds_what_across_restarts(make, monkeypatch):
    monkeypatch.setattr(usage, "_PIECE", 8)
    holder = make(max_facts=100)
    holder.put_all(["mine"] * 20)
    holder.share_all()
    holder.put_all(["mine"] * 3)
    holder.hear(flood(A, range(200)))
    assert holder.ask("status")["retention"]["unshared"] == 3
    holder.stop()
    biggest = holder.ask("status")["retention"]["biggest"]
    assert biggest == [{"observer": A.hex(), "facts": 77}, {"observer": "drone", "facts": 23}]


def test_deleting_another_robot_s_flood_costs_no_current_value(make):
    holder = make(max_facts=20)
    deletes = [fact(B, 1 + n, f"flood/{n}", stamp=99, deleted=True, age_ms=2 * WEEK) for n in range(15)]
    holder.hear([fact(B, 0, "geofence"), *flood(A, range(15)), *deletes])
    assert holder.values() == {"geofence": "0"}


def test_a_delete_of_another_robot_s_value_is_refused_before_it_pushes_out_anything(make, monkeypatch):
    monkeypatch.setattr(shares, "SLACK_FOR_TOMBSTONES", 2)
    holder = make(max_facts=20)
    holder.put("geofence", "x")
    holder.share_all()
    holder.hear(flood(A, range(19)))
    assert len(holder.put_all((f"flood/{n}" for n in range(19)), "delete")) == 7
    holder.rest()
    assert holder.values()["geofence"] == "x" and holder.dropped().keys() == {"history"}


def test_a_flood_does_not_make_a_robot_forget_a_delete(make, monkeypatch):
    monkeypatch.setattr(floors, "MOST_GRAVES", 64)
    holder = make(max_facts=10)
    holder.hear([fact(A, 5, "hazard", deleted=True, age_ms=2 * WEEK), *flood(A, range(10, 400))])
    restart(holder)
    assert holder.seqs("hazard") == [] and holder.hear([fact(B, 0, "hazard", age_ms=3 * WEEK)]) == []


def poses(robots, each):
    return [fact(bytes([10 + n]) * 16, seq, f"pose/{n}") for n in range(robots) for seq in range(each)]


def test_the_history_of_many_robots_does_not_push_out_one_robot_s_values(make):
    holder = make(max_facts=100)
    holder.hear([*flood(A, range(40)), *poses(9, 50)])
    assert len(holder.values()) == 49 and holder.dropped() == {"history": 390}


@pytest.mark.parametrize("running", [True, False])
def test_the_history_of_many_robots_leaves_half_the_store_for_new_topics(make, running):
    holder = make(max_facts=100)
    holder.hear(poses(9, 50))
    if not running:
        holder.stop()
    for n in range(41):
        holder.put(f"map/{n}", "x")
    with refused("full"):
        holder.put("map/41", "x")
    restart(holder) if running else holder.start()
    holder.share_all()
    holder.rest()
    assert len(holder.values()) == 50 and holder.store.fact_count() == 100


def test_deletes_too_many_to_remember_by_name_still_hold(make, monkeypatch):
    monkeypatch.setattr(floors, "MOST_GRAVES", 64)
    holder, jobs = make(max_facts=10), flood(A, range(300))
    deletes = [fact(B, n, job.topic, stamp=999, deleted=True, age_ms=2 * WEEK) for n, job in enumerate(jobs)]
    holder.hear(jobs + deletes)
    restart(holder)
    assert holder.hear(jobs) == [] and holder.values() == {}


def test_a_program_that_goes_on_being_refused_does_not_keep_a_large_store_counting(make, monkeypatch):
    holder, counts, count = make(max_facts=100), [], census.Census.run
    holder.put_all(f"t/{n}" for n in range(100))
    holder.rest()
    monkeypatch.setattr(keeper, "_QUICKLY_COUNTED", -100_000)  # As if it held the default quota.
    monkeypatch.setattr(census.Census, "run", lambda self: counts.append(1) or count(self))
    for _ in range(100):
        assert holder.put_all(["t/0", "new"]) == ["new"]
        run(1000, holder)
    assert len(counts) < 8


def test_slow_sweeps_take_little_of_the_time_for_a_trickle_or_for_a_long_duration():
    pace, now, work_ms = Pace(0), 0, 1500
    for _ in range(6):
        pace.note_end(now, work_ms, WEEK)
        pace.in_time(now + 1000)
        rest_ms, now = pace.routine_at - now, pace.routine_at + work_ms
    assert rest_ms > 300 * work_ms


def test_a_fast_flood_is_counted_in_time_to_be_refused(make, monkeypatch):
    monkeypatch.setattr(survey, "_PIECE_FACTS", 64)
    monkeypatch.setattr(survey, "_LONG_PIECE_FACTS", 64)
    monkeypatch.setattr(keeper, "_STEP_COST", 1)
    holder = make(max_facts=400)
    for start in range(0, 600, 20):
        holder.robot.answer([{"op": "put", "topic": f"t/{start + n}", "value": "x"} for n in range(20)])
        holder.robot.step()
    holder.rest()
    assert len(holder.held(b"t/")) == 400


def test_raising_the_quota_brings_no_deleted_value_back(make):
    holder, old = make(max_facts=10), fact(B, 0, "hazard", age_ms=3 * WEEK)
    holder.hear([old, fact(A, 5, "hazard", deleted=True, age_ms=2 * WEEK), *flood(A, range(10, 40))])
    for quota in (100, 100):
        restart(holder, max_facts=quota)
        assert holder.hear([old]) == []
