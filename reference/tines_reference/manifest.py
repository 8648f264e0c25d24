"""The message that stands for a file: "The manifest" in docs/blocks.md."""

from typing import NamedTuple

from . import blocks, hpke
from .envelope import MANIFEST, TOPIC, Envelope, Follows, Label, info, read_envelope
from .rules import varint
from .wire import MAX_TOPIC, Dest, Observation, Reader, option, require, sized

KIND, MAX_NAME = 1, 255


class Manifest(NamedTuple):
    """What carriers can read."""

    label: Label
    size: int
    root: bytes
    sealed: bytes

    @property
    def file(self) -> bytes:
        """What frames call its blocks."""
        return blocks.name_of(self.size, self.root)

    def encode(self) -> bytes:
        """The payload of its observation."""
        return Envelope(MANIFEST, self.label, varint(self.size) + self.root + self.sealed).encode()


class FileLetter(NamedTuple):
    """What only the recipient can read."""

    flags: int
    follows: Follows | None
    topic: bytes
    name: bytes
    key: bytes

    def encode(self) -> bytes:
        """Its bytes, with their padding."""
        follows = option(self.follows, lambda it: it.stream + varint(it.number) + varint(it.life_ms))
        text = bytes([KIND, self.flags]) + follows + sized(self.topic) + sized(self.name) + self.key
        return text + bytes(-len(text) % 16)


def write(
    observer: bytes,
    seq: int,
    dest: Dest,
    label: Label,
    letter: FileLetter,
    content: bytes,
    mail_key: bytes,
    ikm: bytes,
) -> tuple[Observation, list[bytes]]:
    """A file's manifest, sealed to `mail_key` and not yet signed, and its blocks."""
    tree = blocks.tree(blocks.crypt(letter.key, content))
    sealed = hpke.seal(mail_key, info(observer, dest.to, label), letter.encode(), ikm)
    manifest = Manifest(label, len(content), blocks.root_of(tree), sealed)
    return Observation(observer, seq, 0, None, TOPIC, manifest.encode(), dest), tree


def read_manifest(mail: Observation) -> Manifest:
    """Raises `Malformed` for whatever is no manifest."""
    part, label, rest = read_envelope(mail)
    require(part == MANIFEST)
    reader = Reader(rest)
    size, root = reader.number(0, blocks.MAX_SIZE), reader.raw(blocks.HASH)
    require(size > 0 or root == blocks.root_of([]))
    return Manifest(label, size, root, reader.data)


def read_letter(text: bytes) -> FileLetter:
    """The letter that is encoded and padded as exactly these bytes."""
    r = Reader(text)
    require(r.u8() == KIND)
    flags, follows = r.u8(), r.option(lambda: Follows(r.raw(8), r.number(), r.number()))
    letter = FileLetter(flags, follows, r.sized(0, MAX_TOPIC), r.sized(0, MAX_NAME), r.raw(32))
    require(letter.encode() == text)
    return letter


def read(mail_key: bytes, mail: Observation) -> FileLetter:
    """Open a manifest. Raises `Malformed` if it is unreadable."""
    manifest = read_manifest(mail)
    assert mail.dest
    return read_letter(
        hpke.unseal(mail_key, info(mail.observer, mail.dest.to, manifest.label), manifest.sealed)
    )
