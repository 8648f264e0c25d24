"""A recipient: "Order" and "Calling mail back" in docs/receipts.md.

It is given whole messages that have been opened, and trusted cancels. It forgets nothing. A keeper has one
of these for each board.
"""

from collections.abc import Iterable
from typing import NamedTuple

from .envelope import Follows
from .slips import PAGE, Mark, may_rise


class Key(NamedTuple):
    """What names a message."""

    sender: bytes
    stream: bytes
    number: int


class Message(NamedTuple):
    """What order depends on. `age_ms` is that on arrival."""

    key: Key
    topic: bytes
    stamp: int
    age_ms: int
    lifetime_ms: int
    follows: Follows | None = None
    urgent: bool = False
    replaces: bool = False


def is_earlier(a: Message, b: Message) -> bool:
    """Only mail from one sender on one topic has an order."""
    if (a.key.sender, a.topic) != (b.key.sender, b.topic):
        return False
    return a.key.number < b.key.number if a.key.stream == b.key.stream else a.stamp < b.stamp


def calls_back(letter: Message, other: Message) -> bool:
    """Whether the one replaces the other."""
    if not letter.replaces or (letter.key.sender, letter.topic) != (other.key.sender, other.topic):
        return False
    stream, number = other.key[1:]
    return (stream == letter.key.stream and number < letter.key.number) or (
        letter.follows is not None and stream == letter.follows.stream and number <= letter.follows.number
    )


class Recipient:
    """Call `advance` or `restart` to move the time on."""

    def __init__(self) -> None:
        self.now = 0
        self.messages: dict[Key, Message] = {}  # but for those that were cancelled before they came
        self.arrived_at: dict[Key, int] = {}
        self.marks: dict[Key, Mark] = {}
        self.passed: set[Key] = set()
        self.handed_out: list[Key] = []
        self.seen: set[Key] = set()  # a program may have been handed it

    # What happens to it

    def advance(self, now: int) -> None:
        """Run until then."""
        for at in sorted({at for key in self.messages for at in self._deadlines(key)} | {now}):
            if self.now <= at <= now:
                self.now = at
                self._settle()

    def restart(self, now: int) -> None:
        """Stop, and start again then."""
        self.seen |= set(self.handed_out)
        self.now = now
        self._settle()

    def arrive(self, message: Message) -> None:
        """Expired mail is ignored, as a second copy is."""
        if message.key in self.marks or message.age_ms > message.lifetime_ms:
            return
        self.passed.discard(message.key)  # It was only said to have expired.
        self.messages[message.key], self.arrived_at[message.key] = message, self.now
        self.marks[message.key] = Mark.DELIVERED
        for other in self.messages.values():
            if any(calls_back(letter, other) for letter in self.messages.values()):
                self._call_back(other.key)
        self._settle()

    def cancel(self, keys: Iterable[Key]) -> None:
        """Act on the numbers that a cancel marks."""
        for key in keys:
            self._call_back(key)
        self._settle()

    def lapse(self, keys: Iterable[Key]) -> None:
        """Act on the numbers that a cancel marks as expired."""
        self.passed |= {key for key in keys if key not in self.messages}
        self._settle()

    def read(self) -> list[tuple[Key, bool]]:
        """Hand a program the inbox."""
        self.seen |= {key for key, _ in self.inbox()}
        return self.inbox()

    def done(self, key: Key) -> None:
        """A program closes a message that it was handed, though that may since have left the inbox."""
        if key in self.seen and may_rise(self.marks[key], Mark.DONE):
            self.marks[key] = Mark.DONE

    # What it shows

    def inbox(self) -> list[tuple[Key, bool]]:
        """Each message in order, and whether it is late."""
        keys = [key for key in self.handed_out if self.marks[key] is Mark.DELIVERED]
        return [(key, self._is_late(key)) for key in sorted(keys, key=lambda k: not self.messages[k].urgent)]

    def _is_late(self, key: Key) -> bool:
        message, before = self.messages[key], self.handed_out[: self.handed_out.index(key)]
        ahead = [k for k in self.handed_out if k in before or self.messages[k].urgent > message.urgent]
        return any(is_earlier(message, self.messages[other]) for other in ahead)

    # The rules

    def _call_back(self, key: Key) -> None:
        if self.marks.get(key, Mark.NONE) in (Mark.NONE, Mark.DELIVERED):
            self.marks[key] = Mark.WITHDRAWN if key in self.seen else Mark.CANCELLED

    def _deadlines(self, key: Key) -> tuple[int, int]:
        """When it stops waiting for its predecessor, and when it has expired."""
        message, arrived_at = self.messages[key], self.arrived_at[key]
        born, left = arrived_at - message.age_ms, message.lifetime_ms - message.age_ms
        outlived = born + message.follows.life_ms + 1 if message.follows else arrived_at
        return min(outlived, arrived_at + (left + 1) // 2), born + message.lifetime_ms + 1

    def _may_pass(self, key: Key) -> bool:
        if (message := self.messages.get(key)) is None:
            lower = range(max(1, key.number // PAGE * PAGE), key.number)
            return all(key._replace(number=number) in self.passed for number in lower)
        if message.follows is None or message.replaces:
            return True
        return Key(key.sender, *message.follows[:2]) in self.passed or self.now >= self._deadlines(key)[0]

    def _pass(self, key: Key) -> None:
        for other in self.messages.values():
            if (
                key in self.messages
                and other.key not in self.passed
                and is_earlier(other, self.messages[key])
            ):
                self._pass(other.key)
        self.passed.add(key)
        self._hand_out(key)

    def _hand_out(self, key: Key) -> None:
        if self.marks[key] is Mark.DELIVERED and key not in self.handed_out:
            self.handed_out.append(key)

    def _settle(self) -> None:
        for key, message in self.messages.items():
            if self.marks[key] is Mark.DELIVERED and self.now >= self._deadlines(key)[1]:
                self.marks[key] = Mark.UNREAD
            if message.urgent:
                self._hand_out(key)
        while ready := [key for key in self.marks if key not in self.passed and self._may_pass(key)]:
            self._pass(ready[0])
