"""For tests of private mail on the bench."""

from tests.stack.forgeries import signed_by
from tests.stack.station import HOUR
from tines import Dest, Observation
from tines.core.envelope import TOPIC, Envelope, Label, Part, info
from tines.robot.post.halves import Halves

LONG_TOPIC, LONG_VALUE = "plan/" + "t" * 59, "".join(f"{number:04}" for number in range(256))
SECRET = "gate/north/code", "the code is 4711, after dusk"
LONG = LONG_TOPIC, LONG_VALUE


def meet(fleet, *names, ms=3000):
    fleet.connect(*names)
    fleet.run(ms)
    fleet.part(*names)
    fleet.run(60_000)


def inbox(station):
    return [(mail["id"], mail["topic"], mail["value"]) for mail in station.pages("inbox")]


def halves(station, id):
    """A long message's head and tail, as they travel."""
    parts = Halves(station.store).parts_of(bytes.fromhex(id))
    return [station.store.stored_mail(part, station.machine.now()) for part in parts]


def sealed_by(station, to, text, *, part=Part.WHOLE, key=None):
    """An envelope that is rightly sealed and signed, whatever is in it."""
    fleet = station.fleet
    me, to = fleet.node_id(station.name), fleet.node_id(to)
    entry = fleet.authority.roster.entries()[to]
    label = Label(0, bytes(8), 1, entry.serial if key is None else key)
    sealed = station.machine.seal(entry.keys.mail, info(me, to, label), text)
    payload = Envelope(part, label, sealed).to_bytes()
    return signed_by(station, Observation(me, 7 << 32, 0, None, TOPIC, payload, Dest(to, HOUR)))
