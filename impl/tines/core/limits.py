"""Local capacities and timings. None crosses the wire, so nodes in one fleet may differ."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Bounds every table of a node, and sets its timers. Every value is at least 1."""

    peers: int = 8
    """Contacts served at once; further peers take turns."""
    table: int = 256
    """Entries in the waiting list, and in each of a contact's queues and records."""
    outbox: int = 64
    """Unacked mail, and unacked facts, for each contact."""
    reassemblies: int = 128
    """Partly received observations for each contact."""
    events: int = 64
    """Undrained events; the oldest makes way."""
    intake: int = 64
    """Transport events that one poll takes in."""
    scan: int = 4096
    """Facts that one summary makes the node examine."""
    summary_ms: int = 2_000
    """Time between summaries."""
    idle_ms: int = 30_000
    """Silence that ends a contact."""
    turn_ms: int = 4_000
    """The shortest turn while other peers wait; the longest is twice this."""
    reassembly_ms: int = 5_000
    """Silence after which a partly received observation may be displaced."""
    retry_ms: int = 500
    """How long to wait for an ack. Keep it above the link's round trip."""
    quick_tries: int = 4
    """Resends before backing off."""
    max_backoff_ms: int = 30_000
    """The longest wait between resends."""
    drop_report_ms: int = 1_000
    """Time between `Dropped` events for one address."""
    stub_grace_ms: int = 7 * 24 * 3_600_000
    """How long past its expiry a recipient still knows mail for a duplicate."""
    busy_ms: int = 20
    """How soon `next_poll` asks for another try after `Busy`."""
    digest_ms: int = 5_000
    """Time between digests to a peer with sync. Keep it well below the peer's `idle_ms`."""
    window: int = 32
    """Unanswered sync requests for each contact."""
    retention_ms: int = 600_000
    """How long the last trim policy is advertised to peers."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"Limits.{field.name} must be a whole number of at least 1, not {value!r}")
