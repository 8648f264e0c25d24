"""What the recorders for `Gossip` and `Sync` share: the facts in each store, and the four basic frames."""

from collections import defaultdict

from tests.ties.node_taps import Listener
from tests.ties.transcript import MAIL, Facts, Transcript
from tines import Delivered, Refused
from tines.core import wire
from tines.core.spans import EVERYTHING
from tines_reference.wire import bit, positions


def fact_in(frame):
    """The id in an Obs that has no mail, or in any fragment."""
    if type(frame) is wire.Obs and frame.observation.dest is None:
        return frame.observation.id
    return frame.id if type(frame) is wire.Frag else None


class FactRecorder(Listener):
    def __init__(self):
        super().__init__()
        self.transcript = Transcript()
        self.add = self.transcript.add
        self.held = defaultdict(Facts)  # As the transcript has it.
        self.sent_as = {}  # The last event at which each (sender, receiver, bytes) went.
        self.taken_as = {}  # The same for each (receiver, sender, id).
        self.acked_as = {}
        self.delivered, self.refused = [], set()  # By the frame in hand.
        self._read = {}

    def finish(self):
        return self.transcript.finish()

    def facts(self):
        """Those in the polled node's store."""
        store = self.node.store
        version = store, store.fingerprint(EVERYTHING)
        if self._read.get(self.me, (None,))[0] != version:
            self._read[self.me] = version, Facts(store.fact_ids())
            self.transcript.meet(self._read[self.me][1], store, self.node._context.now)
        return self._read[self.me][1]

    def raised(self, event):
        if isinstance(event, Delivered):
            self.delivered.append(event.id)
        elif isinstance(event, Refused):
            self.refused.add(event.id)

    def hearing(self, peer, contact, frame):
        self.delivered, self.refused = [], set()

    def heard(self, peer, contact, frame):
        if type(frame) is wire.Ack:
            for id in self.delivered:
                if id in self.transcript.ranks:
                    self.add("HearAck", self.me, peer, self.acked_as[peer, self.me, id])
        elif (id := fact_in(frame)) in self.facts():
            self.taken_as[self.me, peer, id] = self.add(
                "Take", self.me, peer, self.sent_as[peer, self.me, id]
            )
            self.held[self.me] = Facts(self.held[self.me] | {id})

    def sent(self, peer, contact, frame):
        if type(frame) is wire.Ack:
            for id in frame.ids:
                if id in self.transcript.ranks:
                    taken = self.acked_as[self.me, peer, id] = self.taken_as.get((self.me, peer, id), 0)
                    self.add("Ack", self.me, peer, Facts([id]), taken)
        elif (id := fact_in(frame)) and self.node.store.mail_state(id) is None:
            self.sent_as[self.me, peer, id] = self.add("Push", self.me, peer, Facts([id]))

    def note_sent(self, peer, frame, kind, *fields):
        self.sent_as[self.me, peer, wire.encode(frame)] = self.add(kind, self.me, peer, *fields)

    def origin(self, peer, frame):
        return self.sent_as[peer, self.me, wire.encode(frame)]

    def read_filter(self, summary):
        """What it has of the store, and which other facts it seems to have, by the reference's hashing."""

        def ones(id):
            return set(positions(summary.salt, len(summary.bits), id))

        all_ones = {at for at in range(8 * len(summary.bits)) if bit(summary.bits, at)}
        facts = self.facts()
        shown = {id for id in facts if ones(id) <= all_ones}
        stray = all_ones.difference(*map(ones, self.transcript.ranks))
        has_mail = any(ones(id) & stray for id in self.node.store.mail_ids(self.node._context.now))
        return (
            Facts(shown | {MAIL} if has_mail else shown),
            lambda: Facts(id for id in self.transcript.ranks.keys() - facts if ones(id) <= all_ones),
        )
