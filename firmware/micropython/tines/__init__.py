"""tines for MicroPython: the Python library's names, on the C core. docs/micropython.md shows its use.

MicroPython skips annotations, so the names that only they need are imported for type checkers alone.
"""

# MicroPython has no use for __all__, which would only take RAM.
# ruff: noqa: F401

try:
    import _tines
except (ImportError, ValueError, MemoryError) as error:
    raise ImportError(  # noqa: B904 (no chaining here)
        f"this board cannot load _tines.mpy ({error}): build tines into the firmware (docs/micropython.md)"
    )

from .checks import ObserveError
from .clock import now_ms
from .events import (
    Delivered,
    Dropped,
    DropReason,
    Expired,
    FactLost,
    IdentityChanged,
    Malformed,
    NodeEvent,
    Refused,
    Stored,
    VersionMismatch,
)
from .node import Node
from .stores import (
    FileStore,
    FlashStore,
    MemStore,
    StoreDamaged,
    StoreError,
    StoreFormatError,
    StoreFull,
)
from .transport import Busy, Contact, Lost, Received, SendError, SerialTransport, Transport
from .values import (
    Dest,
    Forwarding,
    LatestWins,
    Limits,
    MailRecord,
    MailState,
    Observation,
    Peer,
    Quota,
    Rest,
    SelfFirst,
    Signature,
    TrimPolicy,
)

WIRE_VERSION = 0xA1
