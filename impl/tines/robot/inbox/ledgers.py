"""Two ways to keep notes in memory, so that many changes cost one write. Drop them after a rollback."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from tines.robot.store import RobotStore

_MOST_CACHED = 1024
_SWEPT_AT_LEAST = 16
_SWEPT = "swept/"


class _Key(Protocol):
    @property
    def name(self) -> str: ...


class _Row(Protocol):
    @property
    def ends_at(self) -> int:
        """When nothing can need it any more, on the store's clock."""

    def to_note(self) -> tuple[object, ...]:
        """What `read` takes after `ends_at`."""


K = TypeVar("K", bound=_Key)
R = TypeVar("R", bound=_Row)


class Ledger(Generic[K, R]):
    """Rows that may be too many to read at once. Past `ends_at` they go, if there are over `spared`."""

    def __init__(self, store: RobotStore, prefix: str, read: Callable[..., R], spared: int = 0) -> None:
        self._store, self._prefix, self._read, self._spared = store, prefix, read, spared
        self._cached: dict[K, R | None] = {}
        self.changed: dict[K, R] = {}
        self._added = 0

    def get(self, key: K) -> R | None:
        """After changing it, `put` it."""
        if key not in self._cached:
            note = self._store.note(self._prefix + key.name)
            self._cached[key] = None if note is None else self._read(*note)
        return self._cached[key]

    def put(self, key: K, row: R) -> None:
        self._added += self._cached.get(key) is None
        self._cached[key] = self.changed[key] = row

    def write_back(self) -> None:
        for key, row in self.changed.items():
            self._store.set_note(self._prefix + key.name, (row.ends_at, *row.to_note()))
        self.changed = {}
        if len(self._cached) > _MOST_CACHED:
            self._cached = {}

    def sweep(self, at: int) -> None:
        """Look at the next few rows, and at two more for each new one."""
        store, prefix = self._store, self._prefix
        self.write_back()
        most, self._added = _SWEPT_AT_LEAST + 2 * self._added, 0
        keys = store.note_keys_after(prefix, store.note(_SWEPT + prefix) or "", most)
        store.set_note(_SWEPT + prefix, keys[-1] if len(keys) == most else None)
        ended = [key for key in keys if store.note(key)[0] < at]
        if ended and len(store.note_keys_after(prefix, "", self._spared + 1)) > self._spared:
            self._cached = {}
            for key in ended:
                store.set_note(key, None)


class Listing:
    """Rows that are few enough for all their names to be read when one is first needed."""

    def __init__(self, store: RobotStore, prefix: str) -> None:
        self._store, self._prefix = store, prefix
        self.changed: dict[str, object] = {}

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(key.removeprefix(self._prefix) for key in self._store.note_keys(self._prefix))

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def get(self, name: str) -> Any:
        return self.changed[name] if name in self.changed else self._store.note(self._prefix + name)

    def add(self, name: str, value: object = True) -> None:
        """Nothing happens if it is there already."""
        if name not in self._names:
            self._names[name], self.changed[name] = None, value

    def discard(self, name: str) -> None:
        if name in self._names:
            del self._names[name]
            self.changed[name] = None

    def write_back(self) -> None:
        for name, value in self.changed.items():
            self._store.set_note(self._prefix + name, value)
        self.changed = {}
