"""A store with facts, and a made-up peer that answers a search."""

from dataclasses import replace

from tests.units.contacts import (
    ListLog,
    TimedStore,
    add_facts,
    context,
    digest,
    timing,
)
from tines.core.contact.sync.coverage import Coverage
from tines.core.contact.sync.digests import PeerDigest
from tines.core.contact.sync.question import Question
from tines.core.contact.sync.rounds import Rounds
from tines.core.spans import EVERYTHING


class HeadlinedStore(TimedStore):
    """As a robot's is: the newest fact of each topic, the youngest first."""

    def _headlines(self, now):
        ids = (rank.id for rank in self.youngest(now, 10**6))
        return (id for id in ids if not self.superseded(self.get(id, now), 1, now))


class Ours:
    def __init__(self, facts, topics=None, way=None):
        self.now = context(store=HeadlinedStore() if topics else None)
        self.now.log = ListLog()
        self.ids = add_facts(self.now, facts, topics or 1)
        self.timing = timing(self.now, way)
        self.coverage = Coverage(self.now, self.timing, self.now.log, self.digest)
        self.rounds = Rounds(self.now, self.timing, self.coverage, lambda id: False)

    def digest(self):
        count, xor = self.now.store.fingerprint(EVERYTHING)
        return replace(digest(count), xor=xor.to_bytes(16, "big"))

    def peer(self, theirs):
        self.coverage.hear_digest(theirs, False)
        return PeerDigest(self.now, theirs)


def play(search, lacking, wanted=None, mtu=1500):
    """The size of each Offer, or `probe`; and the facts that it finds."""
    asked, found, coverage = [], [], search._coverage
    for _ in range(500):
        if search.is_over():
            return asked, found
        assert search.can_step(None)
        step = search.step(mtu, wanted)
        if isinstance(step, Question):
            assert search.ids_on_offer == len(step.ids) and not search.is_over()
            left = [id for id in lacking if id not in found]
            parts = (part.bounds() for span in step.spans for part in span.parts())
            asked.append(len(step.ids) or "probe")
            flags = [id in left for id in step.ids] + [
                any(low <= id <= high for id in left) for low, high in parts
            ]
            ids, step = step.ids, step.then(flags)
            coverage.confirm(ids)
        found += step
    raise AssertionError("it never ends")
