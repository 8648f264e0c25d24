"""What the fleet's authority says of its members. Each record is also a fact, with one id everywhere."""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

from tines.core.ages import U32_MAX
from tines.core.backports import Self
from tines.core.codec import Reader, WireError, sized, varint
from tines.core.observation import NodeId, Observation, SigAlgo, Signature
from tines.robot.identity.keys import KEY_BYTES, SIGNATURE_BYTES, Keys, PublicKeys
from tines.robot.identity.signatures import BY_OBSERVER, signed_bytes
from tines.robot.protocol import RESERVED

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,31}")
TOPICS = RESERVED + b"roster/"
_FORMAT = 1
_LONGEST_NAME = 32


class Kind(IntEnum):
    ROBOT = 1
    BOARD = 2
    REMOVAL = 3
    HEIR = 4
    END = 5


@dataclass(frozen=True, slots=True)
class Record:
    """Reading one does not check its signature."""

    kind: Kind
    serial: int
    name: str = ""
    keys: PublicKeys | None = None
    """A robot's."""
    keeper: str = ""
    """A board's."""
    is_early: bool = False
    """Of a removal: the member left before the fleet had an authority."""
    signature: bytes = bytes(SIGNATURE_BYTES)

    @property
    def topic(self) -> bytes:
        """That of its fact."""
        return TOPICS + b"%d/%s" % (self.kind, self.name.lower().encode())

    @property
    def payload(self) -> bytes:
        """That of its fact."""
        head = bytes((_FORMAT, self.kind)) + varint(self.serial) + sized(self.name.encode())
        if self.kind is Kind.BOARD:
            return head + sized(self.keeper.encode())
        return head + (bytes((self.is_early,)) if self.kind is Kind.REMOVAL else b"".join(self.keys or ()))

    @property
    def ends_upgrade(self) -> bool:
        """A removal does too, or the removed robot could go on as one from 1.0."""
        return self.kind is Kind.END or (self.kind is Kind.REMOVAL and not self.is_early)

    @property
    def is_keyed_board(self) -> bool:
        """Whether it is the Robot record of a microcontroller, which has no files and no reports."""
        return self.keys is not None and self.keys.are_of_a_board

    def fact(self, authority: NodeId) -> Observation:
        """The form in which it spreads."""
        sig = Signature(BY_OBSERVER, int(SigAlgo.ED25519), self.signature)
        return Observation(authority, self.serial, 0, None, self.topic, self.payload, None, sig)

    def signed(self, authority: NodeId, keys: Keys) -> Self:
        """A copy that bears the authority's signature."""
        return replace(self, signature=keys.sign(signed_bytes(self.fact(authority), BY_OBSERVER)))

    def to_bytes(self) -> bytes:
        """The form in which an invite or a handshake carries it."""
        return self.payload + self.signature

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Undo `to_bytes`, or raise `WireError`."""
        reader = Reader(data)
        record = cls.read(reader)
        reader.finish()
        return record

    @classmethod
    def read(cls, reader: Reader) -> Self:
        """The same, where more may follow."""
        if reader.byte() != _FORMAT or not Kind.ROBOT <= (number := reader.byte()) <= Kind.END:
            raise WireError("a record is of an unknown format or kind")
        kind, serial = Kind(number), reader.number(U32_MAX)
        name = reader.sized(0).decode() if kind is Kind.END else read_name(reader)
        keys = PublicKeys(*(reader.raw(KEY_BYTES) for _ in range(3))) if kind is Kind.ROBOT else None
        keeper = read_name(reader) if kind is Kind.BOARD else ""
        is_early = kind is Kind.REMOVAL and reader.present()
        return cls(kind, serial, name, keys, keeper, is_early, reader.raw(SIGNATURE_BYTES))

    @classmethod
    def in_fact(cls, fact: Observation) -> Self | None:
        """The record that a signed fact of the authority's is, if it is one."""
        try:
            record = cls.from_bytes(fact.payload + (fact.sig.bytes if fact.sig else b""))
        except WireError:
            return None
        return record if record.fact(fact.observer) == fact.with_age(0) else None


def read_name(reader: Reader) -> str:
    """A member's name, or `WireError`."""
    name = reader.sized(_LONGEST_NAME).decode("latin-1")
    if not NAME.fullmatch(name):
        raise WireError("a record has no proper name")
    return name
