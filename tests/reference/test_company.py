"""The reference's notices and Company, against docs/sync.md and nothing else."""

from itertools import combinations
from pathlib import Path

import pytest

from tines_reference import sync_wire, wire
from tines_reference.contact import Limits
from tines_reference.rules import MAX, Malformed
from tines_reference.store import Quota, Store
from tines_reference.sync import SyncNode
from tines_reference.sync_features import FeatureNode, notice
from tines_reference.sync_wire import Company, Digest, Offer, Pack, mark_of
from tines_reference.wire import Ack, Observation

VECTOR = "a1 0a 01010101010101010101010101010101 ac02 02 34e6f06f 31f708a6"
HEAD = "a10a" + "01" * 16
# After the first, no Digest comes to the rescue, and no contact ends for silence.
NO_DIGESTS = Limits(summary_ms=10**9, idle_ms=10**10)
A, B, C, D = 1, 2, 3, 4


def robot(addr):
    return bytes([addr]) * 16


def marks(*addrs):
    return sorted(mark_of(robot(addr)) for addr in addrs)


def decode(data):
    return wire.decode(data, sync_wire.fields_with_company)[1]


class Radio:
    def __init__(self, room, addr):
        self.room, self.addr, self.events = room, addr, []

    def poll(self):
        return self.events.pop(0) if self.events else None

    def send(self, addr, frame):
        assert len(frame) <= self.room.mtu
        self.room.sent.append((self.addr, addr, decode(frame)))
        if addr in self.room.nodes and {self.addr, addr} not in self.room.dead:
            self.room.tell(addr, "recv", self.addr, frame)
        return True

    def mtu_for(self, addr):
        return self.room.mtu


class Room:
    """Nodes that are all in contact. A test speaks for any address that has no node."""

    def __init__(self, *addrs, plain=(), limits=NO_DIGESTS, kind=FeatureNode):
        self.now, self.mtu, self.sent, self.dead, self.nodes = 0, 1500, [], [], {}
        for addr in addrs:
            option = {} if addr in plain else {"company": True}
            self.nodes[addr] = kind(robot(addr), 1, Store(Quota()), Radio(self, addr), limits, **option)
        for a, b in combinations(addrs, 2):
            self.tell(a, "contact", b)
            self.tell(b, "contact", a)
        self.run()

    def tell(self, addr, kind, source, data=b""):
        self.nodes[addr].transport.events.append((kind, source, data))

    def hear(self, addr, source, *frames):
        for frame in frames:
            self.tell(addr, "recv", source, sync_wire.encode(robot(source), frame))
        self.run()

    def run(self, wait=0):
        """Let this time pass, and then poll until all is quiet."""
        self.now += wait
        for _ in range(1000):
            before = len(self.sent)
            for node in self.nodes.values():
                node.poll(self.now)
            if len(self.sent) == before:
                return
        raise AssertionError("the room never went quiet")

    def write(self, addr):
        id = self.nodes[addr].observe(b"t", b"p", self.now)
        self.run()
        return id

    def holders(self, id):
        return {addr for addr, node in self.nodes.items() if id in node.store.records}

    def frames(self, source, to, kind):
        return [frame for *ends, frame in self.sent if ends == [source, to] and isinstance(frame, kind)]

    def passes(self):
        return sorted((a, b) for a, b, frame in self.sent if isinstance(frame, Observation | Offer | Pack))


FACT = Observation(robot(A), 1, 0, None, b"t", b"p")


def left_to_a():
    """B has a fact from A, which the test plays, and has left C to it."""
    room = Room(B, C)
    room.hear(B, A, Digest(7, 0, bytes(16), None, None, None), Company(5, marks(C)), FACT)
    assert room.holders(FACT.id) == {B}
    return room


# The frame


def test_the_vector_on_the_page():
    frame = Company(300, [mark_of(robot(2)), mark_of(robot(3))])
    assert sync_wire.encode(robot(1), frame) == bytes.fromhex(VECTOR)
    assert decode(bytes.fromhex(VECTOR)) == frame
    assert VECTOR in (Path(__file__).parents[2] / "docs" / "sync.md").read_text()


