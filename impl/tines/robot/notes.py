"""What a robot keeps in its store besides observations."""

from abc import ABC, abstractmethod
from typing import Any


class Notes(ABC):
    """JSON values by key, which are flushed or lost together with the store's other changes."""

    @abstractmethod
    def note(self, key: str) -> Any:
        """The value of a note, or None. Do not change it."""

    @abstractmethod
    def set_note(self, key: str, value: object) -> None:
        """Set a note, or delete it with None. Do not change `value` afterwards."""

    @abstractmethod
    def note_keys(self, prefix: str) -> list[str]:
        """The notes whose keys start with `prefix`."""
