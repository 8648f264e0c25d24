"""One real `Node`, with a clock, a power switch and an application that reads its mail at once."""

from dataclasses import replace

from ..common.quotas import released_to_close
from ..core.consts import ID_BYTES
from ..core.custody import Forwarding
from ..core.events import Refused, Stored
from ..core.node import Node
from ..core.observation import ObservationId
from ..core.store import MailState, Quota, StoreFull, TrimPolicy
from .agenda import NODES, Agenda
from .air import Air
from .audit import Audit, AuditedStore, Hop, Journey
from .workload import Fact

_ALL_EVENTS = 1_000_000
_MOST_POLLS_AT_ONCE = 1_000_000


class Robot:
    def __init__(self, agenda: Agenda, air: Air, audit: Audit, forwarding: Forwarding, sync: bool) -> None:
        self.number = len(air.radios)
        self.radio = air.add_radio(self.wake)
        self.store = AuditedStore(audit, self.number, Quota(mail=air.settings.max_mail))
        self.facts_learned: set[ObservationId] = set()
        self.outages: list[tuple[int, int]] = []
        self._agenda = agenda
        self._air = air
        self._audit = audit
        self._forwarding = forwarding
        self._sync = sync
        self._clock_zero = agenda.now
        self._wake_at: int | None = None
        self.node = self._boot(first_seq=air.settings.random(f"epoch/{self.number}").getrandbits(31) << 32)

    @property
    def now(self) -> int:
        """The time on its own clock."""
        return self._agenda.now - self._clock_zero

    def send(self, journey: Journey) -> None:
        if not self.radio.on:
            return
        message = journey.message
        to, payload = message.recipient.to_bytes(ID_BYTES, "big"), bytes(message.size)
        self._make_room()
        try:
            id = self.node.observe_to(to, b"mail", payload, message.lifetime_ms, self.now)
        except StoreFull:
            journey.refused_by.add(self.number)
            return
        self._audit.follow(id, journey, self.store.durable_state(id))
        self._read_inbox()
        self.wake()

    def observe(self, fact: Fact) -> ObservationId | None:
        if not self.radio.on:
            return None
        id = self.node.observe(b"fact/%d" % self.number, bytes(fact.size), self.now)
        self.trim()
        self.node.flush(self.now)
        self.wake()
        return id

    def trim(self) -> None:
        """Also keeps the policy advertised, as the service's regular trims do."""
        if (most := self._air.settings.max_facts) is not None and self.radio.on:
            self.node.trim(TrimPolicy(max_facts=most), self.now)
            self.wake()

    def power_off(self, until: int) -> None:
        """The cut falls between two polls, when the store has flushed. All else is forgotten."""
        self.outages.append((self._agenda.now, until))
        self.radio.switch(on=False)

    def power_on(self) -> None:
        self._clock_zero += self._agenda.now - self.outages[-1][0]
        self.node = self._boot(self.node.next_seq)
        self.radio.switch(on=True)
        self.wake()

    def wake(self) -> None:
        self._wake_by(self._agenda.now)

    def _boot(self, first_seq: int) -> Node:
        return Node(
            self.number.to_bytes(ID_BYTES, "big"),
            first_seq,
            self.store,
            self.radio,
            forwarding=self._forwarding,
            limits=replace(self._air.settings.limits, events=_ALL_EVENTS, busy_ms=self._air.busy_ms),
            sync=self._sync,
        )

    def _wake_by(self, at: int) -> None:
        if self._wake_at is None or at < self._wake_at:
            self._wake_at = at
            self._agenda.add(at, NODES, self._work)

    def _work(self) -> None:
        """Poll as an event loop would: until `next_poll` names a later time, and not again before it."""
        if self._wake_at != self._agenda.now:
            return
        due, node, now = None, self.node, self.now
        for _ in range(_MOST_POLLS_AT_ONCE):
            if not self.radio.on:
                break
            node.poll(now)
            self._take_events()
            due = node.next_poll(now)
            if not self.radio.events and (due is None or due > now):
                break
        else:
            raise AssertionError(f"node {self.number} asks to be polled at once for ever")
        self._wake_at = None
        if due is not None:
            self._wake_by(due + self._clock_zero)

    def _take_events(self) -> None:
        has_mail = has_facts = refused = False
        for event in self.node.drain_events():
            if isinstance(event, Stored) and event.mail:
                journey = self._audit.journeys[event.id]
                journey.hops.append(Hop(self._agenda.now, int.from_bytes(event.peer, "big"), self.number))
                has_mail |= journey.message.recipient == self.number
            elif isinstance(event, Stored):
                self.facts_learned.add(event.id)
                has_facts = True
            elif isinstance(event, Refused) and event.id in self._audit.journeys:
                self._audit.journeys[event.id].refused_by.add(self.number)
                refused = True
        if has_mail:
            self._read_inbox()
        if refused:
            self._make_room()
        if has_facts:
            self.trim()

    def _make_room(self) -> None:
        """At the quota, close the oldest released copies, as the service does."""
        if (most := self.store.quota.mail) is None:
            return
        held = [
            record for record in self.store.mail_records(self.now) if record.state is not MailState.CLOSED
        ]
        if len(held) >= most:
            released = [record.id for record in held if record.state is MailState.RELEASED]
            for id in released[: released_to_close(most)]:
                self.node.done(id, self.now)

    def _read_inbox(self) -> None:
        for mail in self.node.inbox(self.now):
            self._audit.journeys[mail.id].shown.append(self._agenda.now)
            self.node.done(mail.id, self.now)
