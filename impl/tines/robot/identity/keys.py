"""A robot's keys, which all follow from one secret.

Ed25519 is libsodium's, which checks a signature in three fifths of the time that OpenSSL takes. It is loaded
on first use, since a command that only reads has none for it.
"""

from functools import cache, cached_property
from types import ModuleType
from typing import NamedTuple

from tines.core.hashing import blake2s

KEY_BYTES = 32
SIGNATURE_BYTES = 64
_BOARD_BIT = 0x80


class PublicKeys(NamedTuple):
    """What a robot's record says of it."""

    sign: bytes
    link: bytes
    mail: bytes

    @property
    def are_of_a_board(self) -> bool:
        """The top bit of the link key says so. X25519 ignores it, and a handshake carries it."""
        return self.link[-1] >= _BOARD_BIT

    def of_a_board(self) -> "PublicKeys":
        """The same keys, as a board's record gives them."""
        return self._replace(link=self.link[:-1] + bytes((self.link[-1] | _BOARD_BIT,)))


class Keys:
    """The authority has these too, and only signs."""

    def __init__(self, secret: bytes) -> None:
        self._sign_seed, self.link_secret, self.mail_secret = (
            blake2s(b"tines " + use, key=secret).digest() for use in (b"sign", b"link", b"mail")
        )

    @cached_property
    def public(self) -> PublicKeys:
        """The three public keys."""
        link, mail = map(_sodium().crypto_scalarmult_base, (self.link_secret, self.mail_secret))
        return PublicKeys(self._signing_pair[0], link, mail)

    def sign(self, message: bytes) -> bytes:
        """The signature."""
        return bytes(_sodium().crypto_sign(message, self._signing_pair[1])[:SIGNATURE_BYTES])

    @cached_property
    def _signing_pair(self) -> tuple[bytes, bytes]:
        pair: tuple[bytes, bytes] = _sodium().crypto_sign_seed_keypair(self._sign_seed)
        return pair


def verifies(public_key: bytes, signature: bytes, message: bytes) -> bool:
    """Whether that key's owner signed this message. The key and the signature must have their lengths."""
    sodium = _sodium()
    try:
        sodium.crypto_sign_open(signature + message, public_key)
    except _bad_signature():
        return False
    return True


@cache
def _sodium() -> ModuleType:
    from nacl import bindings

    return bindings


def _bad_signature() -> type[Exception]:
    from nacl.exceptions import BadSignatureError

    return BadSignatureError
