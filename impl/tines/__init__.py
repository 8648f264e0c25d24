"""Shared memory and mail for robots that are mostly offline.

Start with `Node`. The names exported here are stable for all of 1.x, as are those of `tines.client`,
`tines.stores.sqlite` and the two conformance suites; everything else is private.

Stability: every 1.x release speaks wire version 1 and gives an observation the same id. A minor release
may add optional frames, events, fields with defaults, and interface methods whose defaults lose no
data. It may change `Limits` and scheduling, but mail always keeps a holder, an ack never shortens a
fact's life, and every frame fits its MTU. Signatures are carried in 1.0, and made and checked from 1.1.
"""

from . import consts
from .core.belief import BeliefPolicy, LatestWins, SelfFirst
from .core.codec import WireError
from .core.consts import WIRE_VERSION
from .core.custody import Forwarding
from .core.events import (
    Delivered,
    Dropped,
    DropReason,
    Expired,
    IdentityChanged,
    Malformed,
    NodeEvent,
    Refused,
    Stored,
    VersionMismatch,
)
from .core.limits import Limits
from .core.node import Node, Peer
from .core.observation import (
    Dest,
    NodeId,
    Observation,
    ObservationId,
    ObserveError,
    Payload,
    SigAlgo,
    Signature,
    Tick,
    Topic,
)
from .core.spans import Fingerprint, Span
from .core.store import (
    MailRecord,
    MailState,
    Quota,
    Rank,
    Store,
    StoreDamaged,
    StoreError,
    StoreFull,
    TrimPolicy,
)
from .core.transport import (
    Addr,
    Busy,
    Contact,
    Event,
    FrameBuf,
    Lost,
    MeasuredPath,
    Received,
    SendError,
    Transport,
)
from .stores.memory import MemStore

__all__ = [
    "WIRE_VERSION",
    "Addr",
    "BeliefPolicy",
    "Busy",
    "Contact",
    "Delivered",
    "Dest",
    "DropReason",
    "Dropped",
    "Event",
    "Expired",
    "Fingerprint",
    "Forwarding",
    "FrameBuf",
    "IdentityChanged",
    "LatestWins",
    "Limits",
    "Lost",
    "MailRecord",
    "MailState",
    "Malformed",
    "MeasuredPath",
    "MemStore",
    "Node",
    "NodeEvent",
    "NodeId",
    "Observation",
    "ObservationId",
    "ObserveError",
    "Payload",
    "Peer",
    "Quota",
    "Rank",
    "Received",
    "Refused",
    "SelfFirst",
    "SendError",
    "SigAlgo",
    "Signature",
    "Span",
    "Store",
    "StoreDamaged",
    "StoreError",
    "StoreFull",
    "Stored",
    "Tick",
    "Topic",
    "Transport",
    "TrimPolicy",
    "VersionMismatch",
    "WireError",
    "consts",
]
