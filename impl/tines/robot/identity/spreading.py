"""The facts that every robot must have: the authority's records, and the statements of the upgrade."""

from collections.abc import Mapping
from dataclasses import replace

from tines.core.observation import NodeId, Observation, ObservationId
from tines.robot.host import NodeHost
from tines.robot.identity.records import Kind, Record
from tines.robot.identity.review import Review
from tines.robot.identity.upgrade import Upgrade, statement
from tines.robot.members import Members
from tines.robot.store import RobotStore

_URGENT = Kind.REMOVAL, Kind.END, Kind.HEIR


class Spreading:
    """It is the node's `Outflow`. The facts go from memory, so a full disk stops no word of a removal."""

    def __init__(self, store: RobotStore, host: NodeHost, members: Members, review: Review) -> None:
        self._store = store
        self._host = host
        self._members = members
        self._review = review
        self._recalled_for: Upgrade | None = None
        self._listed_at: int | None = None
        self._by_record: dict[Record, Observation] = {}
        self._facts: list[Observation] = []
        self._places: set[tuple[bytes, NodeId, int]] = set()
        self.first_facts: Mapping[ObservationId, bytes] = {}

    def holds_facts(self) -> bool:
        return self._review.holds_facts()

    def holds_mail(self) -> bool:
        return self._review.holds_mail()

    def includes(self, topic: bytes, observer: NodeId, seq: int) -> bool:
        """Whether this fact is one of them."""
        self.refresh()
        return (topic, observer, seq) in self._places

    def refresh(self) -> None:
        """Bring the list up to date."""
        members = self._members
        if self._recalled_for is not members.upgrade:
            self._recall_statements()
        if self._listed_at == members.changes:
            return
        self._listed_at, settled, known = members.changes, members.invite.fleet.settled, self._by_record
        latest = sorted((r for r in members.roster if r.serial > settled), key=lambda r: -r.serial)
        self._by_record = {r: known.get(r) or r.fact(members.roster.authority) for r in latest}
        facts = [fact for record, fact in self._by_record.items() if record.kind in _URGENT]
        facts += () if members.roster.ends_upgrade else members.upgrade.standing_statements()
        facts += (fact for record, fact in self._by_record.items() if record.kind not in _URGENT)
        if facts != self._facts:
            self._facts, self._places = facts, {(fact.topic, fact.observer, fact.seq) for fact in facts}
            self.first_facts = {fact.id: fact.to_bytes() for fact in facts}

    def unstored(self, now: int) -> list[Observation]:
        """Those that the store lacks."""
        self.refresh()
        return [fact for fact in self._facts if not self._is_held(fact, now)]

    def store(self, fact: Observation, now: int) -> None:
        """Whatever the quota. The caller flushes."""
        store = self._store
        with store._widened_quota(replace(store.quota, facts=None)):
            self._host.node._introduce(fact, now)

    def _is_held(self, fact: Observation, now: int) -> bool:
        epoch, counter = divmod(fact.seq, 2**32)
        after = fact.seq - 1 if counter else None
        same_seq = self._store.series_page(fact.topic, fact.observer, epoch, after, False, 1, now)
        return any(held.id == fact.id for held in same_seq)

    def _recall_statements(self) -> None:
        members = self._members
        upgrade = members.upgrade
        for name in () if members.roster.ends_upgrade else members.invite.fleet.awaited:
            topic, _ = statement(name, is_ready=True)
            for fact in list(self._store.facts_of(topic, 0)):
                if self._review.voucher(fact) == name:
                    upgrade.hear(fact)
        self._recalled_for = upgrade
