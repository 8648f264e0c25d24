"""Facts and mail: their fields, identity and encoding."""

import re
from dataclasses import dataclass, field, fields, make_dataclass, replace
from enum import IntEnum
from struct import Struct
from typing import TypeAlias

from .ages import U64_MAX, age_at, is_expired
from .backports import Self
from .codec import Reader, WireError, optional, sized, varint
from .consts import ID_BYTES, MAX_PAYLOAD, MAX_SIG, MAX_TOPIC
from .hashing import blake2s
from .stamps import marks_tombstone, stamp_in

NodeId: TypeAlias = bytes
"""A node's identity: 16 bytes."""
ObservationId: TypeAlias = bytes
"""An observation's content hash: 16 bytes."""
Tick: TypeAlias = int
"""The caller's monotonic time, in milliseconds."""
Topic: TypeAlias = bytes
"""What an observation is about: at most `MAX_TOPIC` bytes."""
Payload: TypeAlias = bytes
"""What an observation says: at most `MAX_PAYLOAD` bytes."""

_ED25519_BYTES = 64
_ID_HEAD = Struct("<16sQH")
_SEQ_AND_AGE = re.compile(rb"[\x80-\xff]*[\x00-\x7f](?P<age>[\x80-\xff]*[\x00-\x7f])")


class ObserveError(ValueError):
    """A value does not fit an observation. Nothing is ever cut to fit."""


def check_id(name: str, value: bytes) -> None:
    if not isinstance(value, bytes) or len(value) != ID_BYTES:
        raise ObserveError(f"{name} must be {ID_BYTES} bytes, not {value!r}")


def check_u64(name: str, value: int) -> None:
    if not isinstance(value, int) or not 0 <= value <= U64_MAX:
        raise ObserveError(f"{name} must be a whole number from 0 to 2**64 - 1, not {value!r}")


def _check_bytes(name: str, value: bytes, most: int) -> None:
    if not isinstance(value, bytes):
        raise TypeError(f"the {name} must be bytes, not {type(value).__name__}")
    if len(value) > most:
        raise ObserveError(f"the {name} is {len(value)} bytes and the limit is {most}")


class SigAlgo(IntEnum):
    """The signature algorithms that have a number. Other numbers, except 0, are carried untouched."""

    ED25519 = 1
    """Always 64 bytes."""


@dataclass(frozen=True, slots=True)
class Signature:
    """The service makes and checks these. A node of the library only stores them and passes them on.

    A signature covers its own `version` and `algo`, so that it cannot be relabelled as a weaker
    kind, and every field of the observation but `age_ms`, which each relay changes.
    """

    version: int
    """The signature's format, from 1 to 255."""
    algo: int
    """A `SigAlgo`, or an unknown number up to 255."""
    bytes: bytes
    """At most `MAX_SIG` bytes."""

    def __post_init__(self) -> None:
        _check_bytes("signature", self.bytes, MAX_SIG)
        if not (0 < self.version < 256 and 0 < self.algo < 256):
            raise ObserveError("a signature's version and algo must be from 1 to 255")
        if self.algo == SigAlgo.ED25519 and len(self.bytes) != _ED25519_BYTES:
            raise ObserveError(f"an Ed25519 signature must be {_ED25519_BYTES} bytes")


@dataclass(frozen=True, slots=True)
class Dest:
    """What makes an observation mail."""

    to: NodeId
    """The recipient."""
    lifetime_ms: int
    """The mail is expired once its age is above this."""

    def __post_init__(self) -> None:
        check_id("the recipient", self.to)
        check_u64("lifetime_ms", self.lifetime_ms)


