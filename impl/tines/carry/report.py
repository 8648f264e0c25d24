"""What a swap did."""

from dataclasses import dataclass, field

from tines.carry.format import Kind
from tines.core.envelope import Part, envelope_of
from tines.core.observation import Observation
from tines.robot.protocol import RESERVED

_COUNTED = {Kind.SLIPS: "receipts", Kind.MAIL: "mail", Kind.FACTS: "facts", Kind.BLOCKS: "file_bytes"}


def is_counted(obs: Observation) -> bool:
    """tines' own facts are not, and a long message counts once."""
    if obs.dest is None:
        return not obs.topic.startswith(RESERVED)
    return (envelope := envelope_of(obs)) is None or envelope.part != Part.TAIL


@dataclass(slots=True)
class Tally:
    """What went one way."""

    facts: int = 0
    mail: int = 0
    receipts: int = 0
    """And cancels."""
    files: int = 0
    """Those that are now whole at that end."""
    file_bytes: int = 0

    def add(self, kind: Kind, count: int) -> None:
        """For blocks, `count` is in bytes."""
        if name := _COUNTED.get(kind):
            setattr(self, name, getattr(self, name) + count)


@dataclass(slots=True)
class Report:
    """docs/carry.md explains each field."""

    folder: str
    taken: Tally = field(default_factory=Tally)
    given: Tally = field(default_factory=Tally)
    was_blank: bool = False
    untimed: int = 0
    overdue: int = 0
    withheld: int = 0
    refused: int = 0
    no_room: int = 0
    damaged: int = 0
    distrusted: int = 0
    locked: int = 0
    full: bool = False
    read_only: bool = False
