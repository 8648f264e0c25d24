"""The inbox by topic, which no store keeps. It is built on demand.

Of a run's messages on a topic only the last can be believed, and of those only the youngest, unless a fact
of the same run stands behind one. So a belief takes a few reads, however many messages and senders there are.
"""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from .belief import epoch_of
from .context import Context
from .observation import NodeId, Observation, ObservationId, Topic
from .writer import Writer

_Run = tuple[NodeId, int]


class _Message(NamedTuple):
    seq: int
    id: ObservationId
    born: int
    observer: NodeId
    topic: Topic

    @property
    def run(self) -> _Run:
        return self.observer, epoch_of(self.seq)

    @property
    def freshness(self) -> tuple[int, NodeId, int]:
        return self.born, self.observer, self.seq


@dataclass(slots=True)
class _TopicMail:
    runs: dict[_Run, list[_Message]] = field(default_factory=dict)  # Each in order, and never empty.
    heads: list[tuple[int, NodeId, int]] = field(default_factory=list)  # Each run's last, the youngest last.
    own_runs: set[_Run] = field(default_factory=set)


class InboxIndex:
    """A message that the store shows as expired stays listed until it is closed: it may prove to be live."""

    def __init__(self, context: Context, writer: Writer) -> None:
        self._context = context
        self._writer = writer
        self._messages: dict[ObservationId, _Message] = {}
        self._by_topic: dict[Topic, _TopicMail] = {}
        self._topics: list[Topic] = []  # In order.
        self._last_serial = self._failed_flushes = 0
        writer.report_closed_mail_to(self._remove)

    def refresh(self) -> None:
        """Take in the mail that has been flushed since the last call."""
        store, now, writer = self._context.store, self._context.now, self._writer
        if self._failed_flushes != writer.failed_flushes:  # That may have brought closed mail back.
            self._messages, self._by_topic, self._topics, self._last_serial = {}, {}, [], 0
            self._failed_flushes = writer.failed_flushes
        for record in store._inbox(now, self._last_serial):
            if writer.is_unflushed(record.id):
                return
            if not store._is_outdated(record.id) and (mail := store.get(record.id, now)):
                self._add(mail)
            self._last_serial = record.serial

    def topics(self, prefix: bytes, after: Topic | None) -> Iterator[Topic]:
        first = bisect_left(self._topics, prefix if after is None else max(prefix, after + b"\0"))
        onwards = map(self._topics.__getitem__, range(first, len(self._topics)))
        return takewhile(lambda topic: topic.startswith(prefix), onwards)

    def ids_of(self, topic: Topic) -> list[ObservationId]:
        runs = self._by_topic[topic].runs.values() if topic in self._by_topic else ()
        return [message.id for run in runs for message in run]

    def contenders(self, topic: Topic, facts: Iterable[Observation]) -> list[Observation]:
        """Live messages, among them all that a built-in policy could believe beside these facts."""
        if (mail := self._by_topic.get(topic)) is None:
            return []
        always = mail.own_runs | (mail.runs.keys() & {(f.observer, epoch_of(f.seq)) for f in facts})
        found = [live for run in always if (live := self._last_live(mail.runs[run]))]
        aged = []
        for _, observer, seq in reversed(mail.heads):
            run = observer, epoch_of(seq)
            if run not in always and (live := self._last_live(mail.runs[run])):
                found.append(live)
                if self._messages[live.id].born != self._context.now - live.age_ms:
                    aged.append(live)  # The store has learnt of time that it was off for.
                elif live.id == mail.runs[run][-1].id:
                    break
        for message in aged:
            self._add(message)
        return found

    def _last_live(self, run: list[_Message]) -> Observation | None:
        store, now = self._context.store, self._context.now
        stored = (
            store.get(message.id, now) for message in reversed(run) if not store._is_outdated(message.id)
        )
        return next(
            (m for m in stored if m and m.dest and m.dest.to == self._context.me and not m.expired), None
        )

    def _add(self, obs: Observation) -> None:
        """List it, in place of any earlier entry for it, which may have had another topic."""
        self._remove(obs.id)
        message = _Message(obs.seq, obs.id, self._context.now - obs.age_ms, obs.observer, obs.topic)
        if (mail := self._by_topic.get(obs.topic)) is None:
            mail = self._by_topic[obs.topic] = _TopicMail()
            insort(self._topics, obs.topic)
        if run := mail.runs.setdefault(message.run, []):
            del mail.heads[bisect_left(mail.heads, run[-1].freshness)]
        insort(run, message)
        insort(mail.heads, run[-1].freshness)
        self._messages[obs.id] = message
        if obs.observer == self._context.me:
            mail.own_runs.add(message.run)

    def _remove(self, id: ObservationId) -> None:
        if (message := self._messages.pop(id, None)) is None:
            return
        mail = self._by_topic[message.topic]
        run = mail.runs[message.run]
        del mail.heads[bisect_left(mail.heads, run[-1].freshness)]
        del run[bisect_left(run, message)]
        if run:
            insort(mail.heads, run[-1].freshness)
            return
        del mail.runs[message.run]
        mail.own_runs.discard(message.run)
        if not mail.runs:
            del self._by_topic[message.topic], self._topics[bisect_left(self._topics, message.topic)]
