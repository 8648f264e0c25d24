"""One contact: who is at the other end, and the parts that hold the rest."""

from dataclasses import dataclass

from ..fragments import Reassembler
from ..observation import NodeId
from ..transport import Addr
from .facts import ContactFacts
from .mail import ContactMail
from .negotiation import Negotiation
from .sync import ContactSync
from .timing import Timing


@dataclass(slots=True, eq=False)
class ContactState:
    addr: Addr
    timing: Timing
    negotiation: Negotiation
    mail: ContactMail
    facts: ContactFacts
    sync: ContactSync
    reassembler: Reassembler
    peer: NodeId | None = None
    """The sender of its first frame. It never changes after that."""
    first_lane: int = 0
    """The lane that the scheduler tries first."""

    def identify(self, peer: NodeId) -> None:
        self.peer = peer
        self.mail.cursor.look_again()

    def wake(self) -> None:
        """The peer is back after a silence, or has started again."""
        self.mail.wake()
        self.sync.wake()

    def resume_at(self, lane: int) -> None:
        self.first_lane = lane

    def add_timers(self, timers: list[int]) -> None:
        self.timing.add_timers(timers, self.peer is not None)
        self.negotiation.add_timers(timers)
        self.mail.add_timers(timers)
        self.facts.outbox.add_timers(timers)
        if self.sync.asker:
            self.sync.asker.add_timers(timers)
