"""What a robot with keys hands to its node and its links, and what those remember of other robots."""

from tines.robot.host import NodeHost
from tines.robot.identity.gate import RosterGate
from tines.robot.identity.guard import RosterGuard
from tines.robot.identity.life import Life
from tines.robot.identity.sightings import Sightings
from tines.robot.identity.twins import Twins
from tines.robot.identity.witnesses import Witnesses
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.store import RobotStore


class Credentials:
    """Without keys it hands over nothing."""

    def __init__(self, store: RobotStore, host: NodeHost, members: Members, machine: Machine) -> None:
        self._host, self._members = host, members
        self.witnesses = Witnesses(store, machine.now)
        self._life = Life(store, machine, may_be_a_copy=host.may_be_a_copy)
        self.twins = Twins(members, store, host, machine)
        self._sightings = Sightings(store, machine.now, self.twins.report)
        self.take_up_keys()

    def take_up_keys(self) -> None:
        """Have the node sign and check by the present invite."""
        if keys := self._members.keys:
            self._host.guard_by(RosterGuard(self._members, keys, self.witnesses))

    def gate(self) -> RosterGate | None:
        """For links that are about to be opened."""
        if (keys := self._members.keys) is None:
            return None
        self._life.begin()
        return RosterGate(self._members, keys, self._life, self._sightings)

    def save(self) -> None:
        """For a checkpoint."""
        self._life.save()
        self._sightings.save()
        self.witnesses.save()
