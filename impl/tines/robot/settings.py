"""What a robot keeps and how it forwards. These defaults are the service's and the simulator's alike."""

from dataclasses import dataclass

from tines.core.consts import ACK_IDS_CAP
from tines.core.limits import Limits
from tines.core.store import Quota

LIMITS = Limits(
    peers=512, window=64
)  # As many peers as a sealed link has sessions, so that none takes turns.
RECENT_SENDS = 4096
"""So many of the latest messages are always remembered, and with them their requests' tokens."""
_SPARE_FACTS = 4096  # The most that one poll can bring in.


@dataclass(frozen=True, slots=True, kw_only=True)
class RobotSettings:
    """The template of config.toml explains each."""

    forwarding: str = "spread"
    max_facts: int = 100_000
    keep_per_topic: int | None = None
    max_fact_age: int | None = None
    max_mail: int = 10_000
    max_mail_records: int = 500_000
    max_disk: int = 1_000_000_000
    max_file_disk: int = 5_000_000_000
    carry: bool = True
    journal: bool = False
    max_journal: int = 20_000_000
    mail_tracked: int | None = None
    """What the room for outcomes and slips goes by, if `max_disk` has none for all of `max_mail`."""

    @property
    def facts_held(self) -> int:
        """The most facts in the store at any moment: those kept, those spared, and those yet to be swept."""
        return self.max_facts + self.max_facts // 10 + _SPARE_FACTS

    @property
    def sent_held(self) -> int:
        """The most messages whose outcomes are remembered."""
        return RECENT_SENDS + max(256, 3 * (self.mail_tracked or self.max_mail))

    @property
    def quota(self) -> Quota:
        """Where the store starts to refuse."""
        return Quota(self.facts_held, self.max_mail, self.max_mail_records)


def most_events(limits: Limits) -> int:
    """More than one poll can raise. A robot drains them after each, so it misses none."""
    return max(limits.events, 2 * max(limits.intake, LIMITS.intake) * ACK_IDS_CAP)
