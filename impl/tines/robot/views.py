"""Facts and mail as an application reads them, a bounded page at a time."""

from collections.abc import Iterable, Iterator

from tines.core.belief import LatestWins, newest_first
from tines.core.consts import MAX_PAYLOAD
from tines.core.observation import Observation, ObservationId
from tines.core.store import MailState
from tines.robot.parts import Parts
from tines.robot.protocol import PAGE, RESERVED, Message, bytes_field

_PAGE_BYTES = 32_768
_FIRST_BELIEFS = _PAGE_BYTES // MAX_PAYLOAD


def page(entries: Iterable[tuple[Message, str]]) -> Message:
    """The reply that holds the first of some items, each of which comes with the cursor just past it."""
    items, size = [], 0
    for item, after in entries:
        items.append(item)
        size += len(item.get("value") or item.get("value_base64") or "")
        if len(items) == PAGE or size >= _PAGE_BYTES:
            return {"items": items, "after": after}
    return {"items": items, "after": None}


def content(obs: Observation) -> Message:
    """The topic and the value, as JSON."""
    return bytes_field("topic", obs.topic) | bytes_field("value", obs.payload)


class Views:
    """Reads that cost in proportion to what they return. Use them only when all mail has been flushed."""

    def __init__(self, robot: Parts) -> None:
        self._robot = robot
        self._store = robot.store
        self._exporting: tuple[bytes, list[ObservationId]] = (b"", [])

    def fact(self, obs: Observation) -> Message:
        """An observation as `get`, `export` and `watch` give it."""
        observer = self._robot.members.name_of(obs.observer)
        return content(obs) | {"observer": observer, "age_ms": obs.age_ms, "id": obs.id.hex(), "seq": obs.seq}

    def visible(self, id: ObservationId, now: int) -> Observation | None:
        """The observation, if it is an application's fact or live mail to this robot."""
        obs = self._store.get(id, now)
        if obs is None or obs.dest is None:
            return None if obs is None or obs.topic.startswith(RESERVED) else obs
        return obs if obs.dest.to == self._robot.node.id and not obs.expired else None

    def belief(self, topic: bytes, now: int) -> Observation | None:
        """The newest fact or inbox message of one topic."""
        first = self._robot.node.beliefs(topic, LatestWins(), now, limit=1)
        return first[0] if first and first[0].topic == topic else None

    def beliefs(self, prefix: bytes, after: bytes | None) -> Message:
        """A page of beliefs. Its cursor is a topic, in hex."""
        return page((self.fact(obs), obs.topic.hex()) for obs in self._beliefs(prefix, after))

    def facts(self, prefix: bytes, after: bytes | None) -> Message:
        """A page of all facts. Its cursor is an id and then a topic, in hex."""
        return page((self.fact(obs), (obs.id + obs.topic).hex()) for obs in self._facts(prefix, after))

    def inbox(self, after_serial: int) -> Iterator[tuple[Message, str]]:
        """The inbox past a serial, each message with its own serial."""
        now = self._robot.machine.now()
        for record in self._store.mail_records(now, after_serial, MailState.INBOX):
            if mail := self.visible(record.id, now):
                sender = self._robot.members.name_of(mail.observer)
                times = {"remaining_ms": record.lifetime_ms - mail.age_ms, "age_ms": mail.age_ms}
                yield {"id": mail.id.hex(), "sender": sender} | content(mail) | times, str(record.serial)

    def _topics(self, prefix: bytes, now: int, after: bytes | None) -> Iterator[bytes]:
        return (topic for topic in self._store.topics(prefix, now, after) if not topic.startswith(RESERVED))

    def _beliefs(self, prefix: bytes, after: bytes | None) -> Iterator[Observation]:
        """Asks the node for as many as surely fit a page, and then for as many as seem to fill it."""
        now, limit = self._robot.machine.now(), _FIRST_BELIEFS
        while True:
            some = self._robot.node.beliefs(prefix, LatestWins(), now, after=after, limit=limit)
            yield from (obs for obs in some if not obs.topic.startswith(RESERVED))
            if len(some) < limit:
                return
            fit = _PAGE_BYTES * limit // max(1, sum(len(obs.payload) for obs in some))
            after, limit = some[-1].topic, max(1, min(PAGE, fit + 1) - _FIRST_BELIEFS)

    def _facts(self, prefix: bytes, after: bytes | None) -> Iterator[Observation]:
        now, last_topic = self._robot.machine.now(), None
        if after is not None:
            last_id, last_topic = after[:16], after[16:]
            # Sorting a long topic again for each of its pages would take quadratic time.
            ids = self._exporting[1] if self._exporting[0] == last_topic else self._history(last_topic, now)
            rest = ids[ids.index(last_id) + 1 :] if last_id in ids else ids
            yield from filter(None, (self.visible(id, now) for id in rest))
        for topic in self._topics(prefix, now, last_topic):
            yield from filter(None, (self.visible(id, now) for id in self._history(topic, now)))

    def _history(self, topic: bytes, now: int) -> list[ObservationId]:
        ids = [fact.id for fact in newest_first(self._store.facts_of(topic, now))][::-1]
        self._exporting = topic, ids
        return ids
