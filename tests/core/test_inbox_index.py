"""A belief beside a long inbox is right, and takes a few reads."""

from random import Random

import pytest

from tests.core.air import DAY, Script, node_id
from tines import LatestWins, MailState, MemStore, Node, Observation, SelfFirst
from tines.core.robot_node import RobotNode
from tines.core.stamps import marked
from tines.stores.sqlite import SqliteStore

ME = node_id("me")


def mail(sender, seq, topic=b"task", age_ms=0, lifetime_ms=DAY):
    return Observation.addressed(node_id(sender), seq, topic, b"", ME, lifetime_ms).with_age(age_ms)


class Withholding(MemStore):
    """Shows some messages as older than they were stored as."""

    def __init__(self):
        super().__init__()
        self.extra_ms = {}

    def get(self, id, now):
        obs = super().get(id, now)
        return obs and obs.older_by(self.extra_ms.get(id, 0))


@pytest.mark.parametrize("policy", [LatestWins, SelfFirst])
def test_it_believes_what_a_policy_that_reads_everything_does(policy):
    thorough = type("Thorough", (policy,), {})()
    for seed in range(25):
        random, store, held = Random(seed), MemStore(), []
        node = Node(ME, 0, store, Script())
        for now, count in enumerate(random.sample(range(60), 60)):
            sender, topic = random.choice(["me", "a", "b", "c"]), random.choice([b"x", b"y"])
            seq, age_ms, roll = random.randrange(2) << 32 | count, random.randrange(20), random.random()
            if roll < 0.1:
                observed_at = random.choice([None, marked(count), marked(count, tombstone=True)])
                store.insert(Observation(node_id(sender), seq, age_ms, observed_at, topic, b""), now)
            elif roll < 0.7 or not held:
                held.append(mail(sender, seq, topic, age_ms, random.choice([30, DAY])))
                node._writer.insert(held[-1], MailState.INBOX)
                node.flush(now)
            else:
                node.done(held.pop(random.randrange(len(held))).id, now)
            assert node.beliefs(b"", policy(), now) == node.beliefs(b"", thorough, now), seed


def test_a_message_that_is_withheld_or_proves_older_gives_way_and_is_not_forgotten():
    store = Withholding()
    node = Node(ME, 0, store, Script())
    first, other, last = mail("a", 1, age_ms=30), mail("b", 1, age_ms=20), mail("a", 2, age_ms=10)
    for one in (first, other, last):
        store.insert(one, 0, MailState.INBOX)
    for extra_ms, believed in [
        ({}, last),
        ({last.id: 2 * DAY}, other),
        ({last.id: 2 * DAY, other.id: 2 * DAY}, first),
        ({}, last),
        ({last.id: 15}, other),
        ({last.id: 15}, other),
    ]:
        store.extra_ms = extra_ms
        assert [obs.id for obs in node.beliefs(b"", LatestWins(), 0)] == [believed.id]


@pytest.mark.parametrize(("senders", "topics"), [(1, 1), (300, 1), (1, 300)])
@pytest.mark.parametrize("closing", [None, "oldest", "newest"])
def test_the_reads_for_one_more_message_do_not_grow_with_the_inbox(tmp_path, senders, topics, closing):
    with SqliteStore(tmp_path / "store.db") as store:
        node, reads, get = RobotNode(ME, 0, store, Script()), [], store.get
        store.flush = lambda now: None
        messages = [mail(str(n % senders), n, b"%d" % (n % topics)) for n in range(500)]
        for now, one in enumerate(messages[:300]):
            store.insert(one, now, MailState.INBOX)
        node.beliefs(b"", LatestWins(), 300)
        store.get = lambda id, now: reads.append(id) or get(id, now)
        for n, one in enumerate(messages[300:]):
            store.insert(one, now := 300 + n, MailState.INBOX)
            assert node._newest(one.topic, now).id == one.id
            if closing:
                node.done(messages[n if closing == "oldest" else 299 - n].id, now)
            assert node.beliefs(one.topic, LatestWins(), now, limit=1)[0].id == one.id
            assert len(reads) <= 3
            reads.clear()
