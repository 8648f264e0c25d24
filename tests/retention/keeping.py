"""One robot that is handed facts directly, on either kind of store."""

from tests.robot.rig import MINUTE, Rig, new_fleet, run, settle
from tines import Observation
from tines.core.stamps import marked
from tines.robot.invite import Invite
from tines.robot.robot import Robot
from tines.service.store import DiskStore
from tines.sim.store import Disk, SimulatedStore

A, B, C = (bytes([n]) * 16 for n in (1, 2, 3))


def fact(observer, seq, topic, *, stamp=None, deleted=False, age_ms=0, epoch=0):
    observed_at = marked(seq + 1 if stamp is None else stamp, tombstone=deleted)
    topic = topic.encode() if isinstance(topic, str) else topic
    return Observation(
        observer, epoch << 32 | seq, age_ms, observed_at, topic, b"" if deleted else b"%d" % seq
    )


class Holder(Rig):
    """With `simulated`, its store is the simulator's, whose reads for retention are the plain ones."""

    def __init__(self, folder, *, simulated=False, name="drone", **settings):
        super().__init__(folder, Invite(name, new_fleet()), **settings)
        self.disk = Disk() if simulated else None
        if simulated:
            (store := self._open()).claim(self.invite.node_id)
            store.flush(0)

    def _open(self):
        if self.disk:
            return SimulatedStore(self.disk, lambda *_: None)
        store = DiskStore(self.path, verify=False)
        store._db.one("PRAGMA synchronous = OFF")
        return store

    def start(self):
        self.store = self._open()
        self.robot = Robot(self.invite, self.settings, self.store, self.open_links, self)
        settle(self)
        return self

    def kill(self):
        if self.disk:
            self.robot = None
        super().kill()

    def hear(self, facts, wait_ms=5000):
        """Returns those that the store took as new."""
        facts = list(facts)
        outcomes = self.store._insert_facts(facts, [one.to_bytes() for one in facts], self.now())
        assert set(outcomes) <= {True, False}
        self.robot.node.flush(self.now())
        self.robot.step()
        run(wait_ms, self)
        return [one for one, is_new in zip(facts, outcomes, strict=True) if is_new]

    def rest(self):
        run(3 * MINUTE, self)

    def held(self, prefix=b""):
        return {(one.observer, one.seq) for one in self.store.under(prefix, self.now())}

    def seqs(self, topic):
        return sorted(one.seq & 0xFFFFFFFF for one in self.store.facts_of(topic.encode(), self.now()))

    def dropped(self):
        return {kind: n for kind, n in self.ask("status")["retention"]["dropped"].items() if n}

    def put_all(self, topics, op="put"):
        """The topics that were refused."""
        topics = list(topics)
        replies = self.robot.answer([{"op": op, "topic": topic, "value": "x"} for topic in topics])
        settle(self)
        assert {reply.get("error") for reply in replies} <= {None, "full"}
        return [topic for topic, reply in zip(topics, replies, strict=True) if "error" in reply]

    def share_all(self):
        """As if a peer had flushed all that it holds."""
        self.robot._keeper._bookmarks.shared_through = self.store.last_fact_serial
