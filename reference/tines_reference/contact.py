"""The limits, and what a node remembers for the length of one contact."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple


class Limits(NamedTuple):
    """The table of limits in docs/protocol.md."""

    peers: int = 8
    table: int = 256
    outbox: int = 64
    reassemblies: int = 128
    events: int = 64
    intake: int = 64
    scan: int = 4096
    summary_ms: int = 2000
    idle_ms: int = 30_000
    turn_ms: int = 4000
    reassembly_ms: int = 5000
    retry_ms: int = 500
    quick_tries: int = 4
    max_backoff_ms: int = 30_000
    drop_report_ms: int = 1000
    stub_grace_ms: int = 604_800_000


@dataclass
class Entry:
    """An observation that is being sent and has not been acked."""

    due: int
    tries: int = 0
    index: int = 0

    @property
    def sent(self) -> bool:
        """Whether any frame of it has gone."""
        return self.tries > 0 or self.index > 0


@dataclass
class Partial:
    """The fragments of one observation so far, by index, each with the time it came."""

    count: int
    last: int = 0
    pieces: dict[int, tuple[bytes, int]] = field(default_factory=dict)


@dataclass(eq=False)
class Contact:
    """The table of a contact's fields in docs/protocol.md. Outboxes and partials are by id."""

    addr: Hashable
    opened: int
    heard: int
    turn_end: int
    summary_at: int
    relay: int
    start: int
    peer: bytes | None = None
    lane: int = 0
    mail_acks: list[bytes] = field(default_factory=list)
    fact_acks: list[bytes] = field(default_factory=list)
    mail_out: dict[bytes, Entry] = field(default_factory=dict)
    fact_out: dict[bytes, Entry] = field(default_factory=dict)
    given: list[bytes] = field(default_factory=list)
    direct: int = 0
    wrap: int = 0
    sweep_at: int | None = None
    queue: list[bytes] = field(default_factory=list)
    fact_cursor: tuple[int, int, bytes] | None = None
    partials: dict[bytes, Partial] = field(default_factory=dict)
