"""The reference's node in the place of a robot's own, behind that robot's keys and sealed link."""

from tests.stack.station import Station
from tests.stack.taps import TappedLink
from tines import Busy, Contact, Received
from tines_reference import records
from tines_reference.contact import Limits
from tines_reference.roster import Roster
from tines_reference.spread import SpreadNode
from tines_reference.store import Quota, Store

POLL_MS = 500


def roster_of(invite):
    """As the reference holds it. None in a fleet without keys."""
    if invite.fleet.authority is None:
        return None
    fleet = records.Fleet(invite.fleet.id, invite.fleet.authority)
    return Roster(fleet, frozenset(records.read_carried(fleet, it.to_bytes()) for it in invite.fleet.records))


class Tee(TappedLink):
    """To the robot, a link on which nothing happens. `Radio` has its events."""

    def poll(self):
        return None


class Radio:
    """A link, as the reference's transport."""

    def __init__(self, link):
        self.link, self.is_active = link, False
        self.mtu_for = link.mtu_for

    def poll(self):
        if (event := self.link.poll()) is None:
            return None
        self.is_active = True
        if isinstance(event, Received):
            return "recv", event.addr, event.frame
        return "contact" if isinstance(event, Contact) else "lost", event.addr, b""

    def send(self, addr, frame):
        try:
            self.link.send(addr, frame)
        except Busy:
            return False
        self.is_active = True
        return True


class StandIn(Station):
    """Its `node` has no disk, so do not restart it. No watcher is told of it."""

    limits = Limits()

    def _tell(self, what, *arguments):
        pass

    def _open_links(self, fleet_key, gate):
        link, invite = super()._open_links(fleet_key, gate), self.machine.invite
        parts = invite.node_id, 1 << 32, Store(Quota()), Radio(link), self.limits
        self.node = SpreadNode(*parts, roster=roster_of(invite))
        return Tee(link, self._tell)

    def _step_until_idle(self, events):
        radio, now = self.node.transport, self.machine.now()
        radio.is_active = True
        while radio.is_active:
            radio.is_active = False
            self.node.poll(now)
            radio.link.tick(now)
            radio.link.flush(now)
        return min(max(radio.link.next_tick() or now + POLL_MS, now + 1), now + POLL_MS)


def standing_in(*names, kind=StandIn):
    """For a `Fleet`'s `station`."""
    return lambda fleet, machine, *rest: (kind if machine.invite.name in names else Station)(
        fleet, machine, *rest
    )
