"""A context, a path and a log, for testing one part of a contact. The time starts at 1000."""

from functools import wraps
from inspect import getmembers, isfunction, signature
from types import SimpleNamespace
from unittest.mock import Mock

from tests.core.air import node_id
from tines import Limits, MemStore, Observation
from tines.core import wire
from tines.core.contact.company import ContactCompany
from tines.core.contact.negotiation import Negotiation
from tines.core.contact.timing import Timing
from tines.core.context import Context
from tines.core.features import Feature
from tines.core.log import Reach

ME, PEER = node_id("me"), node_id("peer")


class TimedStore(MemStore):
    """It insists on being told the time wherever a store is, as another kind of store may need it."""


def _timed(method):
    at = list(signature(method).parameters).index("now")

    @wraps(method)
    def checked(*arguments, **options):
        assert isinstance(arguments[at] if at < len(arguments) else options["now"], int)
        return method(*arguments, **options)

    return checked


for _name, _method in getmembers(MemStore, isfunction):
    if "now" in signature(_method).parameters:
        setattr(TimedStore, _name, _timed(_method))


def context(features=frozenset(Feature), store=None, **limits):
    made = Context(ME, TimedStore() if store is None else store, Limits(**limits), frozenset(features))
    made.now = 1000
    return made


def path(round_trip_ms=10, **fields):
    usual = {
        "has_room": True,
        "window_bytes": 3000,
        "unconfirmed_since": None,
        "routine_ms": 0,
        "channel": None,
    }
    return SimpleNamespace(round_trip_ms=round_trip_ms, **usual | fields)


def timing(context, path=None):
    return Timing(context, 0, 0, path)


def timers(part, *more):
    part.add_timers(found := [], *more)
    return sorted(found)


def sent(proposal):
    """Its frame, which then counts as having gone."""
    if proposal is None:
        return None
    proposal.commit()
    return wire.decode(proposal.frame)


def digest(count=0, room=None, max_age_ms=None, keep=None, nonce=1):
    return wire.Digest(PEER, nonce, count, b"\1" * 16, room, max_age_ms, keep)


def add_facts(context, count, topics=1, by=ME):
    """Their ids, the oldest first. They go round the topics."""
    store, first = context.store, context.store.fact_count()
    facts = [Observation(by, first + n, count - n, None, b"%d" % (n % topics), b"v") for n in range(count)]
    for fact in facts:
        store.insert(fact, context.now)
    if context.log:
        context.log.ids += [fact.id for fact in facts]
    return [fact.id for fact in facts]


class ListLog:
    """A place in it has log 1, or 0 if its reach is not whole."""

    shared_through = written_through = 0

    def __init__(self, count=0):
        self.ids = [bytes([n]) * 16 for n in range(count)]

    last_serial = flushed_serial = property(lambda self: len(self.ids))

    def ids_after(self, serial, limit):
        return list(enumerate(self.ids, 1))[serial : serial + limit]

    def serial_of(self, id):
        return self.ids.index(id) + 1 if id in self.ids else None

    def place_of(self, reach):
        return wire.Place(int(reach.is_whole), reach.serial)

    def reach_of(self, place):
        return Reach(place.serial, bool(place.log))

    def note_shared(self, serial):
        self.shared_through = max(self.shared_through, serial)


def contact(context, name, way=None):
    """Its timing, company and notices are real. The rest only notes what is done to it."""
    made = Mock(addr=name, peer=node_id(name), timing=timing(context, way), company=ContactCompany(context))
    made.company.identify(made.peer)
    made.negotiation = Negotiation(context, made.timing, False)
    made.sync.asker.configure_mock(packing_since=None, packed_at=None)
    return made


class Table(list):
    """Contacts, all awake. `woken` has the addresses that were woken all the same."""

    def __init__(self, *contacts):
        super().__init__(contacts)
        self.woken = []
        awake = {one.addr: one for one in contacts}
        self.sleepers = SimpleNamespace(
            awake=awake, wake=self.woken.append, wake_all=lambda: self.woken.append("all")
        )

    def with_peer(self, peer):
        return [one for one in self if one.peer == peer]

    def serves(self, addr):
        return addr in self.sleepers.awake
