"""What a user may say about a radio."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Air:
    """A modem and its channel, as far as the host is told."""

    baud: int
    """Of the serial line to the modem."""
    rate: int | None = None
    """Bits a second on the air. Without it the link starts from `baud`, and measures."""
    packet: int = 200
    """The largest segment that the modem takes, from 48 to 512 bytes."""
    duty: float | None = None
    """The share of the time that this node may send, above 0 and at most 1."""
    lead_ms: int = 0
    """How long the transmitter is on before each packet."""
