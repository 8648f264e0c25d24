"""Which contacts a poll looks at, so that it costs nothing for those that have nothing to do.

A contact falls asleep when it has nothing to send and only a frame or a timer can change that. Its earliest
timer wakes it, and so does a frame. Whoever else gives it work must wake it too. Waking is always safe, and
`tests/core/test_sleep.py` demands that sleeping changes no frame and no time.
"""

from heapq import heappop, heappush

from ..context import Context
from ..timers import first_after
from ..transport import Addr
from .state import ContactState


class Sleepers:
    def __init__(self, context: Context) -> None:
        self._context = context
        # Each contact is in one of these.
        self.awake: dict[Addr, ContactState] = {}
        self._asleep: dict[Addr, ContactState] = {}
        # A heap of each contact's latest alarm, and of earlier ones that have yet to come to the top.
        self._alarms: list[tuple[int, int, Addr]] = []
        self._alarm_of: dict[Addr, tuple[int, int, Addr]] = {}
        self._alarms_set = 0

    def add(self, contact: ContactState) -> None:
        self.awake[contact.addr] = contact

    def remove(self, addr: Addr) -> None:
        if not self.awake.pop(addr, None):
            del self._asleep[addr]
        self._alarm_of.pop(addr, None)
        if not self._alarm_of:
            self._alarms.clear()

    def wake(self, addr: Addr) -> None:
        if addr in self._asleep:
            self.awake[addr] = self._asleep.pop(addr)

    def wake_all(self) -> None:
        self.awake.update(self._asleep)
        self._asleep.clear()

    def wake_due(self, now: int) -> None:
        while self._alarms and self._alarms[0][0] <= now:
            self._ring()

    def put_to_sleep(self, contact: ContactState) -> None:
        timers: list[int] = []
        contact.add_timers(timers)
        addr, at = contact.addr, first_after(self._context.now, timers)
        self._asleep[addr] = self.awake.pop(addr)
        alarm = self._alarm_of.get(addr)
        if at is not None and (alarm is None or alarm[0] != at):
            self._alarms_set += 1
            self._alarm_of[addr] = alarm = at, self._alarms_set, addr
            heappush(self._alarms, alarm)

    def add_timers(self, timers: list[int]) -> None:
        for contact in self.awake.values():
            contact.add_timers(timers)
        while self._alarms:
            at, _, addr = alarm = self._alarms[0]
            if addr in self._asleep and self._alarm_of[addr] is alarm:
                timers.append(at)
                return
            self._ring()  # It is void, or its contact is awake already.

    def _ring(self) -> None:
        _, _, addr = alarm = heappop(self._alarms)
        if self._alarm_of.get(addr) is alarm:
            del self._alarm_of[addr]
            self.wake(addr)
