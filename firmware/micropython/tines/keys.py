"""A node with keys of its own: signatures, fleet time, private mail, receipts and order."""

import _tines

from . import checks, entropy
from .checks import ObserveError
from .events import Dropped, DropReason, NodeEvent
from .node import Node
from .stores import Store
from .transport import Transport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

if not hasattr(_tines, "start_keys"):
    raise ImportError("keys and the radio need tines built with TINES_OPTIONS=-DTINES_KEYS=1")

_OUTCOMES = ("pending", "delivered", "done", "cancelled", "expired")
_DROPPED, _OUTCOME, _WITHDRAWN = 4, 32, 33
_IMPOSTOR = 4
_URGENT, _REPLACE = 1, 2
_FIRST_KEYED_STATUS = 32
_MIN_SEED = 16


class TrustError(ValueError):
    """A key, a signature or a member is not good: unknown, removed, forged or damaged."""


class OutcomeChanged(NodeEvent):
    """There is word of mail that this node sent."""

    def __init__(self, id: bytes, to: bytes, outcome: str) -> None:
        self.id, self.to, self.outcome = id, to, outcome


class Withdrawn(NodeEvent):
    """Its sender has called back mail that `inbox` may have listed."""

    def __init__(self, id: bytes, sender: bytes) -> None:
        self.id, self.sender = id, sender


class Impostor(DropReason):
    """The frame's sender is no present robot."""


def thermal_noise() -> bytes:
    """A `seed` for a board with no generator. It varies, but its entropy has not been measured on a chip."""
    noise = entropy.from_noise()
    if not noise:
        raise ValueError("this chip's thermometer gives no noise, so take the seed from a generator")
    return noise


class KeyedNode(Node):
    """A full member of the fleet. `node_id` and `identity` are in tines_identity.py.

    `seed` is 16 or more truly random bytes, new at each start, and by default from `os.urandom`. The other
    options are those of `Node`.
    """

    _has_keys = True

    def __init__(
        self,
        node_id: bytes,
        identity: bytes,
        store: Store,
        transport: Transport,
        *,
        seed: bytes | None = None,
        **options: "Any",
    ) -> None:
        checks.data("identity", identity)
        checks.instance("store", store, Store)
        seed = entropy.from_generator() if seed is None else checks.data("seed", seed)
        if seed is None:
            raise ValueError(
                "keys need random numbers, and this board has no working os.urandom: "
                "pass seed=, from a generator of your own or from tines.keys.thermal_noise()"
            )
        if len(seed) < _MIN_SEED or min(seed) == max(seed):
            raise ValueError(f"the seed must be at least {_MIN_SEED} random bytes")
        if store._send_only:
            raise ValueError("a node with keys must store what it hears, so it cannot use durable=False")
        if options.get("sync") not in (None, True):
            raise ValueError("a node with keys needs sync")
        super().__init__(node_id, store.first_seq, store, transport, **options)
        _tines.start_keys(self._handle, identity, seed)

    def send(
        self,
        to: str | bytes,
        topic: bytes,
        payload: bytes,
        lifetime_ms: int,
        now: int,
        *,
        urgent: bool = False,
        replace: bool = False,
    ) -> bytes:
        """Send private mail to a member, by name or id, and return its id. It is durable on return."""
        return _tines.send(
            self._handle,
            self.member_id(to) if isinstance(to, str) else checks.an_id("the recipient", to),
            checks.data("topic", topic, 64),
            checks.data("payload", payload, 1024),
            checks.number("lifetime_ms", lifetime_ms, error=ObserveError),
            (_URGENT if urgent else 0) | (_REPLACE if replace else 0),
            checks.tick(now),
        )

    def outcome(self, id: bytes, now: int) -> str | None:
        """Of mail that was sent: pending, delivered, done, cancelled or expired. None if it is unknown."""
        found = _tines.outcome(self._handle, checks.an_id("id", id), checks.tick(now))
        return None if found is None else _OUTCOMES[found]

    def delete(self, topic: bytes, now: int) -> bytes:
        """Publish that a topic has no value any more, and return the id of that fact."""
        return _tines.delete(self._handle, checks.data("topic", topic, 64), checks.tick(now))

    def fleet_time(self, now: int) -> int:
        """In milliseconds: since 1970, if some robot has had a synchronised clock."""
        return _tines.fleet_time(self._handle, checks.tick(now))[0]

    def is_behind(self, now: int) -> bool:
        """Whether its fleet time may be behind, because nothing sure has told it how long it was off."""
        return _tines.fleet_time(self._handle, checks.tick(now))[1]

    def member_id(self, name: str) -> bytes:
        """The id of a present member, or `TrustError`."""
        checks.instance("name", name, str)
        return _tines.member_id(self._handle, name.encode())

    def member_name(self, id: bytes) -> str:
        """The name of a member, past or present, or `TrustError`."""
        return _tines.member_name(self._handle, checks.an_id("id", id))

    def next_poll(self, now: int) -> int | None:
        at = super().next_poll(now)
        if not self.transport._radio_handle:
            return at
        radio_at: int = now + self.transport._due_in_ms()  # type: ignore[attr-defined]
        return radio_at if at is None else min(at, radio_at)

    def _event(
        self, kind: int, id: bytes, peer: bytes, number: int, status: int, reason: int, detail: int
    ) -> NodeEvent:
        if kind == _OUTCOME:
            return OutcomeChanged(id, peer, _OUTCOMES[detail])
        if kind == _WITHDRAWN:
            return Withdrawn(id, peer)
        if kind == _DROPPED and reason == _IMPOSTOR:
            return Dropped(Impostor(), self._addr(number))
        return super()._event(kind, id, peer, number, status, reason, detail)

    def _error(self, status: int) -> Exception:
        if status >= _FIRST_KEYED_STATUS:
            return TrustError(_tines.status_text(status))
        return super()._error(status)
