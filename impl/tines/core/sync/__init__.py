"""The optional frames of `docs/sync.md`, which find the difference between stores of any size."""

from .rules import Sync

__all__ = ["Sync"]
