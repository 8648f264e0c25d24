"""Picking the lowest so many of a million keys, which pass by in no order, in bounded memory."""

from collections.abc import Callable

_SAMPLES = 8192


class _Lowest:
    """The lowest so many of the keys that it is given."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._keys: list[bytes] = []
        self._bound: bytes | None = None

    def add(self, key: bytes) -> None:
        if self._bound is None or key < self._bound:
            self._keys.append(key)
            if len(self._keys) > self._most + self._most // 2:
                self._bound = self.keys()[-1]

    def keys(self) -> list[bytes]:
        self._keys.sort()
        del self._keys[self._most :]
        return self._keys


class _Ranks:
    """Every so-manyth key of each sorted batch, from which any key's rank is known within a bound."""

    def __init__(self, batch: int, stride: int) -> None:
        self._batch, self._stride = batch, stride
        self._keys: list[bytes] = []
        self._samples: list[bytes] = []
        self._batches = 0

    def add(self, key: bytes) -> None:
        self._keys.append(key)
        if len(self._keys) >= self._batch:
            self._samples += sorted(self._keys)[self._stride - 1 :: self._stride]
            self._keys.clear()
            self._batches += 1

    def within(self, rank: int, least: int) -> bytes | None:
        """A key that is surely among the lowest `rank`, and has more than `least` at or below it."""
        doubt = self._batches * (self._stride - 1) + len(self._keys)
        samples = min((rank - doubt) // self._stride, len(self._samples))
        return sorted(self._samples)[samples - 1] if samples * self._stride > least else None


class Choice:
    """Which of one observer's heads go, when it has `excess` too many and `slack` for those worth sparing.

    It lists `most` at a time. `in_all` is how many heads are being weighed, for all observers.
    """

    def __init__(self, excess: int, slack: int, most: int, in_all: int) -> None:
        self._excess = excess
        self._wanted, self._needed = min(excess, most), min(excess - slack, most)
        self.is_partial = excess > most
        self._usual, self._last_resort = _Lowest(self._wanted), _Lowest(self._wanted)
        self._ranks = _Ranks(most, max(2, in_all // _SAMPLES))
        self._spared = 0

    def add(self, key: bytes, *, is_spared: bool, is_last_resort: bool) -> None:
        (self._last_resort if is_last_resort else self._usual).add(key)
        if self.is_partial:
            self._ranks.add(key)
            self._spared += is_spared

    def bound(self) -> bytes | None:
        """A key up to which all may go but the spared, if that takes more than `chosen` would."""
        return self._ranks.within(self._excess, self._wanted + self._spared)

    def chosen(self, is_spared: Callable[[bytes], bool]) -> list[bytes]:
        usual, last_resort = self._usual.keys(), self._last_resort.keys()
        lowest = sorted(usual + last_resort)[: self._wanted]
        chosen = {key: None for key in lowest if not is_spared(key)}
        for key in usual + last_resort:
            if len(chosen) >= self._needed:
                break
            chosen[key] = None
        return list(chosen)
