"""What the tests of the sender share."""

from tests.stack.fleet import Fleet
from tests.stack.forgeries import say, signed_by
from tests.stack.meetings import FailingStation
from tines import Dest, Observation
from tines.core import wire
from tines.core.envelope import TOPIC, Label, envelope_of
from tines.core.slip import slip_payload
from tines.robot.post.letter import read_letter

SECOND, HOUR, DAY = 1000, 3_600_000, 86_400_000
AWAY = 40 * SECOND


def fleet_of(*names, **options):
    """Nobody reads mail until a test says so."""
    calls = {name: [f"udp:{other}" for other in names[at + 1 :]] for at, name in enumerate(names)}
    fleet = Fleet(*names, calls=calls, station=FailingStation, **options)
    for station in fleet:
        station.reads_mail = False
    return fleet


def meet(fleet, *names, ms=3 * SECOND, then_ms=0):
    """It takes `AWAY` for them to notice that they have parted."""
    fleet.connect(*names)
    fleet.run(ms)
    fleet.part(*names)
    fleet.run(then_ms)


def told(station, id, *fields):
    reply = station.call("outcome", id=id)
    return tuple(reply[field] for field in fields) if fields else reply["outcome"]


def is_settled(station, id, until):
    return station.call("outcome", id=id, until=until)["settled"]


def values(station):
    return [mail["value"] for mail in station.pages("inbox")]


def has_body(station, id):
    return station.store.contains(bytes.fromhex(id))


def stored(station, id):
    return station.store.stored_mail(bytes.fromhex(id), station.machine.now())


def label(station, id):
    return envelope_of(stored(station, id)).label


def letter(station, id):
    return read_letter(station.store.annex(bytes.fromhex(id)))


def tell_slip(teller, peer, part, *, to, about, marks, board=None, in_name_of=None):
    """`teller` signs it with its own key, whoever it says wrote it. `about` is a label."""
    fleet = teller.fleet
    key = fleet.invite(to).record.serial
    payload = slip_payload(
        part,
        Label(0, fleet.random(f"series {fleet.now}").randbytes(8), 1, key),
        board and fleet.node_id(board),
        about.stream,
        0,
        bytes(marks),
    )
    writer, dest = fleet.node_id(in_name_of or teller.name), Dest(fleet.node_id(to), DAY)
    slip = signed_by(teller, Observation(writer, (7 << 32) + fleet.now, 0, None, TOPIC, payload, dest))
    say(teller, peer, wire.Obs(fleet.node_id(teller.name), slip))
