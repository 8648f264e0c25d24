"""Real nodes in a room pass facts on, and leave them to each other, as `model/Company.tla` says."""

from collections import deque
from dataclasses import replace
from itertools import combinations

import pytest

from model.runner.bounds import company
from tests.ties.company_recorder import CompanyRecorder
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.node_fleet import NodeFleet
from tests.ties.node_taps import listening
from tines import Contact, Limits, Lost
from tines.core.companies import Companies
from tines.core.contact.company import BEHIND_MS, ContactCompany
from tines.core.gossip import Gossip

pytestmark = pytest.mark.slow

NODES = "abcd"
PAIRS = list(combinations(NODES, 2))
WRITERS = NODES * 30
MOST_CHANGES = 400
TAKEOVERS = {"HearCompany", "HearNonce", "End"}


class Room(NodeFleet):
    """The model's world: each end notices a cut in its own time, or never, and a path may stall."""

    def __init__(self, recorder, seed):
        super().__init__(recorder, seed=seed, measured=True, delay_ms=5, jitter_ms=60)
        self.unwritten, self.behind = list(enumerate(WRITERS, 1)), set()
        recorder.before_poll = self.note_laggards
        for name in NODES:
            self.add(name, limits=Limits(intake=1))
        for pair in PAIRS:
            self.join(*pair)

    def is_open(self, name, peer):
        return any(one.addr == peer for one in self.nodes[name].peers())

    def write(self, name, _=None):
        number, _ = fact = next(fact for fact in self.unwritten if fact[1] == name)
        self.unwritten.remove(fact)
        self.listener.write(name, self.nodes[name], number, self.now)

    def cut(self, name, peer):
        """Then the first of them writes."""
        if (name, peer) in self.links and not self.stalled:
            self.links -= {(name, peer), (peer, name)}
            self.flying = deque(item for item in self.flying if {item[1], item[2].addr} != {name, peer})
            self.listener.add("Cut", name, peer)
            self.write(name)

    def notice(self, *_):
        if unnoticed := [ends for ends in self.ends() if ends not in self.links and self.is_open(*ends)]:
            self.lose(*self.random.choice(unnoticed))

    def lose(self, name, peer):
        self.nodes[name].transport.arrived.append(Lost(peer))
        self.run(1)

    def mend(self, *_):
        if cut := [ends for ends in self.ends() if ends not in self.links and not self.is_open(*ends)]:
            self.join(*self.random.choice(cut))

    def join(self, name, peer):
        self.links |= {(name, peer), (peer, name)}
        self.listener.add("Join", name, peer)
        for one, other in ((name, peer), (peer, name)):
            if not self.is_open(one, other):
                self.nodes[one].transport.arrived.append(Contact(other))
        self.run(200)

    def stall(self, name, peer):
        if (name, peer) in self.links:
            self.stalled[name, peer] = self.now
            for ms in (BEHIND_MS // 2, BEHIND_MS // 2 + 100, 300):
                self.write(name)
                self.run(ms)
            self.stalled.clear()
            for ends in self.behind:
                self.listener.add("Lag", *ends, False)
            self.behind.clear()
            self.nodes[name].poll(self.now)

    def note_laggards(self, name):
        for ends, since in self.stalled.items():
            if ends[0] == name and self.now - since > BEHIND_MS and ends not in self.behind:
                self.behind.add(ends)
                self.listener.add("Lag", *ends, True)

    def ends(self):
        return [*PAIRS, *(pair[::-1] for pair in PAIRS)]


def record(seed, steps=45):
    with listening(CompanyRecorder()) as recorder:
        room = Room(recorder, seed)
        deeds = [room.write, room.cut, room.notice, room.mend] * 5 + [room.stall]
        room.blow(steps, deeds, pauses=(0, 20, 150, 150, 1_000))
        for ends in room.ends():
            if ends not in room.links and room.is_open(*ends):
                room.lose(*ends)
        room.run(5_000)
        assert room.now < 60_000, "a periodic Digest would help, and what was left would be forgotten"
        recorder.add("Rest")
    return recorder.events


def explain(runs):
    links = " ".join(map("".join, PAIRS))
    check = company("", "", [links] * MOST_CHANGES, ["cut", "join", "lag", "round"], writers=WRITERS)
    return explained_by("CompanyTrace", replace(check.config, invariants=["ReachesEveryone"]), runs)


@pytest.mark.oracle("Company")
def test_the_model_explains_who_passes_facts_on(tie_seeds):
    runs = {seed: record(seed) for seed in range(tie_seeds.start, tie_seeds.stop + 1)}
    assert_explained(runs, explain(runs))
    assert kinds_in(*runs.values()) == {
        *("Write", "Tell", "Pass", "Get", "HearCompany", "HearNonce", "OfferAgain"),
        *("Begin", "End", "Cut", "Join", "Lag", "Rest"),
    }
    took_over = {event[0] for run in runs.values() for event in run if event[0] in TAKEOVERS and event[-1][0]}
    assert took_over == TAKEOVERS


def no_takeover_on_drop(patch):
    patch.setattr(Companies, "hear", lambda _, contact, company: contact.company.hear(company))


def no_takeover_on_end(patch):
    patch.setattr(ContactCompany, "end", lambda _: frozenset())


def ignore_serial(patch):
    def hear(company, frame, hear=ContactCompany.hear):
        company._their_serial = -1
        return hear(company, frame)

    patch.setattr(ContactCompany, "hear", hear)


def nonce_keeps_company(patch):
    patch.setattr(ContactCompany, "hear_nonce", lambda *_: frozenset())


def never_leave(patch):
    def pass_on(gossip, ids, source, pass_on=Gossip.pass_on):
        theirs, source.company.theirs = source.company.theirs, frozenset()
        pass_on(gossip, ids, source)
        source.company.theirs = theirs

    patch.setattr(Gossip, "pass_on", pass_on)


def list_laggards(patch):
    patch.setattr(Companies, "_keeps_up", lambda _, contact: contact.sync.asker is not None)


def unlist_late(patch):
    def owed(companies, contact, mtu, owed=Companies._owed):
        is_idle = contact.company.told and contact.sync.asker.packing_since is None
        return None if is_idle else owed(companies, contact, mtu)

    patch.setattr(Companies, "_owed", owed)


# Each with where TLC must stop.
BUGS = {
    no_takeover_on_drop: "HearCompany",
    no_takeover_on_end: "End",
    ignore_serial: "HearCompany",
    nonce_keeps_company: "HearNonce",
    never_leave: "Get",
    list_laggards: "Pass",
    unlist_late: "Pass",
}


@pytest.mark.planted("Company")
def test_the_model_stops_at_each_planted_bug():
    runs = {plant: with_bug(plant, record, 2) for plant in BUGS}
    assert stops(runs, explain(runs)) == BUGS
