"""Notes who offers and lists what, for `model/ties/CompanyTrace.tla`. A poll must take in one frame."""

from tests.ties.node_taps import Listener
from tines.core import wire
from tines.core.contact.state import ContactState
from tines.core.contact.sync.rounds import Rounds
from tines.core.hashing import blake2s


def _facts_in(frame):
    """Each fact's value is its number in the model."""
    facts = (
        frame.facts if type(frame) is wire.Pack else [frame.observation] if type(frame) is wire.Obs else ()
    )
    return [int(fact.payload) for fact in facts]


class CompanyRecorder(Listener):
    def __init__(self):
        super().__init__()
        self.events, self.before_poll = [], lambda name: None
        self._offers = set()  # Since the last event that took them.
        self._come, self._nonces = [], {}

    def install(self, tap):
        tap(ContactState, "announce", self._announcing)
        tap(Rounds, "_start", self._starting_a_round)

    def add(self, *event):
        self.events.append(event)

    def write(self, name, node, number, now):
        self.me, self.node = name, node
        node.observe(b"fact", b"%d" % number, now)
        self.add("Write", name, number, self._with_strangers(self._take_offers()))

    def polling(self):
        self.before_poll(self.me)

    def began(self, peer, contact):
        self.add("Begin", self.me, peer)

    def ended(self, peer, contact):
        self._add_with_offers("End", peer)

    def heard(self, peer, contact, frame):
        company = self._named(contact.company.theirs) - {self.me}
        if type(frame) is wire.Company:
            self._add_with_offers("HearCompany", peer, frame.serial, company)
        elif type(frame) is wire.Digest:
            if self._nonces.setdefault(contact, frame.nonce) != frame.nonce:
                self._add_with_offers("HearNonce", peer, company)
            self._nonces[contact] = frame.nonce
        self._come += [(peer, number) for number in _facts_in(frame)]

    def taken_in(self):
        offers = self._take_offers()
        for peer, number in self._come:
            of_it = {offer for offer in offers if offer[1] == number}
            self.add("Get", self.me, peer, number, self._with_strangers(of_it))
        self._offer_again({offer for offer in offers if offer[0] in self._strangers()})
        self._come = []

    def sent(self, peer, contact, frame):
        self._offer_again(self._take_offers())
        if type(frame) is wire.Company:
            self.add("Tell", self.me, peer, frame.serial, self._named(frame.peers) - {peer})
        for number in _facts_in(frame):
            self.add("Pass", self.me, peer, number)

    def polled(self):
        self._offer_again(self._take_offers())

    def _announcing(self, contact, id, _own=False):
        if fact := self.node.store.get(id, self.node._context.now):
            self._offers.add((self.peer_at(contact), int(fact.payload)))

    def _starting_a_round(self, rounds, _digest):
        (peer,) = (peer for peer, one in self.contacts().items() if one.timing is rounds._timing)
        store = self.node.store
        self._offer_again({(peer, int(store.get(id, self.node._context.now).payload)) for id in store.ids()})

    def _strangers(self):
        return {one.addr for one in self.node.peers() if one.id is None}

    def _with_strangers(self, offers):
        return offers, self._strangers()

    def _take_offers(self):
        offers, self._offers = self._offers, set()
        return offers

    def _add_with_offers(self, kind, peer, *fields):
        offers = self._take_offers()
        self.add(kind, self.me, peer, *fields, self._with_strangers(offers))
        self._offer_again(offers)

    def _offer_again(self, offers):
        for peer in sorted({peer for peer, _ in offers}):
            self.add("OfferAgain", self.me, peer, {number for to, number in offers if to == peer})

    def _named(self, marks):
        return {name for id, name in self.names.items() if blake2s(id).digest()[:4] in marks}
