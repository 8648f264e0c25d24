"""The wire's constants, fixed for every 1.x release. Local capacities and timers are in `Limits`."""

from .core.consts import (
    ACK_IDS_CAP,
    BLOOM_K,
    ID_BYTES,
    MAX_FRAME,
    MAX_OBSERVATION,
    MAX_PAYLOAD,
    MAX_SIG,
    MAX_TOPIC,
    MIN_MTU,
    SUMMARY_BYTES,
    WIRE_VERSION,
)

__all__ = [
    "ACK_IDS_CAP",
    "BLOOM_K",
    "ID_BYTES",
    "MAX_FRAME",
    "MAX_OBSERVATION",
    "MAX_PAYLOAD",
    "MAX_SIG",
    "MAX_TOPIC",
    "MIN_MTU",
    "SUMMARY_BYTES",
    "WIRE_VERSION",
]
