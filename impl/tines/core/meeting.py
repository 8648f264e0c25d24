"""What a node keeps for one contact. All of it ends with the contact."""

from collections import OrderedDict
from collections.abc import Iterator

from .bloom import salted
from .fragments import Reassembler
from .ledger import Ledger
from .observation import NodeId, ObservationId
from .outbox import Outbox, Receipts
from .recent import Recent
from .store import Rank
from .transport import Addr
from .wire import Ack


class Meeting:
    def __init__(self, ledger: Ledger, addr: Addr, silence: int) -> None:
        now, limits = ledger.now, ledger.limits
        self.addr = addr
        self.peer: NodeId | None = None
        self.opened = now
        self.heard = now - silence
        self.ended = False
        # Two crowded nodes with turns of one length could each serve the other for ever out of step.
        jitter = int.from_bytes(salted(ledger.salt, ledger.me)[:4], "little") % limits.turn_ms
        self.turn_end = now + limits.turn_ms + jitter
        self.lane = 0
        self.reassembler = Reassembler(limits)

        self.mail_acks = Receipts(Ack, ledger.me, limits.table)
        self.mail_out = Outbox(ledger)
        self.given: Recent[ObservationId, None] = Recent(limits.table)
        # Cursors over serials: mail for the peer; other mail; and other mail up to where `relay` began.
        self.direct = self.wrap = 0
        self.relay = self.start = ledger.relay_from
        self.sweep_at: int | None = None
        self.mail_exhausted = False

        self.summary_at = now
        self.summaries_sent = 0
        self.fact_acks = Receipts(Ack, ledger.me, limits.table)
        self.fact_out = Outbox(ledger)
        self.queue: OrderedDict[ObservationId, None] = OrderedDict()
        self.fact_cursor: Rank | None = None
        self.gave_up_a_fact = False

    def timers(self) -> Iterator[int]:
        yield self.summary_at
        if self.sweep_at is not None:
            yield self.sweep_at
        for outbox in (self.mail_out, self.fact_out):
            for entry in outbox.entries.values():
                yield entry.due
