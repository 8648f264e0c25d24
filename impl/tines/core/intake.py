"""Takes in what has arrived. Everything is stored and flushed before any of it is acked.

Only a node with a log answers for a Pack, and passes its facts on, ahead of the flush.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from .admission import Admission, Verdict
from .bookmarking import Bookmarking
from .clocks import Clocks
from .codec import WireError
from .companies import Companies
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .custody import Custody
from .dock import Dock
from .doubt import Doubt
from .events import (
    Distrusted,
    Dropped,
    DropReason,
    IdentityChanged,
    Malformed,
    Promoted,
    Refused,
    Stored,
    VersionMismatch,
)
from .features import Feature, Notice
from .gossip import Gossip
from .guard import Source, Standing
from .observation import NodeId, Observation, ObservationId
from .post import Unreadable
from .recent import Recent
from .spread.spreader import Spreader
from .store import StoreDamaged, StoreError, best_effort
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
from .writer import Writer

_SYNC_FRAMES = frozenset((Digest, Probe, Offer, Pack, Answer, Holding))
_FEATURE_OF: dict[type[Frame], Feature] = {
    Time: Feature.TIME,
    Bookmark: Feature.BOOKMARK,
    Word: Feature.REPORTS,
    Doubted: Feature.DOUBT,
}
_FEATURE_OF |= dict.fromkeys((Lots, Tender, Choice, Room, Spare, SpareFrag, Arrived), Feature.SPREAD)


class _Arrival(NamedTuple):
    """One observation, or those of a Pack that are alike in being new or not."""

    contact: ContactState
    peer: NodeId
    ids: list[ObservationId]
    is_new: bool
    is_mail: bool = False
    observation: Observation | None = None
    """Where it came whole and alone."""
    packed: bool = False
    as_spare: bool = False
    verdict: Verdict | None = None
    """Of mail that a node which spreads it has been brought."""


class Intake:
    def __init__(
        self,
        context: Context,
        writer: Writer,
        admission: Admission,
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
        self._writer = writer
        self._admission = admission
        self._contacts = contacts
        self._custody = custody
        self._gossip = gossip
        self._sync = sync
        self._companies = companies
        self._clocks = clocks
        self._bookmarking = bookmarking
        self._reported: Recent[Addr, int] = Recent(context.limits.peers)
        self._unflushed: list[_Arrival] = []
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
            stored = self._commit()
        if self._spreader:
            self._spreader.answer()
        if self._bookmarking.asking:
            self._bookmarking.reply()
        return stored

    def flush(self, new_facts: Iterable[ObservationId] = ()) -> None:
        had_facts, had_put_off = self._writer.has_unflushed_facts, self._writer.lazy.due_at is not None
        try:
            self._writer.flush(new_facts)
        except StoreError:
            if had_facts:
                self._sync.lose_facts(were_answered_for=had_put_off)
            self._custody.expire()
            self.forget_missing()
            raise

    def forget_missing(self) -> None:
        """Stop sending whatever a trim or a failed flush took from the store."""
        self._custody.trim()
        self._gossip.forget_missing()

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
            self._observation(contact, source, frame.observation.older_by(held_ms), isinstance(frame, Spare))
        elif isinstance(frame, Pack):
            self._pack(contact, source, frame.older_by(held_ms))
        elif isinstance(frame, Frag):
            self._fragment(contact, source, frame, held_ms)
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
            self._spreader.hear_arrived(frame)
        elif isinstance(frame, Tender) and self._spreader:
            self._tender(contact, source, frame, self._spreader)
        elif isinstance(frame, Choice | Lots | Room) and self._spreader:
            self._spreader.hear(contact, source, frame)
        elif isinstance(frame, Word) and contact.talk:
            contact.talk.hear(frame.data, held_ms)
        elif isinstance(frame, Doubted):
            self._doubted(contact, source, frame, held_ms)

    def _overhear(self, contact: ContactState, source: Source, frame: Frame, held_ms: int) -> None:
        """Any listener could have made it, so it gets no reply, and touches no mail."""
        broadcasts = self._gossip.channels.of(contact)
        if broadcasts and type(frame) is Company:
            broadcasts.hear_company(contact, frame)
        elif broadcasts and type(frame) is Obs and frame.observation.dest is None:
            fact = frame.observation.older_by(held_ms)
            broadcasts.hear_fact(contact, fact.id)
            self._pack(contact, source, Pack(frame.sender, 0, (fact,), (fact.to_bytes(),)))
        else:
            raise WireError("only facts may be broadcast")

    def _doubted(self, contact: ContactState, source: Source, doubted: Doubted, held_ms: int) -> None:
        if isinstance(frame := doubted.inner, Frag):
            self._fragment(contact, source, frame, held_ms, doubted.doubt)
        else:
            mail = frame.observation.older_by(held_ms)
            self._observation(contact, source, mail, isinstance(frame, Spare), doubted.doubt)

    def _tender(self, contact: ContactState, source: Source, tender: Tender, spreader: Spreader) -> None:
        with best_effort():
            for mail in spreader.hear_tender(contact, source, tender):
                promotion = _Arrival(contact, source.peer, [mail.id], True, True, mail, packed=True)
                self._unflushed.append(promotion._replace(verdict=Verdict.PROMOTED))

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

    def _fragment(
        self, contact: ContactState, source: Source, frag: Frag, held_ms: int, doubt: Doubt | None = None
    ) -> None:
        store, as_spare = self._context.store, isinstance(frag, SpareFrag)
        if store.knows(frag.id) and not (
            (self._context.guard and store._awaits_signature(frag.id, self._context.now))
            or (self._spreader and self._spreader.taking.needs_body(frag.id, as_spare=as_spare))
        ):
            contact.reassembler.forget(frag.id)
            is_mail = store.mail_state(frag.id) is not None
            self._unflushed.append(
                _Arrival(contact, frag.sender, [frag.id], False, is_mail, as_spare=as_spare)
            )
        elif joined := contact.reassembler.add(frag, self._context.now, held_ms, doubt):
            obs, doubt = joined
            if as_spare and obs.dest is None:
                raise WireError("a fact cannot be a spare")
            self._observation(contact, source, obs, as_spare, doubt)

    def _pack(self, contact: ContactState, source: Source, pack: Pack) -> None:
        new: list[ObservationId] = []
        known: list[ObservationId] = []
        facts, encodings = pack.facts, pack.encodings
        if self._context.guard:
            facts, encodings = self._vetted_facts(contact, source, pack)
        for fact, outcome in zip(facts, self._admission.admit_facts(facts, encodings), strict=True):
            if isinstance(outcome, StoreError):
                self._refuse(fact.id, False, outcome)
            else:
                (new if outcome else known).append(fact.id)
        for ids in filter(None, (new, known)):
            self._unflushed.append(_Arrival(contact, pack.sender, ids, ids is new, packed=True))

    def _vetted_facts(
        self, contact: ContactState, source: Source, pack: Pack
    ) -> tuple[tuple[Observation, ...], tuple[bytes, ...]]:
        facts, encodings = [], []
        for fact, encoding in zip(pack.facts, pack.encodings, strict=True):
            if vetted := self._vetted(contact, source, fact, encoding):
                facts.append(vetted)
                encodings.append(encoding if vetted is fact else vetted.to_bytes())
        return tuple(facts), tuple(encodings)

    def _vetted(
        self, contact: ContactState, source: Source, obs: Observation, encoding: bytes | None = None
    ) -> Observation | None:
        try:
            vetted = self._admission.vet(obs, encoding, source)
        except StoreDamaged:
            raise
        except StoreError as error:
            self._refuse(obs.id, obs.dest is not None, error)
            return None
        if isinstance(vetted, str):
            self._distrust(contact, obs, vetted)
            return None
        return vetted

    def _distrust(self, contact: ContactState, obs: Observation, cause: str) -> None:
        self._context.emit(Distrusted(cause, contact.addr))
        if self._spreader and obs.dest:
            self._spreader.note_distrusted(contact, obs)

    def _observation(
        self,
        contact: ContactState,
        source: Source,
        brought: Observation,
        as_spare: bool,
        doubt: Doubt | None = None,
    ) -> None:
        if (obs := self._vetted(contact, source, brought)) is None:
            return
        peer, is_mail = source.peer, obs.dest is not None
        try:
            if is_mail and doubt:
                verdict = self._take_doubted(contact, source, obs, as_spare, doubt)
            elif is_mail and self._spreader:
                verdict = self._spreader.take(contact, source, obs, as_spare=as_spare)
            else:
                verdict = self._admission.admit(obs)
        except Unreadable:
            self._distrust(contact, obs, "unreadable")
            return
        except StoreDamaged:
            raise
        except StoreError as error:
            self._refuse(obs.id, is_mail, error)
            return
        if verdict is not Verdict.IGNORED:
            is_new = verdict in (Verdict.NEW, Verdict.PROMOTED, Verdict.SLIP)
            self._unflushed.append(
                _Arrival(contact, peer, [obs.id], is_new, is_mail, obs, False, as_spare, verdict)
            )

    def _take_doubted(
        self, contact: ContactState, source: Source, mail: Observation, as_spare: bool, doubt: Doubt
    ) -> Verdict:
        sorter, likely = self._context.sorter, mail.older_by(doubt.ms)
        assert sorter and self._spreader
        if likely.expired:
            return self._spreader.take(contact, source, likely, as_spare=as_spare)
        with sorter.doubting(mail, doubt, self._context.now):
            return self._spreader.take(contact, source, mail, as_spare=as_spare)

    def _commit(self) -> int:
        lazy = self._writer.lazy
        # Whoever is acked may let go of its copy, so only an Answer goes ahead of the flush.
        if lazy.due_at is not None and (
            lazy.is_due() or not all(one.packed and not one.is_mail for one in self._unflushed)
        ):
            self._writer.flush_in_this_poll()
        if not (self._unflushed or self._writer.dirty):
            self._sync.answer(())
            return 0
        arrivals, self._unflushed = self._unflushed, []
        new = [id for arrival in arrivals if arrival.is_new for id in arrival.ids]
        try:
            if self._writer.dirty:
                self.flush(new)
        except StoreDamaged:
            raise
        except StoreError as error:
            new, arrivals = [], self._refuse_new(arrivals, error)
        for arrival in arrivals:
            self._accept(arrival)
        self._sync.answer({id for arrival in arrivals for id in arrival.ids})
        return len(new) - sum(one.verdict in (Verdict.PROMOTED, Verdict.SLIP) for one in arrivals)

    def _refuse_new(self, arrivals: list[_Arrival], error: StoreError) -> list[_Arrival]:
        """After a failed flush. Returns the duplicates of what the store still knows."""
        duplicates = []
        for arrival in arrivals:
            if arrival.is_new:
                for id in arrival.ids:
                    self._refuse(id, arrival.is_mail, error)
            else:
                duplicates.append(arrival._replace(ids=list(filter(self._context.store.knows, arrival.ids))))
        return duplicates

    def _accept(self, arrival: _Arrival) -> None:
        """The only place that acks, and only `_commit` leads here."""
        if arrival.is_mail:
            self._accept_mail(arrival)
            return
        contact, peer, ids = arrival[:3]
        if arrival.is_new:
            for id in ids:
                self._context.emit(Stored(id, peer, False))
            self._gossip.pass_on(ids, contact)
        for id in () if arrival.packed else ids:
            self._gossip.ack(contact, id)

    def _accept_mail(self, arrival: _Arrival) -> None:
        contact, peer, ids, is_new, _, mail, is_by_id, as_spare, verdict = arrival
        for id in ids:
            if mail and mail.dest and verdict is Verdict.SLIP:
                self._custody.reply_to_slip(contact, id, is_for_us=mail.dest.to == self._context.me)
            elif verdict is Verdict.DECLINED:
                self._custody.decline(contact, id)
            else:
                if mail and is_new:
                    self._context.emit(
                        Promoted(id, peer) if verdict is Verdict.PROMOTED else Stored(id, peer, True)
                    )
                    self._custody.receive(contact, mail, as_spare)
                if not is_by_id:  # The Choice is the reply to a Tender.
                    self._custody.ack(contact, id, as_spare)

    def _refuse(self, id: ObservationId, is_mail: bool, error: StoreError) -> None:
        self._context.emit(Refused(id, error))
        self._writer.flush_in_this_poll()  # The store may have gone back, which only a flush shows.
        if not is_mail:
            self._sync.retention.refused()

    def _report(self, addr: Addr, reason: DropReason) -> None:
        now, last = self._context.now, self._reported.get(addr)
        if last is None or now - last >= self._limits.drop_report_ms:
            self._reported.put(addr, now)
            self._context.emit(Dropped(reason, addr))
