"""What the parts of one swap share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from tines.carry.folder import NoRoom
from tines.carry.format import Entry, Kind, Origin
from tines.carry.report import Report
from tines.carry.robot import Robot
from tines.carry.stick import Stick
from tines.core.codec import WireError

T = TypeVar("T")


class Packed(NamedTuple):
    text: bytes
    news: int
    """What it adds to the report."""
    about: bytes = b""


@dataclass(frozen=True, slots=True)
class Visit:
    robot: Robot
    stick: Stick
    report: Report
    counts: dict[str, int] = field(default_factory=dict)
    """Of the new parcels. They count as given only if the last index has them."""

    def read(self, entry: Entry, parse: Callable[[bytes], T]) -> T | None:
        """None if it is damaged, or has made way."""
        text = self.stick.read(entry)
        try:
            return None if text is None else parse(text)
        except WireError:
            self.stick.condemn(entry)
            return None

    def add(
        self, kind: Kind, origin: Origin, items: Sequence[T], pack: Callable[[Sequence[T]], Packed]
    ) -> None:
        """In one parcel. If that does not fit, it adds as many as do, and raises `NoRoom`."""
        text, news, about = pack(items)
        try:
            self.counts[self.stick.add(kind, text, origin, about).name] = news
            return
        except NoRoom:
            if len(items) == 1:
                raise
        del text
        self.add(kind, origin, items[: len(items) // 2], pack)
        self.add(kind, origin, items[len(items) // 2 :], pack)
