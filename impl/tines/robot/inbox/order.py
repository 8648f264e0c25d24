"""The rules by which a message is passed."""

from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum, auto
from itertools import islice

from tines.core.observation import Observation
from tines.robot.inbox.entry import Entry, Page
from tines.robot.inbox.marks import Marks
from tines.robot.inbox.waiting import Wait, Waiting
from tines.robot.post.letter import Follows
from tines.robot.store import RobotStore

_AT_ONCE = 256  # Each is filed anew, and thousands in one step would hold up an urgent stop.


class Passing(Enum):
    AT_ONCE = auto()
    BEHIND_OTHERS = auto()
    """It has just come, and has passed earlier ones that waited."""
    AFTER_WAITING = auto()


class Order:
    """`on_passed` is told of each message, in the order of passing."""

    def __init__(
        self, store: RobotStore, marks: Marks, waiting: Waiting, on_passed: Callable[[Entry, Passing], None]
    ) -> None:
        self._store, self._marks, self._waiting, self._on_passed = store, marks, waiting, on_passed

    def wait_for(self, entry: Entry, mail: Observation, follows: Follows | None, now: int) -> Wait | None:
        """The wait of one that has just come, unless it has none."""
        if follows is None or mail.dest is None:
            return None
        sender, board = entry.page[:2]
        if self._marks.is_passed(Page.of(sender, board, follows.stream, follows.number), follows.number):
            return None
        wait_ms = min(follows.life_ms + 1 - mail.age_ms, (mail.dest.lifetime_ms - mail.age_ms) // 2)
        return Wait(entry, *follows[:2], self._store.time_at(now) + wait_ms) if wait_ms > 0 else None

    def awaits(self, sender_mark: bytes, stream: bytes, number: int) -> bool:
        """Whether a full inbox is to make room for this message.

        It may have to wait too. So the second half of that room is only for the next in its stream.
        """
        if (sender := self._waiting.sender_held_up(sender_mark, stream, number)) is None:
            return False
        quota, before = self._store.quota, number - 1
        if quota.mail is None or self._store.counts().mail < quota.mail + quota.inbox_reserve:
            return True
        return before <= 0 or self._marks.is_passed(Page.of(sender, b"", stream, before), before)

    def pass_newcomer(self, entry: Entry, now: int) -> None:
        if self._waiting.has_crowd_before(entry, _AT_ONCE):
            self._waiting.add(Wait(entry, entry.page.stream, 0, self._store.time_at(now)), now)
            return
        earlier = list(self._waiting.take_through(entry))
        ready = [follower for one in earlier for follower in self._pass(one, Passing.AFTER_WAITING)]
        ready += self._pass(entry, Passing.BEHIND_OTHERS if earlier else Passing.AT_ONCE)
        self._pass_some(ready, now, _AT_ONCE)

    def pass_overdue(self, now: int) -> None:
        """Some of them."""
        most = _AT_ONCE
        while most and (first := self._waiting.first_to_end(now)) and first[0] <= now:
            most -= self._pass_some([first[1]], now, most)

    def pass_unseen(self, page: Page, now: int, lapsed: Iterable[int] = ()) -> None:
        """Some of its numbers have been cancelled before they came, and some may have expired."""
        passed = [number for number in lapsed if not self._marks.has_come(page, number)]
        for number in passed:
            self._marks.note_passed(page, number)
        self._pass_some(self._followers(page, (*passed, *self._marks.pass_unseen(page))), now, _AT_ONCE)

    def _pass_some(self, entries: list[Entry], now: int, most: int) -> int:
        """Returns how many. The rest become overdue, so that later steps pass them, also after a crash."""
        ready, passed = deque(entries), 0
        while ready and passed < most:
            if self._waiting.get(ready[0].id):
                for one in islice(self._waiting.take_through(ready[0]), most - passed):
                    ready += self._pass(one, Passing.AFTER_WAITING)
                    passed += 1
            else:
                ready.popleft()
        for entry in ready:
            self._waiting.end(entry.id, now)
        return passed

    def _pass(self, entry: Entry, how: Passing) -> list[Entry]:
        """Returns those that waited for it."""
        self._marks.note_passed(entry.page, entry.number)
        self._on_passed(entry, how)
        return self._followers(entry.page, (entry.number, *self._marks.pass_unseen(entry.page)))

    def _followers(self, page: Page, numbers: Iterable[int]) -> list[Entry]:
        return [entry for number in numbers for entry in self._waiting.followers(page, number)]
