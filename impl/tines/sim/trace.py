"""Who could send to whom, and when."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from random import Random
from typing import NamedTuple

from tines.core.backports import Self


class Window(NamedTuple):
    """From `start` until just before `end`, in ms, node `source` can send to node `target`."""

    start: int
    end: int
    source: int
    target: int
    rate: int | None = None
    """Bytes a second, if the trace says."""
    delay_ms: int = 0
    """Light time, if the trace says."""


class Encounter(NamedTuple):
    """Two nodes are in range for a while."""

    start: int
    """When the link comes up, in ms."""
    end: int
    """When it has gone down."""
    a: str
    """One node's name."""
    b: str
    """The other's."""
    one_way: bool = False
    """Only `a` can send."""
    rate: int | None = None
    """Bytes a second, if this link has a rate of its own."""
    delay_ms: int = 0
    """Light time."""


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What two spellings of one node have in common: `Rover` is `rover`, and `07` and `7.0` are `7`."""
    key = unicodedata.normalize("NFKC", name).casefold()
    if re.fullmatch(r"[0-9]{1,20}([.,]0+|([.,][0-9]+)?e\+[01]?[0-9])?", key):
        return f"{Decimal(key.replace(',', '.')):.0f}"
    return key


def _natural(key: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), key) + "\0" + key


@dataclass(frozen=True)
class Trace:
    """A fleet and its contacts. Nodes are indexes into `names`; times are ms on the trace's own clock."""

    names: tuple[str, ...]
    """The nodes' names, in natural order."""
    windows: tuple[Window, ...]
    """In order of start. Those of one direction do not overlap."""
    format: str = "generated"
    """The kind of file it came from."""
    notes: tuple[str, ...] = ()
    """What the reader left out or had to assume."""

    @classmethod
    def of(cls, encounters: Iterable[Encounter]) -> Self:
        """The trace of these encounters, which may be unsorted and may overlap."""
        encounters = list(encounters)
        if not encounters or any(e.end <= e.start or name_key(e.a) == name_key(e.b) for e in encounters):
            raise ValueError("a trace needs encounters, each between two nodes and ending after it starts")
        spelling = {name_key(name): name for e in reversed(encounters) for name in (e.b, e.a)}
        index = {key: at for at, key in enumerate(sorted(spelling, key=_natural))}
        windows = []
        for e in encounters:
            a, b = index[name_key(e.a)], index[name_key(e.b)]
            windows.append(Window(e.start, e.end, a, b, e.rate, e.delay_ms))
            if not e.one_way:
                windows.append(Window(e.start, e.end, b, a, e.rate, e.delay_ms))
        names = (key if key.isdigit() else unicodedata.normalize("NFC", spelling[key]) for key in index)
        return cls(tuple(names), _merged(windows))

    @property
    def start(self) -> int:
        """When the first contact begins."""
        return self.windows[0].start

    @cached_property
    def end(self) -> int:
        """When the last contact ends."""
        return max(window.end for window in self.windows)

    @cached_property
    def contacts(self) -> tuple[Window, ...]:
        """The spells in which a pair has a link in either direction; `source` is the lower node."""
        return _merged(Window(w.start, w.end, *_pair(w)) for w in self.windows)

    def with_one_way(self, share: float, random: Random) -> Self:
        """This trace with about `share` of its two-way windows working in one direction only."""
        windows = set(self.windows)
        for window in self.windows:
            mirror = window._replace(source=window.target, target=window.source)
            if window.source < window.target and mirror in windows and random.random() < share:
                windows.remove(random.choice((window, mirror)))
        return replace(self, windows=tuple(window for window in self.windows if window in windows))


def _pair(window: Window) -> tuple[int, int]:
    return min(window.source, window.target), max(window.source, window.target)


def _merged(windows: Iterable[Window]) -> tuple[Window, ...]:
    """Join windows that touch. Where their rates differ, the later one takes over as the earlier ends."""
    merged: list[Window] = []
    for window in sorted(windows, key=lambda w: (w.source, w.target, w.start, w.end)):
        last = merged[-1] if merged else None
        if (
            last is None
            or (last.source, last.target) != (window.source, window.target)
            or window.start > last.end
        ):
            merged.append(window)
        elif (last.rate, last.delay_ms) == (window.rate, window.delay_ms):
            merged[-1] = last._replace(end=max(last.end, window.end))
        elif window.end > last.end:
            merged.append(window._replace(start=last.end))
    return tuple(sorted(merged, key=lambda w: (w.start, w.source, w.target)))
