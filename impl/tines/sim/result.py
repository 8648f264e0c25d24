"""What a run found."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from .airtime import Airtime
from .settings import Settings
from .verdict import OUTCOMES, Verdict


@dataclass(frozen=True)
class MailCounts:
    """The headline figures for mail."""

    sent: int
    """Messages in the workload."""
    reachable: int
    """Those with a time-respecting path that ends within their lifetime."""
    delivered: int
    """Those that the recipient's application got within their lifetime."""
    lost: int
    """Those for which the custody invariant was ever broken."""


@dataclass(frozen=True)
class FactSpread:
    """The headline figures for facts."""

    made: int
    reachable: int
    """Pairs of a fact and another node to which it has a time-respecting path."""
    delivered: int
    """Pairs of a fact and another node that has had it."""


@dataclass(frozen=True)
class Result:
    """One run's figures, and the story of each message."""

    settings: Settings
    """What was run."""
    verdicts: tuple[Verdict, ...]
    """One for each message, in the workload's order."""
    facts: FactSpread
    """How far the facts spread."""
    airtime: Airtime
    """What was transmitted."""
    sent_by: tuple[tuple[int, int], ...]
    """Evenly spaced times, each with the bytes transmitted until then."""

    @property
    def mail(self) -> MailCounts:
        """The headline figures for mail."""
        return MailCounts(
            sent=len(self.verdicts),
            reachable=sum(verdict.reachable for verdict in self.verdicts),
            delivered=sum(verdict.arrived is not None for verdict in self.verdicts),
            lost=sum(verdict.journey.lost_at is not None for verdict in self.verdicts),
        )

    @property
    def undelivered(self) -> dict[str, int]:
        """How many messages had each outcome but `delivered`."""
        counts = Counter(verdict.outcome for verdict in self.verdicts)
        return {outcome: counts[outcome] for outcome in OUTCOMES if outcome != "delivered"}

    @property
    def median_latency_ms(self) -> int | None:
        """From sending to the inbox, over the delivered messages."""
        times = [v.arrived - v.journey.message.at for v in self.verdicts if v.arrived is not None]
        return sorted(times)[(len(times) - 1) // 2] if times else None

    @property
    def copies(self) -> int:
        """How many times a node stored a message that another handed it."""
        return sum(len(verdict.journey.hops) for verdict in self.verdicts)

    def to_json(self) -> dict[str, Any]:
        """The figures as plain data."""
        airtime = self.airtime
        return {
            "settings": {name: value for name, value in vars(self.settings).items() if name != "limits"},
            "mail": asdict(self.mail),
            "undelivered": self.undelivered,
            "median_latency_ms": self.median_latency_ms,
            "copies": self.copies,
            "facts": asdict(self.facts),
            "airtime": {
                "bytes": airtime.bytes,
                "frames": airtime.frames,
                "seconds": round(airtime.seconds, 3),
                "bytes_by_kind": airtime.by_kind,
            },
        }
