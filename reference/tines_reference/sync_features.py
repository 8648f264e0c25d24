"""A node with sync that may also have feature 1 of docs/sync.md: notices, and Company.

It has a use for the feature in every contact, so its notice goes at once. It lists every peer that keeps
up, to every peer with the feature, whenever that list changes. It cannot tell whether its transport makes
good its losses; where it does not, Digests repair what a lost Company breaks.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from . import sync_wire, wire
from .contact import Contact, Entry, Limits
from .node import Proposal, Transport
from .store import Store
from .sync import SyncNode, Talk
from .sync_wire import Company, Digest, mark_of
from .wire import Ack

NOTICE = b"tines:feat\x01"
COMPANY = 1
TAKEOVER_MS = 60_000


class Notice(NamedTuple):
    """What a notice says. `features` is given as bits."""

    asks: bool
    features: int
    carries: bool


def notice(asks: bool, features: int, carries: bool = True) -> Ack:
    """The frame that says so."""
    return Ack([NOTICE + bytes([asks + 2 * (not carries)]) + features.to_bytes(4, "little")])


def read_notice(frame: object) -> Notice | None:
    """None for any other frame."""
    if not (isinstance(frame, Ack) and len(frame.ids) == 1 and frame.ids[0].startswith(NOTICE)):
        return None
    flags, features = frame.ids[0][11], frame.ids[0][12:]
    return Notice(flags & 1 != 0, int.from_bytes(features, "little"), flags & 2 == 0)


class Left(NamedTuple):
    """A fact that was not offered to the node with this mark, and when."""

    id: bytes
    mark: bytes
    at: int


@dataclass
class Terms:
    """What notices and Company remember for the length of one contact."""

    features: int | None = None  # from the peer's notice
    asking: Entry = field(default_factory=lambda: Entry(0))
    owes_reply: bool = False
    behind: bool = False  # facts were skipped or given up on, and no Digest has matched since
    told: list[bytes] | None = None  # our company as the peer has it; None if it may have none
    nonce_sent: int | None = None
    nonce_heard: int | None = None
    serial: int = -1  # the highest heard
    company: list[bytes] = field(default_factory=list)
    left: list[Left] = field(default_factory=list)


class FeatureNode(SyncNode):
    """Without `company` it has no feature, and does just what a `SyncNode` does."""

    def __init__(
        self,
        id: bytes,
        first_seq: int,
        store: Store,
        transport: Transport,
        limits: Limits,
        epidemic: bool = False,
        salt: int | None = None,
        company: bool = False,
    ) -> None:
        super().__init__(id, first_seq, store, transport, limits, epidemic, salt)
        self.has_company = company
        self.features, self.carries = 2**COMPANY, True  # what its notice says
        self.terms: dict[Contact, Terms] = {}
        self.serial = 0  # of the last Company sent, in any contact
        self.givers: dict[bytes, Contact] = {}  # of the new facts, during a commit

    def _open(self, addr: Hashable, silence: int) -> None:
        super()._open(addr, silence)
        self.terms[self.contacts[addr]] = Terms()

    def _end(self, addr: Hashable) -> None:
        if addr in self.contacts:
            self._set_company(self.terms.pop(self.contacts[addr]), [])
        super()._end(addr)

    # Hearing

    def _receive(self, addr: Hashable, data: bytes) -> None:
        fields = sync_wire.fields_with_company if self.has_company else sync_wire.fields
        sender, frame = wire.decode(data, fields)
        if not isinstance(frame, Company):
            super()._receive(addr, data)
        elif (contact := self._hear(addr, sender)) and frame.serial > self.terms[contact].serial:
            self.terms[contact].serial = frame.serial
            self._set_company(self.terms[contact], frame.peers)

    def _handle(self, contact: Contact, frame: wire.Frame) -> None:
        if heard := read_notice(frame):
            self.terms[contact].features = heard.features
            self.terms[contact].owes_reply |= heard.asks
        super()._handle(contact, frame)

    def _handle_optional(self, contact: Contact, talk: Talk, frame: sync_wire.Frame) -> None:
        if isinstance(frame, Digest):
            terms, ids = self.terms[contact], self._fact_ids()
            if terms.nonce_heard not in (None, frame.nonce):
                self._set_company(terms, [])
                terms.told = None
            terms.nonce_heard = frame.nonce
            if (frame.facts, frame.xor) == (len(ids), sync_wire.xor_of(ids)):
                terms.behind = False
        super()._handle_optional(contact, talk, frame)

    # Leaving facts to a peer, and taking them over

    def _commit(self) -> int:
        self.givers = {arrival.id: arrival.contact for arrival in self.arrivals if arrival.new}
        stored = super()._commit()
        self.givers = {}
        return stored

    def _announce(self, contact: Contact, id: bytes) -> None:
        giver = self.terms.get(self.givers[id]) if id in self.givers else None
        if giver and contact.peer and mark_of(contact.peer) in giver.company:
            giver.left = [*self._recent(giver.left), Left(id, mark_of(contact.peer), self.now)]
        else:
            super()._announce(contact, id)

    def _recent(self, left: list[Left]) -> list[Left]:
        return [item for item in left if self.now - item.at <= TAKEOVER_MS]

    def _set_company(self, terms: Terms, company: list[bytes]) -> None:
        for id, mark, _ in self._recent(terms.left):
            for contact in self.rotation:
                if mark not in company and contact.peer and mark_of(contact.peer) == mark:
                    self._announce(contact, id)
        terms.company, terms.left = company, [item for item in terms.left if item.mark in company]

    # Sending

    def _stage_facts(self, c: Contact) -> None:
        attempts = [*c.fact_out.values(), self.talks[c.addr].attempt]
        if len(c.queue) >= self.limits.table or any(map(self._tired, attempts)):
            self.terms[c].behind = True
        super()._stage_facts(c)

    def _lanes(self, c: Contact, mtu: int) -> list[Proposal | None]:
        lanes = super()._lanes(c, mtu)
        if not self.has_company:
            return lanes
        if company := self._propose_company(c, mtu):
            return [*(None for _ in lanes), None, company]  # it goes before the next fact
        watched = [lane and self._watch_nonce(self.terms[c], lane) for lane in lanes]
        return [*watched, self._propose_notice(self.terms[c]), None]

    def _watch_nonce(self, terms: Terms, proposal: Proposal) -> Proposal:
        """A Digest with a new nonce empties our company at the peer, so a Company must follow it."""

        def gone() -> None:
            frame_gone()
            _, frame = wire.decode(data, sync_wire.fields)
            if isinstance(frame, Digest) and frame.nonce != terms.nonce_sent:
                terms.nonce_sent, terms.told = frame.nonce, None

        data, frame_gone = proposal
        return data, gone

    def _propose_notice(self, terms: Terms) -> Proposal | None:
        def gone() -> None:
            terms.owes_reply = False
            terms.asking = Entry(
                self.now + self.limits.retry_ms * 2**terms.asking.tries, terms.asking.tries + 1
            )

        lacks = terms.features is None
        if terms.owes_reply or (lacks and terms.asking.due <= self.now):
            return wire.encode(self.id, notice(lacks, self.features, self.carries)), gone
        return None

    def _propose_company(self, c: Contact, mtu: int) -> Proposal | None:
        def gone() -> None:
            self.serial, terms.told = self.serial + 1, marks

        terms = self.terms[c]
        served = [other.peer for other in self.contacts.values() if not self.terms[other].behind]
        marks = sorted({mark_of(peer) for peer in served if peer and peer != c.peer})
        marks = marks[: min(256, (mtu - 25) // 4)]
        if not (terms.features or 0) & 2**COMPANY or marks == terms.told:
            return None
        return sync_wire.encode(self.id, Company(self.serial + 1, marks)), gone
