"""A node with feature 4: it carries custody, spares and slips as docs/spread.md and docs/receipts.md allow.

It does so in the simplest valid way. Every `summary_ms` it names all that it could give, and it sends what
is asked for once. So it sends no Room or Arrived, and asks for no Lots.
 It writes no slips, opens no mail and
keeps no boards.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field

from . import rules, slips, spread_rules, spread_wire, wire
from .contact import Contact, Limits
from .node import Proposal, Transport
from .roster import Roster
from .rules import State
from .slips import Slip, label_of, read_slip
from .spread_rules import BODIES, Copy, Peer
from .spread_wire import (
    ASKS,
    CUSTODY,
    NO_WAY,
    NUMBERED,
    SLIPS,
    SPARE,
    SPREAD,
    URGENT,
    Arrived,
    Choice,
    Group,
    Lot,
    Lots,
    Room,
    Spare,
    SpareFrag,
    Tender,
    Verdict,
)
from .store import Full, Mail, Store
from .sync_features import FeatureNode, read_notice
from .sync_wire import Holding, mark_of
from .wire import Ack, Frag, Observation

PREFERENCE = Verdict.ACK, Verdict.RESTS, Verdict.SEND, Verdict.SPARE, Verdict.NO


@dataclass
class Trade:
    """What spread remembers for the length of one contact."""

    peer_carries: bool = True
    name_at: int = 0
    to_name: list[bytes] = field(default_factory=list)
    wanted: dict[bytes, Verdict] = field(default_factory=dict)  # to how it is to go
    tenders: dict[bytes, Tender] = field(default_factory=dict)  # that await a Choice, by name
    offered: set[bytes] = field(default_factory=set)  # as custody, or to its recipient
    handed: set[bytes] = field(default_factory=set)  # slips, to a peer without the feature
    replies: list[spread_wire.AnyFrame] = field(default_factory=list)  # they wait for the flush
    frames: list[spread_wire.AnyFrame] = field(default_factory=list)


class SpreadNode(FeatureNode):
    """Without a `roster` it trusts no slip. Set `waits` by mark; it estimates none. Slips die with it."""

    def __init__(
        self,
        id: bytes,
        first_seq: int,
        store: Store,
        transport: Transport,
        limits: Limits,
        forwarding: str = "spread",
        carries: bool = True,
        roster: Roster | None = None,
    ) -> None:
        # Only a peer without the feature acks what is in an outbox, and that releases only under `custody`.
        super().__init__(id, first_seq, store, transport, limits, epidemic=forwarding != "custody")
        self.features, self.carries = 2**SPREAD, carries
        self.forwarding, self.roster = forwarding, roster
        self.waits = {mark_of(id): 0}
        self.trades: dict[Contact, Trade] = {}
        self.slips: dict[bytes, tuple[Slip, Observation, int]] = {}  # each with its `born`
        self.trusted: set[bytes] = set()
        self.resting: set[bytes] = set()
        self.evicted: set[bytes] = set()
        self.as_custody = True  # of the frame in hand

    def advance(self, now: int) -> None:
        """Slips expire too."""
        super().advance(now)
        for id, (_, body, born) in list(self.slips.items()):
            if body.dest and rules.expired(self.now - born, body.dest.lifetime_ms):
                del self.slips[id]

    def evict(self, id: bytes) -> None:
        """Drop a spare."""
        if (state := self._state(id)) is State.RELEASED:
            self.evicted.add(id)
        self._become(id, spread_rules.after_eviction(state))

    def _open(self, addr: Hashable, silence: int) -> None:
        super()._open(addr, silence)
        self.trades[self.contacts[addr]] = Trade()

    def _end(self, addr: Hashable) -> None:
        if addr in self.contacts:
            del self.trades[self.contacts[addr]]
        super()._end(addr)

    # What it holds

    def _mail(self, id: bytes) -> Mail | None:
        return record if isinstance(record := self.store.records.get(id), Mail) else None

    def _state(self, id: bytes) -> State | None:
        return mail.state if (mail := self._mail(id)) else None

    def _become(self, id: bytes, state: State | None) -> None:
        if (mail := self._mail(id)) and state:
            self.store.move(mail, state)
        elif mail:
            del self.store.records[id]
        self._drop_dead_entries()

    def _body(self, id: bytes) -> Observation | None:
        if id in self.slips:
            return self.slips[id][1]._replace(age_ms=self.now - self.slips[id][2])
        return self.store.get(id, self.now)

    def _covering(self, mail: Observation) -> list[bytes]:
        return [
            id for id, (slip, *_) in self.slips.items() if id in self.trusted and slips.covers(slip, mail)
        ]

    def _copy(self, c: Contact, id: bytes, to: bytes, by: bytes, covered: bool) -> Copy:
        """`to` and `by` are marks, which count only where it holds nothing that knows better."""
        mail, me = self._mail(id), mark_of(self.id)
        mine = mail.dest.to == self.id if mail else to == me
        wrote = mail.body.observer == self.id if mail and mail.body else by == me
        evicted = id in self.evicted and self._state(id) is State.CLOSED
        return Copy(self._state(id), mine, False, wrote, covered, evicted, peer_gave=id in c.given)

    def _peer(self, c: Contact, to: bytes | None) -> Peer:
        spreads = (self.terms[c].features or 0) & 2**SPREAD != 0
        return Peer(spreads, self.trades[c].peer_carries, c.peer == to)

    # Hearing

    def _receive(self, addr: Hashable, data: bytes) -> None:
        sender, frame = wire.decode(data, spread_wire.fields)
        self.as_custody = not isinstance(frame, Spare | SpareFrag)
        if not isinstance(frame, spread_wire.Frame):
            super()._receive(addr, data)
        elif c := self._hear(addr, sender):
            match frame:
                case Spare(mail):
                    self._on_observation(c, mail)
                case SpareFrag(frag):
                    self._on_fragment(c, frag)
                case Tender():
                    self._on_tender(c, frame, spread_wire.name_of(data))
                case Choice():
                    self._on_choice(c, frame)
                case Lots(flags, lots) if flags & ASKS:
                    self.trades[c].replies += [Lots(0, [self._answer_lot(lot)]) for lot in lots]
                case Arrived(ids):
                    for id in ids:
                        self._on_arrived(c, id)
                case Room():
                    self.trades[c].name_at = self.now

    def _handle(self, contact: Contact, frame: wire.Frame) -> None:
        if notice := read_notice(frame):
            self.trades[contact].peer_carries = notice.carries
        super()._handle(contact, frame)

    def _on_fragment(self, c: Contact, frag: Frag) -> None:
        if body := self._body(frag.id):
            self._on_observation(c, body)
        elif (stub := self._mail(frag.id)) and frag.id not in self.evicted:
            self.trades[c].replies.append((Ack if stub.dest.to == self.id else Holding)([frag.id]))
        else:
            self._assemble(c, frag)

    def _on_observation(self, contact: Contact, observation: Observation) -> None:
        if observation.dest is None:
            wire.require(self.as_custody)
            super()._on_observation(contact, observation)
        elif not rules.expired(observation.age_ms, observation.dest.lifetime_ms):
            with suppress(Full):
                slip = read_slip(observation)
                acks = self._on_slip(slip, observation) if slip else self._on_mail(contact, observation)
                self.trades[contact].replies.append((Ack if acks else Holding)([observation.id]))

    def _on_mail(self, c: Contact, body: Observation) -> bool:
        assert body.dest
        covering = self._covering(body)
        self._send_slips(c, covering)
        copy = self._copy(c, body.id, mark_of(body.dest.to), mark_of(body.observer), bool(covering))
        if state := spread_rules.after_body(copy, self.as_custody, self.carries):
            self.store.insert(body, self.id, self.now)
            if state is not copy.state and (mail := self._mail(body.id)):
                self.store.records[body.id] = mail._replace(state=state, body=mail.body or body)
                c.given += [body.id] if state is State.CARRIED else []
        return spread_rules.acks_body(
            copy._replace(state=state, peer_gave=body.id in c.given), self.as_custody
        )

    def _on_slip(self, slip: Slip, body: Observation) -> bool:
        is_news = not any(slips.replaces(other, slip) for other, *_ in self.slips.values())
        if is_news and body.id not in self.slips and (self.carries or slip.to == self.id):
            self.slips = {id: held for id, held in self.slips.items() if not slips.replaces(slip, held[0])}
            self.slips[body.id] = slip, body, self.now - body.age_ms
            self.trusted |= {body.id} if slips.is_trusted(self.roster, body) else set()
            self.resting |= {body.id} if slip.to == self.id else set()
            for mail in self.store.mail(*BODIES):
                covered = mail.body is not None and bool(self._covering(mail.body))
                self._become(mail.id, spread_rules.after_slip(Copy(mail.state, covered=covered)))
        return slip.to == self.id

    def _on_tender(self, c: Contact, tender: Tender, name: bytes) -> None:
        waits = bytes(self.waits.get(group.to, NO_WAY) for group in tender.groups)
        verdicts = [self._judge(c, group, *item) for group in tender.groups for item in group.items]
        self.trades[c].replies.append(Choice(name, waits, bytes(verdicts)))

    def _judge(self, c: Contact, group: Group, id: bytes, number: int | None) -> Verdict:
        if group.flags & SLIPS:
            same = {id for id, (slip, *_) in self.slips.items() if slips.answers_for(slip, group, number)}
            mine = group.to == mark_of(self.id)
            allowed = spread_rules.slip_verdicts(mine, self.carries, bool(same), bool(same & self.resting))
        else:
            trusted = [id for id in self.slips if id in self.trusted]
            covering = [id for id in trusted if slips.covers_named(self.slips[id][0], group, number)]
            self._send_slips(c, covering)
            closer = spread_rules.is_closer(self.waits.get(group.to, NO_WAY), group.wait)
            copy = self._copy(c, id, group.to, group.by, bool(covering))
            allowed = spread_rules.verdicts(copy, group.flags, self.carries, closer)
            if Verdict.ACK in allowed and copy.state is State.SPARE:
                self._become(id, State.CARRIED)
                c.given.append(id)
        return next(verdict for verdict in PREFERENCE if verdict in allowed)

    def _on_choice(self, c: Contact, choice: Choice) -> None:
        tender = self.trades[c].tenders.get(choice.tender)
        if tender is None or not spread_wire.fits(choice, tender):
            return
        del self.trades[c].tenders[choice.tender]
        ids = [id for group in tender.groups for id, _ in group.items]
        for id, verdict in zip(ids, map(Verdict, choice.verdicts), strict=True):
            if verdict is Verdict.ACK:
                self._on_ack(c, id)
            elif verdict is Verdict.RESTS:
                self._hear_of_slip(c, id, verdict)
            elif verdict in (Verdict.SEND, Verdict.SPARE):
                self.trades[c].wanted[id] = verdict

    def _on_ack(self, c: Contact, id: bytes) -> None:
        self._hear_of_slip(c, id, Verdict.ACK)
        if (mail := self._mail(id)) and id in self.trades[c].offered:
            peer = self._peer(c, mail.dest.to)
            self._become(id, spread_rules.after_ack(mail.state, peer, True, self.forwarding))
        else:
            super()._on_ack(c, id)

    def _on_arrived(self, c: Contact, id: bytes) -> None:
        if (mail := self._mail(id)) and mail.body:
            copy = self._copy(c, id, b"", b"", covered=False)
            self._become(id, spread_rules.after_arrived(copy, label_of(mail.body) is not None))

    def _hear_of_slip(self, c: Contact, id: bytes, verdict: Verdict) -> None:
        if id in self.slips and c.peer and slips.comes_to_rest(self.slips[id][0], self.id, c.peer, verdict):
            self.resting.add(id)

    def _answer_lot(self, asked: Lot) -> Lot:
        """It puts slips last, which at worst makes the asker name what it need not."""
        listed = [m for m in self.store.mail(*BODIES) if m.body and (m.body.sig or not self.roster)]
        lot = [m.id for m in listed if mark_of(m.dest.to) == asked.to]
        lot += [id for id in self._moving_slips() if mark_of(self.slips[id][0].to) == asked.to]
        wait, size = self.waits.get(asked.to, NO_WAY), min(asked.size, len(lot))
        closer = spread_rules.is_closer(wait, asked.wait)
        takes = self.carries and closer and State.SPARE in map(self._state, lot[:size])
        return Lot(asked.to, wait, takes, size, spread_wire.print_of(lot, size))

    # Sending

    def _flush(self) -> bool:
        """If it fails, the mail goes back to the last one, and nothing since is replied to."""
        if not (flushed := super()._flush()):
            facts = {fact.id: fact for fact in self.store.facts()}
            self.store.records = {
                id: m for id, m in self.store.flushed.items() if isinstance(m, Mail)
            } | facts
            self.advance(self.now)
        for c, trade in self.trades.items():
            trade.frames, trade.replies = trade.frames + trade.replies * flushed, []
            c.given = [id for id in c.given if self._state(id) is State.CARRIED]
        return flushed

    def _moving_slips(self) -> list[bytes]:
        return [id for id in self.slips if id not in self.resting]

    def _send_slips(self, c: Contact, ids: list[bytes]) -> None:
        if self._peer(c, None).spreads:
            self.trades[c].wanted |= dict.fromkeys(ids, Verdict.SEND)

    def _stage_mail(self, c: Contact) -> None:
        trade, mtu = self.trades[c], min(self.transport.mtu_for(c.addr), wire.MAX_FRAME)
        is_unknown = self.terms[c].features is None and not self._tired(self.terms[c].asking)
        if is_unknown or mtu < wire.MIN_MTU:
            return
        if not self._peer(c, None).spreads:
            super()._stage_mail(c)
            if self.talks[c.addr].peer_speaks:
                trade.wanted |= {id: Verdict.SEND for id in self._moving_slips() if id not in trade.handed}
                trade.handed |= trade.wanted.keys()
        if trade.frames:
            return
        if trade.wanted:
            id = next(iter(trade.wanted))
            trade.frames += self._frames_of(c, id, trade.wanted.pop(id), mtu)
        elif trade.to_name:
            trade.frames += self._tender(c, trade.to_name.pop(0))
        elif trade.name_at <= self.now and self._peer(c, None).spreads:
            trade.to_name = [*self._moving_slips(), *(mail.id for mail in self.store.mail(*BODIES))]
            trade.name_at = self.now + self.limits.summary_ms

    def _offer(self, c: Contact, body: Observation) -> int:
        """The flags that say how it may go to this peer."""
        peer, state = self._peer(c, body.dest and body.dest.to), self._state(body.id)
        if body.id in self.slips:
            return SLIPS * (peer.carries or peer.is_recipient)
        as_custody, as_spare = (
            spread_rules.may_send_obs(state, peer),
            spread_rules.may_send_spare(state, peer),
        )
        if as_custody:
            self.trades[c].offered.add(body.id)
        return CUSTODY * as_custody + SPARE * as_spare

    def _tender(self, c: Contact, id: bytes) -> list[Tender]:
        if not ((body := self._body(id)) and body.dest and (flags := self._offer(c, body))):
            return []
        to, stream, number = mark_of(body.dest.to), None, None
        if label := label_of(body):
            flags, stream, number = flags + NUMBERED + (label.flags & URGENT), label.stream, label.number
        wait = self.waits.get(to, NO_WAY) if self.forwarding == "spread" else NO_WAY
        group = Group(to, mark_of(body.observer), flags, wait, stream, [(id, number)])
        tender = Tender([group])
        self.trades[c].tenders[spread_wire.name_of(spread_wire.encode(self.id, tender))] = tender
        return [tender]

    def _frames_of(self, c: Contact, id: bytes, verdict: Verdict, mtu: int) -> list[spread_wire.AnyFrame]:
        body = self._body(id)
        if not (body and self._offer(c, body) & (SPARE if verdict is Verdict.SPARE else CUSTODY | SLIPS)):
            return []
        frames = wire.frames_of(body, mtu)
        spares = [SpareFrag(frame) if isinstance(frame, Frag) else Spare(body) for frame in frames]
        return [*(spares if verdict is Verdict.SPARE else frames)]

    def _may_go(self, c: Contact, frame: spread_wire.AnyFrame, mtu: int) -> bool:
        """Much may have changed since it was made."""
        if len(spread_wire.encode(self.id, frame)) > mtu:
            return False
        match frame:
            case Holding():
                return bool(self.talks[c.addr].peer_speaks) or self._peer(c, None).spreads
            case Spare(Observation(id=id)) | SpareFrag(Frag(id=id)):
                return self._body(id) is not None
            case Observation(id=id) | Frag(id=id):
                return (body := self._body(id)) is not None and self._offer(c, body) & (CUSTODY | SLIPS) != 0
        return True

    def _lanes(self, c: Contact, mtu: int) -> list[Proposal | None]:
        def gone() -> None:
            del frames[0]

        frames = self.trades[c].frames
        while frames and not self._may_go(c, frames[0], mtu):
            del frames[0]
        own = (spread_wire.encode(self.id, frames[0]), gone) if frames else None
        return [*super()._lanes(c, mtu), self._propose_notice(self.terms[c]), own]
