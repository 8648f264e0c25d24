"""What the tests of spreading share."""

from collections import Counter

from tests.stack.fleet import Fleet
from tests.stack.mail_rules import MailRules
from tests.stack.meetings import Traffic
from tines.core import wire
from tines.robot.settings import RobotSettings

DAY = 86_400_000


def fleet_of(*names, room=None, checked=True, **options):
    """With `fleet.traffic`. `room` is a `max_mail` for all, or for some by name."""
    if room is not None:
        rooms = room if isinstance(room, dict) else dict.fromkeys(names, room)
        options["settings"] = {name: RobotSettings(max_mail=most) for name, most in rooms.items()}
    fleet = Fleet(*names, **options)
    fleet.traffic = Traffic()
    fleet.watchers = [*(fleet.watchers if checked else ()), fleet.traffic]
    return fleet


def judged_fleet(*names, **options):
    """The reference's rules judge each frame, whether or not the promises are `checked`."""
    fleet = fleet_of(*names, **options)
    fleet.watchers.append(MailRules())
    return fleet


def meet(fleet, *names, ms=5_000):
    fleet.connect(*names)
    fleet.run(ms)
    fleet.part(*names)
    fleet.run(40_000)


def send_many(station, to, count, size=8, **fields):
    """The replies."""
    request = {"op": "send", "to": to, "topic": "bulk", "lifetime_ms": DAY, **fields}
    replies = []
    for start in range(0, count, 500):
        values = (f"{n:0{size}}" for n in range(start, min(start + 500, count)))
        replies += station.ask(*(request | {"value": value} for value in values))
    return replies


def state(station, id):
    held = station.store.mail_state(bytes.fromhex(id))
    return held and held.name.lower()


def states(station):
    return Counter(record.state.name.lower() for record in station.store.mail_records(station.machine.now()))


def bodies(fleet):
    """How often each message has been sent whole."""
    frames = fleet.traffic.of(wire.Obs) + fleet.traffic.of(wire.Spare)
    return Counter(frame.observation.id.hex() for frame in frames)


def line_bytes(fleet, a, b):
    return fleet.line(a, b).offered_bytes + fleet.line(b, a).offered_bytes
