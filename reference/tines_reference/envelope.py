"""Private mail: a letter, sealed to its recipient, in one envelope or in a head and a tail."""

from typing import NamedTuple

from . import hpke
from .rules import Malformed, varint
from .wire import MAX_PAYLOAD, MAX_TOPIC, MAX_U32, Dest, Observation, Reader, option, require, sized

TOPIC = b"$tines/m"
WHOLE, HEAD, TAIL, MANIFEST = 0, 1, 2, 5


class Label(NamedTuple):
    """What carriers can read."""

    flags: int
    stream: bytes
    number: int
    key: int

    def encode(self) -> bytes:
        """Its bytes."""
        return bytes([self.flags]) + self.stream + varint(self.number) + varint(self.key)


class Follows(NamedTuple):
    """The message before this one on its topic."""

    stream: bytes
    number: int
    life_ms: int


class Letter(NamedTuple):
    """What only the recipient can read. Its kind is 0, a value."""

    flags: int
    follows: Follows | None
    topic: bytes
    value: bytes

    def encode(self) -> bytes:
        """Its bytes, with their padding."""
        follows = option(self.follows, lambda it: it.stream + varint(it.number) + varint(it.life_ms))
        text = bytes([0, self.flags]) + follows + sized(self.topic) + sized(self.value)
        return text + bytes(-len(text) % 16)


class Envelope(NamedTuple):
    """The payload of one observation."""

    part: int
    label: Label
    rest: bytes

    def encode(self) -> bytes:
        """Its bytes."""
        return bytes([1, self.part]) + self.label.encode() + self.rest


def info(observer: bytes, to: bytes, label: Label) -> bytes:
    """What a sealed letter is bound to."""
    return b"tines\1" + observer + to + label.encode()


def write(
    observer: bytes,
    seq: int,
    observed_at: int | None,
    dest: Dest,
    label: Label,
    letter: Letter,
    key: bytes,
    ikm: bytes,
) -> list[Observation]:
    """The letter, sealed to `key` and not yet signed: a whole one, or a tail and then its head."""

    def mail(seq: int, part: int, rest: bytes) -> Observation:
        return Observation(observer, seq, 0, observed_at, TOPIC, Envelope(part, label, rest).encode(), dest)

    sealed = hpke.seal(key, info(observer, dest.to, label), letter.encode(), ikm)
    room = MAX_PAYLOAD - len(Envelope(WHOLE, label, b"").encode())
    if len(sealed) <= room:
        return [mail(seq, WHOLE, sealed)]
    tail = mail(seq, TAIL, sealed[room - 16 :])
    return [tail, mail(seq + 1, HEAD, tail.id + sealed[: room - 16])]


def is_envelope(observation: Observation) -> bool:
    """Whatever its payload, and whether or not it is signed."""
    return observation.dest is not None and observation.topic == TOPIC


def read_envelope(observation: Observation) -> Envelope:
    """As much as a carrier can read, whatever the part."""
    reader = Reader(observation.payload)
    require(is_envelope(observation) and reader.u8() == 1)
    part = reader.u8()
    label = Label(reader.u8(), reader.raw(8), reader.number(), reader.number(0, MAX_U32))
    return Envelope(part, label, reader.data)


def read_letter(text: bytes) -> Letter:
    """The letter that is encoded and padded as exactly these bytes."""
    reader = Reader(text)
    require(reader.u8() == 0)
    flags, follows = (
        reader.u8(),
        reader.option(lambda: Follows(reader.raw(8), reader.number(), reader.number())),
    )
    letter = Letter(flags, follows, reader.sized(0, MAX_TOPIC), reader.sized(0, MAX_PAYLOAD))
    require(letter.encode() == text)
    return letter


def read(mail_key: bytes, mail: Observation, tail: Observation | None = None) -> tuple[Label, Letter]:
    """Open a whole message, or a head with its tail. Raises `Malformed` if that is unreadable."""
    if mail.dest is None:
        raise Malformed
    part, label, sealed = read_envelope(mail)
    require(part == (HEAD if tail else WHOLE))
    if tail:
        end = read_envelope(tail)
        require(sealed[:16] == tail.id)
        require((tail.observer, tail.dest, end.part, end.label) == (mail.observer, mail.dest, TAIL, label))
        sealed = sealed[16:] + end.rest
    return label, read_letter(hpke.unseal(mail_key, info(mail.observer, mail.dest.to, label), sealed))
