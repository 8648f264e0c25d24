"""One contact: who is at the other end, and the parts that hold the rest."""

from dataclasses import dataclass

from ..context import Context
from ..fragments import Reassembler
from ..observation import NodeId, ObservationId
from ..scribe import PeerTime
from ..transport import Addr
from ..word import Talk
from .clock import ContactClock, Timekeeper
from .company import ContactCompany
from .facts import ContactFacts
from .mail import ContactMail
from .negotiation import UNKNOWN, Negotiation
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
    company: ContactCompany
    reassembler: Reassembler
    peer: NodeId | None = None
    """The sender of its first frame. It never changes after that."""
    clock: ContactClock | None = None
    talk: Talk | None = None
    first_lane: int = 0
    """The lane that the scheduler tries first."""

    def identify(self, peer: NodeId) -> None:
        self.peer = peer
        self.company.identify(peer)
        self.mail.cursor.look_again()

    def note_board(self, board: NodeId, *, has_keys: bool) -> None:
        """The peer is one. A board of 1.0 takes all mail, and cannot say that it leads nowhere."""
        self.negotiation.notices.doubt_that_peer_carries()
        self.facts.note_board(board)
        self.sync.note_board(board, has_keys=has_keys)

    def use_clock(self, context: Context, keeper: Timekeeper) -> ContactClock:
        self.clock = self.clock or ContactClock(context, self.timing, self.negotiation, keeper)
        return self.clock

    def use_talk(self, talk: Talk) -> None:
        self.talk = talk

    def announce(self, id: ObservationId, own: bool) -> None:
        """Pass on a new fact, in whichever way the peer speaks."""
        if asker := self.sync.asker:
            asker.announce(id, own)
        else:
            self.facts.announce(id)

    @property
    def peer_time(self) -> PeerTime | None:
        return self.clock.peer_time if self.clock else None

    @property
    def takes_others_mail(self) -> bool:
        return self.negotiation.notices.peer_carries and not self.timing.is_covered

    def revive(self) -> None:
        """The peer is back after a silence, or has started again."""
        self.mail.revive()
        self.sync.revive()

    def is_quiet(self) -> bool:
        """Whether it has no mail, facts or replies in hand, nor any to look for."""
        return self.mail.is_quiet() and self.facts.is_quiet() and self.sync.is_quiet()

    def can_sleep(self) -> bool:
        """Given that it has nothing to send just now, whether only a frame or a timer can change that."""
        facts, asker = self.facts, self.sync.asker
        return not (
            self.mail.cursor.has_more()
            or facts.queued()
            or (facts.gave_up and self.negotiation.dialect is not UNKNOWN)
            or (asker and asker.is_at_work())
        )

    def resume_at(self, lane: int) -> None:
        self.first_lane = lane

    def add_timers(self, timers: list[int]) -> None:
        self.timing.add_timers(timers, self.peer is not None)
        self.negotiation.add_timers(timers)
        if self.clock:
            self.clock.add_timers(timers)
        if self.company.check_at is not None:
            timers.append(self.company.check_at)
        self.mail.add_timers(timers)
        self.facts.outbox.add_timers(timers)
        if self.sync.asker:
            self.sync.asker.add_timers(timers)
