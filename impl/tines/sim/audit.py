"""Follows every copy of every message, and checks what tines promises of mail."""

from collections.abc import Callable, Mapping

from ..core.observation import ObservationId
from ..core.slip import GRACE_MS
from ..core.store import MailState
from .agenda import WORLD, Agenda
from .journey import Hop, Journey

_SAYS_ARRIVED = "delivered", "done"
_SPARES = MailState.SPARE, MailState.RELEASED


class Audit:
    """While a message is alive, it has a `CARRIED` copy or has reached its recipient. That is checked at each
    change to any store.

    `outcome_of` asks a node what it would tell its user of a message that it sent.
    """

    def __init__(self, agenda: Agenda, outcome_of: Callable[[int, ObservationId], str | None]) -> None:
        self._agenda = agenda
        self._outcome_of = outcome_of
        self.journeys: dict[ObservationId, Journey] = {}
        """By the id of each half."""
        self._heads: dict[ObservationId, ObservationId] = {}  # By the id of each half.
        self._places: dict[ObservationId, int] = {}  # Of each message, in the order of sending.
        self._last_shown: dict[tuple[int, int], int] = {}  # A place, by sender and recipient.
        self._spares: set[tuple[int, ObservationId]] = set()
        self._has_ended = False

    def follow(self, journey: Journey, parts: Mapping[ObservationId, MailState | None]) -> None:
        """Start on a message that its sender has just accepted, and has durably in these states."""
        journey.sent = True
        head, *tails = parts
        self.journeys[head], self._places[head] = journey, len(self._places)
        for id in tails:
            journey.tail = self.journeys[id] = Journey(journey.message, True, refused_by=journey.refused_by)
        for id, state in parts.items():
            self._heads[id] = head
            self.note(journey.message.sender, id, state)
        # A sender forgets in the end. The first time is in case it is off at the second.
        for at in (journey.message.deadline + 1, journey.message.deadline + GRACE_MS - 1):
            self._agenda.add(at, WORLD, self._hear_sender, head)

    def note(self, node: int, id: ObservationId, state: MailState | None) -> None:
        """A node's copy is now in this state."""
        journey, now = self.journeys.get(id), self._agenda.now
        if journey is None:
            return
        head, message = self._heads[id], journey.message
        whole = self.journeys[head]
        if node != message.recipient:
            self._note_carried(node, id, state)
        # A tail that makes its message whole is closed at once.
        elif state is MailState.INBOX or (id != head and state is MailState.CLOSED):
            if node not in journey.holders and node != message.sender:
                self._ask_sender(head)  # A false word from before now would come true unnoticed.
            journey.holders.add(node)
        if not journey.holders and now <= message.deadline and whole.lost_at is None:
            whole.lost_at = now

    def note_hop(self, id: ObservationId, hop: Hop) -> None:
        journey = self.journeys[id]
        # A recipient reports the tail that makes its message whole as that message.
        if journey.tail and hop.target == journey.message.recipient and journey.reached_at is not None:
            journey = journey.tail
        journey.hops.append(hop)

    def note_promoted(self, node: int, id: ObservationId) -> None:
        self.journeys[id].promoted.setdefault(node, self._agenda.now)

    def note_refused(self, node: int, id: ObservationId) -> None:
        if journey := self.journeys.get(id):
            journey.refused_by.add(node)

    def note_shown(self, id: ObservationId, says_late: bool) -> None:
        """All mail has one topic, so all that goes between two nodes has one order."""
        journey, place = self.journeys[id], self._places[id]
        journey.shown.append(self._agenda.now)
        pair = journey.message.sender, journey.message.recipient
        last = self._last_shown.get(pair, place)
        journey.out_of_order |= place < last and not says_late and len(journey.shown) == 1
        self._last_shown[pair] = max(place, last)

    def hear_senders(self) -> None:
        """Note each message's outcome as it is now, for good."""
        for id in self._places:
            self._hear_sender(id)
        self._has_ended = True

    def _hear_sender(self, id: ObservationId) -> None:
        if not self._has_ended:
            self.journeys[id].heard = self._ask_sender(id) or self.journeys[id].heard

    def _note_carried(self, node: int, id: ObservationId, state: MailState | None) -> None:
        journey, now = self.journeys[id], self._agenda.now
        if state is MailState.CARRIED:
            journey.holders.add(node)
        elif node in journey.holders:
            journey.holders.remove(node)
            if state is MailState.RELEASED:
                journey.released.setdefault(node, now)
        if state in (None, MailState.CLOSED):
            is_wanted = now < journey.message.deadline and journey.message.recipient not in journey.holders
            if is_wanted and (node, id) in self._spares:
                journey.dropped.append((now, node))
        elif journey.dropped[-1:] == [(now, node)]:
            journey.dropped.pop()  # A promotion takes a spare out and puts it back.
        (self._spares.add if state in _SPARES else self._spares.discard)((node, id))

    def _ask_sender(self, id: ObservationId) -> str | None:
        journey = self.journeys[id]
        outcome = self._outcome_of(journey.message.sender, id)
        journey.told_falsely |= outcome in _SAYS_ARRIVED and not journey.has_arrived
        return outcome
