"""One message among whole robots, a thief and word of its removal. SignedMailTrace.tla reads this."""

from random import Random

from tests.links.medium import Medium
from tests.links.named import Barn
from tests.stack.changes import identity, join, meet
from tests.stack.fleet import Fleet
from tests.stack.forgeries import made_up, signed_by, stored
from tests.stack.station import Station
from tests.ties import thief
from tests.ties.folder import STOLEN, THIEF, Folder
from tines import MailState
from tines.core import wire
from tines.robot.handovers import Handovers
from tines.robot.identity.signatures import VOUCHED
from tines.robot.identity.upgrade import statement
from tines.robot.settings import RobotSettings

ROBOTS, ROUTES = "abc", ("ab", "ax", "xb", "wb")
NAMED, ANONYMOUS, WIRE = "a named session", "an anonymous session", "a wire"
END, REMOVAL, BOARD_REMOVAL, NEW_KEYS = 6, 7, 8, 12
CONTACT_MS = 600


class Postman(Station):
    """Its links lose every fact, all other mail and word of arrival, so that each step is the model's."""

    reports = False

    def _open_links(self, *keys):
        links = super()._open_links(*keys)
        send = links.send
        links.send = lambda addr, frame: None if self._is_lost(frame) else send(addr, frame)
        return links

    def _is_lost(self, data):
        frame = wire.decode(data, True)
        if isinstance(frame, wire.Obs):
            return frame.observation.id != self.fleet.letter.id
        return isinstance(frame, wire.Pack | wire.Arrived)


class Story:
    """Each step is a method that is named after its event. The upgrade has begun, and all have keys."""

    def __init__(self, fleet, route):
        self.fleet, (by, self.to) = fleet, route
        fleet.watchers.clear()  # Here TLC is the judge.
        fleet.upgrade()
        for station in fleet:
            station.reads_mail = False
        join(*fleet)
        founded = fleet.authority
        removed = founded.with_upgrade_ended(0).without([THIEF], 0)
        renamed = removed.with_robots([THIEF], fleet.random("again").randbytes, 0)
        self.folder = Folder([founded, removed, renamed])
        said = fleet[self.to].store.facts_of(statement(self.to, is_ready=False)[0], 0)
        self.has_keys = min(said, key=lambda fact: fact.seq)
        if by == "w":
            fleet.letter = signed_by(fleet[THIEF], made_up(fleet, by, "task", "go", self.to), VOUCHED)
        else:
            thief.hand(fleet[by], self.has_keys)
            fleet.letter = stored(fleet[by], fleet[by].send(self.to, "task", "go"))
        fleet[THIEF].stop()
        self.gate = Barn(Medium()).gate(THIEF, invite=fleet.invite(THIEF))
        self.events = [("Letter", by, self.to)]

    def take(self, step):
        getattr(self, step[0].lower())(self.fleet[step[1]], *step[2:])
        self.fleet.run(50)
        self.events += [step, ("Holds", {name: self._look(self.fleet[name]) for name in ROBOTS})]

    def meet(self, station, other):
        _end_contacts(station, self.fleet[other])
        meet(self.fleet, station.name, other, ms=CONTACT_MS)

    def steal(self, station, contact, name):
        _end_contacts(station)
        if contact == WIRE:
            thief.pose_on_a_wire(station, name, CONTACT_MS)
        else:
            gate = self.gate if contact == NAMED else None
            thief.pose_in_a_session(station, name, CONTACT_MS, self.fleet[THIEF], gate)

    def plant(self, station):
        thief.hand(station, self.fleet.letter)

    def hearrecord(self, station, serial):
        thief.hand(station, self.folder.records[serial - 1].fact(self.fleet.authority.roster.authority))

    def hearofkeys(self, station):
        thief.hand(station, self.has_keys)

    def _look(self, station):
        id = self.fleet.letter.id
        state = station.store.mail_state(id)
        name = "NONE" if state is None else state.name
        if state is MailState.CLOSED and not Handovers(station.store).was_given_up(id):
            name = "DELIVERED"
        return (
            name,
            identity(station)["upgrade"] is None,
            {one.serial for one in station.robot._members.roster},
        )


def _end_contacts(*stations):
    """One that outlives a parting holds back offers for a while, and the model has no time."""
    for station in stations:
        station.stop()
        station.start()


def at_random(seed, route, count):
    random = Random(f"{seed}/{route}")

    def step():
        robot, other = random.sample(ROBOTS, 2)
        name = random.choice(
            [one for one in (other, route[1], THIEF) if one not in (robot, route[0])] or [None]
        )
        steps = {
            ("Meet", robot, other): 3,
            ("Steal", robot, random.choice([NAMED, ANONYMOUS, WIRE]), name): 5 * bool(name),
            ("Plant", robot): 2,
            (
                "HearRecord",
                robot,
                random.choice([END, REMOVAL, REMOVAL, BOARD_REMOVAL, NEW_KEYS, NEW_KEYS]),
            ): 4,
            ("HearOfKeys", robot): 0.5,
        }
        return random.choices(list(steps), list(steps.values()))[0]

    return [("Plant", "c"), *(step() for _ in range(count))]


def recorded(route, steps, seed=0):
    """The model's constants, and the events."""
    settings = RobotSettings(forwarding="custody")
    options = {"signed": False, "boards": {"w": THIEF}, "station": Postman, "settings": settings}
    with Fleet(*ROBOTS, THIEF, seed=seed, **options) as fleet:
        fleet.letter = made_up(fleet, "a", "none", "yet")
        story = Story(fleet, route)
        for step in steps:
            story.take(step)
    constants = {
        "Folder": story.folder.constant,
        "Robot": set(ROBOTS),
        "Founded": story.folder.history[0].serial,
        "Awaited": {*ROBOTS, THIEF},
        "Routes": {(by, by if by in ROBOTS else STOLEN, to) for by, to in map(tuple, ROUTES)},
        "Bug": "",
    }
    return constants, story.events
