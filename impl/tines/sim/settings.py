"""Everything about a run besides its trace and its workload."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Literal, get_args

from ..common.units import format_duration, format_size
from ..core.consts import MAX_FRAME, MIN_MTU
from ..core.limits import Limits

Mode = Literal["custody", "epidemic", "mixed"]
SyncMode = Literal["on", "off", "mixed"]

DEFAULT_RATE = 125_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The same settings, trace and workload always give the same run."""

    seed: int = 1
    """Decides everything in the run that is random."""
    forwarding: Mode = "custody"
    """With `mixed`, a random half of the nodes are epidemic."""
    sync: SyncMode = "on"
    """Whether nodes know the optional frames; with `mixed`, a random half do."""
    loss: float = 0.0
    """The chance that a frame is lost."""
    duplicate: float = 0.0
    """The chance that a frame arrives twice."""
    delay_ms: int = 5
    """A frame's time in flight, on top of any that the trace gives."""
    jitter_ms: int = 0
    """Each frame takes up to this much longer, so frames overtake each other."""
    rate: int | None = None
    """Bytes a second in each direction of each link. None is the trace's, or else `DEFAULT_RATE`."""
    mtu: int = 1400
    """The largest frame, in bytes; by default that of the service's UDP link."""
    one_way: float = 0.0
    """The share of contacts that work in one direction only."""
    reboots: int = 0
    """Power cuts in the whole fleet, at random nodes and times."""
    downtime_ms: int = 60_000
    """How long each lasts. The node's clock stands still meanwhile."""
    max_mail: int | None = None
    """A store with this many messages refuses more."""
    max_facts: int | None = None
    """A store is trimmed to its youngest facts beyond this many."""
    limits: Limits = Limits(peers=64)  # noqa: RUF009
    """Every node's; by default the service's."""

    def __post_init__(self) -> None:
        amounts = (self.delay_ms, self.jitter_ms, self.reboots, self.downtime_ms)
        for holds, rule in (
            (self.forwarding in get_args(Mode), f"forwarding must be one of {get_args(Mode)}"),
            (self.sync in get_args(SyncMode), f"sync must be one of {get_args(SyncMode)}"),
            (all(0 <= p <= 1 for p in (self.loss, self.duplicate, self.one_way)), "chances run from 0 to 1"),
            (MIN_MTU <= self.mtu <= MAX_FRAME, f"mtu must be from {MIN_MTU} to {MAX_FRAME}"),
            (self.rate is None or self.rate > 0, "rate must be above 0"),
            (min(amounts) >= 0, "delays, reboots and downtime cannot be negative"),
        ):
            if not holds:
                raise ValueError(rule)

    def random(self, purpose: str) -> Random:
        """A stream for one purpose, so that changing one setting leaves the other draws alone."""
        return Random(f"{self.seed}/{purpose}")

    def describe(self) -> dict[str, str]:
        """Each setting for people, under the name of its option."""
        return {
            "forwarding": self.forwarding,
            "seed": str(self.seed),
            "sync": self.sync,
            "loss": f"{100 * self.loss:g}%",
            "duplicate": f"{100 * self.duplicate:g}%",
            "delay": format_duration(self.delay_ms),
            "jitter": format_duration(self.jitter_ms),
            "rate": f"{format_size(self.rate or DEFAULT_RATE)}/s" + ("" if self.rate else " or the trace's"),
            "mtu": str(self.mtu),
            "one-way": f"{100 * self.one_way:g}%",
            "reboots": str(self.reboots),
            "downtime": format_duration(self.downtime_ms),
            "max-mail": "none" if self.max_mail is None else str(self.max_mail),
            "max-facts": "none" if self.max_facts is None else str(self.max_facts),
        }


def differences(runs: Iterable[Settings]) -> list[str]:
    """The names, as `Settings.describe` gives them, of the settings that are not the same in all runs."""
    described = [settings.describe() for settings in runs]
    return [name for name in described[0] if len({words[name] for words in described}) > 1]
