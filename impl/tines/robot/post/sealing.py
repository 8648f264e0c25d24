"""HPKE, from `cryptography`. It is loaded on first use, since a command that only reads has none for it."""

from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

from tines.core.codec import WireError
from tines.core.consts import ID_BYTES
from tines.core.envelope import Part, are_a_pair, envelope_of, info
from tines.core.observation import Observation
from tines.robot.post.letter import Letter, read_letter

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
    from cryptography.hazmat.primitives.hpke import Suite


def seal(public_key: bytes, bound_to: bytes, text: bytes) -> bytes:
    """It draws on the system's randomness, so a robot calls it only as `Machine.seal`."""
    return _suite().encrypt(text, _public_key(public_key), bound_to)


class Opener:
    """Opens what was sealed to one mail key."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def open(self, mail: Observation, tail: Observation | None = None) -> Letter | None:
        """The letter in a whole message, a manifest, or a head and its tail. None if it is unreadable."""
        if mail.dest is None or (envelope := envelope_of(mail)) is None:
            return None
        if tail is None and envelope.part == Part.WHOLE:
            sealed = envelope.rest
        elif tail is not None and are_a_pair(mail, tail) and (end := envelope_of(tail)):
            sealed = envelope.rest[ID_BYTES:] + end.rest
        elif tail is None and envelope.part == Part.FILE and (manifest := _sealed_in_manifest(mail)):
            sealed = manifest
        else:
            return None
        text = self.unseal(sealed, info(mail.observer, mail.dest.to, envelope.label))
        try:
            letter = None if text is None else read_letter(text)
        except WireError:
            return None
        return letter if letter and bool(letter.key) == (envelope.part == Part.FILE) else None

    def unseal(self, sealed: bytes, bound_to: bytes) -> bytes | None:
        """Undo `seal`, if it was to this key and nothing has been changed."""
        try:
            return _suite().decrypt(sealed, self._key, bound_to)
        except (_invalid_tag(), ValueError):
            return None

    @cached_property
    def _key(self) -> "X25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

        return X25519PrivateKey.from_private_bytes(self._secret)


def _sealed_in_manifest(mail: Observation) -> bytes | None:
    from tines.core.files.manifest import manifest_of

    return manifest.sealed if (manifest := manifest_of(mail)) else None


@cache
def _suite() -> "Suite":
    from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite

    return Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.CHACHA20_POLY1305)


@lru_cache(maxsize=64)
def _public_key(key: bytes) -> "X25519PublicKey":
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

    return X25519PublicKey.from_public_bytes(key)


def _invalid_tag() -> type[Exception]:
    from cryptography.exceptions import InvalidTag

    return InvalidTag
