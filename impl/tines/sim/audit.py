"""Follows every copy of every message, and checks the custody invariant at each change to any store."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.observation import ObservationId
from ..core.store import MailState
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
