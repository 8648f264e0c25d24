"""When a sender is told of its marks. Each receipt costs about as much as a small message does.

One goes as soon as the changes pause, and within a second in any case, unless they are part of a backlog.
Then only an allowance pays for receipts, which is earned by the changes, and slowly by time.

A message is part of a backlog if it was already written when the one before it got the same mark. A sender
that waits for each receipt before it writes again therefore never has one.
"""

from dataclasses import dataclass

from tines.core.observation import NodeId
from tines.core.slip import Mark

_SETTLE_MS = 25  # Long enough for a prompt `done` to share the receipt of the arrival.
_PAUSE_MS = 100
_LONGEST_MS = 1000
_COST = 30_000  # Of a receipt, in the allowance's unit: each millisecond earns one.
_EARNED_BY_A_CHANGE = _COST // 256
_MOST = 3 * _COST
_GAPS_IN_A_PAUSE = 3


@dataclass(slots=True)
class _Account:
    empty_at: int
    """The allowance is the time since then."""
    last_change_at: int
    first_change_at: int = 0
    """Since the last receipt."""
    gap_ms: int = 0
    """About the longest between recent changes of a backlog."""

    @property
    def due_at(self) -> int:
        paused_at = min(self.last_change_at + _PAUSE_MS, self.first_change_at + _LONGEST_MS)
        drained_at = self.last_change_at + _GAPS_IN_A_PAUSE * self.gap_ms
        paid_at = max(self.first_change_at + _SETTLE_MS, self.empty_at + _COST)
        return min(paid_at, max(paused_at, drained_at))

    def note_change(self, born: int, now: int) -> None:
        gap_ms = now - self.last_change_at
        if born > self.last_change_at or gap_ms > _COST:
            self.gap_ms = 0
        elif gap_ms:
            self.gap_ms = max(gap_ms, self.gap_ms * 3 // 4)
        self.last_change_at = now
        self.empty_at -= _EARNED_BY_A_CHANGE

    def pay(self, now: int) -> None:
        self.empty_at = min(now, max(self.empty_at, now - _MOST) + _COST)


class Pace:
    """Each mark has its own account, and so has urgent mail, whose allowance bulk cannot use up."""

    def __init__(self) -> None:
        self._accounts: dict[tuple[NodeId, Mark, bool], _Account] = {}
        self._owing: dict[tuple[NodeId, Mark, bool], _Account] = {}

    @property
    def due_at(self) -> int | None:
        return min(account.due_at for account in self._owing.values()) if self._owing else None

    def note_change(self, sender: NodeId, mark: Mark, is_urgent: bool, born: int, now: int) -> None:
        """A message that was written at `born` has got this mark."""
        key = sender, mark, is_urgent
        if (account := self._owing.get(key)) is None:
            account = self._owing[key] = self._accounts.setdefault(key, _Account(now - _MOST, now))
            account.first_change_at = now
        account.note_change(born, now)

    def take_due(self, now: int) -> set[NodeId]:
        """The senders who are to be told now."""
        due = {key[0] for key, account in self._owing.items() if account.due_at <= now}
        for key in [key for key in self._owing if key[0] in due]:
            self._owing.pop(key).pay(now)
        return due