@pytest.mark.parametrize("frame", [Company(0, []), Company(2**32 - 1, [b"mark"] * 256)])
def test_the_limits_are_allowed(frame):
    assert decode(sync_wire.encode(robot(1), frame)) == frame


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param("", id="no serial"),
        pytest.param("01", id="no list"),
        pytest.param("8080808010 00", id="a serial of 2**32"),
        pytest.param("8100 00", id="a serial that is not minimal"),
        pytest.param("01 8000", id="a length that is not minimal"),
        pytest.param("01 01 aabbcc", id="a short mark"),
        pytest.param("01 02 aabbccdd", id="a missing mark"),
        pytest.param("01 01 aabbccdd ee", id="a trailing byte"),
        pytest.param("01 8102" + "aabbccdd" * 257, id="257 marks"),
    ],
)
def test_a_malformed_company_is_reported_and_changes_nothing(fields):
    with pytest.raises(Malformed):
        decode(bytes.fromhex(HEAD + fields))
    room = left_to_a()
    room.tell(B, "recv", A, bytes.fromhex(HEAD + fields))
    room.run()
    assert room.nodes[B].events[-1] == ("dropped", A, "malformed")
    assert room.holders(FACT.id) == {B}


# Without the feature


def test_by_default_company_is_malformed_and_a_notice_gets_no_reply():
    room = Room(B, plain=[B])
    room.hear(B, A, notice(True, 2), Company(1, []))
    assert room.nodes[B].events == [("dropped", A, "malformed")]
    assert room.frames(B, A, Ack | Company) == []


def test_by_default_it_sends_what_a_sync_node_sends():
    rooms = [Room(A, B, C, plain=[A, B, C], limits=Limits(), kind=kind) for kind in (SyncNode, FeatureNode)]
    for room in rooms:
        for writer in A, B, C:
            room.write(writer)
            room.run(1500)
    assert rooms[0].sent == rooms[1].sent


# Notices


def test_a_notice_repeats_with_doubling_waits_until_one_is_heard():
    room, times = Room(B), []
    room.tell(B, "contact", A)
    for now in range(0, 4000, 100):
        room.sent.clear()
        room.run(now - room.now)
        times += [now for _ in room.frames(B, A, Ack)]
    assert times == [0, 500, 1500, 3500]
    room.hear(B, A, notice(False, 2))
    room.run(100_000)
    assert room.frames(B, A, Ack) == []


def test_each_notice_that_asks_gets_a_reply():
    room = Room(B)
    for flags in "01", "ff", "fe":
        room.hear(B, A, Ack([bytes.fromhex(f"74696e65733a6665617401 {flags} 02000000")]))
    assert room.frames(B, A, Ack) == [Ack([bytes.fromhex("74696e65733a6665617401 00 02000000")])] * 2


@pytest.mark.parametrize(("features", "sent"), [(2, True), (2**32 - 2, True), (4, False)])
def test_company_goes_only_to_a_peer_that_lists_the_feature(features, sent):
    room = Room(B, C)
    room.hear(B, A, notice(False, features))
    assert [frame.peers for frame in room.frames(B, A, Company)] == [marks(C)] * sent


def test_company_is_no_sign_of_sync():
    room = Room(B)
    room.hear(B, A, Company(1, []))
    assert room.frames(B, A, Digest) == []


# Rooms


def test_in_a_room_only_the_writer_sends():
    room = Room(A, B, C, D)
    assert room.holders(room.write(A)) == {A, B, C, D}
    assert room.passes() == [(A, B), (A, C), (A, D)]


def test_a_node_without_the_feature_is_listed_and_passes_facts_to_all():
    room = Room(A, B, C, D, plain=[D])
    assert room.holders(room.write(A)) == {A, B, C, D}
    assert {(D, B), (D, C)} <= set(room.passes())
    assert room.frames(A, B, Company)[-1].peers == marks(C, D)
    assert room.frames(A, D, Company) == []


def cut_off_c():
    room = Room(A, B, C)
    room.dead.append({A, C})
    id = room.write(A)
    assert room.holders(id) == {A, B}
    return room, id


def test_a_writer_that_loses_a_peer_hands_it_over():
    room, id = cut_off_c()
    room.tell(A, "lost", C)
    room.run()
    assert room.holders(id) == {A, B, C}


