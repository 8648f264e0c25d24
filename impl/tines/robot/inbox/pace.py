"""When a sender is told of its marks. Each receipt costs about as much as a small message does.

So one goes as soon as the changes pause, and within a second in any case, unless more of that sender's mail
is on its way. Then only an allowance pays for them, which is earned by the changes, and slowly by time.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tines.core.observation import NodeId

_SETTLE_MS = 25  # Long enough for a prompt `done` to share the receipt of the arrival.
_PAUSE_MS = 100
_LONGEST_MS = 1000
_LOOK_AGAIN_MS = 250
_COST = 30_000  # Of a receipt, in the allowance's unit: each millisecond earns one.
_EARNED_BY_A_CHANGE = _COST // 256
_MOST = 3 * _COST


@dataclass(slots=True)
class _Account:
    empty_at: int
    """The allowance is the time since then."""
    first_change_at: int = 0
    last_change_at: int = 0
    busy_until: int = 0

    def due_at(self) -> int:
        paused_at = max(
            min(self.last_change_at + _PAUSE_MS, self.first_change_at + _LONGEST_MS), self.busy_until
        )
        return min(self.paid_at(), paused_at)

    def paid_at(self) -> int:
        return max(self.first_change_at + _SETTLE_MS, self.empty_at + _COST)


class Pace:
    """Urgent mail and cancels have an allowance of their own, which bulk cannot use up."""

    def __init__(self) -> None:
        self._accounts: dict[tuple[NodeId, bool], _Account] = {}
        self._owing: dict[tuple[NodeId, bool], _Account] = {}

    @property
    def due_at(self) -> int | None:
        if not self._owing:
            return None
        return min(account.due_at() for account in self._owing.values())

    def note_change(self, sender: NodeId, is_pressing: bool, now: int) -> None:
        key = sender, is_pressing
        if (account := self._owing.get(key)) is None:
            account = self._owing[key] = self._accounts.setdefault(key, _Account(now - _MOST))
            account.first_change_at = now
        account.last_change_at = now
        account.empty_at -= _EARNED_BY_A_CHANGE

    def take_due(self, now: int, expects_mail_of: Callable[[NodeId], bool]) -> set[NodeId]:
        """The senders who are to be told now."""
        due = set()
        for (sender, _), account in self._owing.items():
            if account.paid_at() <= now:
                account.empty_at = max(account.empty_at, now - _MOST) + _COST
                due.add(sender)
            elif account.due_at() <= now and expects_mail_of(sender):
                account.busy_until = now + _LOOK_AGAIN_MS
            elif account.due_at() <= now:
                due.add(sender)
        self._owing = {key: account for key, account in self._owing.items() if key[0] not in due}
        return due
