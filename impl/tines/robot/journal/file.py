"""Where a journal goes. The robot does no I/O, so its machine has the file."""

from collections.abc import Sequence
from typing import Protocol


class JournalFile(Protocol):
    """It keeps to its size by forgetting its oldest lines. Each method raises `StoreError`."""

    def append(self, lines: Sequence[bytes], heading: bytes) -> None:
        """They need outlast only this process. Any file that is begun for them opens with `heading`."""

    def sync(self) -> None:
        """Return only when all that was appended would outlast a power cut."""

    def end(self, size: int) -> bytes:
        """Its last bytes."""