def test_a_peer_that_falls_behind_is_unlisted_until_its_digest_matches():
    room, id = cut_off_c()
    for _ in range(10):
        room.run(500)
    assert room.holders(id) == {A, B, C}
    nonce = room.frames(C, A, Digest)[-1].nonce
    room.hear(A, C, Digest(nonce, 0, bytes(16), None, None, None))
    assert room.frames(A, B, Company)[-1].peers == []
    room.hear(A, C, Digest(nonce, 1, id, None, None, None))
    assert room.frames(A, B, Company)[-1].peers == marks(C)


def test_a_peer_whose_queue_overflows_is_unlisted():
    room = Room(A, B, C, limits=NO_DIGESTS._replace(table=2))
    for _ in range(3):
        room.nodes[A].observe(b"t", b"p", room.now)
    room.run()
    assert room.frames(A, B, Company)[-1].peers == []


def test_the_shorter_company_goes_before_the_next_fact():
    room = Room(A, B, C)
    room.sent.clear()
    room.tell(A, "lost", C)
    room.write(A)
    assert [type(frame) for frame in room.frames(A, B, Company | Observation)] == [Company, Observation]


def test_a_company_is_cut_to_the_mtu():
    room = Room(A, limits=NO_DIGESTS._replace(peers=30))
    room.mtu = wire.MIN_MTU
    for addr in range(2, 30):
        room.hear(A, addr, notice(False, 2))
    assert len(room.frames(A, B, Company)[-1].peers) == 15


@pytest.mark.parametrize("changed", [A, B])
def test_a_company_counts_again_after_either_nonce_changes(changed):
    room = Room(A, B, C, limits=Limits())
    room.nodes[changed].trim(MAX, MAX, MAX, MAX, room.now)
    room.sent.clear()
    room.run(2000)
    assert room.frames(A, B, Company)[-1].peers == marks(C)
    room.write(A)
    assert room.passes() == [(A, B), (A, C)]


# Taking over


@pytest.mark.parametrize(
    ("frame", "takes_over"),
    [
        pytest.param(Company(6, []), True, id="the mark drops out"),
        pytest.param(Company(6, marks(C, D)), False, id="the mark stays"),
        pytest.param(Company(5, []), False, id="the same serial"),
        pytest.param(Company(4, []), False, id="a stale serial"),
        pytest.param(Digest(8, 1, FACT.id, None, None, None), True, id="a new nonce"),
        pytest.param(Digest(7, 1, FACT.id, None, None, None), False, id="the same nonce"),
    ],
)
def test_what_makes_a_node_take_over(frame, takes_over):
    room = left_to_a()
    room.hear(B, A, frame)
    assert (C in room.holders(FACT.id)) == takes_over


@pytest.mark.parametrize("event", ["lost", "contact"])
@pytest.mark.parametrize(("wait", "takes_over"), [(60_000, True), (60_001, False)])
def test_a_node_takes_over_when_the_contact_ends_within_a_minute(event, wait, takes_over):
    room = left_to_a()
    room.tell(B, event, A)
    room.run(wait)
    assert (C in room.holders(FACT.id)) == takes_over


def test_nothing_is_left_to_a_contact_that_ends_in_the_same_poll():
    room = Room(B, C)
    for frame in Company(1, marks(C)), FACT:
        room.tell(B, "recv", A, sync_wire.encode(robot(A), frame))
    room.tell(B, "lost", A)
    room.run()
    assert room.holders(FACT.id) == {B, C}


@pytest.mark.parametrize("between", [[], [Digest(nonce, 0, bytes(16), None, None, None) for nonce in (7, 8)]])
def test_a_stale_company_lists_nobody(between):
    room = Room(B, C)
    room.hear(B, A, Company(2, []), *between, Company(1, marks(C)), FACT)
    assert room.holders(FACT.id) == {B, C}


def test_a_new_contact_accepts_any_serial_and_leaves_packed_facts_too():
    room = Room(B, C)
    room.hear(B, A, Company(9, []))
    room.tell(B, "contact", A)
    room.hear(B, A, Company(0, marks(C)), Pack(1, [robot(A)], [(0, FACT)]))
    assert room.holders(FACT.id) == {B}


def test_a_broken_promise_waits_only_for_the_next_digest():
    room = Room(B, C, limits=Limits())
    room.hear(B, A, Company(1, marks(C)), FACT)
    assert room.holders(FACT.id) == {B}
    room.run(2000)
    assert room.holders(FACT.id) == {B, C}
