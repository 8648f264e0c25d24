"""When to flush what can be fetched again. A commit writes some 16 kB, however small the fact."""

from .context import Context

LONGEST_WAIT_MS = 10_000
# So that no commit holds up the node for long.
_MOST_FACTS = 2048
_MOST_BYTES = 1_000_000
_HASTY_BURST = 3
_HASTY_GAP_MS = 15_000  # Above the longest wait, so that a steady stream costs no more with a logger.
_WARY_MS = 60_000  # Longer than any pause after a refusal, so that a full disk is not fetched for twice.


class LazyFlush:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.due_at: int | None = None  # None exactly while nothing waits.
        self._facts = self._bytes = 0
        self._flushed_at = -LONGEST_WAIT_MS
        self._wary_until = 0
        self._haste_paid_at = -_HASTY_BURST * _HASTY_GAP_MS

    def is_due(self) -> bool:
        return self.due_at is not None and self.due_at <= self._context.now

    def add(self, facts: int, size: int) -> None:
        """After a quiet spell the flush is due at once."""
        now = self._context.now
        self._facts += facts
        self._bytes += size
        if self._facts >= _MOST_FACTS or self._bytes >= _MOST_BYTES or now < self._wary_until:
            self.due_at = now
        elif self.due_at is None:
            self.due_at = self._flushed_at + LONGEST_WAIT_MS

    def hasten(self) -> None:
        """As far as a budget allows, from which every flush of such facts is paid."""
        if self.due_at is not None:
            self.due_at = min(self.due_at, self._haste_paid_at - (_HASTY_BURST - 1) * _HASTY_GAP_MS)

    def note_flush(self, has_failed: bool) -> None:
        now = self._context.now
        if has_failed:
            self._wary_until = now + _WARY_MS
        if self.due_at is not None:
            self._flushed_at = now
            self._haste_paid_at = min(
                max(self._haste_paid_at, now) + _HASTY_GAP_MS, now + _HASTY_BURST * _HASTY_GAP_MS
            )
        self.due_at, self._facts, self._bytes = None, 0, 0
