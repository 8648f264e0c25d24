"""What a node keeps: one dictionary, and a copy of it as of the last flush."""

from typing import Literal, NamedTuple

from .rules import MAX, State, age, epoch, expired, freshness, inbox_reserve
from .wire import Dest, Observation


class Full(Exception):
    """The store's quota has no room for this."""


class FlushFailed(Exception):
    """The store could not make its changes durable."""


class Quota(NamedTuple):
    """The most facts, mail bodies and mail records that a store takes. `MAX` is unset."""

    facts: int = MAX
    mail: int = MAX
    mail_records: int = MAX


class Fact(NamedTuple):
    """A stored fact. Tuples compare field by field, so the greatest is the youngest."""

    born: int
    seq: int
    id: bytes
    body: Observation


class Mail(NamedTuple):
    """Stored mail, or its stub if `body` is None. The least is the oldest."""

    born: int
    serial: int
    id: bytes
    dest: Dest
    state: State
    body: Observation | None


def newest(observations: list[Observation], count: int = 1) -> list[Observation]:
    """The newest `count`, in order."""
    left, picked = list(observations), list[Observation]()
    while left and len(picked) < count:
        latest = {(o.observer, epoch(o.seq)): o for o in sorted(left, key=lambda o: (o.seq, o.id))}
        stamped = [o for o in latest.values() if o.stamp is not None]
        rivals = [o for o in latest.values() if o.stamp is None]
        rivals += sorted(stamped, key=lambda o: (o.stamp, o.observer, o.seq))[-1:]
        picked.append(max(rivals, key=lambda o: freshness(o.age_ms, o.observer, o.seq)))
        left.remove(picked[-1])
    return picked


class Store:
    """Facts and mail by id. Set `fault` to make flushes fail in either of the ways that a disk may."""

    def __init__(self, quota: Quota) -> None:
        self.quota = quota
        self.records: dict[bytes, Fact | Mail] = {}
        self.flushed: dict[bytes, Fact | Mail] = {}
        self.serial = 0
        self.fault: Literal["fail", "undo"] | None = None

    def facts(self) -> list[Fact]:
        """Youngest first."""
        return sorted((r for r in self.records.values() if isinstance(r, Fact)), reverse=True)

    def mail(self, *states: State) -> list[Mail]:
        """The mail in any of these states, by serial."""
        return [r for r in self.records.values() if isinstance(r, Mail) and r.state in states]

    def get(self, id: bytes, now: int) -> Observation | None:
        """The observation with today's age, unless it is unknown or a stub."""
        record = self.records.get(id)
        return record.body._replace(age_ms=age(record.born, now)) if record and record.body else None

    def bodies(self, records: list[Fact] | list[Mail], now: int) -> list[Observation]:
        """The observations of these records, with today's ages."""
        return [body for record in records if (body := self.get(record.id, now))]

    def insert(self, body: Observation, owner: bytes, now: int) -> None:
        """Store an observation at the node `owner`, unless its id is known."""
        born, id = now - body.age_ms, body.id
        if id in self.records:
            return
        if body.dest is None:
            if len(self.facts()) >= self.quota.facts:
                raise Full
            self.records[id] = Fact(born, body.seq, id, body)
            return
        state = State.INBOX if body.dest.to == owner else State.CARRIED
        if not (self._within_quota() or (state is State.INBOX and self._within_reserve())):
            raise Full
        self.serial += 1
        self.records[id] = Mail(born, self.serial, id, body.dest, state, body)

    def _within_quota(self) -> bool:
        mail = self.mail(*State)
        return len([m for m in mail if m.body]) < self.quota.mail and len(mail) < self.quota.mail_records

    def _within_reserve(self) -> bool:
        reserve = inbox_reserve(self.quota.mail_records if self.quota.mail == MAX else self.quota.mail)
        inbox, records = self.mail(State.INBOX), self.mail(*State)
        return len(inbox) < reserve and len(records) < self.quota.mail_records + reserve

    def move(self, mail: Mail, state: State) -> None:
        """Change the state of mail. Closing it drops the body."""
        self.records[mail.id] = mail._replace(state=state, body=None if state is State.CLOSED else mail.body)

    def flush(self) -> None:
        """Make the changes survive a crash."""
        if self.fault == "undo":
            self.crash()
        if self.fault:
            raise FlushFailed
        self.flushed = dict(self.records)

    def crash(self) -> None:
        """Go back to the last flush."""
        self.records = dict(self.flushed)

    def purge(self, owner: bytes, stub_grace_ms: int, now: int) -> list[bytes]:
        """Remove expired mail, but for its recipient's stub. Returns the ids that left the inbox."""
        inbox = self.mail(State.INBOX)
        for mail in self.mail(*State):
            if expired(age(mail.born, now), mail.dest.lifetime_ms):
                self.move(mail, State.CLOSED)
                if mail.dest.to != owner or now - mail.born > mail.dest.lifetime_ms + stub_grace_ms:
                    del self.records[mail.id]
        return [mail.id for mail in inbox if self.get(mail.id, now) is None]

    def trim(self, keep_per_topic: int, max_age_ms: int, max_facts: int, max_count: int, now: int) -> None:
        """Apply the four limits in order. `MAX` is no limit."""
        facts = self.bodies(self.facts(), now)
        for topic in {fact.topic for fact in facts}:
            rivals = [fact for fact in facts if fact.topic == topic]
            if len(rivals) > keep_per_topic:
                for loser in set(rivals) - set(newest(rivals, keep_per_topic)):
                    del self.records[loser.id]
        for fact in self.facts():
            if age(fact.born, now) > max_age_ms:
                del self.records[fact.id]
        for fact in self.facts()[max_facts:]:
            del self.records[fact.id]
        excess = len([record for record in self.records.values() if record.body]) - max_count
        victims: list[Fact | Mail] = [*reversed(self.facts())]
        victims += sorted(self.mail(State.RELEASED)) + sorted(self.mail(State.CARRIED))
        for victim in victims[: max(excess, 0)]:
            if isinstance(victim, Fact):
                del self.records[victim.id]
            else:
                self.move(victim, State.CLOSED)
