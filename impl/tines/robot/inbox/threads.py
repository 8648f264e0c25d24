"""What is remembered of a thread once its mail has gone: the latest that was shown, and the replaced."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tines.robot.inbox.entry import Rank, Thread
from tines.robot.inbox.ledgers import Ledger
from tines.robot.store import RobotStore

_SPARED = 4096  # Mail that nothing has named may outlive all that did come, so a few are kept for good.


@dataclass(slots=True)
class _Summary:
    ends_at: int
    latest: Rank | None = None
    latest_until: int = 0
    """Mail that was written after this is later, whatever its stamp: its sender has forgotten the latest."""
    has_replaced: bool = False

    @classmethod
    def from_note(cls, ends_at: int, latest: tuple[int, int, str] | None, *rest: Any) -> "_Summary":
        return cls(ends_at, latest and Rank(*latest[:2], bytes.fromhex(latest[2])), *rest)

    def to_note(self) -> tuple[object, ...]:
        return (
            self.latest and (*self.latest[:2], self.latest.stream.hex()),
            self.latest_until,
            self.has_replaced,
        )


class _Strand(NamedTuple):
    """The part of a thread that is in one stream."""

    thread: Thread
    stream: bytes

    @property
    def name(self) -> str:
        return f"{self.thread.name}/{self.stream.hex()}"


class _Replaced(NamedTuple):
    ends_at: int
    through: int

    def to_note(self) -> tuple[object, ...]:
        return self[1:]


class Threads:
    def __init__(self, store: RobotStore) -> None:
        self.summaries: Ledger[Thread, _Summary] = Ledger(store, "thread/", _Summary.from_note, _SPARED)
        self.replaced: Ledger[_Strand, _Replaced] = Ledger(store, "replaced/", _Replaced)

    def keep_until(self, thread: Thread, ends_at: int) -> _Summary:
        summary = self.summaries.get(thread) or _Summary(ends_at)
        summary.ends_at = max(summary.ends_at, ends_at)
        self.summaries.put(thread, summary)
        return summary

    def show(self, thread: Thread, rank: Rank, born: Callable[[], int]) -> bool:
        """Returns whether a later one has been shown before it. `born` is on the store's clock."""
        summary = self.keep_until(thread, 0)
        latest = summary.latest
        if (
            latest
            and rank.is_before(latest)
            and (rank.stream == latest.stream or born() < summary.latest_until)
        ):
            return True
        summary.latest, summary.latest_until = rank, summary.ends_at
        return False

    def latest(self, thread: Thread) -> Rank | None:
        return summary.latest if (summary := self.summaries.get(thread)) else None

    def replace(self, thread: Thread, stream: bytes, through: int) -> None:
        summary, strand = self.keep_until(thread, 0), _Strand(thread, stream)
        summary.has_replaced = True
        before = self.replaced.get(strand)
        self.replaced.put(strand, _Replaced(summary.ends_at, max(through, before.through if before else 0)))

    def is_replaced(self, thread: Thread, rank: Rank) -> bool:
        if not ((summary := self.summaries.get(thread)) and summary.has_replaced):
            return False
        replaced = self.replaced.get(_Strand(thread, rank.stream))
        return replaced is not None and rank.number <= replaced.through
