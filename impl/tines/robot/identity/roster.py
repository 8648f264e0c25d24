"""The records that a robot knows, and which keys they let speak for whom.

It keeps the latest record of each kind and name, so the order in which they come makes no difference.
"""

from collections.abc import Iterable, Iterator

from tines.core.observation import NodeId, Observation
from tines.robot.identity.keys import verifies
from tines.robot.identity.records import Kind, Record
from tines.robot.identity.signatures import BY_OBSERVER, VOUCHED, Verifier, is_signed_by
from tines.robot.invite import Fleet

AUTHORITY = "$authority"
"""The name from which its id follows, and which is shown for what it signs."""
_ENTRIES = (Kind.ROBOT, Kind.BOARD, Kind.REMOVAL)


class Roster:
    """That of a fleet without an authority stays empty. `verifier` checks the signatures of robots."""

    def __init__(self, fleet: Fleet, records: Iterable[Record] = (), verifier: Verifier = verifies) -> None:
        self._verifier = verifier
        self._id_of, self._authority_key = fleet.node_id, fleet.authority
        self.authority = fleet.node_id(AUTHORITY)
        self._records: dict[Kind, dict[NodeId, Record]] = {kind: {} for kind in Kind}
        self._entries: dict[NodeId, Record] = {}
        self._last_signer: Record | None = None
        self.changes = 0
        """Goes up with each record that is news."""
        self.ends_upgrade = False
        for record in records:
            self.add(record)

    def __iter__(self) -> Iterator[Record]:
        return (record for records in self._records.values() for record in records.values())

    def is_authentic(self, record: Record) -> bool:
        """Whether the authority signed it."""
        key = self._authority_key
        return key is not None and is_signed_by(record.fact(self.authority), key)

    def add(self, record: Record) -> bool:
        """Take in one that is known to be authentic. Returns whether it is news."""
        member, records = self._id_of(record.name), self._records[record.kind]
        if not _is_later(record, records.get(member)):
            return False
        records[member] = record
        if record.kind in _ENTRIES and _is_later(record, self._entries.get(member)):
            self._entries[member] = record
        self.ends_upgrade |= record.ends_upgrade
        self.changes += 1
        return True

    def entries(self) -> dict[NodeId, Record]:
        """What is so of each name now: a robot's record, a board's, or a removal. Do not change it."""
        return self._entries

    def robot(self, member: NodeId) -> Record | None:
        """The record of a present robot."""
        entry = self._entries.get(member)
        return entry if entry and entry.kind is Kind.ROBOT else None

    def is_removed(self, member: NodeId) -> bool:
        """Whether it is out now."""
        entry = self._entries.get(member)
        return entry is not None and entry.kind is Kind.REMOVAL

    def removal(self, member: NodeId) -> Record | None:
        """Its last removal, even if the name has been added again since."""
        return self._records[Kind.REMOVAL].get(member)

    def was_expelled(self, member: NodeId) -> bool:
        """Whether it has been removed since the fleet has had keys, so that a thief may have had its own."""
        removal = self.removal(member)
        return removal is not None and not removal.is_early

    def keeper(self, board: NodeId) -> Record | None:
        """The record of the robot that a present board is wired to."""
        entry = self._entries.get(board)
        return self._robot_before(self._id_of(entry.keeper), entry) if entry and entry.keeper else None

    def heirs(self, member: NodeId) -> list[Record]:
        """The records of the robots that may vouch for what it wrote before it was removed."""
        if (removal := self.removal(member)) is None:
            return []
        grants = self._records[Kind.HEIR].items()
        heirs = (self._robot_before(heir, grant) for heir, grant in grants if grant.serial > removal.serial)
        return list(filter(None, heirs))

    def signers(self, obs: Observation) -> list[Record]:
        """The records of the robots that may have made its signature."""
        version = obs.sig and obs.sig.version
        if version == BY_OBSERVER:
            return [robot] if (robot := self.robot(obs.observer)) else []
        if version != VOUCHED:
            return []
        heirs = self.heirs(obs.observer) if obs.dest is None else []
        keeper = self.keeper(obs.observer)
        return [keeper, *heirs] if keeper and keeper not in heirs else heirs

    def voucher(self, obs: Observation, encoding: bytes | None = None) -> str | None:
        """The name of whoever signed it, if the signature is right and they may."""
        if obs.observer == self.authority:
            key, is_proper = self._authority_key, obs.sig and obs.sig.version == BY_OBSERVER and not obs.dest
            return AUTHORITY if key and is_proper and is_signed_by(obs, key, encoding) else None
        signers = self.signers(obs)
        if len(signers) > 1:  # One heir has mostly signed a whole run of facts.
            signers.sort(key=lambda signer: signer is not self._last_signer)
        for signer in signers:
            if signer.keys and is_signed_by(obs, signer.keys.sign, encoding, self._verifier):
                self._last_signer = signer
                return signer.name
        return None

    def _robot_before(self, member: NodeId, record: Record) -> Record | None:
        """A robot that took the name later is not the one that the record means."""
        robot = self.robot(member)
        return robot if robot and robot.serial < record.serial else None


def _is_later(record: Record, other: Record | None) -> bool:
    return other is None or (record.serial, record.payload) > (other.serial, other.payload)
