"""Takes in frames: it finds the contact of each, and hands the frame to its rules."""

from functools import partial

from .arrivals import Arrivals
from .bookmarking import Bookmarking
from .clocks import Clocks
from .codec import WireError
from .companies import Companies
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .custody import Custody
from .dock import Dock
from .events import (
    Distrusted,
    Dropped,
    DropReason,
    IdentityChanged,
    Malformed,
    VersionMismatch,
)
from .features import Feature, Notice
from .gossip import Gossip
from .guard import Source, Standing
from .observation import NodeId
from .recent import Recent
from .spread.spreader import Spreader
from .store import best_effort
from .sync import Sync
from .transport import Addr, Contact, Lost, Received, Transport
from .wire import (
    HEADER,
    Ack,
    Answer,
    Arrived,
    Bookmark,
    Choice,
    Company,
    Digest,
    Doubted,
    Frag,
    Frame,
    Holding,
    Lots,
    Obs,
    Offer,
    Pack,
    Probe,
    Room,
    Spare,
    SpareFrag,
    Summary,
    Tender,
    Time,
    Word,
    WrongVersion,
    decode,
    is_of_a_file,
)
from .word import Reporter

_SYNC_FRAMES = frozenset((Digest, Probe, Offer, Pack, Answer, Holding))
_FEATURE_OF: dict[type[Frame], Feature] = {
    Time: Feature.TIME,
    Bookmark: Feature.BOOKMARK,
    Word: Feature.REPORTS,
    Doubted: Feature.DOUBT,
}
_FEATURE_OF |= dict.fromkeys((Lots, Tender, Choice, Room, Spare, SpareFrag, Arrived), Feature.SPREAD)


