"""Follows every copy of every message, and checks the custody invariant at each change to any store."""

from collections.abc import Mapping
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
    tail: "Journey | None" = None
    """That of the second half of a long message. `hops`, `released` and `holders` are then of the first."""

    @property
    def slower_half(self) -> "Journey":
        """The half that the recipient had to wait for, or else the one that got less far."""
        return max(self, self.tail, key=Journey._slowness) if self.tail else self

    def note_hop(self, hop: Hop) -> None:
        """A recipient reports the tail that makes its message whole as that message."""
        is_tail = hop.target == self.message.recipient and self._reached_at() is not None
        (self.tail if self.tail and is_tail else self).hops.append(hop)

    def _reached_at(self) -> int | None:
        return next((hop.at for hop in self.hops if hop.target == self.message.recipient), None)

    def _slowness(self) -> tuple[bool, int]:
        at = self._reached_at()
        return at is None, -len(self.hops) if at is None else at


class Audit:
    """The invariant: while a message is alive, it has a `CARRIED` copy or has reached its recipient."""

    def __init__(self, agenda: Agenda) -> None:
        self._agenda = agenda
        self.journeys: dict[ObservationId, Journey] = {}
        self._heads: dict[ObservationId, Journey] = {}  # By the ids of their tails.

    def follow(self, journey: Journey, parts: Mapping[ObservationId, MailState | None]) -> None:
        """Start on a message that its sender has just accepted, and has durably in these states."""
        journey.sent = True
        head, *tails = parts
        self.journeys[head] = journey
        for id in tails:
            journey.tail = self.journeys[id] = Journey(journey.message, True, refused_by=journey.refused_by)
            self._heads[id] = journey
        for id, state in parts.items():
            self.note(journey.message.sender, id, state)

    def note(self, node: int, id: ObservationId, state: MailState | None) -> None:
        """A node's copy is now in this state."""
        journey, now = self.journeys.get(id), self._agenda.now
        if journey is None:
            return
        is_recipient = node == journey.message.recipient
        whole = self._heads.get(id, journey)
        # A tail that makes its message whole is closed at once.
        is_joined = is_recipient and whole is not journey and state is MailState.CLOSED
        if is_joined or state is (MailState.INBOX if is_recipient else MailState.CARRIED):
            journey.holders.add(node)
        elif not is_recipient:
            journey.holders.discard(node)
        if state is MailState.RELEASED:
            journey.released.setdefault(node, now)
        if not journey.holders and now <= journey.message.deadline and whole.lost_at is None:
            whole.lost_at = now
