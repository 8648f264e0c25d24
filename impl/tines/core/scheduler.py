"""Decides which frame goes next. Nothing else sends in a contact."""

from collections.abc import Callable

from .bookmarking import Bookmarking
from .clocks import Clocks
from .companies import Companies
from .consts import MAX_FRAME, MIN_MTU
from .contact.negotiation import DIGEST, HELLO, Beacon
from .contact.outbox import Proposal
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .custody import Custody
from .dock import Dock
from .gossip import Gossip
from .spread.spreader import Spreader
from .sync import Sync
from .transport import Busy, SendError, Transport
from .wire import Summary, encode
from .word import propose_word

_LANES = 5
_CIRCLES = [[(first + step) % _LANES for step in range(_LANES)] for first in range(_LANES)]
_CONTROL_ONLY = [0]
_FILE_FRAMES = 64  # For one contact in one poll.


class Scheduler:
    """Peers go in rotation, and each peer's lanes in a circle, so nothing starves however slow the link."""

    def __init__(
        self,
        context: Context,
        contacts: ContactTable,
        transport: Transport,
        custody: Custody,
        gossip: Gossip,
        sync: Sync,
        companies: Companies,
        clocks: Clocks,
        bookmarking: Bookmarking,
    ) -> None:
        self._context = context
        self._contacts = contacts
        self._transport = transport
        self._gossip = gossip
        self._sync = sync
        self._companies = companies
        self._clocks = clocks
        self._bookmarking = bookmarking
        self._batch = 2 * context.limits.intake  # So that replies keep up with what one poll takes in.
        self._hello = Proposal(encode(Summary.hello(context.me)), lambda: None)
        self._lanes = (self._control, self._mail_replies, self._fact_replies, self._mail, self._facts)
        self._offer: Callable[[ContactState], None] = custody.offer
        self.blocked = False

    def spread_by(self, spreader: Spreader) -> None:
        self._offer = spreader.offer

    def send(self) -> bool:
        """A batch on the measured paths, and one frame on the rest. Returns whether there may be more."""
        self.blocked = False
        if not self._contacts.sleepers.awake:
            return False
        contacts, unmeasured, left = self._contacts.rotation(), [], self._batch
        for contact in contacts:
            if contact.timing.path is None:
                self._stage(contact)
                unmeasured.append(contact)
        sent_one = bool(unmeasured) and any(map(self._serve, unmeasured))
        for contact in contacts:
            path = contact.timing.path
            while path and left and path.has_room:
                is_quiet = contact.is_quiet()
                if not is_quiet:
                    self._stage(contact)
                if not self._serve(contact, is_quiet):
                    break
                left -= 1
        return sent_one or not left

    def ship(self, dock: Dock) -> None:
        """After `send`: files get the room that it has left."""
        for line in dock.ready():
            for _ in range(_FILE_FRAMES):
                if not (line.path.has_room and (frame := dock.next_frame(line))):
                    break
                try:
                    self._transport.send(line.contact.addr, frame)
                except SendError:
                    dock.hold_over(line, frame)
                    self.blocked = True
                    break

    def _stage(self, contact: ContactState) -> None:
        contact.facts.stage()
        if not self._clocks.holds_mail(contact):
            self._offer(contact)

    def _serve(self, contact: ContactState, is_quiet: bool = False) -> bool:
        mtu = self._transport.mtu_for(contact.addr)
        if mtu < MIN_MTU:
            self.blocked = True
            return False
        if mtu > MAX_FRAME:
            mtu = MAX_FRAME
        for lane in _CONTROL_ONLY if is_quiet else _CIRCLES[contact.first_lane]:
            if proposal := self._lanes[lane](contact, mtu):
                break
        else:
            contact.resume_at(0)
            if is_quiet or contact.can_sleep():
                self._contacts.sleepers.put_to_sleep(contact)
            return False
        try:
            self._transport.send(contact.addr, proposal.frame)
        except Busy:
            self.blocked = True
            return False
        except SendError:
            pass  # As good as lost on the way, and resent like any other loss.
        proposal.commit()
        contact.resume_at((lane + 1) % _LANES)
        self._contacts.move_to_back(contact)
        return True

    def _control(self, contact: ContactState, mtu: int) -> Proposal | None:
        timing = contact.timing
        company = self._companies.propose(contact, mtu) if timing.path and not timing.is_on_radio else None
        sync = contact.sync
        has_bookmarks = sync.bookmark_reply or (sync.coverage and sync.coverage.has_use)
        bookmark = self._bookmarking.propose(contact) if has_bookmarks else None
        if notice := contact.negotiation.notices.propose():
            return notice
        if contact.clock and (time := contact.clock.propose()):
            return time
        beacon = contact.negotiation.due_beacon()
        if beacon is not None:
            return self._beacon(contact, beacon, mtu)
        if (
            company
            or bookmark
            or timing.puts_off_chores()
            or not ((talk := contact.talk) and talk.is_stirred)
        ):
            return company or bookmark
        # The peer's time may show that the reports held here are older than they seem.
        is_timed = contact.clock is None or contact.clock.is_settled()
        return propose_word(talk, contact.negotiation, mtu) if is_timed else None

    def _beacon(self, contact: ContactState, beacon: Beacon, mtu: int) -> Proposal:
        if beacon is DIGEST:
            proposal = self._sync.propose_digest(contact)
        else:
            proposal = self._hello if beacon is HELLO else self._gossip.propose_summary(contact, mtu)

        def commit() -> None:
            proposal.commit()
            contact.negotiation.sent(beacon)
            if contact.talk and beacon is DIGEST:
                contact.talk.note_beacon()

        return Proposal(proposal.frame, commit)

    def _mail_replies(self, contact: ContactState, mtu: int) -> Proposal | None:
        return contact.mail.propose_reply(mtu)

    def _fact_replies(self, contact: ContactState, mtu: int) -> Proposal | None:
        return contact.sync.propose_answer() or contact.facts.acks.propose(mtu)

    def _mail(self, contact: ContactState, mtu: int) -> Proposal | None:
        return contact.mail.propose(mtu)

    def _facts(self, contact: ContactState, mtu: int) -> Proposal | None:
        if self._context.first_facts and (first := contact.sync.propose_first(mtu)):
            return first
        if (outflow := self._context.outflow) and outflow.holds_facts():
            return None
        proposal = contact.facts.outbox.propose(mtu) or contact.sync.propose_request(mtu)
        return None if proposal and self._clocks.holds(proposal.frame) else proposal
