"""What became of one message. `Audit` writes it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .workload import Message

FAULTS = {
    "lost": "left with no custodian",
    "told_falsely": "reported to the sender as arrived, before or without arriving",
    "shown_twice": "handed to the recipient's application more than once",
    "out_of_order": "handed out behind later mail without saying so",
}
"""The promises that a run checks. Each is broken only by a bug."""


class Hop(NamedTuple):
    """At `at`, node `target` stored a copy that came from node `source`."""

    at: int
    source: int
    target: int
    is_spare: bool = False


@dataclass
class Journey:
    """Times are true times, whatever a node's clock said."""

    message: Message
    sent: bool = False
    """Whether its sender was on and had room for it."""
    hops: list[Hop] = field(default_factory=list)
    released: dict[int, int] = field(default_factory=dict)
    """When each node that gave up custody did so."""
    refused_by: set[int] = field(default_factory=set)
    shown: list[int] = field(default_factory=list)
    """When the recipient's application found it in the inbox: once, unless something is wrong."""
    lost_at: int | None = None
    """When it was first left alive, undelivered and with no custodian."""
    holders: set[int] = field(default_factory=set)
    """The nodes that answer for it: those with a durable `CARRIED` copy, and the recipient once reached."""
    promoted: dict[int, int] = field(default_factory=dict)
    """When each node that held a spare took custody."""
    dropped: list[tuple[int, int]] = field(default_factory=list)
    """When a spare was let go while the message was alive and on its way, and by which node."""
    tail: "Journey | None" = None
    """That of the second half of a long message. The copies above are then those of the first."""
    heard: str | None = None
    """The outcome that its sender showed when the trace ended."""
    told_falsely: bool = False
    out_of_order: bool = False

    @property
    def halves(self) -> tuple["Journey", ...]:
        return (self, self.tail) if self.tail else (self,)

    @property
    def has_arrived(self) -> bool:
        """Whether all of it has been on the recipient's disk."""
        return all(self.message.recipient in half.holders for half in self.halves)

    @property
    def faults(self) -> list[str]:
        """Keys of `FAULTS`."""
        found = self.lost_at is not None, self.told_falsely, len(self.shown) > 1, self.out_of_order
        return [fault for fault, is_found in zip(FAULTS, found, strict=True) if is_found]

    @property
    def slower_half(self) -> "Journey":
        """The half that the recipient had to wait for, or else the one that got less far."""
        return max(self.halves, key=Journey._slowness)

    @property
    def reached_at(self) -> int | None:
        """When the recipient stored this half."""
        return next((hop.at for hop in self.hops if hop.target == self.message.recipient), None)

    def _slowness(self) -> tuple[bool, int]:
        at = self.reached_at
        return at is None, -len(self.hops) if at is None else at
