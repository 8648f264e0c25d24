"""Well-formed frames of feature 4 that no honest peer sent. They name real nodes and mail, to go far."""

from tests.differential import weather
from tests.differential.watch import agreed_decoding
from tests.traces.script import robot
from tines_reference import spread_wire
from tines_reference.envelope import TOPIC, Envelope, Label
from tines_reference.slips import Mark, Slip, write_slip
from tines_reference.spread_wire import NUMBERED, SLIPS, Choice, Group, Lot, Tender
from tines_reference.sync_wire import mark_of
from tines_reference.wire import Dest, Frag, Observation

STREAM = bytes(8)


def lie(fleet, tape):
    def node():
        return robot(tape.choice([0, 1, 9]))

    def edge():
        return tape.choice([0, 1, 2, 512, 2**64 - 1])

    def some(make, most):
        return [make() for _ in range(tape.choice([1, 2, 3]))] * tape.choice([1, 1, most // 3])

    def id():
        return weather.recent_id(fleet, tape)

    def group():
        flags = tape.getrandbits(5)
        flags |= NUMBERED if flags & SLIPS else 0
        stream, number = (STREAM, edge()) if flags & NUMBERED else (None, None)
        return Group(mark_of(node()), mark_of(node()), flags, tape.getrandbits(8), stream, [(id(), number)])

    def lot():
        return Lot(mark_of(node()), tape.getrandbits(8), tape.getrandbits(1), edge(), id()[:4])

    def mail():
        label = Label(tape.getrandbits(1), STREAM, edge(), 1)
        age_ms, lifetime_ms = tape.choice([(0, 10**6), (0, 10**6), (edge(), edge())])
        payload = Envelope(0, label, b"").encode()
        made = Observation(node(), edge(), age_ms, None, TOPIC, payload, Dest(node(), lifetime_ms))
        if tape.randrange(3) == 0:
            slip = Slip(tape.choice([3, 4]), node(), node(), label, None, STREAM, 0, {1: Mark.CANCELLED})
            made = write_slip(slip, edge(), lifetime_ms)
        fleet.ids.append(made.id)
        return made

    makers = [
        lambda: spread_wire.Lots(tape.getrandbits(1), some(lot, 60)),
        lambda: Tender(some(group, 27)),
        lambda: spread_wire.Room(tape.getrandbits(1), some(lambda: mark_of(node()), 15)),
        lambda: spread_wire.Spare(mail()),
        lambda: spread_wire.SpareFrag(Frag(id(), tape.getrandbits(1), 2, b"x")),
        lambda: spread_wire.Arrived(some(id, 90)),
        mail,
    ]
    return tape.choice(makers)()


def tell_a_lie(fleet, addr, tape):
    source = weather.other(fleet, addr, tape)
    fleet.tell(addr, "recv", source, spread_wire.encode(robot(source), lie(fleet, tape)))


def answer_falsely(fleet, addr, tape):
    """Give any verdicts to a Tender on its way."""
    for _ in range(6):
        fleet.exchange(1, 1)
        for source, target, data in fleet.air:
            if isinstance(tender := agreed_decoding(data), Tender):
                verdicts = bytes(tape.randrange(6) for group in tender.groups for _ in group.items)
                choice = Choice(spread_wire.name_of(data), tape.randbytes(len(tender.groups)), verdicts)
                fleet.tell(source, "recv", target, spread_wire.encode(robot(target), choice))
                return