@dataclass(frozen=True, slots=True)
class Observation:
    """A fact, which spreads to everyone, or mail, which carriers take to one recipient."""

    observer: NodeId
    """The node that made it."""
    seq: int
    """`epoch << 32 | counter`; an observer never repeats one."""
    age_ms: int
    """A lower bound on the time since it was made."""
    observed_at: int | None
    """The observer's own clock, if it gave one. The service puts a `stamp` here."""
    topic: Topic
    """What it is about."""
    payload: Payload
    """What it says."""
    dest: Dest | None = None
    """The recipient and lifetime of mail; None for a fact."""
    sig: Signature | None = None
    """A node of the library carries it untouched, and never checks it."""
    id: ObservationId = field(init=False, compare=False)
    """A hash of the observer, seq, topic, payload and recipient."""

    def __post_init__(self) -> None:
        check_id("the observer", self.observer)
        check_u64("seq", self.seq)
        check_u64("age_ms", self.age_ms)
        if self.observed_at is not None:
            check_u64("observed_at", self.observed_at)
        _check_bytes("topic", self.topic, MAX_TOPIC)
        _check_bytes("payload", self.payload, MAX_PAYLOAD)
        object.__setattr__(self, "id", _id_of(self.observer, self.seq, self.topic, self.payload, self.dest))

    @classmethod
    def broadcast(cls, observer: NodeId, seq: int, topic: Topic, payload: Payload) -> Self:
        """A new fact. Applications call `Node.observe` instead."""
        return cls(observer, seq, 0, None, topic, payload)

    @classmethod
    def addressed(
        cls, observer: NodeId, seq: int, topic: Topic, payload: Payload, to: NodeId, lifetime_ms: int
    ) -> Self:
        """New mail. Applications call `Node.observe_to` instead."""
        return cls(observer, seq, 0, None, topic, payload, Dest(to, lifetime_ms))

    def with_observed_at(self, observed_at: int) -> Self:
        """A copy that carries the observer's own clock."""
        return replace(self, observed_at=observed_at)

    def with_age(self, age_ms: int) -> Self:
        """A copy of another age, as a store returns it."""
        head = self.observer, self.seq, age_ms, self.observed_at, self.topic, self.payload
        if type(self) is not Observation:
            return type(self)(*head, self.dest, self.sig)
        check_u64("age_ms", age_ms)
        copy: Self = _Unchecked(*head, self.dest, self.sig, self.id)
        object.__setattr__(copy, "__class__", Observation)
        return copy

    def older_by(self, ms: int) -> Self:
        """The same, when so much more time has passed."""
        return self.with_age(age_at(-self.age_ms, ms)) if ms else self

    @property
    def expired(self) -> bool:
        """Whether this is mail whose age is above its lifetime."""
        return self.dest is not None and is_expired(self.age_ms, self.dest.lifetime_ms)

    @property
    def stamp(self) -> int | None:
        """A fact's place in the fleet's order, if it has one: the higher, the newer."""
        return stamp_in(self.observed_at) if self.dest is None else None

    @property
    def is_tombstone(self) -> bool:
        """Whether this is a fact which says that its topic was deleted."""
        return self.dest is None and marks_tombstone(self.observed_at)

    def to_bytes(self) -> bytes:
        """The wire encoding, which a store may also use."""
        dest, sig = self.dest, self.sig
        return b"".join(
            (
                self.observer,
                varint(self.seq),
                varint(self.age_ms),
                optional(self.observed_at),
                sized(self.topic),
                sized(self.payload),
                b"\0" if dest is None else b"\1" + dest.to + varint(dest.lifetime_ms),
                b"\0" if sig is None else bytes((1, sig.version, sig.algo)) + sized(sig.bytes),
            )
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Observation":
        """Decode what `to_bytes` gave, or raise `WireError`."""
        reader = Reader(bytes(data))
        obs = read_observation(reader, reader.raw(ID_BYTES))
        reader.finish()
        return obs


# Reading has checked every field. Checking them again, and setting each past the frozen class's guard, would
# cost as much once more. So what is read is built as this plain twin, and then given its real class.
_Unchecked = make_dataclass("_Unchecked", [field.name for field in fields(Observation)], slots=True)


def read_observation(reader: Reader, observer: NodeId, age_ms: int | None = None) -> Observation:
    """The fields that follow `observer`. A store gives today's `age_ms`, to save making it twice."""
    seq, sent_age_ms, observed_at = reader.seq(), reader.number(), reader.optional()
    topic, payload = reader.sized(MAX_TOPIC), reader.sized(MAX_PAYLOAD)
    dest = Dest(reader.raw(ID_BYTES), reader.number()) if reader.present() else None
    try:
        sig = Signature(reader.byte(), reader.byte(), reader.sized(MAX_SIG)) if reader.present() else None
    except ObserveError as error:
        raise WireError(str(error)) from None
    age_ms = sent_age_ms if age_ms is None else age_ms
    id = _id_of(observer, seq, topic, payload, dest)
    obs: Observation = _Unchecked(observer, seq, age_ms, observed_at, topic, payload, dest, sig, id)
    object.__setattr__(obs, "__class__", Observation)
    return obs


def with_content(obs: Observation, topic: Topic, payload: Payload) -> Observation:
    """A copy that says something else under the same id and signature. It is to be shown, and never sent."""
    return _copy_with(obs, topic, payload, obs.sig)


def with_signature(obs: Observation, sig: Signature) -> Observation:
    """`replace` would check and hash it all again."""
    return _copy_with(obs, obs.topic, obs.payload, sig)


def _copy_with(obs: Observation, topic: Topic, payload: Payload, sig: Signature | None) -> Observation:
    head = obs.observer, obs.seq, obs.age_ms, obs.observed_at
    copy: Observation = _Unchecked(*head, topic, payload, obs.dest, sig, obs.id)
    object.__setattr__(copy, "__class__", Observation)
    return copy


def encoding_with_age(encoding: bytes, age_ms: int) -> bytes:
    """`from_bytes(encoding).with_age(age_ms).to_bytes()`, for an encoding that is known to be sound."""
    start, end = _span_of_age(encoding)
    return encoding[:start] + varint(age_ms) + encoding[end:]


def age_in(encoding: bytes) -> int:
    """`from_bytes(encoding).age_ms`, for an encoding that is known to be sound."""
    return Reader(encoding[slice(*_span_of_age(encoding))]).number()


def signed_part(encoding: bytes, sig: Signature | None) -> bytes:
    """A sound encoding without its age, and without the option that holds `sig`."""
    start, end = _span_of_age(encoding)
    return encoding[:start] + encoding[end : -1 if sig is None else -4 - len(sig.bytes)]


def _span_of_age(encoding: bytes) -> tuple[int, int]:
    head = _SEQ_AND_AGE.match(encoding, ID_BYTES)
    if head is None:
        raise WireError("the bytes end too soon")
    return head.span("age")


def _id_of(observer: NodeId, seq: int, topic: Topic, payload: Payload, dest: Dest | None) -> ObservationId:
    marker = b"\0" if dest is None else b"\1" + dest.to
    head = _ID_HEAD.pack(observer, seq, len(topic))
    content = b"".join((head, topic, len(payload).to_bytes(2, "little"), payload, marker))
    return blake2s(content).digest()[:ID_BYTES]
