"""What the inbox reports beside the node's events."""

from dataclasses import dataclass

from tines.core.events import NodeEvent
from tines.core.observation import ObservationId


@dataclass(frozen=True, slots=True)
class Passed(NodeEvent):
    """Mail that waited for its predecessor is in the inbox now."""

    id: ObservationId
