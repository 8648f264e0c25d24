"""Company in one room of both implementations, each of which was written from docs/sync.md alone."""

from collections import deque
from itertools import combinations, product

import pytest

from tines import Contact, Lost, MeasuredPath, MemStore, Node, Received, Transport
from tines.core import wire
from tines.core.companies import Companies
from tines.core.events import Dropped
from tines.core.marks import mark_of
from tines_reference import contact as reference_contact
from tines_reference import store as reference_store
from tines_reference import sync_wire
from tines_reference import wire as reference_wire
from tines_reference.sync_features import FeatureNode

A, B, C, D = 1, 2, 3, 4
CARRY_FACTS = {wire.Obs.TAG, wire.Frag.TAG, wire.Offer.TAG, wire.Pack.TAG}


def robot(addr):
    return bytes([addr]) * 16


class Way(MeasuredPath):
    """One direction. It is instant, unless it is cut."""

    has_room, round_trip_ms, window_bytes, unconfirmed_since = True, 1, 100_000, None
    is_cut = False


class Impl(Transport):
    def __init__(self, room, addr):
        self.room, self.addr, self.events = room, addr, deque()
        self.node = Node(robot(addr), 1, MemStore(), self)

    def tell(self, kind, source, *frame):
        self.events.append({"contact": Contact, "lost": Lost, "recv": Received}[kind](source, *frame))

    def holds(self, id):
        return self.node.store.contains(id)

    def drops(self):
        return [event for event in self.node.drain_events() if isinstance(event, Dropped)]

    def poll(self):
        return self.events.popleft() if self.events else None

    def send(self, addr, frame):
        self.room.carry(self.addr, addr, frame)

    def mtu(self):
        return self.room.mtu

    def measured_path(self, addr):
        return self.room.ways[self.addr, addr]


class Reference:
    def __init__(self, room, addr):
        self.room, self.addr, self.events = room, addr, deque()
        store = reference_store.Store(reference_store.Quota())
        self.node = FeatureNode(robot(addr), 1, store, self, reference_contact.Limits(), company=True)

    def tell(self, kind, source, frame=b""):
        self.events.append((kind, source, frame))

    def holds(self, id):
        return id in self.node.store.records

    def drops(self):
        return [event for event in self.node.events if event[0] == "dropped"]

    def poll(self):
        return self.events.popleft() if self.events else None

    def send(self, addr, frame):
        self.room.carry(self.addr, addr, frame)
        return True

    def mtu_for(self, addr):
        return self.room.mtu


class Room:
    """One node of each given kind, at A, B and so on, and all in contact."""

    def __init__(self, kinds, mtu=1400):
        self.now, self.mtu, self.sent = 0, mtu, []
        self.members = {addr: kind(self, addr) for addr, kind in enumerate(kinds, A)}
        self.ways = {ends: Way() for ends in product(self.members, repeat=2)}
        for a, b in combinations(self.members, 2):
            self.members[a].tell("contact", b)
            self.members[b].tell("contact", a)
        self.run(3000)

    def carry(self, source, to, frame):
        self.sent.append((source, to, frame))
        way = self.ways[source, to]
        if not way.is_cut:
            self.members[to].tell("recv", source, frame)
        elif way.unconfirmed_since is None:
            way.unconfirmed_since = self.now

    def cut(self, a, b):
        self.ways[a, b].is_cut = self.ways[b, a].is_cut = True

    def run(self, ms):
        for self.now in range(self.now, self.now + ms + 1, 100):  # noqa: B020
            self.settle()

    def settle(self):
        quiet_polls = 0
        for _ in range(1000):
            before = len(self.sent)
            for member in self.members.values():
                member.node.poll(self.now)
            quiet_polls = quiet_polls + 1 if len(self.sent) == before else 0
            if quiet_polls == 3:
                return
        raise AssertionError("the room never went quiet")

    def write(self, addr, value=b"open"):
        id = self.members[addr].node.observe(b"door", value, self.now)
        self.settle()
        return id

    def holders(self, id):
        return {addr for addr, member in self.members.items() if member.holds(id)}

    def passers(self):
        return {source for source, _, frame in self.sent if frame[1] in CARRY_FACTS}


def name(kinds):
    return "-".join(kind.__name__ for kind in kinds)


every_mix = pytest.mark.parametrize("kinds", list(product([Impl, Reference], repeat=3)), ids=name)


@pytest.mark.parametrize(("serial", "count"), [(0, 0), (127, 1), (128, 128), (2**32 - 1, 256)])
@pytest.mark.oracle("reference")
def test_both_codecs_agree(serial, count):
    peers = [bytes([number]) * 16 for number in range(count)]
    ours = wire.Company(robot(A), serial, tuple(map(mark_of, peers)))
    theirs = sync_wire.Company(serial, list(map(sync_wire.mark_of, peers)))
    frame = wire.encode(ours)
    assert frame == sync_wire.encode(robot(A), theirs)
    assert wire.decode(frame, True) == ours
    assert reference_wire.decode(frame, sync_wire.fields_with_company) == (robot(A), theirs)


@pytest.mark.parametrize("writer", [A, B, C, D])
def test_only_the_writer_sends(writer):
    room = Room([Impl, Reference, Impl, Reference])
    for _ in range(3):
        assert room.holders(room.write(writer)) == {A, B, C, D}
        room.run(3000)
    assert room.passers() == {writer}
    assert not any(member.drops() for member in room.members.values())


def left_to_the_writer(kinds, mtu=1400, value=b"open"):
    room = Room(kinds, mtu)
    room.cut(A, C)
    id = room.write(A, value)
    assert room.holders(id) == {A, B}
    return room, id


@every_mix
@pytest.mark.parametrize(("who", "loses"), [(A, C), (B, A)], ids=["the listed peer", "the writer"])
def test_each_kind_takes_over_when_a_contact_ends(kinds, who, loses):
    room, id = left_to_the_writer(kinds)
    room.members[who].tell("lost", loses)
    room.settle()
    assert room.holders(id) == {A, B, C}


@pytest.mark.parametrize("heir", [Impl, Reference])
def test_each_kind_takes_over_a_peer_that_falls_behind(heir):
    room, id = left_to_the_writer([Impl, heir, Impl])
    room.run(2500)
    assert room.holders(id) == {A, B, C}


def test_a_node_that_lists_nobody_is_caught(monkeypatch):
    monkeypatch.setattr(Companies, "_keeps_up", lambda *_: False)
    with pytest.raises(AssertionError):
        test_only_the_writer_sends(A)


def test_a_node_that_does_not_take_over_is_caught(monkeypatch):
    monkeypatch.setattr(Companies, "_take_over", lambda *_: None)
    with pytest.raises(AssertionError):
        test_each_kind_takes_over_when_a_contact_ends([Reference, Impl, Impl], A, C)


def test_a_fact_that_went_in_fragments_is_answered_for_too():
    room, id = left_to_the_writer([Impl] * 3, mtu=456, value=bytes(600))
    room.members[A].tell("lost", C)
    room.run(5000)
    assert room.holders(id) == {A, B, C}


def test_nothing_is_left_to_a_contact_that_ends_in_the_same_poll():
    room = Room([Impl] * 3)
    room.cut(A, C)
    id = room.members[A].node.observe(b"door", b"open", room.now)
    room.members[A].node.poll(room.now)
    room.members[B].tell("lost", A)
    room.cut(A, B)
    room.run(5000)
    assert room.holders(id) == {A, B, C}
