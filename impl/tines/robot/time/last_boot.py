"""What a robot knew when it was last switched off, and how far it has got with timing that."""

from typing import Any, NamedTuple

from tines.core.store import MailState
from tines.robot.time.downtime import Sighting


class LastBoot(NamedTuple):
    """It is saved, since the service may restart before the downtime is known."""

    network: Sighting | None = None
    """Its last sighting of network time, which may be from a boot before that."""
    wall: Sighting | None = None
    """Its last of the wall clock, synchronised or not."""
    wall_stood_still: bool = False
    """Whether the wall clock seemed not to have run while it was off."""
    fleet_lead: int = 0
    was_behind: bool = True
    waiting: tuple[MailState, ...] = ()
    """Mail in these states is withheld until something times the power-off, or `waiting_until`."""
    waiting_until: int = 0
    has_served: bool = True
    """Whether the service has run since. A peer can be waited for only then."""
    has_met: bool = False
    """Whether it has swapped times with a peer since."""

    @classmethod
    def from_saved(cls, saved: Any) -> "LastBoot":
        """From a note."""
        last = cls(*saved or ())
        network, wall = map(sighting_from, (last.network, last.wall))
        return last._replace(network=network, wall=wall, waiting=tuple(map(MailState, last.waiting)))


def sighting_from(saved: Any) -> Sighting | None:
    """From a note."""
    return Sighting(*saved) if saved else None
