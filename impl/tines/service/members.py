"""Who is in the fleet, and how the names of later members spread through it."""

import hmac
from collections.abc import Iterator

from tines.common.errors import TinesError
from tines.core.observation import NodeId, Observation
from tines.service.invite import MAX_MEMBERS, NAME, Fleet
from tines.service.protocol import RESERVED
from tines.service.store import RobotStore

_FORMAT = b"\x01"
_MAC_BYTES = 16
_NAMES_PER_RECORD = 30


class Members:
    """The names in the invite, and those learned from records.

    A record is a fact that lists members added since the present key was made, under a MAC by that key. So
    neither an application, a wired board nor a robot with an earlier key can make one. Learned names are kept
    in a note, beyond the reach of trimming, and whoever knows a name that no record holds publishes it again.
    """

    def __init__(self, fleet: Fleet, store: RobotStore) -> None:
        self._fleet = fleet
        self._store = store
        self._mac_key = hmac.digest(fleet.key, b"tines members", "blake2s")
        generation, learned = store.note("members") or (fleet.generation, [])
        self._later = set(fleet.added) | set(learned if generation == fleet.generation else ())
        self._index()

    @property
    def names(self) -> list[str]:
        """The present members."""
        return sorted(self._members.values(), key=str.lower)

    def name_of(self, node: NodeId) -> str:
        """A member's name, past or present, or else the id in hex."""
        return self._names.get(node) or node.hex()

    def id_of(self, name: str) -> NodeId:
        """The id of a present member."""
        if name.lower() in self._members:
            return self._fleet.node_id(name)
        gone = name.lower() in map(str.lower, self._fleet.removed)
        problem = f"{name} has been removed from the fleet" if gone else f"no robot is called {name[:40]!r}"
        raise TinesError("unknown_name", f"{problem}. The known ones are {', '.join(self.names)}")

    def learn(self, now: int) -> None:
        """Take in the names in the stored records."""
        heard = {name for _, names in self._records(now) for name in names} - self._later
        if heard and len(self._later) + len(heard) <= MAX_MEMBERS:
            self._later |= heard
            self._index()
            self.save()

    def save(self) -> None:
        """Note the learned names, for the next flush."""
        if self._later:
            self._store.set_note("members", (self._fleet.generation, sorted(self._later)))

    def unannounced(self, now: int, max_age_ms: int | None) -> list[tuple[bytes, bytes]]:
        """The records to publish, as topic and payload, so that every later member is in a recent one."""
        missing = set(self._later)
        for record, names in self._records(now):
            if max_age_ms is None or record.age_ms <= max_age_ms:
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

    def _records(self, now: int) -> Iterator[tuple[Observation, list[str]]]:
        for topic in self._store.topics(RESERVED + b"members/", now):
            for record in self._store.contenders(topic, now):
                body = record.payload[len(_FORMAT) + _MAC_BYTES :]
                if hmac.compare_digest(record.payload, self._sealed(body)):
                    yield record, list(filter(NAME.fullmatch, body.decode(errors="replace").split()))

    def _sealed(self, body: bytes) -> bytes:
        return _FORMAT + hmac.digest(self._mac_key, _FORMAT + body, "blake2s")[:_MAC_BYTES] + body

    def _index(self) -> None:
        present = (*self._fleet.founders, *self._later)
        self._members = {name.lower(): name for name in present}
        self._names = {self._fleet.node_id(name): name for name in (*self._fleet.removed, *present)}


def _topic(index: int) -> bytes:
    return RESERVED + b"members/%d" % index
