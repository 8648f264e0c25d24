"""Notes a's log and b's bookmark in it, for `model/ties/BookmarkTrace.tla`. A fact's value is its number."""

from tests.stack.sharing import bookmarks_of
from tests.stack.taps import Watcher
from tests.ties.node_taps import Listener
from tests.ties.transcript import Transcript
from tines.core import wire
from tines.core.contact.sync import ContactSync
from tines.core.contact.sync.digests import PeerDigest
from tines.robot.retention.keeper import _LIMITS_NOTE, Keeper
from tines_reference.wire import bit

NOWHERE = (0, 0, True)
_WITH_GAPS = 1 << 31


class BookmarkRecorder(Listener):
    """Give the fleet its `stores` as a watcher."""

    def __init__(self):
        super().__init__()
        self.transcript, self.stores, self.fleet = Transcript(), _Stores(self), None
        self.add = self.transcript.add
        self.numbers = {}  # by id
        # The model counts logs and nonces from 1.
        self.log, self._logs = 1, {}
        self.nonce, self._nonces = 1, {}
        self.last_digest = self._digest_shows = self._asking_under = None
        self.has_rolled_back, self._shared_through = False, 0
        self._asked, self._frames = {}, {}
        self._limits_before = None
        self.unshown = set()  # New at b. If they are lost before it shows or flushes them, they never came.

    def install(self, tap):
        tap(ContactSync, "owe_answer", lambda _, token, bits: self._answering(token, bits))
        tap(ContactSync, "owe_bookmark", lambda _, reply: self._replying(reply))
        tap(PeerDigest, "is_in_step", after=lambda is_in_step, _: self._compared(is_in_step))
        tap(Keeper, "_adopt_limits", self._adopting, lambda _, keeper: self._adopted(keeper))

    def next_nonce(self):
        self.nonce += 1
        return self.nonce

    def look_at_b(self):
        """A failed flush is noted here, once it has had its effect on the nonce."""
        b, nonce = self.fleet["b"], self.nonce
        if b.robot is None:
            return
        node = b.robot.node
        for contact in node._contacts:
            if (number := node._sync.retention.nonce(contact.sync.nonce)) not in self._nonces:
                self._nonces[number] = self.next_nonce()
        if self.has_rolled_back:
            self.has_rolled_back = False
            self.add("LoseStore", self.nonce if node.peers() else self.next_nonce())
            self.compare_b()
        elif self.nonce != nonce:
            self.add("Renew", self.nonce)

    def note_stored(self):
        self.look_at_b()
        if self.unshown:
            self.add("Store", self.unshown)
            self.unshown = set()

    def compare_b(self):
        self.add("Holds", self._facts_of("b"), self._bookmark())

    def _adopting(self, keeper):
        self._limits_before = keeper._store.note(_LIMITS_NOTE)

    def _adopted(self, keeper):
        """A robot takes up its settings just after it starts."""
        if self.fleet and keeper._store is (b := self.fleet["b"]).store:
            if b.settings.keep_per_topic is None and b.store.note(_LIMITS_NOTE) != self._limits_before:
                self.add("WantMore")
                self.next_nonce()
            self.note_stored()
            self.compare_b()

    def polling(self):
        self.look_at_b()

    def polled(self):
        if (
            self.me == "a"
            and (through := bookmarks_of(self.fleet["a"]).shared_through) != self._shared_through
        ):
            self._shared_through = through
            self.add("Shares", through)

    def hearing(self, peer, contact, frame):
        self.look_at_b()
        if self.me == "a" and type(frame) is wire.Digest:
            self.last_digest, self._digest_shows = self._frames[wire.encode(frame)]
            self._asking_under = self._nonces[frame.nonce]
            self.add("HearDigest", self.last_digest)
        elif self.me == "a" and type(frame) is wire.Answer:
            self.add("HearAnswer", self._frames[frame.token, frame.bits])
        elif self.me == "a" and type(frame) is wire.Ack and frame.ids[0] in self.numbers:
            self.add("HearAnswer", self._frames[wire.encode(frame)])

    def heard(self, peer, contact, frame):
        if type(frame) is not wire.Bookmark:
            return
        retention, coverage = self.node._sync.retention, contact.sync.coverage
        if (
            self.me == "b"
            and frame.offered
            and not (retention._full or retention.refusing_until > self._now())
        ):
            self.add("HearOffered", self._frames[wire.encode(frame)], self._bookmark())
        elif self.me == "a" and frame.held and coverage:
            self.add("HearHeld", self._frames[wire.encode(frame)], coverage.held or 0)

    def sent(self, peer, contact, frame):
        self.look_at_b()
        if self.me == "b" and type(frame) is wire.Digest:
            self.note_stored()
            nonce = self._nonces[frame.nonce]
            events = self.add("Digest", nonce), self.add("Answer", self._facts_of("b"), nonce)
            self._frames[wire.encode(frame)] = events
        elif self.me == "b" and type(frame) is wire.Ack and frame.ids[0] in self.numbers:
            self.note_stored()
            shown = {self.numbers[id] for id in frame.ids}
            self._frames[wire.encode(frame)] = self.add("Answer", shown, self.nonce)
        elif self.me == "a" and type(frame) is wire.Bookmark and frame.offered:
            self._logs.setdefault(frame.offered.log & ~_WITH_GAPS, self.log)
            offered = self.add("Offered", self._nonces[frame.nonce], self._place(frame.offered))
            self._frames[wire.encode(frame)] = offered
        elif self.me == "a" and type(frame) in (wire.Offer, wire.Probe, wire.Pack):
            nonce, _ = self._asked.get(frame.token, (self._asking_under, None))
            self._asked[frame.token] = nonce, self._subjects(frame)

    def _subjects(self, request):
        """The ids that each bit of its answer is about."""
        if type(request) is wire.Pack:
            return [[fact.id] for fact in request.facts]
        if type(request) is wire.Offer:
            return [[id for id in self.numbers if id.startswith(short)] for short in request.shorts]
        parts = (part for span, _ in request.spans for part in span.parts())
        return [list(self.node.store.fact_ids(*part.bounds())) for part in parts]

    def _answering(self, token, bits):
        if self.me == "b":
            self.note_stored()
            nonce, subjects = self._asked[token]
            shown = {self.numbers[id] for at, ids in enumerate(subjects) if not bit(bits, at) for id in ids}
            self._frames[token, bits] = self.add("Answer", shown, nonce)

    def _replying(self, reply):
        if self.me == "b" and reply and (frame := wire.decode(reply)).held:
            self.look_at_b()
            self._frames[reply] = self.add("Held", self._nonces[frame.nonce], self._place(frame.held))

    def _compared(self, is_in_step):
        if self.me == "a" and is_in_step:
            self.add("HearAnswer", self._digest_shows)

    def _now(self):
        return self.node._context.now

    def _facts_of(self, name):
        return {self.numbers[id] for id in self.fleet[name].store.fact_ids()}

    def _bookmark(self):
        return self._place(bookmarks_of(self.fleet["b"]).bookmark(self.fleet.node_id("a")))

    def _place(self, place):
        if place is None:
            return NOWHERE
        return self._logs[place.log & ~_WITH_GAPS], place.serial, not place.log & _WITH_GAPS


