"""Writing this robot's facts, each with its stamp."""

from tines.core.observation import ObservationId
from tines.core.stamps import marked
from tines.robot.host import NodeHost
from tines.robot.machine import Machine
from tines.robot.store import RobotStore


class Author:
    """The only code that makes a stamped fact."""

    def __init__(self, store: RobotStore, host: NodeHost, machine: Machine) -> None:
        self._store = store
        self._host = host
        self._now = machine.now

    def write(self, topic: bytes, value: bytes | None) -> ObservationId:
        """Publish a value, or with None a tombstone. The caller reserves a sequence number, and flushes."""
        now = self._now()
        rivals = (fact.stamp or 0 for fact in self._store._contenders(topic, now))
        observed_at = marked(max(self._store.stamp(now), max(rivals, default=0) + 1), tombstone=value is None)
        return self._host.node.observe(topic, value or b"", now, observed_at=observed_at)
