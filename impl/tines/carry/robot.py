"""The robot, as the caller of `carry` asks it things."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from tines.carry.format import Counter, Origin
from tines.core.codec import Reader
from tines.robot.carry.records import MOST_AT_ONCE, Clock, from_text
from tines.robot.protocol import Message, checked

Exchange = Callable[[list[Message]], list[Message]]
"""Gives the replies to some requests. With the service down, it opens the store once for them all."""
T = TypeVar("T")


def in_batches(items: Sequence[T], size: int = MOST_AT_ONCE) -> list[Sequence[T]]:
    return [items[at : at + size] for at in range(0, len(items), size)]


def in_loads(items: Iterable[T], weight: Callable[[T], int], enough: int) -> Iterator[list[T]]:
    """Small things go together, since the robot may have to open its store for each exchange."""
    load: list[T] = []
    total = 0
    for item in items:
        load.append(item)
        if (total := total + weight(item)) >= enough:
            yield load
            load, total = [], 0
    if load:
        yield load


class Robot:
    """Every method may raise `TinesError`."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        begun = self.ask("begin")
        self.id, self.mark_key = from_text(begun["me"]), from_text(begun["mark_key"])
        self.readers = list(map(from_text, begun["readers"]))
        self.keeps: int = begun["keeps"]
        self._counter, self._begun = from_text(begun["counter"]), begun

    def ask(self, step: str, **fields: object) -> Message:
        return self.ask_each(step, [fields])[0]

    def ask_each(self, step: str, fields: Sequence[Message]) -> list[Message]:
        replies: list[Message] = [{"again": True}] * len(fields)
        while left := [at for at, reply in enumerate(replies) if reply.get("again")]:
            answers = self._exchange([{"op": "carry", "step": step} | fields[at] for at in left])
            for at, reply in zip(left, answers, strict=True):
                replies[at] = checked(reply)
        return replies

    def listed(self, step: str, **fields: object) -> Iterator[Any]:
        """The items of all its pages."""
        after = None
        while True:
            reply = self.ask(step, **fields, after=after)
            yield from reply["items"]
            if (after := reply["after"]) is None:
                return

    def origin(self, reply: Message | None = None) -> Origin:
        """For what it gave with this reply or an earlier one."""
        moment = reply or self._begun
        counter = Counter(self._counter, moment["store_ms"], 0)
        return Origin(self.id, self.keeps, Clock.read(Reader(from_text(moment["clock"]))), (counter,))

    def timed(self, origin: Origin) -> Origin:
        """With the time that this robot has counted since it last saw that parcel."""
        return origin.seen_by(self._counter, self._begun["store_ms"])
