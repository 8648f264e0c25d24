"""Follows every copy of every message, and checks the custody invariant at each change to any store."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.observation import Observation, ObservationId
from ..core.store import MailState, Quota
from ..stores.memory import MemStore
from .agenda import Agenda
from .workload import Message


class Hop(NamedTuple):
    """At `at`, node `target` stored a copy that came from node `source`."""

    at: int
    source: int
    target: int


@dataclass
class Journey:
    """What became of one message. Times are true times, whatever a node's clock said."""

    message: Message
    sent: bool = False
    """Whether its sender was on and had room for it."""
    hops: list[Hop] = field(default_factory=list)
    released: dict[int, int] = field(default_factory=dict)
    """When each node that gave up custody did so."""
    refused_by: set[int] = field(default_factory=set)
    shown: list[int] = field(default_factory=list)
    """When the recipient's application found it in the inbox: once, unless something is wrong."""
    lost_at: int | None = None
    """When it was first left alive, undelivered and with no custodian."""
    holders: set[int] = field(default_factory=set)
    """The nodes that answer for it: those with a durable `CARRIED` copy, and the recipient once reached."""


class Audit:
    """The invariant: while a message is alive, it has a `CARRIED` copy or has reached its recipient."""

    def __init__(self, agenda: Agenda) -> None:
        self._agenda = agenda
        self.journeys: dict[ObservationId, Journey] = {}

    def follow(self, id: ObservationId, journey: Journey, state: MailState | None) -> None:
        """Start on a message that its sender has just accepted, and has durably in `state`."""
        journey.sent = True
        self.journeys[id] = journey
        self.note(journey.message.sender, id, state)

    def note(self, node: int, id: ObservationId, state: MailState | None) -> None:
        """A node's copy is now in this state."""
        journey, now = self.journeys.get(id), self._agenda.now
        if journey is None:
            return
        is_recipient = node == journey.message.recipient
        if state is (MailState.INBOX if is_recipient else MailState.CARRIED):
            journey.holders.add(node)
        elif not is_recipient:
            journey.holders.discard(node)
        if state is MailState.RELEASED:
            journey.released.setdefault(node, now)
        if not journey.holders and now <= journey.message.deadline and journey.lost_at is None:
            journey.lost_at = now


class AuditedStore(MemStore):
    """A copy counts from the flush that makes it durable, and stops counting as soon as it is let go."""

    def __init__(self, audit: Audit, node: int, quota: Quota) -> None:
        super().__init__(quota)
        self._audit = audit
        self._node = node
        self._unflushed: list[ObservationId] = []

    def durable_state(self, id: ObservationId) -> MailState | None:
        return None if id in self._unflushed else self.mail_state(id)

    def insert(
        self, obs: Observation, now: int, state: MailState = MailState.CARRIED, grace_ms: int = 0
    ) -> bool:
        quota = self.quota
        if state is MailState.INBOX:
            self.quota = Quota()  # The service keeps room for its inbox, and here that is emptied at once.
        try:
            new = super().insert(obs, now, state, grace_ms)
        finally:
            self.quota = quota
        if new and obs.dest is not None:
            self._unflushed.append(obs.id)
        return new

    def advance(self, id: ObservationId, state: MailState) -> None:
        super().advance(id, state)
        self._audit.note(self._node, id, self.durable_state(id))

    def remove(self, id: ObservationId) -> None:
        super().remove(id)
        self._audit.note(self._node, id, None)

    def flush(self, now: int) -> None:
        super().flush(now)
        flushed, self._unflushed = self._unflushed, []
        for id in flushed:
            self._audit.note(self._node, id, self.mail_state(id))
