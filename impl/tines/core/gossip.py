"""The rules for facts, with the frames that every node knows."""

from collections.abc import Collection

from . import bloom
from .ages import U32_MAX
from .events import Delivered
from .ledger import Ledger
from .meeting import Meeting
from .observation import NodeId, ObservationId
from .outbox import Proposal
from .wire import Summary, encode


class Gossip:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._store = ledger.store
        self._limits = ledger.limits

    def summarise(self, meeting: Meeting, mtu: int, heard: Collection[ObservationId] = ()) -> Proposal:
        """A filter of the youngest facts, and of `heard`: those that this peer is known to have sent."""
        ledger = self._ledger
        size = bloom.size_for(self._store.fact_count() + len(heard), mtu)
        room = bloom.FACTS_PER_BYTE * size
        ids = list(heard)[-room:]
        ids += [rank.id for rank in self._store.youngest(ledger.now, room - len(ids))]

        def commit() -> None:
            meeting.summary_at = ledger.now + self._limits.summary_ms
            meeting.summaries_sent += 1
            ledger.salt = (ledger.salt + 1) & U32_MAX

        return Proposal(encode(Summary(ledger.me, ledger.salt, bloom.build(ledger.salt, ids, size))), commit)

    def compare(self, meeting: Meeting, summary: Summary) -> None:
        """Queue what the peer lacks. The cursor carries on from the last summary, so all get a turn."""
        queue, scan = meeting.queue, self._limits.scan
        ranks = self._store.youngest(self._ledger.now, scan + 1, meeting.fact_cursor)
        for rank in ranks[:scan]:
            if len(queue) >= self._limits.table:
                return
            meeting.fact_cursor = rank
            if rank.id not in meeting.fact_out.entries and not bloom.holds(
                summary.salt, summary.bits, rank.id
            ):
                queue.setdefault(rank.id)
        if len(ranks) <= scan:
            meeting.fact_cursor = None

    def announce(self, meeting: Meeting, id: ObservationId) -> None:
        meeting.queue[id] = None
        meeting.queue.move_to_end(id, last=False)
        if len(meeting.queue) > self._limits.table:
            meeting.queue.popitem()

    def stage(self, meeting: Meeting) -> None:
        outbox, now = meeting.fact_out, self._ledger.now
        # Unlike mail, a fact can be given up on: the next comparison finds it again.
        while outbox.entries and (id := outbox.first_due(tired=True)):
            outbox.remove(id)
            meeting.gave_up_a_fact = True
        while meeting.queue and not outbox.is_full() and outbox.first_due() is None:
            id, _ = meeting.queue.popitem(last=False)
            if id not in outbox.entries and self._is_fact(id):
                outbox.add(id, now)

    def acked(self, meeting: Meeting, peer: NodeId, id: ObservationId) -> None:
        if meeting.fact_out.was_sent(id):
            meeting.fact_out.remove(id)
            self._ledger.events.append(Delivered(peer, id))

    def trim(self, meeting: Meeting) -> None:
        for id in [id for id in meeting.fact_out.entries if not self._store.contains(id)]:
            meeting.fact_out.remove(id)

    def _is_fact(self, id: ObservationId) -> bool:
        return self._store.contains(id) and self._store.mail_state(id) is None
