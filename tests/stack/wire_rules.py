"""The wire rules of stamps, Time and Bookmark, from docs/time.md and docs/sync.md.

It reads frames with the reference's codec, and sets them beside each robot's flushes and clocks.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.differential.watch import observations_in
from tests.stack.taps import Watcher
from tines import Received
from tines_reference import doubt, wire
from tines_reference.sync_features import read_notice
from tines_reference.sync_wire import Bookmark, Digest, Time

FEATURES = {Time: 2, Bookmark: 3}
REPLY = 1
PASSED_OVER = 2**31
"""In a log's number: the place may be past facts that the peer would not keep."""
CLOCK_SLACK_MS = 1_000
"""How long before it is sent a Time may have been made."""


@dataclass
class Talk:
    """What one robot has heard and said in its present contact with one peer."""

    features: int = 0  # in the peer's notice
    nonce_heard: int | None = None
    nonce_sent: int | None = None
    awaits_time: bool = False
    owed: set = field(default_factory=set)  # the kinds of frame to which it has yet to reply


@dataclass
class Ledger:
    """What one robot has done, over all its lives."""

    talks: dict = field(default_factory=lambda: defaultdict(Talk))  # by peer
    facts: set = field(default_factory=set)  # each that it has ever stored
    trimmed: set = field(default_factory=set)
    unflushed: set = field(default_factory=set)  # facts, and (peer, place) for each offer that it may take
    bookmarks: set = field(default_factory=set)  # the offers among those that a flush has followed
    offers: dict = field(default_factory=dict)  # each place that it has offered, to the facts up to there
    dead_logs: set = field(default_factory=set)
    boots: dict = field(default_factory=dict)  # each `boot` that it has sent, to its machine's boot id


def decoded(data):
    """None for a Word, which tests/glance reads. A Doubted counts as its inner frame."""
    frame = None if data[1] == 27 else wire.decode(data, doubt.fields)[1]
    return frame.frame if isinstance(frame, doubt.Doubted) else frame


class WireRules(Watcher):
    """`census` counts the frames that were checked, so that a test can show it was not idle."""

    def __init__(self):
        self.ledgers, self.stamps, self.census = defaultdict(Ledger), {}, Counter()

    def check_all_answered(self):
        """Call it once the links have been good for a while."""
        for name, ledger in self.ledgers.items():
            for peer, talk in ledger.talks.items():
                assert not talk.owed, f"{name} has not replied to {peer}'s {talk.owed.pop().__name__}"

    # What the bench tells

    def inserted(self, who, obs):
        if obs.dest is None:
            self.ledgers[who.name].facts.add(obs.id)
            self.ledgers[who.name].unflushed.add(obs.id)

    def removed(self, who, id):
        self.ledgers[who.name].trimmed.add(id)

    def flushed(self, who):
        ledger = self.ledgers[who.name]
        ledger.bookmarks |= ledger.unflushed - ledger.facts
        ledger.unflushed.clear()

    def died(self, who):
        self.ledgers[who.name].talks.clear()
        self.ledgers[who.name].unflushed.clear()

    def lost_store(self, who):
        ledger = self.ledgers[who.name]
        ledger.dead_logs |= {place.log for place in ledger.offers}

    def polled(self, who, event, peer):
        ledger = self.ledgers[who.name]
        if not isinstance(event, Received):
            ledger.talks.pop(peer, None)  # A contact has begun or ended.
            return
        talk, frame = ledger.talks[peer], decoded(event.frame)
        if notice := read_notice(frame):
            talk.features = notice.features
        elif isinstance(frame, Digest):
            talk.nonce_heard = frame.nonce
        elif isinstance(frame, Time):
            if frame.flags & REPLY and not talk.awaits_time:
                talk.owed.add(Time)
            talk.awaits_time = False
        elif isinstance(frame, Bookmark) and frame.flags & REPLY:
            talk.owed.add(Bookmark)
        if isinstance(frame, Bookmark) and frame.offered and frame.nonce == talk.nonce_sent:
            ledger.unflushed.add((peer, frame.offered))

    def sent(self, who, peer, data):
        talk, frame = self.ledgers[who.name].talks[peer], decoded(data)
        for fact in observations_in(frame):
            first = self.stamps.setdefault(fact.id, fact.observed_at)
            _check(who, first == fact.observed_at, "sent an id with a second stamp")
        if isinstance(frame, Digest):
            talk.nonce_sent = frame.nonce
        if feature := FEATURES.get(type(frame)):
            _check(who, talk.features >> feature & 1, f"used feature {feature} before {peer} had listed it")
        if isinstance(frame, Time):
            self._check_time(who, talk, frame)
        elif isinstance(frame, Bookmark) and (frame.offered or frame.flags & REPLY):
            self._check_offer(who, talk, frame)
        elif isinstance(frame, Bookmark):
            talk.owed.discard(Bookmark)
            if frame.held:
                self._check_held(who, peer, frame.held)

    # The checks

    def _check_time(self, who, talk, time):
        self.census["Time"] += 1
        if time.flags & REPLY:
            talk.awaits_time = True
        else:
            talk.owed.discard(Time)
        boot_id, boot_ms, wall_ms, *_ = who.machine.read_clocks()
        boots = self.ledgers[who.name].boots
        _check(who, boots.setdefault(time.boot, boot_id) == boot_id, "kept its `boot` over a reboot")
        _check(who, list(boots.values()).count(boot_id) == 1, "changed its `boot` with no reboot")
        _check(who, 0 <= boot_ms - time.boot_ms <= CLOCK_SLACK_MS, "misstated the time since its boot")
        if wall_ms is None or time.wall_ms is None:
            _check(who, time.wall_ms == wall_ms, "misstated whether its wall clock is synchronised")
        else:
            _check(who, 0 <= wall_ms - time.wall_ms <= CLOCK_SLACK_MS, "misstated its wall clock")

    def _check_offer(self, who, talk, bookmark):
        _check(who, bookmark.nonce == talk.nonce_heard, "sent a nonce that is not of the peer's last Digest")
        if not (place := bookmark.offered):
            return
        self.census["offered"] += 1
        ledger = self.ledgers[who.name]
        _check(who, place.log not in ledger.dead_logs, "kept its log's number when it lost its store")
        _check(who, place.serial <= who.store.flushed_fact_serial, "offered more than it has flushed")
        if place not in ledger.offers:
            stored = filter(who.store.contains, ledger.facts)
            ledger.offers[place] = {id for id in stored if who.store.fact_serial(id) <= place.serial}

    def _check_held(self, who, peer, place):
        self.census["held"] += 1
        ledger = self.ledgers[who.name]
        _check(who, (peer, place) in ledger.bookmarks, "holds a place that it has not taken and flushed")
        if not place.log & PASSED_OVER:
            owed = self.ledgers[peer].offers[place] - ledger.trimmed
            on_disk = all(who.store.contains(id) and id not in ledger.unflushed for id in owed)
            _check(who, on_disk, "holds a place, but not all the facts before it")
            self.census["facts held"] += len(owed)


def _check(who, holds, broken):
    who.fleet.promises.check(holds, f"{who.name} {broken}")
