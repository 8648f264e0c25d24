"""Facts and mail as an application reads them, a bounded page at a time."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from tines.core.belief import newest_first
from tines.core.envelope import is_envelope
from tines.core.observation import Observation, ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot import cursors
from tines.robot.history import Walk
from tines.robot.inbox.cursors import MailCursor, page_cursor
from tines.robot.inbox.queue import Place
from tines.robot.parts import Parts
from tines.robot.protocol import PAGE, RESERVED, Message, bytes_field

_PAGE_BYTES = 32_768
_MOST_SCANNED = 4 * PAGE
_READ_AT_ONCE = 32

Entry = tuple[Message | None, str | Callable[[], str | None]]
"""An item, or None for something that is passed over; and the cursor just past it, or what makes that."""


def page(entries: Iterable[Entry]) -> Message:
    """The reply that holds the first of some items. Where much is passed over, it may hold none."""
    items, size = [], 0
    for scanned, (item, after) in enumerate(entries, start=1):
        if item is not None:
            items.append(item)
            size += len(item.get("value") or item.get("value_base64") or "")
        if len(items) == PAGE or size >= _PAGE_BYTES or scanned == _MOST_SCANNED:
            return {"items": items, "after": after if isinstance(after, str) else after()}
    return {"items": items, "after": None}


def content(obs: Observation) -> Message:
    """The topic and the value, as JSON."""
    return bytes_field("topic", obs.topic) | bytes_field("value", obs.payload)


class Views:
    """Reads that cost in proportion to what they return. Use them only when all mail has been flushed."""

    def __init__(self, robot: Parts) -> None:
        self._robot = robot
        self._store = robot.store
        self._review = robot.review

    @property
    def last_fact_serial(self) -> int:
        """The serial of the fact that came last."""
        return self._store.last_fact_serial

    @property
    def flushed_fact_serial(self) -> int:
        """The serial up to which `next_facts` gives them."""
        return self._store.flushed_fact_serial

    @property
    def upsets(self) -> int:
        """Goes up when beliefs may have changed though nothing has come."""
        return self._review.upsets

    def fact(self, obs: Observation) -> Message:
        """An observation as `get`, `export`, `history` and `watch` give it. Mail is then handed out."""
        shown = content(obs) | self._hand_out(obs.id) if obs.dest else content(obs)
        return shown | {
            "observer": self._robot.members.name_of(obs.observer),
            "vouched_by": self.voucher(obs),
            "age_ms": obs.age_ms,
            "id": obs.id.hex(),
            "seq": obs.seq,
            "stamp": obs.stamp,
            "deleted": obs.is_tombstone,
        }

    def voucher(self, obs: Observation) -> str | None:
        """Who signed something that is stored."""
        return self._review.voucher(obs)

    def visible(self, id: ObservationId, now: int) -> Observation | None:
        """The observation, if it is an application's fact or live mail to this robot."""
        obs = self._store.get(id, now)
        if obs is None or obs.dest is None:
            return None if obs is None or obs.topic.startswith(RESERVED) else obs
        if is_envelope(obs) or (obs.sig and obs.topic.startswith(RESERVED)):  # Such as half a message.
            return None
        is_live = obs.dest.to == self._robot.node.id and not obs.expired
        return obs if is_live and not self._review.condemns(id) else None

    def newest(self, topic: bytes, now: int) -> Observation | None:
        """The newest fact, tombstone or inbox message of one topic."""
        return self._trusted(self._robot.node._newest(topic, now), now)

    def beliefs(self, prefix: bytes, after: bytes | None, *, deletes: bool = False) -> Message:
        """A page of beliefs. Its cursor is a topic, in hex."""
        now = self._robot.machine.now()
        newest = (
            (self._trusted(obs, now), obs.topic) for obs in self._robot.node._newest_under(prefix, now, after)
        )
        return page((self._shown(obs, deletes) if obs else None, topic.hex()) for obs, topic in newest)

    def set_aside(self, after: str) -> Message:
        """A page of the facts that `vouch` would bring back, with their deletes and rules."""
        facts = self._review.set_aside.facts(after, self._robot.machine.now())
        return page((self.fact(fact), place) for place, fact in facts)

    def withdrawn(self, prefix: bytes, after: str) -> Message:
        """A page of deletes that nobody wrote, for the topics whose every value has been set aside."""
        now, seen = self._robot.machine.now(), set[bytes]()

        def entries() -> Iterator[Entry]:
            for place, fact in self._review.set_aside.facts(after, now):
                topic = fact.topic
                is_asked_for = topic.startswith(prefix) and not (topic in seen or topic.startswith(RESERVED))
                seen.add(topic)
                is_gone = is_asked_for and self.newest(topic, now) is None
                yield self.fact(replace(fact, payload=b"")) | {"deleted": True} if is_gone else None, place

        return page(entries())

    def facts(self, prefix: bytes, after: bytes | None, within: str, *, deletes: bool) -> Message:
        """A page of all facts. Its cursor is a topic in hex, a colon, and any place `within` that topic."""
        return page(self._facts(prefix, after, within, deletes))

    def history(self, topic: bytes, after: str, limit: int | None) -> Message:
        """A page of one topic's facts, the newest first. `limit` counts over all the pages."""
        walk = Walk(self._store, topic, self._robot.machine.now(), after, from_newest=True)
        rule = self._robot.keep_rules.rule_for(topic)
        count, oldest_ms = (rule.count, rule.duration_ms) if rule else (None, None)
        most = min(filter(None, (limit, count)), default=None)

        def cursor() -> str | None:
            return None if walk.is_over or walk.given == most else walk.cursor()

        def entries() -> Iterator[Entry]:
            for fact in islice(walk, None if most is None else max(0, most - walk.given)):
                is_condemned = oldest_ms is not None and fact.age_ms > oldest_ms and walk.given > 1
                yield None if is_condemned else self.fact(fact), cursor

        return page(entries())

    def next_facts(self, prefix: bytes, after: str) -> Message:
        """The facts that came after a cursor and are on disk. A power cut could renumber the others."""
        store, arrivals, now = self._store, self._robot.host.arrivals, self._robot.machine.now()
        start = serial = cursors.serial_at(after, arrivals, store) if after else 0
        end, found = store.flushed_fact_serial, 0

        def entries() -> Iterator[Entry]:
            nonlocal serial, found
            for at, fact in self.arrived(start, end, now):
                serial, found = at, found + 1
                item = self._shown(fact, deletes=True) if fact.topic.startswith(prefix) else None
                yield item and item | {"cursor": cursors.make(arrivals, serial, fact.id)}, ""

        scanned = page(entries())
        if scanned["after"] is None:
            serial = end
        last = store.fact_ids_after(serial - 1, 1)
        return {
            "items": scanned["items"],
            "cursor": cursors.make(arrivals, serial, dict(last).get(serial)),
            "missed": serial - start - found,
            "more": serial < end,
        }

    def arrived(self, after_serial: int, end: int, now: int) -> Iterator[tuple[int, Observation]]:
        """The facts past one serial and up to another, read lazily, with tines' own among them."""
        while after_serial < end and (facts := self._store.facts_after(after_serial, now, _READ_AT_ONCE)):
            yield from ((serial, fact) for serial, fact in facts if serial <= end)
            after_serial = facts[-1][0]

    def inbox(self, after: Place) -> Message:
        """A page of the inbox, urgent mail first."""
        now = self._robot.machine.now()
        items = ((self._mail(record, now), place) for record, place in self._robot.inbox.after(after, now))
        return page((item, partial(page_cursor, place)) for item, place in items if item)

    def next_mail(self, cursor: MailCursor) -> Message:
        """A page with the next message that the holder of this cursor has not had, if there is one."""
        inbox, withholding, now = (
            self._robot.inbox,
            self._robot.timeline.withholding,
            self._robot.machine.now(),
        )
        place = cursor.place(self._store, now)
        for serial, returns in withholding.returned_after(cursor.returns):
            back = next(self._store.mail_records(now, serial - 1, MailState.INBOX), None)
            if (
                back
                and back.serial == serial
                and inbox.is_behind(place, back)
                and (item := self._mail(back, now))
            ):
                return {"items": [item], "after": cursor._replace(returns=returns).to_text()}
        for record, _ in inbox.after(place, now):
            if item := self._mail(record, now):
                return {
                    "items": [item],
                    "after": cursor.past(record.id, item["urgent"], withholding.returns).to_text(),
                }
        return {"items": [], "after": None}

    def part_of(self, id: ObservationId, offset: int) -> Message | None:
        """Some bytes of a file in the inbox, or of any other message's value. It is then handed out."""
        if (mail := self.visible(id, self._robot.machine.now())) is None or mail.dest is None:
            return None
        self._robot.inbox.note_handed(id)
        depot = self._robot.files.in_use
        data, size = (depot and depot.views.read(id, offset)) or (mail.payload[offset:], len(mail.payload))
        return {"id": id.hex(), "size": size, "data_base64": b64encode(data).decode()}

    def _mail(self, record: MailRecord, now: int) -> Message | None:
        if self._store._withholds(record, now) or (mail := self.visible(record.id, now)) is None:
            return None
        sender = self._robot.members.name_of(mail.observer)
        times = {"remaining_ms": record.lifetime_ms - mail.age_ms, "age_ms": mail.age_ms}
        origin = {"id": mail.id.hex(), "sender": sender, "vouched_by": self.voucher(mail)}
        return origin | content(mail) | times | self._hand_out(mail.id)

    def _hand_out(self, mail: ObservationId) -> Message:
        """Note that a program has it, and say where it stands in the order."""
        inbox, drawers = self._robot.inbox, self._robot.timeline.withholding.drawers
        inbox.note_handed(mail)
        record = self._store.mail_record(mail, self._robot.machine.now()) if drawers.may_have_any else None
        untimed = {"untimed": True} if record and drawers.of(record).is_untimed else {}
        order = {"urgent": inbox.is_urgent(mail), "late": inbox.is_late(mail)}
        return order | untimed | self._robot.files.describe(mail)

    def _trusted(self, newest: Observation | None, now: int) -> Observation | None:
        """It, unless it is mail that won only by its age, or that the review has yet to close."""
        if newest is None or newest.dest is None:
            return newest
        if not self._review.condemns(newest.id):
            later = (self.visible(id, now) for id in self._robot.inbox.newer_than(newest.id))
            return next(filter(None, later), newest)
        inbox = (self.visible(record.id, now) for record in self._store.mail_in(MailState.INBOX, now))
        rivals = [
            mail
            for mail in inbox
            if mail and mail.topic == newest.topic and not self._store._is_outdated(mail.id)
        ]
        return next(newest_first([*self._store._contenders(newest.topic, now), *rivals]), None)

    def _shown(self, obs: Observation, deletes: bool) -> Message | None:
        is_hidden = obs.topic.startswith(RESERVED) or (obs.is_tombstone and not deletes)
        return None if is_hidden else self.fact(obs)

    def _facts(self, prefix: bytes, after: bytes | None, within: str, deletes: bool) -> Iterator[Entry]:
        now = self._robot.machine.now()
        begun = [after] if within and after is not None and after.startswith(prefix) else []
        for topic in chain(begun, self._store.topics(prefix, now, after)):
            walk = Walk(self._store, topic, now, within if topic == after else "", from_newest=False)
            # Without its tombstone, a deleted topic's last value would pass for the current one.
            if walk.newest is None or self._shown(walk.newest, deletes) is None:
                yield None, f"{topic.hex()}:"
            else:
                cursor = partial(_export_cursor, topic, walk)
                yield from ((self._shown(fact, deletes), cursor) for fact in walk)


def _export_cursor(topic: bytes, walk: Walk) -> str:
    return f"{topic.hex()}:{'' if walk.is_over else walk.cursor()}"
