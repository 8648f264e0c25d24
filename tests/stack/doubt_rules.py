"""The wire rules of doubts, from docs/carry-format.md. Every peer that has a notice must have the feature."""

from collections import Counter, defaultdict

from tests.stack.taps import Watcher
from tines import Received
from tines_reference import doubt, wire
from tines_reference.doubt import DOUBT, Doubt, Doubted, gives_an_age
from tines_reference.spread_wire import Spare, SpareFrag
from tines_reference.sync_features import read_notice


def aged_in(data):
    """The frame; and the id whose age it gives, if any, with its doubt."""
    frame = None if data[1] == 27 else wire.decode(data, doubt.fields)[1]
    told, inner = frame if isinstance(frame, Doubted) else (Doubt(), frame)
    if not gives_an_age(inner):
        return frame, None, None
    return frame, (inner[0] if isinstance(inner, Spare | SpareFrag) else inner).id, told


class DoubtRules(Watcher):
    """A copy from a folder has the doubt with which it is first sent. `census` counts the Doubted frames."""

    def __init__(self):
        self.features, self.census = defaultdict(dict), Counter()  # by robot and peer
        self.heard, self.held = defaultdict(dict), defaultdict(dict)  # doubts, by robot and id

    def died(self, who):
        self.features[who.name].clear()

    def asked(self, who, request):
        if request["op"] == "carry":
            self.heard[who.name].clear()

    def polled(self, who, event, peer):
        if not isinstance(event, Received):
            self.features[who.name].pop(peer, None)
            return
        frame, id, told = aged_in(event.frame)
        if notice := read_notice(frame):
            self.features[who.name][peer] = notice.features
        if id and not who.store.knows(id):
            self.heard[who.name][id] = told

    def inserted(self, who, obs):
        if obs.id in self.heard[who.name]:
            self.held[who.name][obs.id] = self.heard[who.name].pop(obs.id)

    def sent(self, who, peer, data):
        frame, id, told = aged_in(data)
        check = who.fleet.promises.check
        if isinstance(frame, Doubted):
            self.census[type(frame.frame).__name__] += 1
            is_listed = self.features[who.name].get(peer, 0) >> DOUBT & 1
            check(is_listed, f"{who.name} used feature 7 before {peer} had listed it")
        if id:
            check(self.held[who.name].setdefault(id, told) == told, f"{who.name} changed a copy's doubt")
