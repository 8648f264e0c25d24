"""Who could send to whom, and when."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from operator import attrgetter, itemgetter
from random import Random
from typing import NamedTuple

from tines.core.backports import Self

_Spell = tuple[int, int, int | None, int]  # A window's start, end, rate and delay.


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
        keys = {name: name_key(name) for e in encounters for name in (e.a, e.b)}
        if not encounters or any(e.end <= e.start or keys[e.a] == keys[e.b] for e in encounters):
            raise ValueError("a trace needs encounters, each between two nodes and ending after it starts")
        spelling = {key: name for name, key in reversed(keys.items())}
        index = {key: at for at, key in enumerate(sorted(spelling, key=_natural))}
        links: dict[tuple[int, int], list[_Spell]] = defaultdict(list)
        for start, end, a, b, one_way, rate, delay_ms in encounters:
            source, target, spell = index[keys[a]], index[keys[b]], (start, end, rate, delay_ms)
            links[source, target].append(spell)
            if not one_way:
                links[target, source].append(spell)
        names = (key if key.isdigit() else unicodedata.normalize("NFC", spelling[key]) for key in index)
        return cls(tuple(names), _merged(links))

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
        pairs: dict[tuple[int, int], list[_Spell]] = defaultdict(list)
        for start, end, a, b, _, _ in self.windows:
            pairs[(a, b) if a < b else (b, a)].append((start, end, None, 0))
        return _merged(pairs)

    def node(self, name: str) -> int:
        """Its number, or a `KeyError` that says which names there are."""
        if (node := self._nodes.get(name_key(name))) is None:
            known = ", ".join(self.names[:10]) + ", ..." * (len(self.names) > 10)
            raise KeyError(f"the trace has no node {name[:40]!r}. It has {known}")
        return node

    @cached_property
    def _nodes(self) -> dict[str, int]:
        return {name_key(name): node for node, name in enumerate(self.names)}

    def with_one_way(self, share: float, random: Random) -> Self:
        """This trace with about `share` of its two-way windows working in one direction only."""
        if not share:
            return self
        windows = set(self.windows)
        for window in self.windows:
            mirror = window._replace(source=window.target, target=window.source)
            if window.source < window.target and mirror in windows and random.random() < share:
                windows.remove(random.choice((window, mirror)))
        return replace(self, windows=tuple(window for window in self.windows if window in windows))


def _merged(links: Mapping[tuple[int, int], list[_Spell]]) -> tuple[Window, ...]:
    """Join each link's spells that touch. Where rates differ, the later takes over as the earlier ends."""
    merged = []
    for link, spells in links.items():
        spells.sort(key=itemgetter(0, 1))
        start, end, rate, delay_ms = spells[0]
        for next_start, next_end, next_rate, next_delay_ms in spells:
            if next_end <= end:
                continue
            if next_start > end or next_rate != rate or next_delay_ms != delay_ms:
                merged.append(Window(start, end, *link, rate, delay_ms))
                start, rate, delay_ms = next_start if next_start > end else end, next_rate, next_delay_ms
            end = next_end
        merged.append(Window(start, end, *link, rate, delay_ms))
    return tuple(sorted(merged, key=attrgetter("start", "source", "target")))
