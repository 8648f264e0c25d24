"""What is kept follows from the facts, whatever the order in which they came and whichever the store."""

from collections import defaultdict
from random import Random

import pytest

from tests.retention.keeping import A, B, C, fact
from tines.core.belief import newest_first
from tines.robot.retention import census, floors, quota_sweep, survey
from tines.robot.retention.shares import Depths


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(survey, "_PIECE_FACTS", 9)
    monkeypatch.setattr(census, "_LONG_SERIES_LISTED", 6)
    monkeypatch.setattr(quota_sweep, "_MOST_CHOSEN", 12)


def some_facts(random, shared_topics=False):
    facts, stamps = [], random.sample(range(1, 5000), 1000)
    for observer in (A, B, C):
        topics = random.choice([1, 3, 10, 1000])
        for epoch in range(random.choice([1, 2])):
            prefix = "t" if shared_topics else f"{observer[0]}/{epoch}"
            for seq, stamp in enumerate(sorted(stamps.pop() for _ in range(random.choice([2, 20, 60])))):
                topic = f"{prefix}/{min(random.randrange(topics), random.randrange(topics))}"
                facts.append(fact(observer, seq, topic, stamp=stamp, epoch=epoch))
    return facts


def best(facts, quota):
    """Deal from each observer's ranked facts in turn, heads first for half. No topic has two writers."""
    series, ranked = defaultdict(list), defaultdict(list)
    for one in facts:
        series[one.topic].append(one)
    for topic, theirs in series.items():
        for depth, one in enumerate(reversed(theirs)):
            ranked[one.observer].append(((depth, topic if depth else b"", -one.stamp), one.seq))
    turns = [(turn, who, seq) for who in ranked for turn, (_, seq) in enumerate(sorted(ranked[who]))]
    heads = {(theirs[-1].observer, theirs[-1].seq) for theirs in series.values()}
    dealt = [(who, seq) for _, who, seq in sorted(turns)]
    first = [one for one in dealt if one in heads][: quota // 2]
    return set(list(dict.fromkeys(first + dealt))[:quota])


def feed(holder, facts, random):
    """Twice over, in batches, with a power cut now and then. Nothing may be stored twice."""
    stored, order = [], random.choice([facts, facts[::-1], random.sample(facts, len(facts))]) * 2
    while order:
        size = random.choice([5, 30, 200])
        stored += holder.hear(order[:size], wait_ms=random.choice([0, 2000]))
        order = order[size:]
        if random.random() < 0.1:
            holder.kill()
            holder.start()
    holder.rest()
    assert len(stored) == len(set(stored))
    assert sum(holder.dropped().values()) == len(stored) - len(holder.held() - holder.held(b"$"))


def check_quota(make, seed):
    random = Random(seed)
    facts, quota = some_facts(random), random.choice([2, 15, 40, 90])
    for simulated in (False, True):
        feed(holder := make(max_facts=quota, simulated=simulated), facts, random)
        assert holder.held() == best(facts, quota), f"seed {seed}"


@pytest.mark.parametrize("seed", range(6))
def test_the_quota_keeps_the_same_facts_in_any_order(make, seed):
    check_quota(make, seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_count_keeps_the_newest_of_all_writers_in_any_order(make, seed):
    random = Random(seed)
    facts, count = some_facts(random, shared_topics=True), random.choice([1, 3, 70])
    topics = ([one for one in facts if one.topic == topic] for topic in {one.topic for one in facts})
    newest = {(one.observer, one.seq) for theirs in topics for one in list(newest_first(theirs))[:count]}
    for simulated in (False, True):
        (holder := make(simulated=simulated)).ask("keep", prefix="t/", count=count)
        feed(holder, facts, random)
        assert holder.held(b"t/") == newest, f"seed {seed}"


@pytest.mark.parametrize(
    ("target", "name", "bug"),
    [
        (floors.Floors, "turns_away", lambda *_: False),
        (Depths, "level", lambda self, excess, level=Depths.level: level(self, excess)._replace(ties=0)),
    ],
)
def test_a_planted_bug_is_caught(make, monkeypatch, target, name, bug):
    monkeypatch.setattr(target, name, bug)
    with pytest.raises(AssertionError):
        for seed in range(10):
            check_quota(make, seed)