class _Stores(Watcher):
    def __init__(self, recorder):
        self.recorder, self._has_unflushed_log = recorder, False

    def inserted(self, who, obs):
        recorder, number = self.recorder, int(obs.payload)
        recorder.numbers[obs.id] = number
        if who.name == "a":
            self._has_unflushed_log = True
            recorder.add("Learn", number, who.store.fact_serial(obs.id))
        else:
            recorder.look_at_b()
            recorder.unshown.add(number)

    def removed(self, who, id):
        if who.name == "b" and who.store.contains(id):
            self.recorder.note_stored()
            self.recorder.add("TrimStore", self.recorder.numbers[id])

    def flushed(self, who):
        if who.name == "b" and self.recorder.fleet:
            self.recorder.note_stored()
            self.recorder.add("FlushStore")
        elif self._has_unflushed_log:
            self._has_unflushed_log = False
            self.recorder.add("FlushLog")

    def rolled_back(self, who):
        recorder = self.recorder
        if who.name == "b":
            recorder.has_rolled_back, recorder.unshown = True, set()
        elif self._has_unflushed_log:
            self._has_unflushed_log = False
            recorder.add("LoseLog")
            if recorder.last_digest:  # The contact goes on, under the nonce that it knows.
                recorder.add("HearDigest", recorder.last_digest)

    def died(self, who):
        recorder = self.recorder
        if who.name == "b":
            recorder.has_rolled_back, recorder.unshown = False, set()
            recorder.add("LoseStore", recorder.next_nonce())
        else:
            self._has_unflushed_log, recorder.last_digest = False, None

    def started(self, who):
        recorder = self.recorder
        if recorder.fleet and who.name == "a":
            recorder.log += 1
            recorder.add("RestoreLog", who.store.fact_count())
