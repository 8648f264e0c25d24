"""Who gets room in a store with a quota, at the very edge of each share."""

import pytest

from tests.core.air import node_id
from tests.units.contacts import ME, context
from tines import Dest, MemStore, Observation, Quota
from tines.core.marks import mark_of
from tines.core.spread.flow import Flow, Kind, Role
from tines.core.spread.room import Room
from tines.core.spread.stock import Stock
from tines.core.spread.waits import Waits
from tines.core.store import MailState

A, B, C, D = map(node_id, "abcd")


class House:
    def __init__(self, quota, is_fair=True):
        self.context, self.waits, self.shed = context(store=MemStore(quota)), Waits(), []
        self.stock = Stock(self.context, None)
        self.room = Room(self.context, self.stock, self.waits, self.drop, is_fair)
        self.stock.read()
        self.promises = 0

    def fill(self, by, to, role, kind=Kind.ORDINARY, most=1000, **options):
        """How many more of one flow there is room for."""
        flow, count = Flow(mark_of(to), mark_of(by), kind), 0
        while count < most and self.room.has(flow, role, **options):
            self.promises, count = self.promises + 1, count + 1
            self.room.promise(b"%d" % self.promises, flow, role)
        return count

    def offer_spares(self, by, to, count, is_urgent=False, age_ms=0):
        taken = 0
        for _ in range(count):
            self.promises += 1
            mail = Observation(by, self.promises, age_ms, None, b"t", b"", Dest(to, 100_000))
            self.stock.hurry(mail.id, is_urgent)
            if self.room.has(flow := self.stock.flow_of(mail), Role.SPARE):
                self.room.make(flow, Role.SPARE)
                self.stock.note_stored(mail, MailState.SPARE)
                self.room._promised[mail.id] = flow, Role.SPARE  # In place of the store's count
                taken += 1
        return taken

    def drop(self, item):
        self.shed.append(item.by)
        self.stock.note_state(item.id, None)
        del self.room._promised[item.id]


def test_each_flood_of_custody_gets_half_of_what_is_free_and_a_tenth_stays_free():
    house = House(Quota(mail=105))
    assert [house.fill(node_id(f"{n}"), node_id(f"to{n}"), Role.CUSTODY) for n in range(5)] == [
        53,
        26,
        13,
        3,
        0,
    ]
    house = House(Quota(mail=100))
    assert [house.fill(by, to, Role.CUSTODY) for by, to in ((A, B), (A, C), (D, C))] == [50, 13, 16]
    assert House(Quota(mail=100), is_fair=False).fill(A, B, Role.CUSTODY) == 100


@pytest.mark.parametrize(
    ("role", "options", "counts"),
    [
        (Role.OWN, {}, [100, 7, 5, 3, 2]),
        (Role.INBOX, {}, [100, 5, 4, 2, 2]),
        (Role.INBOX, {"kind": Kind.URGENT}, [100, 7, 5, 3, 2]),
        (Role.INBOX, {"is_awaited": True}, [120, 0, 0, 0, 0]),
    ],
)
def test_own_mail_may_fill_the_store_and_other_correspondents_then_share_a_reserve(role, options, counts):
    house = House(Quota(mail=100))
    assert [house.fill(node_id(f"{n}"), ME, role, **options) for n in range(5)] == counts


def test_a_store_full_of_custody_still_takes_a_little_of_its_own():
    house, flow = House(Quota(mail=100), is_fair=False), Flow(b"to", b"by", Kind.ORDINARY)
    house.fill(A, B, Role.CUSTODY)
    assert house.fill(ME, A, Role.OWN, most=8) == 8
    assert [
        house.room.has(Flow(mark_of(A), mark_of(ME), Kind.ORDINARY), Role.OWN, count=n) for n in (2, 3)
    ] == [True, False]
    house.fill(ME, A, Role.OWN)
    found = [
        house.room.has(flow, Role.OWN, count=count, freed=freed)
        for count, freed in ((4, 0), (5, 0), (5, 1), (9, 9))
    ]
    assert found == [True, False, True, True]
    assert str(house.room.why_not()) == "the store is at its quota of 100 messages"


@pytest.mark.parametrize(
    ("role", "is_fair", "records", "most"),
    [(Role.CUSTODY, True, 105, 95), (Role.SPARE, False, 105, 105), (Role.OWN, True, 105, 105)],
)
def test_a_tenth_of_the_records_is_kept_for_own_mail(role, is_fair, records, most):
    room, flow = House(Quota(5, mail_records=records), is_fair).room, Flow(b"to", b"by", Kind.ORDINARY)
    assert [room.has(flow, role, count=count) for count in (most, most + 1)] == [True, False]
    assert str(room.why_not()) == "the store is at its quota of 105 messages and stubs"
    assert room.widest_quota() == Quota(5, None, 115)


@pytest.mark.parametrize(("own", "spares"), [(0, 40), (35, 5), (40, 4), (50, 2)])
def test_spares_have_a_reserve_beside_own_mail(own, spares):
    house = House(Quota(mail=40))
    for n in range(own):
        house.room.promise(b"own%d" % n, Flow(b"to", b"by", Kind.ORDINARY), Role.INBOX)
    assert house.offer_spares(A, B, 50) == spares


@pytest.mark.parametrize(("newcomer", "taken"), [({}, 8), ({"is_urgent": True}, 15)])
def test_a_new_flow_of_spares_takes_its_share_from_the_largest(newcomer, taken):
    house = House(Quota(mail=17))
    assert (house.offer_spares(A, B, 20), house.offer_spares(C, D, 20, **newcomer)) == (17, taken)
    assert house.fill(ME, B, Role.OWN, most=1) and house.shed == [A] * taken + [A]


def test_a_stale_lone_spare_makes_way_once_and_does_not_push_back_in():
    house = House(Quota(mail=1))
    house.offer_spares(A, B, 1, age_ms=50_000)
    assert [
        house.offer_spares(by, to, 1, age_ms=age) for by, to, age in ((A, B, 0), (C, D, 74_000), (A, B, 0))
    ] == [0, 1, 0]
    house.context.now += 2000
    assert (house.offer_spares(A, B, 1), house.shed) == (1, [A, C])
