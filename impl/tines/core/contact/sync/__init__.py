"""One contact's use of the frames of `docs/sync.md`, which find the difference between stores of any size."""

from .state import ContactSync

__all__ = ["ContactSync"]
