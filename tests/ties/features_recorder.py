"""Notes the notices between a and b, and their use of features, for `model/ties/FeaturesTrace.tla`."""

from tests.ties.node_taps import Listener
from tines.core import wire
from tines.core.dock import Dock

# From the table of frames in docs/sync.md.
FEATURE_OF_TAG = {10: 1, 11: 2, 12: 3, 27: 6, 28: 7} | dict.fromkeys(range(13, 20), 4)
FEATURE_OF_TAG |= dict.fromkeys(range(20, 27), 5)
ANSWERS = {*(frame.TAG for frame in (wire.Choice, wire.Lots, wire.Room, wire.Arrived)), *range(20, 27)}


def _notice(frame):
    """Its features, and whether it asks."""
    if type(frame) is not wire.Ack or not frame.ids[0].startswith(b"tines:feat\x01"):
        return None
    flags, bits = frame.ids[0][11], int.from_bytes(frame.ids[0][12:], "little")
    return {feature for feature in range(32) if bits >> feature & 1}, bool(flags & 1)


class FeaturesRecorder(Listener):
    def __init__(self, **features):
        super().__init__()
        self.events = [("Start", features)]
        self._wanting, self._used, self._shown = set(), set(), set()

    def install(self, tap):
        tap(Dock, "hear", lambda _, contact, event: self._show(contact, event.frame[1]))

    def _show(self, contact, tag):
        self._shown.add((contact, FEATURE_OF_TAG.get(tag)))

    def _is_theirs(self, peer):
        return {self.me, peer} == {"a", "b"}

    def began(self, peer, contact):
        if self._is_theirs(peer):
            self.events.append(("Restart", self.me))

    def hearing(self, peer, contact, frame):
        self._show(contact, frame.TAG)
        self._look(peer, contact)

    def heard(self, peer, contact, frame):
        if self._is_theirs(peer) and (notice := _notice(frame)):
            notices = contact.negotiation.notices
            self.events.append(
                ("HearNotice", self.me, *notice, set(map(int, notices.shared)), notices._owes_reply)
            )

    def sent(self, peer, contact, frame):
        self._look(peer, contact)
        if self._is_theirs(peer) and (notice := _notice(frame)):
            self.events.append(("Announce", self.me, *notice))
        self._use(peer, contact, frame.TAG)

    def shipped(self, peer, contact, data):
        self._use(peer, contact, data[1])

    def rest(self):
        self.events.append(("Rest",))

    def _look(self, peer, contact):
        if contact.negotiation.notices.ask_at is not None:
            self._want(peer, contact)

    def _want(self, peer, contact):
        if self._is_theirs(peer) and contact not in self._wanting:
            self._wanting.add(contact)
            self.events.append(("Want", self.me))

    def _use(self, peer, contact, tag):
        feature = FEATURE_OF_TAG.get(tag)
        kind = "Answer" if tag in ANSWERS and (contact, feature) in self._shown else "Use"
        if self._is_theirs(peer) and feature and (contact, kind, feature) not in self._used:
            self._used.add((contact, kind, feature))
            if kind == "Use":
                self._want(peer, contact)  # One that has heard the peer's notice need not ask.
            self.events.append((kind, self.me, feature))
