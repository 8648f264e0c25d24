"""What the ledger needs from a store."""

from collections.abc import Iterator
from typing import Protocol

from tines.stores.sent_row import SentRow


class SentRows(Protocol):
    """They are flushed or lost together with the store's other changes. Ranges include both ends."""

    def add(self, row: SentRow) -> None: ...

    def update(self, row: SentRow) -> None: ...

    def remove(self, serial: int) -> None: ...

    def count(self) -> int: ...

    def before(self, serial: int) -> Iterator[SentRow]:
        """The newest first, read lazily. Do not write while iterating."""

    def last(self) -> SentRow | None: ...

    def oldest(self, least_stage: int, through_serial: int, limit: int) -> list[int]:
        """Their serials."""

    def with_ids(self, low: bytes, high: bytes) -> list[SentRow]:
        """Two at most."""

    def at_places(self, low: bytes, high: bytes) -> list[SentRow]:
        """In order. The two differ only in their last 8 bytes."""

    def in_thread(self, thread: int, stage: int) -> list[SentRow]:
        """By serial."""

    def last_in_thread(self, thread: int) -> list[SentRow]:
        """The last of each stage."""

    def changed_after(self, change: int, limit: int) -> list[SentRow]:
        """In order."""

    def last_change(self) -> int:
        """0 if no row has one."""

    def soonest_due(self, by: int, limit: int) -> list[SentRow]:
        """In order."""
