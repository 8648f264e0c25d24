"""Notes the Words that three robots on the bench swap, in the terms of ReportsTrace.tla.

It stands between each node and its talks, and knows none of the rules. The model follows one member's
reports, so there is a run for each member, in which that one is called "a".
"""

from collections import Counter

from tests.stack.taps import Watcher
from tines.core import wire
from tines.core.contact.outbox import Proposal
from tines.robot.reports.wire import Flags, Word, tag_of

NO_LINE = -1
_PLENTY = 4_000  # of bytes that a link may spend


class Run:
    def __init__(self, author, fleet):
        self.author, self.tag, self.events = author, tag_of(fleet.node_id(author)), []
        self._names = dict(zip([author, *sorted({*fleet.stations} - {author})], "abc", strict=True))
        self.under_way, self.serials, self.noted_at, self._fleet = set(), {}, 0, fleet

    def note(self, kind, *arguments):
        self.noted_at = self._fleet.now
        self.events.append((kind, *(self._names.get(one, one) for one in arguments)))

    def note_serial(self, kind, name, desk):
        self.serials[name] = desk.latest.serial(self.tag)
        self.note(kind, name, self.serials[name])

    def note_word(self, route, word):
        """Only what it says of the author."""
        lines = [line for line in word.lines if line.tag == self.tag]
        stand, line = (int(lines[-1].stand), lines[-1].serial) if lines else (0, NO_LINE)
        serial = next((report.serial for report, _ in word.reports if report.tag == self.tag), 0)
        lists, asks = bool(word.flags & Flags.LISTS), bool(word.flags & Flags.ASKS)
        if lists or asks or lines or serial:
            self.under_way.add(route)
            self.note("Send", *route, lists, asks, stand, line, serial)


class Recorder(Watcher):
    def __init__(self, fleet):
        self.runs, self._fleet = [Run(name, fleet) for name in fleet.stations], fleet
        self._talks, self._under_way = {}, set()  # by (from, to)
        self._ends = Counter()  # by link: how many have the contact
        fleet.watchers[:] = [self]  # Here TLC is the judge.
        for station in fleet:
            self.started(station)

    def started(self, who):
        desk = who.robot._reports
        begin = desk.begin
        desk.begin = lambda peer, *rest: self._begin(who, begin(peer, *rest))
        for run in self.runs:
            run.note_serial("Start", who.name, desk)

    def died(self, who):
        for route in [route for route in self._talks if route[0] == who.name]:
            self.end(route)

    def stepped(self, who, events=None):
        for run in self.runs:
            if who.robot._reports.latest.serial(run.tag) != run.serials[who.name]:
                run.note_serial("Holds", who.name, who.robot._reports)

    def _begin(self, who, talk):
        (peer,) = (name for name in self._fleet.stations if self._fleet.node_id(name) == talk.peer)
        self._talks[route := (who.name, peer)] = talk
        self._count_end(route, 1)
        return TappedTalk(self, talk, route)

    def end(self, route):
        del self._talks[route]
        self._under_way.discard(route)
        for run in self.runs:
            if route in run.under_way:
                run.under_way.remove(route)
                run.note("Lose", *route)
        self._count_end(route, -1)

    def _count_end(self, route, change):
        was_up = bool(self._ends[link := frozenset(route)])
        self._ends[link] += change
        for run in self.runs:
            run.noted_at = self._fleet.now
            if was_up != bool(self._ends[link]):
                run.note("Toggle", *route)

    def may_send(self, route):
        return route not in self._under_way

    def note_sent(self, route, word):
        self.stepped(self._fleet[route[0]])
        self._under_way.add(route)
        for run in self.runs:
            run.note_word(route, word)

    def hear(self, name, peer, take):
        station = self._fleet[name]
        self.stepped(station)
        take()
        self._under_way.discard((peer, name))
        for run in self.runs:
            if (peer, name) in run.under_way:
                run.under_way.remove((peer, name))
                run.note("Hear", name, peer)
                run.note_serial("Holds", name, station.robot._reports)
        if talk := self._talks.get((peer, name)):
            talk.stir()
            self._fleet[peer].wake()


class TappedTalk:
    """It holds a Word back until the last has arrived, and keeps the peer's account filled."""

    def __init__(self, recorder, talk, route):
        self._recorder, self._talk, self._route = recorder, talk, route
        self.note_beacon, self.wants_notice = talk.note_beacon, talk.wants_notice

    @property
    def is_stirred(self):
        return self._talk.is_stirred and self._recorder.may_send(self._route)

    @is_stirred.setter
    def is_stirred(self, value):
        self._talk.is_stirred = value

    def propose(self, mtu):
        self._talk.account.balance = _PLENTY
        if (proposal := self._talk.propose(mtu)) is None:
            return None

        def commit():
            proposal.commit()
            self._recorder.note_sent(self._route, Word.from_bytes(wire.decode(proposal.frame).data))

        return Proposal(proposal.frame, commit)

    def hear(self, body, held_ms):
        self._recorder.hear(*self._route, lambda: self._talk.hear(body, held_ms))

    def end(self):
        self._talk.end()
        self._recorder.end(self._route)
