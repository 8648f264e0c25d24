"""Who is in the fleet, and how the names of later members spread through it."""

import hmac
from collections.abc import Iterator, Mapping
from functools import lru_cache

from tines.common.errors import TinesError
from tines.core.observation import NodeId
from tines.core.store import best_effort
from tines.robot.invite import MAX_MEMBERS, NAME, Fleet, Invite
from tines.robot.machine import Machine
from tines.robot.protocol import RESERVED
from tines.robot.store import RobotStore

_FORMAT = b"\x01"
_MAC_BYTES = 16
_NAMES_PER_RECORD = 30


class Members:
    """The names in the invite, and those learned from records.

    A record is a fact that lists members added since the present key was made, under a MAC by that key. So
    neither an application, a wired board nor a robot with an earlier key can make one. Learned names are kept
    in a note, beyond the reach of trimming, and whoever knows a name that no record holds publishes it again.
    """

    def __init__(self, invite: Invite, store: RobotStore, machine: Machine) -> None:
        self._store = store
        self._now = machine.now
        self.accept(invite)

    def accept(self, invite: Invite) -> None:
        """Go by this invite from now on."""
        self.invite = invite
        self._fleet = fleet = invite.fleet
        self._mac_key = hmac.digest(fleet.key, b"tines members", "blake2s")
        generation, learned = self._store.note("members") or (fleet.generation, [])
        self._later = set(fleet.added) | set(learned if generation == fleet.generation else ())
        self._read_at: int | None = None
        self._index()

    @property
    def names(self) -> list[str]:
        """The present members."""
        self.learn()
        return sorted(self._members.values(), key=str.lower)

    def name_of(self, node: NodeId) -> str:
        """A member's name, past or present, or else the id in hex."""
        self.learn()
        return self._names.get(node) or node.hex()

    def id_of(self, name: str) -> NodeId:
        """The id of a present member."""
        self.learn()
        if name.lower() in self._members:
            return self._fleet.node_id(name)
        gone = name.lower() in map(str.lower, self._fleet.removed)
        problem = f"{name} has been removed from the fleet" if gone else f"no robot is called {name[:40]!r}"
        raise TinesError("unknown_name", f"{problem}. The known ones are {', '.join(self.names)}")

    def learn(self) -> None:
        """Take in the names in the stored records, if any has come since they were last read."""
        if self._read_at == self._store.reserved_facts:
            return
        self._read_at = self._store.reserved_facts
        with best_effort():
            heard = {name for _, names in self._records() for name in names} - self._later
            if heard and len(self._later) + len(heard) <= MAX_MEMBERS:
                self._later |= heard
                self._index()
                self.save()

    def save(self) -> None:
        """Note the learned names, for the next flush."""
        self.learn()
        if self._later:
            self._store.set_note("members", (self._fleet.generation, sorted(self._later)))

    def unannounced(self, max_age_ms: int | None) -> list[tuple[bytes, bytes]]:
        """The records to publish, as topic and payload, so that every later member is in a recent one."""
        self.learn()
        if not self._later:
            return []
        missing = set(self._later)
        for age_ms, names in self._records():
            if max_age_ms is None or age_ms <= max_age_ms:
                missing -= set(names)
        later = sorted(self._later)
        chunks = (
            later[start : start + _NAMES_PER_RECORD] for start in range(0, len(later), _NAMES_PER_RECORD)
        )
        return [
            (_topic(index), self._sealed(" ".join(chunk).encode()))
            for index, chunk in enumerate(chunks)
            if missing.intersection(chunk)
        ]

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The names in each distinct true record, with the age of its youngest copy."""
        now = self._now()
        for topic in self._store.topics(RESERVED + b"members/", now):
            ages: dict[bytes, int] = {}
            for record in self._store.facts_of(topic, now):
                ages[record.payload] = min(record.age_ms, ages.get(record.payload, record.age_ms))
            for payload, age_ms in ages.items():
                body = payload[len(_FORMAT) + _MAC_BYTES :]
                if hmac.compare_digest(payload, self._sealed(body)):
                    yield age_ms, list(filter(NAME.fullmatch, body.decode(errors="replace").split()))

    def _sealed(self, body: bytes) -> bytes:
        return _FORMAT + hmac.digest(self._mac_key, _FORMAT + body, "blake2s")[:_MAC_BYTES] + body

    def _index(self) -> None:
        self._members, self._names = _directory(self._fleet, frozenset(self._later))


@lru_cache(maxsize=2)  # All the robots of a simulated fleet share one.
def _directory(fleet: Fleet, later: frozenset[str]) -> tuple[Mapping[str, str], Mapping[NodeId, str]]:
    """The present members by their names in lower case, and those past or present by id."""
    present = (*fleet.founders, *sorted(later))
    by_id = {fleet.node_id(name): name for name in (*fleet.removed, *present)}
    return {name.lower(): name for name in present}, by_id


def _topic(index: int) -> bytes:
    return RESERVED + b"members/%d" % index