class Intake:
    def __init__(
        self,
        context: Context,
        arrivals: Arrivals,
        contacts: ContactTable,
        custody: Custody,
        gossip: Gossip,
        sync: Sync,
        companies: Companies,
        clocks: Clocks,
        bookmarking: Bookmarking,
    ) -> None:
        self._context = context
        self._limits = context.limits
        self._arrivals = arrivals
        self._contacts = contacts
        self._custody = custody
        self._gossip = gossip
        self._sync = sync
        self._companies = companies
        self._clocks = clocks
        self._bookmarking = bookmarking
        self._reported: Recent[Addr, int] = Recent(context.limits.peers)
        self._spreader: Spreader | None = None
        self._dock: Dock | None = None
        self._reporter: Reporter | None = None
        self.backlog = False

    def dock_at(self, dock: Dock) -> None:
        self._dock = dock

    def spread_by(self, spreader: Spreader) -> None:
        self._spreader = spreader

    def report_by(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def take_in(self, transport: Transport) -> int:
        """Returns how many observations were stored."""
        try:
            for _ in range(self._limits.intake):
                event = transport.poll()
                self.backlog = event is not None
                if event is None:
                    break
                if isinstance(event, Received):
                    self._frame(transport, event)
                elif isinstance(event, Contact):
                    self._contacts.end(event.addr)
                    self._contacts.admit(event.addr)
                elif isinstance(event, Lost):
                    self._contacts.lose(event.addr)
            if self._spreader:
                with best_effort():
                    self._spreader.adoption.adopt()
        finally:
            # Even if the transport raises, the inbox must not be left holding unflushed mail.
            stored = self._arrivals.commit()
        if self._spreader:
            self._spreader.answer()
        if self._bookmarking.asking:
            self._bookmarking.reply()
        return stored

    def _frame(self, transport: Transport, event: Received) -> None:
        addr = event.addr
        try:
            if self._dock and is_of_a_file(event.frame) and not event.overheard:
                self._freight(self._dock, event)
                return
            frame = decode(event.frame, self._context.has_sync)
            if type(frame) is Company and transport.measured_path(addr) is None:
                raise WireError("this node has the feature only on a measured path")
            if type(frame) in _FEATURE_OF and _FEATURE_OF[type(frame)] not in self._context.features:
                raise WireError("this node lacks the feature")
            source = Source(frame.sender, self._standing(event, frame.sender), event.proven is not None)
            if source.standing is Standing.IMPOSTOR:
                self._context.emit(Distrusted("impostor", addr))
            elif contact := self._contact_for(event, source):
                (self._overhear if event.overheard else self._handle)(contact, source, frame, event.held_ms)
        except WrongVersion as error:
            self._report(addr, VersionMismatch(error.version))
        except WireError:
            if not self._is_opening_digest(transport, event):
                self._report(addr, Malformed())

    def _freight(self, dock: Dock, event: Received) -> None:
        if event.proven is None:
            raise WireError("files come only from a peer that is proved")
        if event.frame[2:HEADER] != event.proven:
            self._context.emit(Distrusted("impostor", event.addr))
        elif contact := self._contact_for(event, Source(event.proven, Standing.BELIEVED, True)):
            dock.hear(contact, event)

    def _standing(self, event: Received, sender: NodeId) -> Standing:
        if event.proven is not None:
            return Standing.BELIEVED if event.proven == sender else Standing.IMPOSTOR
        guard = self._context.guard
        return guard.standing(sender, is_wired=event.wired) if guard else Standing.BELIEVED

    def _is_opening_digest(self, transport: Transport, event: Received) -> bool:
        """On a measured path, a node without sync is sent a Digest until its Summary has been heard."""
        is_digest = event.frame[1:2] == bytes((Digest.TAG,))
        return is_digest and not self._context.has_sync and transport.measured_path(event.addr) is not None

    def _contact_for(self, event: Received, source: Source) -> ContactState | None:
        addr, sender = event.addr, source.peer
        if sender == self._context.me:
            self._report(addr, IdentityChanged())
            return None
        contact = self._contacts.admit(addr)
        if contact is None:
            return None
        if contact.peer is None:
            self._contacts.identify(contact, sender)
            boards = self._context.store._boards
            if sender in boards.keyed or sender in boards.keyless:
                contact.note_board(sender, has_keys=sender in boards.keyed)
                self._custody.withdraw_relayed(contact)
            self._custody.identify(contact, event.wired)
            self._clocks.identify(contact, sender)
            self._gossip.channels.identify(contact)
            if self._reporter:
                wake = partial(self._contacts.sleepers.wake, addr)
                contact.use_talk(self._reporter.begin(sender, contact.timing.path, wake))
            if self._spreader:
                self._spreader.identify(sender)
            if self._dock:
                self._dock.identify(contact, source)
        elif contact.peer != sender:
            self._report(addr, IdentityChanged())
            return None
        if contact.timing.hear():
            contact.revive()
        return contact

    def _handle(self, contact: ContactState, source: Source, frame: Frame, held_ms: int) -> None:
        if type(frame) in _SYNC_FRAMES:
            self._sync.hear(contact, frame)
        if isinstance(frame, Digest):
            self._companies.hear_digest(contact, frame)
            if contact.timing.is_on_radio and (broadcasts := self._gossip.channels.of(contact)):
                broadcasts.hear_digest(contact, frame)
        elif isinstance(frame, Summary):
            self._summary(contact, frame)
        elif isinstance(frame, Obs):
            self._arrivals.take_observation(
                contact, source, frame.observation.older_by(held_ms), isinstance(frame, Spare)
            )
        elif isinstance(frame, Pack):
            self._arrivals.take_pack(contact, source, frame.older_by(held_ms))
        elif isinstance(frame, Frag):
            self._arrivals.take_fragment(contact, source, frame, held_ms)
        elif isinstance(frame, Ack):
            self._ack(contact, source, frame)
        elif isinstance(frame, Holding):
            for id in frame.ids:
                if self._spreader:
                    self._spreader.hear_reply(contact, source, id, is_ack=False)
                self._custody.desist(contact, id)
        elif isinstance(frame, Company):
            self._companies.hear(contact, frame)
        elif isinstance(frame, Time):
            self._clocks.hear(contact, frame, held_ms)
        elif isinstance(frame, Bookmark) and self._context.log:
            self._bookmarking.hear(contact, frame, self._context.log)
        elif isinstance(frame, Arrived) and self._spreader:
            self._spreader.hear_arrived(contact, frame)
        elif isinstance(frame, Tender) and self._spreader:
            self._arrivals.take_tender(contact, source, frame, self._spreader)
        elif isinstance(frame, Choice | Lots | Room) and self._spreader:
            self._spreader.hear(contact, source, frame)
        elif isinstance(frame, Word) and contact.talk:
            contact.talk.hear(frame.data, held_ms)
        elif isinstance(frame, Doubted):
            self._arrivals.take_doubted(contact, source, frame, held_ms)

    def _overhear(self, contact: ContactState, source: Source, frame: Frame, held_ms: int) -> None:
        """Any listener could have made it, so it gets no reply, and touches no mail."""
        broadcasts = self._gossip.channels.of(contact)
        if broadcasts and type(frame) is Company:
            broadcasts.hear_company(contact, frame)
        elif broadcasts and type(frame) is Obs and frame.observation.dest is None:
            fact = frame.observation.older_by(held_ms)
            broadcasts.hear_fact(contact, fact.id)
            self._arrivals.take_pack(contact, source, Pack(frame.sender, 0, (fact,), (fact.to_bytes(),)))
        else:
            raise WireError("only facts may be broadcast")

    def _summary(self, contact: ContactState, summary: Summary) -> None:
        if not self._context.has_sync or self._sync.hear_summary(contact, summary):
            contact.facts.compare(summary)

    def _ack(self, contact: ContactState, source: Source, ack: Ack) -> None:
        if notice := Notice.from_ack(ack):
            was_doubted = not contact.negotiation.notices.peer_carries
            contact.negotiation.notices.hear(notice)
            if not notice.carries:
                self._custody.withdraw_relayed(contact)
            elif was_doubted:
                self._custody.reconsider()
            if self._spreader:
                contact.mail.cursor.look_again()
        for id in ack.ids:
            if self._spreader:
                self._spreader.hear_reply(contact, source, contact.mail.outbox.meant_by(id), is_ack=True)
            self._custody.release(contact, source, id)
            contact.facts.acked(ack.sender, id)
        if contact.sync.asker:
            contact.sync.asker.hear_ack(ack.ids)

    def _report(self, addr: Addr, reason: DropReason) -> None:
        now, last = self._context.now, self._reported.get(addr)
        if last is None or now - last >= self._limits.drop_report_ms:
            self._reported.put(addr, now)
            self._context.emit(Dropped(reason, addr))
