"""The reference's node with feature 4, among its own kind and older ones."""

from collections import deque
from itertools import combinations
from random import Random

import pytest

from tests.traces.identity.driver import FLEET, id_of
from tests.traces.identity.formats import robot
from tests.traces.spread.vectors import SERIES, STREAM, signed
from tines_reference import spread_wire, wire
from tines_reference.contact import Limits
from tines_reference.envelope import TOPIC, WHOLE, Envelope, Label
from tines_reference.roster import Roster
from tines_reference.rules import State
from tines_reference.slips import RECEIPT, Mark, Slip, write_slip
from tines_reference.spread import SpreadNode
from tines_reference.spread_wire import Spare, SpareFrag
from tines_reference.store import Quota, Store
from tines_reference.sync import SyncNode
from tines_reference.sync_wire import mark_of

HOUR = 3_600_000
ROSTER = Roster(FLEET, frozenset([robot("rover", 1)]))


class Radio:
    def __init__(self, yard, name):
        self.yard, self.name, self.events = yard, name, deque()

    def poll(self):
        return self.events.popleft() if self.events else None

    def send(self, addr, frame):
        assert len(frame) <= self.yard.mtu
        self.yard.sent.append((self.name, addr, wire.decode(frame, spread_wire.fields)[1]))
        if self.yard.random.random() >= self.yard.loss:
            self.yard[addr].transport.events.append(("recv", self.name, frame))
        return True

    def mtu_for(self, addr):
        return self.yard.mtu


class Yard(dict):
    """Nodes by name. Each is given as a `SpreadNode`'s options, or as None for one without the feature."""

    def __init__(self, mtu=1500, loss=0.0, **nodes):
        self.mtu, self.loss, self.random, self.now, self.sent = mtu, loss, Random(0), 0, []
        for name, options in nodes.items():
            parts = id_of(name), 1, Store(Quota()), Radio(self, name), Limits()
            self[name] = SyncNode(*parts) if options is None else SpreadNode(*parts, roster=ROSTER, **options)

    def write(self, number=1, size=10):
        """An envelope from base to rover."""
        payload = Envelope(WHOLE, Label(0, STREAM, number, 1), bytes(size)).encode()
        return self["base"].observe_to(id_of("rover"), TOPIC, payload, HOUR, self.now)

    def meet(self, *names, ms=6000):
        self._tell("contact", names)
        for _ in range(ms // 50):
            self.now += 50
            for name in names:
                self[name].poll(self.now)
        self._tell("lost", names)

    def _tell(self, event, names):
        for pair in combinations(names, 2):
            for one, other in pair, pair[::-1]:
                self[one].transport.events.append((event, other, b""))

    def states(self, id):
        return {
            name: node.store.records[id].state.value
            for name, node in self.items()
            if id in node.store.records
        }

    def bodies(self):
        frames = (frame for *_, frame in self.sent)
        return len([frame for frame in frames if isinstance(frame, wire.Observation | Spare)])


def with_waits(yard, **waits):
    for name, wait in waits.items():
        yard[name].waits[mark_of(id_of("rover"))] = wait
    return yard


def test_custody_goes_only_towards_the_recipient_and_a_spare_is_promoted_by_its_id():
    yard = with_waits(Yard(base={}, mule={}, rover={}), base=50, mule=90)
    id = yard.write()
    yard.meet("base", "mule")
    assert yard.states(id) == {"base": "carried", "mule": "spare"}
    with_waits(yard, mule=20).meet("base", "mule")
    assert (yard.states(id), yard.bodies()) == ({"base": "released", "mule": "carried"}, 1)
    yard.meet("mule", "rover")
    yard.meet("base", "rover")
    assert (yard.states(id), yard.bodies()) == ({"base": "closed", "mule": "closed", "rover": "inbox"}, 2)


def test_a_spare_arrives_in_fragments_through_loss_while_custody_is_stranded():
    yard = Yard(mtu=85, loss=0.1, base={}, sensor={}, mule={}, rover={})
    id = yard.write(size=200)
    for pair in ("base", "sensor"), ("base", "mule"), ("mule", "rover"):
        yard.meet(*pair, ms=20_000)
    assert yard.states(id) == {"base": "released", "sensor": "carried", "mule": "closed", "rover": "inbox"}
    assert any(isinstance(frame, SpareFrag) for *_, frame in yard.sent)


def test_an_evicted_spare_leaves_no_stub_and_a_released_body_never_becomes_custody_again():
    yard = Yard(base={}, mule={}, scout={})
    id = yard.write()
    yard.meet("base", "mule")
    yard.meet("base", "scout")
    for node in yard.values():
        node.evict(id)
    assert yard.states(id) == {"base": "closed", "mule": "carried"}
    yard.meet("base", "mule")
    assert yard.states(id) == {"base": "released", "mule": "carried"}


@pytest.mark.parametrize(("forwarding", "state"), [("spread", "carried"), ("custody", "released")])
def test_a_carrier_without_the_feature_releases_nothing_under_spread(forwarding, state):
    yard = Yard(base={"forwarding": forwarding}, old=None)
    id = yard.write()
    yard.meet("base", "old", ms=20_000)
    assert yard.states(id) == {"base": state, "old": "carried"}


def test_a_spare_goes_to_no_node_without_the_feature_but_its_recipient():
    yard = with_waits(Yard(base={}, mule={}, old=None, rover=None), base=1)
    id = yard.write()
    for pair in ("base", "mule"), ("mule", "old"), ("mule", "rover"):
        yard.meet(*pair, ms=20_000)
    assert yard.states(id) == {"base": "carried", "mule": "closed", "rover": "inbox"}


def test_a_node_that_does_not_carry_is_offered_only_its_own_mail():
    yard = Yard(base={}, mule={"carries": False}, rover={"carries": False})
    id = yard.write()
    yard.meet("base", "mule")
    assert not [frame for *_, frame in yard.sent if isinstance(frame, spread_wire.Frame)]
    yard.meet("base", "rover")
    assert yard.states(id) == {"base": "closed", "rover": "inbox"}


@pytest.mark.parametrize(("signer", "state"), [("rover", State.CLOSED), ("mule", State.RELEASED)])
def test_a_receipt_comes_back_to_rest_and_clears_what_it_covers_if_it_is_trusted(signer, state):
    yard = Yard(base={}, mule={}, rover={})
    covered, other = yard.write(1), yard.write(2)
    yard.meet("base", "mule")
    slip = Slip(RECEIPT, id_of("rover"), id_of("base"), SERIES, None, STREAM, 0, {1: Mark.DELIVERED})
    receipt = signed(write_slip(slip, 1, HOUR), signer, 1)
    yard["mule"].transport.events += [
        ("recv", "rover", wire.encode(id_of("rover"), receipt)),
        ("lost", "rover", b""),
    ]
    yard.meet("base", "mule")
    assert [yard["base"].store.records[id].state for id in (covered, other)] == [state, State.RELEASED]
    assert yard["base"].resting == yard["mule"].resting == {receipt.id}
