"""The two Noise handshakes of docs/sealed.md, over 25519, ChaChaPoly and SHA256.

The state is a value, so a message that fails leaves its reader as it was. Either end takes the same
steps, and differs only in which private keys it has. One who has them all can follow from outside.
"""

import hmac
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from .hpke import public_key_of
from .rules import Malformed
from .wire import Reader

PATTERNS = {"NNpsk0": ["psk e", "e ee"], "IXpsk0": ["psk e s", "e ee se s es"]}


def mac(key: bytes, text: bytes) -> bytes:
    """HMAC-SHA-256."""
    return hmac.digest(key, text, "sha256")


def hkdf(chain: bytes, material: bytes) -> list[bytes]:
    """All three outputs of Noise's HKDF."""
    key, outputs = mac(chain, material), [b""]
    for count in 1, 2, 3:
        outputs.append(mac(key, outputs[-1] + bytes([count])))
    return outputs[1:]


def encrypt(key: bytes, number: int, associated: bytes, plaintext: bytes) -> bytes:
    """ChaCha20-Poly1305, with Noise's nonce."""
    return ChaCha20Poly1305(key).encrypt(bytes(4) + number.to_bytes(8, "little"), plaintext, associated)


def decrypt(key: bytes, number: int, associated: bytes, ciphertext: bytes) -> bytes:
    """The plaintext. Raises `Malformed` if it does not open."""
    try:
        return ChaCha20Poly1305(key).decrypt(bytes(4) + number.to_bytes(8, "little"), ciphertext, associated)
    except InvalidTag:
        raise Malformed from None


def exchange(one: bytes, other: bytes, secrets: Mapping[bytes, bytes]) -> bytes:
    """X25519 of two public keys. `secrets` has the private key of either."""
    ours, theirs = (one, other) if one in secrets else (other, one)
    try:
        return X25519PrivateKey.from_private_bytes(secrets[ours]).exchange(
            X25519PublicKey.from_public_bytes(theirs)
        )
    except ValueError:  # it is all zeros
        raise Malformed from None


def by_public_key(*private_keys: bytes) -> dict[bytes, bytes]:
    """These keys, as `secrets`."""
    return {public_key_of(key): key for key in private_keys if key}


class Handshake(NamedTuple):
    """A handshake after `turn` messages. `e` and `s` are the public keys so far, the initiator's first."""

    pattern: str
    psk: bytes
    h: bytes
    chain: bytes
    key: bytes = b""
    nonce: int = 0
    turn: int = 0
    e: tuple[bytes, ...] = ()
    s: tuple[bytes, ...] = ()

    def hashing(self, data: bytes) -> "Handshake":
        """MixHash."""
        return self._replace(h=sha256(self.h + data).digest())

    def keying(self, material: bytes) -> "Handshake":
        """MixKey."""
        chain, key, _ = hkdf(self.chain, material)
        return self._replace(chain=chain, key=key, nonce=0)

    def after(self, token: str, sent: bytes, meant: bytes, secrets: Mapping[bytes, bytes]) -> "Handshake":
        """The state after a token, which put `sent` in the message to say `meant`."""
        if token == "psk":
            chain, hashed, key = hkdf(self.chain, self.psk)
            return self.hashing(hashed)._replace(chain=chain, key=key, nonce=0)
        if token == "e":
            return self.hashing(sent).keying(sent)._replace(e=(*self.e, sent))
        if token == "s":
            return self.hashing(sent)._replace(nonce=self.nonce + 1, s=(*self.s, meant))
        if token == "payload":
            return self.hashing(sent)._replace(turn=self.turn + 1)
        keys = {"e": self.e, "s": self.s}
        return self.keying(exchange(keys[token[0]][0], keys[token[1]][1], secrets))

    def tokens(self) -> list[str]:
        """Those of the next message."""
        return [*PATTERNS[self.pattern][self.turn].split(), "payload"]

    def write(self, ephemeral: bytes, static: bytes, payload: bytes) -> tuple["Handshake", bytes]:
        """The next state and message, from the writer's private keys."""
        state, message = self, b""
        for token in self.tokens():
            meant = sent = public_key_of(ephemeral) if token == "e" else b""
            if token in ("s", "payload"):
                meant = public_key_of(static) if token == "s" else payload
                sent = encrypt(state.key, state.nonce, state.h, meant)
            state, message = state.after(token, sent, meant, by_public_key(ephemeral, static)), message + sent
        return state, message

    def read(self, message: bytes, secrets: Mapping[bytes, bytes]) -> tuple["Handshake", bytes]:
        """The next state, and the payload. Raises `Malformed` if the message fails."""
        state, reader = self, Reader(message)
        for token in self.tokens():
            meant = sent = reader.raw({"e": 32, "s": 48, "payload": len(reader.data)}.get(token, 0))
            if token in ("s", "payload"):
                meant = decrypt(state.key, state.nonce, state.h, sent)
            state = state.after(token, sent, meant, secrets)
        return state, meant

    def split(self) -> list[bytes]:
        """The keys with which the initiator and the responder send."""
        return hkdf(self.chain, b"")[:2]


def begin(named: bool, fleet_key: bytes, prologue: bytes) -> Handshake:
    """The state before the first message."""
    pattern = "IXpsk0" if named else "NNpsk0"
    name = sha256(f"Noise_{pattern}_25519_ChaChaPoly_SHA256".encode()).digest()
    return Handshake(pattern, mac(fleet_key, b"tines psk"), name, name).hashing(prologue)
