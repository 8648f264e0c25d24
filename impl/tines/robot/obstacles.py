"""Why an open copy of mail for another member is still here."""

from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tines.core.observation import NodeId
from tines.core.store import MailRecord, MailState
from tines.robot import paths
from tines.robot.parts import Parts

_CARRIERS_NAMED = 2


class _Delay(NamedTuple):
    cause: str
    is_in_flight: bool


class Obstacles:
    """The links are asked once, however many messages are explained."""

    def __init__(self, robot: Parts) -> None:
        self._robot = robot

    def why(self, record: MailRecord, taker: NodeId | None, sender: NodeId | None) -> str:
        robot, name_of = self._robot, self._robot.members.name_of
        to, stays_here = name_of(record.to), robot.router.stays_here(record)
        if taker == record.to:
            return f"taken in {to}'s name, which was not proved, as on a wire: this copy is kept just in case"
        if stays_here and not robot.members.keeps(record.to):
            return f"stuck: it is not sealed, and {to} is no longer wired to this robot. Send it again"
        if delay := self._delays.get(record.to):
            return f"{'on its way' if delay.is_in_flight else 'waiting'}: {delay.cause}"
        if record.to in robot.activity.in_contact:
            return f"on offer to {to}, which has not taken it: it may be full"
        if record.state is MailState.SPARE:
            return f"a spare, which makes way for other mail; it goes straight to {to} if they meet"
        if record.state is MailState.RELEASED:
            gone = f"{name_of(taker)} took custody" if taker else "handed on"
            return f"{gone}; it goes straight to {to} if they meet"
        if not robot.activity.running:
            return "waiting for `tines run`"
        if stays_here:
            return f"waiting to meet {to} on this robot's wire"
        causes = (cause for peer, cause in self._of_carriers.items() if peer not in (taker, sender))
        named = list(islice(causes, _CARRIERS_NAMED + 1))
        if len(named) > _CARRIERS_NAMED:
            named[-1] = (
                "others in contact cannot help either" if self._non_carriers else "other links are slow too"
            )
        return "; ".join([self._waiting(record, taker), *named])

    def _waiting(self, record: MailRecord, taker: NodeId | None) -> str:
        robot = self._robot
        waiting = f"waiting to meet {robot.members.name_of(record.to)}, or a robot that will carry it"
        # As under epidemic forwarding, or when the carrier runs 1.0.
        if taker and not robot.members.roster.is_removed(taker):
            return f"{waiting}; {robot.members.name_of(taker)} took a copy, and this robot keeps custody"
        if self._is_spreading:
            return (
                f"{waiting}; those in contact are offered spares, and custody if they are likelier to meet it"
            )
        return waiting

    @cached_property
    def _is_spreading(self) -> bool:
        robot = self._robot
        has_clear_link = any(peer not in self._of_carriers for peer in robot.activity.in_contact)
        return robot.settings.forwarding == "spread" and has_clear_link and robot.node._has_peer_for_spares()

    @cached_property
    def _non_carriers(self) -> list[NodeId]:
        return self._robot.node._peers_that_do_not_carry()

    @cached_property
    def _of_carriers(self) -> dict[NodeId, str]:
        """What keeps each peer from taking mail for others, if anything is known to."""
        name_of = self._robot.members.name_of
        slow = {peer: delay.cause for peer, delay in self._delays.items()}
        return slow | {peer: f"{name_of(peer)} does not carry" for peer in self._non_carriers}

    @cached_property
    def _delays(self) -> dict[NodeId, _Delay]:
        robot, delays = self._robot, {}
        for peer, (addr, path) in robot.activity.paths(robot.machine.now()).items():
            name = robot.members.name_of(peer)
            if cause := paths.obstacle(path, name):
                delays[peer] = _Delay(cause, is_in_flight=False)
            elif cause := paths.distance(path, name):
                # With nothing in flight the peer has had the mail, and distance is no excuse.
                measured = robot.host.links.measured_path(addr)
                if measured and measured.unconfirmed_since is not None:
                    delays[peer] = _Delay(cause, is_in_flight=True)
        return delays
