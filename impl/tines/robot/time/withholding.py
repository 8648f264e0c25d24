"""Mail that may have expired in a power-off or in a carried folder. It is kept, but not shown or offered.

Only time that the robot has counted itself ever deletes mail, so a wrong clock costs a delay at most.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile

from tines.core.events import NodeEvent, Stored
from tines.core.observation import Observation, ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.inbox.events import Passed
from tines.robot.store import RobotStore
from tines.robot.time.downtime import DAY_MS, Downtime, Missed
from tines.robot.time.drawers import Drawer, Drawers

PRESUMED_OFF_MS = 7 * DAY_MS
"""What a power-off that nothing timed may well have lasted."""
CARRIED = MailState.SPARE, MailState.CARRIED, MailState.RELEASED
INBOX = (MailState.INBOX,)
_NO_BODY = None, MailState.CLOSED
_REFILED = "refiled/"
_NOTHING = Missed()


@dataclass(frozen=True, slots=True)
class NoLongerWithheld(NodeEvent):
    """Mail that was withheld is in the inbox, or on offer, again."""

    id: ObservationId


def mail_to_look_at(event: NodeEvent) -> ObservationId | None:
    """The mail that this event may have put in the inbox."""
    if isinstance(event, NoLongerWithheld | Passed) or (isinstance(event, Stored) and event.mail):
        return event.id
    return None


class Withholding:
    """It goes by `downtime` as of the last `review`, and has the store give out ages to match."""

    def __init__(self, store: RobotStore, downtime: Downtime, waiting: tuple[MailState, ...]) -> None:
        self._store = store
        self._downtime = downtime
        self.drawers = Drawers(store)
        self.reviews = 0
        """Goes up whenever its answers may have changed other than by time passing."""
        self._adopt(waiting)
        # The serials of the messages that came back into the inbox, and how many did so before those.
        earlier, returned = store.note("returned") or (0, ())
        self._earlier: int = earlier
        self._returned: list[int] = list(returned)
        self._events: list[NodeEvent] = []
        self.has_changed = True
        """Whether there is news for `take_events`, or for the log."""

    def why(self, record: MailRecord, now: int) -> str | None:
        """None unless it is withheld."""
        if record.state is MailState.CLOSED:
            return None
        if self._first_serial(record) > self._last_serial:
            is_overdue = (
                self.drawers.may_have_any and self.left_ms(record, now) < 0 and not record.expired(now)
            )
            return (
                "its lifetime seems to have ended, with its time in a carried folder" if is_overdue else None
            )
        left_ms = self.left_ms(record, now)
        if left_ms < 0:
            return "its lifetime seems to have ended while this robot was switched off"
        if record.state in self._waiting and left_ms < PRESUMED_OFF_MS:
            return "this robot is waiting to learn how long it was switched off"
        return None

    def left_ms(self, record: MailRecord, now: int) -> int:
        """What is likely to be left of its lifetime."""
        return record.born + record.lifetime_ms - now - self.missed_ms(record)

    def missed_ms(self, record: MailRecord) -> int:
        """How much older it is likely to be than the store has counted."""
        return self._missed_by(record).likely_ms

    @contextmanager
    def arriving(self, mail: Observation, drawer: Drawer, now: int) -> Iterator[None]:
        """Store the copy within this, since the inbox goes by its drawer as it files it."""
        is_lacking = self._store.mail_state(mail.id) in _NO_BODY
        if is_lacking:  # A copy that is here has an age of its own.
            self.drawers.note(mail.id, now - mail.age_ms, drawer)
            if self.drawers.may_have_any:
                self._store.downtime = self
        try:
            yield
        finally:
            if is_lacking and self._store.mail_state(mail.id) in _NO_BODY:
                self.drawers.forget(mail.id)

    def note_refiling(self, record: MailRecord) -> None:
        """It is about to get a new serial, and must not pass for mail that came after the last gap."""
        if record.serial <= self._last_serial:
            self._refiled[record.id] = record.serial
            self._store.set_note(_REFILED + record.id.hex(), record.serial)

    def as_of(self, mail: Observation, now: int) -> Observation:
        """Mail as the rest of the robot is to see it: with its downtime, and expired if it is withheld."""
        record = self._store.mail_record(mail.id, now)
        if record is None or mail.expired:
            return mail
        if self.why(record, now):
            return mail.with_age(record.lifetime_ms + 1)
        missed = self._missed_by(record)
        # A peer would delete by the age that it is told.
        return mail.older_by(missed.likely_ms if record.state is MailState.INBOX else missed.sure_ms)

    def records(self, now: int) -> Iterator[MailRecord]:
        """All that is withheld."""
        carried = filter(None, (self._store.mail_record(id, now) for id in self.drawers.ids()))
        since = (record for record in carried if self._first_serial(record) > self._last_serial)
        return (record for record in chain(self.from_before(now), since) if self.why(record, now))

    def from_before(self, now: int) -> Iterator[MailRecord]:
        """The live mail that was stored before the last gap."""
        last = self._last_serial
        for state in (*CARRIED, *INBOX) if last else ():
            records = takewhile(lambda record: record.serial <= last, self._store.mail_records(now, 0, state))
            yield from (record for record in records if not record.expired(now))
        for record in filter(None, (self._store.mail_record(id, now) for id in self._refiled)):
            is_open = record.state is not MailState.CLOSED and not record.expired(now)
            if is_open and self._first_serial(record) <= last < record.serial:
                yield record

    def review(self, waiting: tuple[MailState, ...], now: int) -> None:
        """Take up new evidence. Mail in the states `waiting` is withheld until some comes."""
        if (waiting, self._downtime.count, self._downtime.missed) == (
            self._waiting,
            self._gaps,
            self._missed,
        ):
            return
        before = list(self.records(now))
        self._adopt(waiting)
        self.has_changed = True
        freed = [record for record in before if not self.why(record, now)]
        self._events += (NoLongerWithheld(record.id) for record in freed)
        self._returned = self._returned + [record.serial for record in freed if record.state in INBOX]

    def take_events(self) -> list[NodeEvent]:
        """What has been let go since the last call."""
        events, self._events, self.has_changed = self._events, [], False
        return events

    @property
    def returns(self) -> int:
        """How many messages have ever come back into the inbox."""
        return self._earlier + len(self._returned)

    def returned_after(self, returns: int) -> Iterator[tuple[int, int]]:
        """The serial of each that came back after so many had, with how many that makes."""
        skipped = max(0, returns - self._earlier)
        return ((serial, n) for n, serial in enumerate(self._returned[skipped:], self._earlier + skipped + 1))

    def forget_returns(self) -> None:
        """No reader outlasts a reboot."""
        self._earlier, self._returned = self.returns, []

    def save(self) -> None:
        """Note what came back, for the next flush."""
        for id in [id for id in self._refiled if self._store.mail_state(id) is None]:
            self._store.set_note(_REFILED + id.hex(), None)
            del self._refiled[id]
        self.drawers.sweep()
        if self.returns:
            self._store.set_note("returned", (self._earlier, self._returned))

    def has_rebooted_since(self, serial: int) -> bool:
        """Since the mail with this serial was stored."""
        return serial <= self._last_serial

    def missed_since(self, serial: int) -> Missed:
        """The downtime since the mail with this serial was stored."""
        return self._missed[bisect_left(self._serials, serial)] if serial <= self._last_serial else _NOTHING

    def missed_after(self, reboots: int) -> Missed:
        """The downtime since the robot had been through so many reboots."""
        since = min(self._gaps - reboots, len(self._missed))
        return self._missed[-since] if since > 0 else _NOTHING

    def keeps_waiting(self, reboots: int, left_ms: int, *, is_for_us: bool) -> bool:
        """Of what is not stored as mail, and came after so many reboots: whether it waits for evidence."""
        state = MailState.INBOX if is_for_us else MailState.CARRIED
        return reboots < self._gaps and state in self._waiting and left_ms < PRESUMED_OFF_MS

    def _missed_by(self, record: MailRecord) -> Missed:
        off = self.missed_since(self._first_serial(record))
        if not self.drawers.may_have_any:
            return off
        carried = self.drawers.of(record).missed
        return Missed(off.sure_ms + carried.sure_ms, off.likely_ms + carried.likely_ms)

    def _first_serial(self, record: MailRecord) -> int:
        return self._refiled.get(record.id, record.serial) if self._last_serial else record.serial

    @cached_property
    def _refiled(self) -> dict[ObservationId, int]:
        keys = self._store.note_keys(_REFILED)
        return {bytes.fromhex(key.removeprefix(_REFILED)): self._store.note(key) for key in keys}

    def _adopt(self, waiting: tuple[MailState, ...]) -> None:
        gaps, missed, store = self._downtime.gaps, self._downtime.missed, self._store
        self._waiting, self._gaps, self._missed = waiting, self._downtime.count, missed
        self.reviews += 1
        self._serials = [gap.mail for gap in gaps]
        self._last_serial = max(self._serials, default=0)
        self.sure_downtime = [
            [gap.mail, one.sure_ms] for gap, one in zip(gaps, missed, strict=True) if one.sure_ms
        ]
        """For mail up to each serial."""
        store.skip_mail_serials(self._last_serial)
        store.age_facts(
            [(gap.fact, one.sure_ms) for gap, one in zip(gaps, missed, strict=True) if one.sure_ms]
        )
        store.downtime = self if self._last_serial or self.drawers.may_have_any else None
