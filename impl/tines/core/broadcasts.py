"""Says each new fact once on a radio channel, in place of once to each peer that listens there.

A fact waits here with the listeners that may lack it. A node tells the channel who its listeners are, so
whoever overhears a fact knows who else has had it, and passes it on only if it has other listeners. Several
nodes may have the same ones. So each waits a random while, and keeps quiet if it has by then heard another do
the job.

Nothing here is answered for, so Digests and rounds still decide what a peer holds. They make good any miss.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from .bloom import salted
from .clocks import Clocks
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .observation import NodeId, ObservationId, Topic
from .transport import Channel, MeasuredPath
from .wire import MAX_COMPANY, Company, Obs, encode, header

_RELAY_ROUND_TRIPS = 2
_NOBODY: frozenset[bytes] = frozenset()


@dataclass(slots=True)
class _News:
    id: ObservationId
    due_at: int
    lacking: set[ContactState]


class _Audience:
    """The listeners on one channel, and what waits to be said to them."""

    def __init__(self, path: MeasuredPath) -> None:
        self.listeners: dict[ContactState, frozenset[bytes]] = {}  # Each with its company.
        self.path = path  # Any listener's: they share the channel's timing.
        self.told: frozenset[ContactState] = frozenset()
        self.tell_at: int | None = None
        # A topic that changes faster than the air can follow must not keep the others waiting.
        self.current: dict[tuple[NodeId, Topic], _News] = {}
        self.history: deque[_News] = deque()

    def waiting(self) -> Iterable[_News]:
        return (*self.current.values(), *self.history)


class Broadcasts:
    def __init__(self, context: Context, contacts: ContactTable, clocks: Clocks) -> None:
        self._context, self._contacts, self._clocks = context, contacts, clocks
        self._audiences: dict[Channel, _Audience] = {}
        self._left: deque[tuple[int, ObservationId, ContactState]] = deque(maxlen=context.limits.table)

    def begin(self, contact: ContactState, channel: Channel, path: MeasuredPath) -> None:
        audience = self._audiences.setdefault(channel, _Audience(path))
        audience.listeners[contact] = _NOBODY
        self._tell_soon(audience)

    def end(self, contact: ContactState) -> None:
        if (audience := self._audience_of(contact)) is None:
            for other in self._contacts.with_peer(contact.peer):
                if self._audience_of(other):  # It has been spared facts that the lost way was to bring.
                    other.catch_up()
                    self._contacts.sleepers.wake(other.addr)
            return
        self._take_over(audience, contact, audience.listeners.pop(contact))
        for news in audience.waiting():
            news.lacking.discard(contact)
        self._tell_soon(audience)
        self._audiences = {channel: one for channel, one in self._audiences.items() if one.listeners}

    def hear_company(self, contact: ContactState, company: Company) -> None:
        if audience := self._audience_of(contact):
            before, audience.listeners[contact] = audience.listeners[contact], frozenset(company.peers)
            self._take_over(audience, contact, before - audience.listeners[contact])

    def hear_fact(self, contact: ContactState, id: ObservationId) -> None:
        """A peer has broadcast it, whether or not it is new here."""
        if audience := self._audience_of(contact):
            self._left.append((self._context.now, id, contact))
            for news in audience.waiting():
                if news.id == id:
                    news.lacking -= self._served_by(audience, contact)

    def take(
        self,
        ids: list[ObservationId],
        source: ContactState | None,
        is_own: bool,
        spared: Iterable[bytes] = (),
    ) -> set[ContactState]:
        """New facts, of which those marked in `spared` have no need. Returns the contacts seen to."""
        seen_to: set[ContactState] = set()
        for audience in self._audiences.values():
            served = self._served_by(audience, source) if source in audience.listeners else set()
            served |= {
                one for one in audience.listeners if one.company.mark in spared or self._has_other_way(one)
            }
            seen_to |= served
            lacking = audience.listeners.keys() - served
            if lacking and (is_own or self._is_news(audience, ids, source)):
                for id in ids:
                    self._queue(audience, id, lacking, is_own)
                seen_to |= lacking
        return seen_to

    def send(self) -> None:
        for channel, audience in self._audiences.items():
            if audience.tell_at is not None and audience.tell_at <= self._context.now:
                self._tell(channel, audience)
            while channel.has_room and self._send_next(channel, audience):
                pass

    def add_timers(self, timers: list[int]) -> None:
        for audience in self._audiences.values():
            timers += (news.due_at for news in audience.waiting())
            if audience.tell_at is not None:
                timers.append(audience.tell_at)

    def _audience_of(self, contact: ContactState) -> _Audience | None:
        return next((one for one in self._audiences.values() if contact in one.listeners), None)

    def _served_by(self, audience: _Audience, peer: ContactState) -> set[ContactState]:
        company = audience.listeners[peer]
        return {one for one in audience.listeners if one is peer or one.company.mark in company}

    def _has_other_way(self, listener: ContactState) -> bool:
        paths = (contact.timing.path for contact in self._contacts.with_peer(listener.peer))
        return any(path and not path.routine_ms for path in paths)

    def _is_news(self, audience: _Audience, ids: list[ObservationId], source: ContactState | None) -> bool:
        """Old facts, and what a listener fills this node in with, may be known all round: offer those."""
        if source in audience.listeners:
            return set(ids) <= {id for _, id, peer in self._left if peer is source}
        facts = self._context.store._encoded_facts(ids, self._context.now, None)
        return all(age_ms <= audience.path.routine_ms for age_ms, _ in facts.values())

    def _queue(
        self, audience: _Audience, id: ObservationId, lacking: set[ContactState], is_own: bool
    ) -> None:
        context = self._context
        if id in context.first_facts or (fact := context.store.get(id, context.now)) is None:
            return
        longest_ms = 1 if is_own else _RELAY_ROUND_TRIPS * audience.path.round_trip_ms + 1
        wait_ms = int.from_bytes(salted(0, context.me + id)[:4], "little") % longest_ms
        news, series = _News(id, context.now + wait_ms, set(lacking)), (fact.observer, fact.topic)
        if (earlier := audience.current.get(series)) and earlier.id != id:
            news.due_at = min(news.due_at, earlier.due_at)
            audience.history.append(earlier)
        audience.current[series] = news
        if len(audience.current) + len(audience.history) > context.limits.table:
            oldest = audience.history.popleft() if audience.history else _pop_first(audience.current)
            for contact in oldest.lacking:
                contact.catch_up()
                self._contacts.sleepers.wake(contact.addr)

    def _send_next(self, channel: Channel, audience: _Audience) -> bool:
        """Returns whether there may be more."""
        context, now = self._context, self._context.now
        if self._clocks.holds_facts() or (context.outflow and context.outflow.holds_facts()):
            return False
        if series := next((series for series, news in audience.current.items() if news.due_at <= now), None):
            news = audience.current.pop(series)
        elif audience.history and audience.history[0].due_at <= now:
            news = audience.history.popleft()
        else:
            return False
        ids = context.store._travelling([news.id] if news.lacking else [])
        for _, encoding in context.store._encoded_facts(ids, now, None).values():
            self._tell(channel, audience)
            channel.send(header(Obs, context.me) + encoding)
        return True

    def _tell_soon(self, audience: _Audience) -> None:
        if audience.tell_at is None:
            audience.tell_at = self._context.now + 4 * audience.path.round_trip_ms

    def _tell(self, channel: Channel, audience: _Audience) -> None:
        known = frozenset(islice((one for one in audience.listeners if one.peer is not None), MAX_COMPANY))
        if known != audience.told and len(known | audience.told) > 1:
            channel.send(
                encode(Company(self._context.me, 0, tuple(sorted(one.company.mark for one in known))))
            )
        audience.told, audience.tell_at = known, None

    def _take_over(self, audience: _Audience, peer: ContactState, marks: frozenset[bytes]) -> None:
        """A peer no longer sees to these. Its last facts may not have reached them."""
        since = self._context.now - audience.path.routine_ms // 2
        if lacking := {one for one in audience.listeners if one.company.mark in marks}:
            for id in [id for at, id, source in self._left if source is peer and at >= since]:
                self._queue(audience, id, lacking, is_own=False)


def _pop_first(current: dict[tuple[NodeId, Topic], _News]) -> _News:
    return current.pop(next(iter(current)))
