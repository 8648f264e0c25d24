"""Where a private message stands among its sender's others."""

from typing import NamedTuple

from tines.core.envelope import URGENT, Label
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.slip import PAGE
from tines.core.stamps import stamp_in


class Page(NamedTuple):
    """The numbers that one slip is about. `board` is empty for this robot's own mail."""

    sender: NodeId
    board: bytes
    stream: bytes
    first: int

    @classmethod
    def of(cls, sender: NodeId, board: bytes, stream: bytes, number: int) -> "Page":
        return cls(sender, board, stream, number - number % PAGE)

    @classmethod
    def named(cls, name: str) -> "Page":
        sender, board, stream, first = name.split("/")
        return cls(bytes.fromhex(sender), bytes.fromhex(board), bytes.fromhex(stream), int(first))

    @property
    def name(self) -> str:
        return f"{self.sender.hex()}/{self.board.hex()}/{self.stream.hex()}/{self.first}"


class Thread(NamedTuple):
    """One sender's mail to one recipient on one topic, which is what has an order."""

    sender: NodeId
    board: bytes
    topic: bytes

    @property
    def name(self) -> str:
        return f"{self.sender.hex()}/{self.board.hex()}/{self.topic.hex()}"


class Rank(NamedTuple):
    """A sender's stamps on a topic never fall, so ranks sort as the mail was sent."""

    stamp: int
    number: int
    stream: bytes

    def is_before(self, other: "Rank") -> bool:
        return self.number < other.number if self.stream == other.stream else self.stamp < other.stamp


class Entry(NamedTuple):
    id: ObservationId
    page: Page
    rank: Rank
    is_urgent: bool
    thread: Thread | None
    """None for half a message, whose topic cannot be read yet."""
    born: int = 0
    """On the machine's clock."""

    @property
    def number(self) -> int:
        return self.rank.number


def entry_of(mail: Observation, label: Label, topic: bytes | None, me: NodeId, now: int) -> Entry:
    assert mail.dest is not None
    sender, board = mail.observer, b"" if mail.dest.to == me else mail.dest.to
    return Entry(
        mail.id,
        Page.of(sender, board, label.stream, label.number),
        Rank(stamp_in(mail.observed_at) or 0, label.number, label.stream),
        bool(label.flags & URGENT),
        None if topic is None else Thread(sender, board, topic),
        now - mail.age_ms,
    )
