"""A page of beliefs is what a scan would give, and reads only what it returns."""

import random
from contextlib import suppress

import pytest

from tests.core.air import DAY, Script, node_id
from tests.model.robot import Disk
from tines import LatestWins, MemStore, Node, Observation, Quota, SelfFirst, StoreError
from tines.core import wire
from tines.stores.sqlite import SqliteStore

TOPICS = [b"a", b"a/1", b"a/2", b"b", b"b\0"]


def scanned(node, prefix, policy, now, after):
    inbox = node.inbox(now)
    for topic in TOPICS:
        candidates = [*node.store.facts_of(topic, now), *(mail for mail in inbox if mail.topic == topic)]
        if candidates and topic.startswith(prefix) and (after is None or topic > after):
            yield policy.choose(candidates, node.id)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["memory", "sqlite", "failing"])
def test_beliefs_follow_facts_and_the_inbox_as_they_change(kind, seed, tmp_path):
    stores = {
        "memory": MemStore,
        "sqlite": lambda: SqliteStore(tmp_path / "db"),
        "failing": lambda: Disk(Quota()),
    }
    rng, node = random.Random(seed), Node(node_id("me"), 0, stores[kind](), Script())
    for now in range(0, 2000, 10):
        topic, luck, inbox = rng.choice(TOPICS), rng.random(), node.inbox(now)
        if luck < 0.3:
            seq = rng.randrange(2) << 32 | rng.randrange(4)  # Some repeat, as a restored robot's may.
            fact = Observation(
                node_id(rng.choice(["me", "x"])), seq, rng.randrange(900), None, topic, b"%d" % now
            )
            node.transport.feed("peer", wire.Obs(node_id("peer"), fact))
            node.poll(now)
        elif luck < 0.7:
            node.observe_to(node.id, topic, b"", rng.choice([100, DAY]), now)
        elif inbox:
            node.done(rng.choice(inbox).id, now, flush=False)
            node.beliefs(b"", LatestWins(), now)
            node.store.next_flush = rng.choice(["ok", "undo"])
            with suppress(StoreError):
                node.flush(now)
        question = rng.choice([b"", b"a", b"b"]), rng.choice([LatestWins(), SelfFirst()]), now
        after = rng.choice([None, *TOPICS])
        assert node.beliefs(*question, after=after) == list(scanned(node, *question, after))


def test_one_belief_reads_neither_its_history_nor_the_rest_of_the_inbox(tmp_path):
    class Counting(SqliteStore):
        reads = 0

        def _observation(self, row, now):
            self.reads += 1
            return super()._observation(row, now)

    node = Node(node_id("me"), 0, Counting(tmp_path / "db"), Script())
    for count in range(300):
        node.observe(b"door", b"%d" % count, 0)
        node.observe_to(node.id, b"task/%d" % count, b"", DAY, 0, flush=False)
    node.flush(0)
    node.beliefs(b"", LatestWins(), 0, limit=1)
    node.store.reads = 0
    assert [fact.payload for fact in node.beliefs(b"", LatestWins(), 0, limit=1)] == [b"299"]
    assert node.store.reads == 1
