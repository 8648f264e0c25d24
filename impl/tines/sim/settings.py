"""Everything about a run besides its trace and its workload."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Literal, get_args

from ..common.text import printable
from ..common.units import format_duration, format_size
from ..core.consts import MAX_FRAME, MIN_MTU
from ..core.limits import Limits
from ..robot.settings import LIMITS, RobotSettings

Mode = Literal["spread", "custody", "epidemic", "mixed"]
SyncMode = Literal["on", "off", "mixed"]

DEFAULT_RATE = 125_000
_SERVICE = RobotSettings()


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The same settings, trace and workload always give the same run."""

    seed: int = 1
    """Decides everything in the run that is random."""
    forwarding: Mode = "spread"
    """With `mixed`, a random half of the nodes are epidemic, and the rest use custody."""
    sync: SyncMode = "on"
    """Whether nodes know the optional frames; with `mixed`, a random half do."""
    loss: float = 0.0
    """The chance that a packet is lost."""
    duplicate: float = 0.0
    """The chance that a frame arrives twice, where the path is not measured."""
    delay_ms: int = 5
    """A frame's time in flight, on top of any that the trace gives."""
    jitter_ms: int = 0
    """Each packet takes up to this much longer, so packets overtake each other."""
    rate: int | None = None
    """Bytes a second in each direction of each link. None is the trace's, or else `DEFAULT_RATE`."""
    mtu: int = 1400
    """The largest frame and packet, in bytes; by default that of the service's UDP link."""
    one_way: float = 0.0
    """The share of contacts that work in one direction only."""
    reboots: int = 0
    """Power cuts in the whole fleet, at random nodes and times."""
    downtime_ms: int = 60_000
    """How long each lasts. It is missing from the node's ages, unless there is `network_time`."""
    max_mail: int | None = None
    """A store with this many messages refuses more. None is the service's quota."""
    max_facts: int | None = None
    """A store keeps this many facts, shared fairly among the nodes. None is the service's quota."""
    limits: Limits = LIMITS
    """Every node's; by default the service's."""
    keep_per_topic: int | None = _SERVICE.keep_per_topic
    """A store keeps this many facts of each topic, or with None all. A node's facts share one topic."""
    network_time: bool = False
    """Whether every node's wall clock is synchronised, so that it can tell how long it was off."""
    measured: SyncMode = "on"
    """Whether links measure their paths and resend what is lost, as sealed ones do since 1.1; with `mixed`,
    those of a random half of the nodes do. A node without sync has no such link."""
    no_carry: tuple[str, ...] = ()
    """The names of the nodes that carry no mail for others."""

    def __post_init__(self) -> None:
        amounts = (self.delay_ms, self.jitter_ms, self.reboots, self.downtime_ms)
        quotas = (self.max_mail, self.max_facts, self.keep_per_topic)
        for holds, rule in (
            (self.forwarding in get_args(Mode), f"forwarding must be one of {get_args(Mode)}"),
            (self.sync in get_args(SyncMode), f"sync must be one of {get_args(SyncMode)}"),
            (self.measured in get_args(SyncMode), f"measured must be one of {get_args(SyncMode)}"),
            (all(0 <= p <= 1 for p in (self.loss, self.duplicate, self.one_way)), "chances run from 0 to 1"),
            (MIN_MTU <= self.mtu <= MAX_FRAME, f"mtu must be from {MIN_MTU} to {MAX_FRAME}"),
            (self.rate is None or self.rate > 0, "rate must be above 0"),
            (min(amounts) >= 0, "delays, reboots and downtime cannot be negative"),
            (all(count is None or count >= 0 for count in quotas), "quotas cannot be negative"),
        ):
            if not holds:
                raise ValueError(rule)

    def random(self, purpose: str) -> Random:
        """A stream for one purpose, so that changing one setting leaves the other draws alone."""
        return Random(f"{self.seed}/{purpose}")

    def describe(self) -> dict[str, str]:
        """Each setting for people, under the name of its option."""
        robot = robot_settings(self)
        return {
            "forwarding": self.forwarding,
            "seed": str(self.seed),
            "sync": self.sync,
            "measured": self.measured,
            "loss": f"{100 * self.loss:g}%",
            "duplicate": f"{100 * self.duplicate:g}%",
            "delay": format_duration(self.delay_ms),
            "jitter": format_duration(self.jitter_ms),
            "rate": f"{format_size(self.rate or DEFAULT_RATE)}/s" + ("" if self.rate else " or the trace's"),
            "mtu": str(self.mtu),
            "one-way": f"{100 * self.one_way:g}%",
            "reboots": str(self.reboots),
            "downtime": format_duration(self.downtime_ms),
            "network-time": "on" if self.network_time else "off",
            "max-mail": str(robot.max_mail),
            "max-facts": str(robot.max_facts),
            "keep-per-topic": "none" if self.keep_per_topic is None else str(self.keep_per_topic),
            "no-carry": printable(",".join(self.no_carry)) or "none",
        }


def robot_settings(
    settings: Settings, forwarding: str = _SERVICE.forwarding, carry: bool = True
) -> RobotSettings:
    """What a node's config.toml would say."""
    max_mail = _SERVICE.max_mail if settings.max_mail is None else settings.max_mail
    return RobotSettings(
        forwarding=forwarding,
        carry=carry,
        max_facts=_SERVICE.max_facts if settings.max_facts is None else settings.max_facts,
        keep_per_topic=settings.keep_per_topic,
        max_mail=max_mail,
        max_mail_records=max(max_mail, _SERVICE.max_mail_records),
    )


def differences(runs: Iterable[Settings]) -> list[str]:
    """The names, as `Settings.describe` gives them, of the settings that are not the same in all runs."""
    described = [settings.describe() for settings in runs]
    return [name for name in described[0] if len({words[name] for words in described}) > 1]
