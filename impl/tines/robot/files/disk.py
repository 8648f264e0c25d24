"""Where a machine keeps blocks."""

from abc import ABC, abstractmethod
from typing import NamedTuple


class Space(NamedTuple):
    """Of the whole file system, in bytes."""

    free: int
    total: int


class FileDisk(ABC):
    """Sparse files, under names that the robot draws at random. Each method may raise `StoreError`."""

    @abstractmethod
    def names(self) -> list[str]:
        """All that there are."""

    @abstractmethod
    def read(self, name: str, offset: int, length: int) -> bytes:
        """Fewer bytes if it ends sooner, and none if it is missing."""

    @abstractmethod
    def write(self, name: str, offset: int, data: bytes) -> None:
        """It is made if need be. A power cut may undo any write since the last `sync`."""

    @abstractmethod
    def sync(self, name: str) -> None:
        """Make it and its name durable."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """It need not be there."""

    @abstractmethod
    def space(self) -> Space:
        """What is left for this robot's user."""

    def close(self) -> None:
        """Release what it has open. It may be used again."""
        return
