"""What a run found."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from .airtime import Airtime
from .journey import FAULTS, Journey
from .settings import Settings
from .verdict import OUTCOMES, Verdict

HEARD = {
    "pending": "no word yet",
    "delivered": "it has reached the recipient's inbox",
    "done": "the recipient's application has dealt with it",
    "cancelled": "it was called back in time",
    "expired": "its lifetime ended with no word, so it may have arrived",
}
"""The outcomes that a sender shows."""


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
class SpareCounts:
    """The headline figures for spares."""

    given: int
    """How many times a node stored a spare."""
    promoted: int
    """How many times a node took custody of its spare."""
    dropped: int
    """How many times a node let one go while its message was alive and on its way."""
    delivered: int
    """Messages that got to their recipients in time by way of one."""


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
        return sum(len(half.hops) for half in self._halves)

    @property
    def spares(self) -> SpareCounts:
        """The headline figures for spares. Like `copies`, they count each half of a long message."""
        routes = (verdict.route for verdict in self.verdicts if verdict.arrived is not None)
        return SpareCounts(
            given=sum(hop.is_spare for half in self._halves for hop in half.hops),
            promoted=sum(len(half.promoted) for half in self._halves),
            dropped=sum(len(half.dropped) for half in self._halves),
            delivered=sum(any(hop.is_spare for hop in route) for route in routes),
        )

    @property
    def outcomes(self) -> dict[str, int]:
        """How many messages their senders showed with each outcome when the trace ended."""
        counts = Counter(verdict.journey.heard for verdict in self.verdicts)
        return {outcome: counts[outcome] for outcome in HEARD}

    @property
    def expired_but_arrived(self) -> int:
        """How many messages arrived, though their senders showed them as `expired`."""
        return sum(v.journey.heard == "expired" and v.journey.has_arrived for v in self.verdicts)

    @property
    def faults(self) -> dict[str, int]:
        """For how many messages each promise was broken. Anything but 0 is a bug."""
        counts = Counter(fault for verdict in self.verdicts for fault in verdict.journey.faults)
        return {fault: counts[fault] for fault in FAULTS}

    @property
    def _halves(self) -> list[Journey]:
        return [half for verdict in self.verdicts for half in verdict.journey.halves]

    def to_json(self) -> dict[str, Any]:
        """The figures as plain data."""
        airtime = self.airtime
        return {
            "settings": {name: value for name, value in vars(self.settings).items() if name != "limits"},
            "mail": asdict(self.mail),
            "undelivered": self.undelivered,
            "median_latency_ms": self.median_latency_ms,
            "copies": self.copies,
            "spares": asdict(self.spares),
            "outcomes": self.outcomes,
            "expired_but_arrived": self.expired_but_arrived,
            "faults": self.faults,
            "facts": asdict(self.facts),
            "airtime": {
                "bytes": airtime.bytes,
                "frames": airtime.frames,
                "seconds": round(airtime.seconds, 3),
                "bytes_by_kind": airtime.by_kind,
            },
        }
