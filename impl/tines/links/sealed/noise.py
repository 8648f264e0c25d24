"""The two messages of Noise_NNpsk0_25519_ChaChaPoly_SHA256, with empty payloads."""

from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256, Hash
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

PROTOCOL = b"Noise_NNpsk0_25519_ChaChaPoly_SHA256"
KEY_BYTES = 32
MESSAGE_BYTES = KEY_BYTES + 16

_FIRST_NONCE = bytes(12)


class HandshakeError(Exception):
    """The message does not belong to this handshake."""


@dataclass(frozen=True, slots=True, repr=False)
class Keys:
    """What a finished handshake leaves to one side."""

    send: bytes
    receive: bytes
    handshake_hash: bytes


def _sha256(data: bytes) -> bytes:
    digest = Hash(SHA256())
    digest.update(data)
    return digest.finalize()


@dataclass(frozen=True, slots=True, repr=False)
class _Symmetric:
    """Noise's SymmetricState. It is immutable, so a message that fails leaves no trace."""

    chaining_key: bytes
    hash: bytes
    key: bytes = b""

    @classmethod
    def start(cls, psk: bytes, prologue: bytes) -> "_Symmetric":
        name = _sha256(PROTOCOL)
        state = cls(name, name).mix_hash(prologue)
        chaining_key, extra, key = state.derive(psk)
        return cls(chaining_key, state.hash, key).mix_hash(extra)

    def derive(self, material: bytes) -> tuple[bytes, bytes, bytes]:
        output = HKDF(SHA256(), 96, salt=self.chaining_key, info=b"").derive(material)
        return output[:32], output[32:64], output[64:]

    def mix_hash(self, data: bytes) -> "_Symmetric":
        return _Symmetric(self.chaining_key, _sha256(self.hash + data), self.key)

    def mix_key(self, material: bytes) -> "_Symmetric":
        chaining_key, key, _ = self.derive(material)
        return _Symmetric(chaining_key, self.hash, key)

    def mix_ephemeral(self, public: bytes) -> "_Symmetric":
        return self.mix_hash(public).mix_key(public)

    def mix_exchange(self, private: X25519PrivateKey, public: bytes) -> "_Symmetric":
        try:
            return self.mix_key(private.exchange(X25519PublicKey.from_public_bytes(public)))
        except ValueError as error:
            raise HandshakeError from error

    def write_tag(self) -> tuple["_Symmetric", bytes]:
        tag = ChaCha20Poly1305(self.key).encrypt(_FIRST_NONCE, b"", self.hash)
        return self.mix_hash(tag), tag

    def read_tag(self, tag: bytes) -> "_Symmetric":
        try:
            ChaCha20Poly1305(self.key).decrypt(_FIRST_NONCE, tag, self.hash)
        except InvalidTag as error:
            raise HandshakeError from error
        return self.mix_hash(tag)


class Initiator:
    """Writes `message` (psk, e) and reads the reply (e, ee). `secret` is 32 fresh random bytes."""

    def __init__(self, psk: bytes, prologue: bytes, secret: bytes) -> None:
        self._private = X25519PrivateKey.from_private_bytes(secret)
        public = self._private.public_key().public_bytes_raw()
        self._state, tag = _Symmetric.start(psk, prologue).mix_ephemeral(public).write_tag()
        self.message = public + tag

    def finish(self, reply: bytes) -> Keys:
        """The keys, or `HandshakeError`, after which the true reply is still accepted."""
        theirs, tag = reply[:KEY_BYTES], reply[KEY_BYTES:]
        state = self._state.mix_ephemeral(theirs).mix_exchange(self._private, theirs).read_tag(tag)
        send, receive, _ = state.derive(b"")
        return Keys(send, receive, state.hash)


def respond(psk: bytes, prologue: bytes, secret: bytes, message: bytes) -> tuple[bytes, Keys]:
    """The reply to an initiator's `message`, and the keys; or `HandshakeError`."""
    theirs, tag = message[:KEY_BYTES], message[KEY_BYTES:]
    state = _Symmetric.start(psk, prologue).mix_ephemeral(theirs).read_tag(tag)
    private = X25519PrivateKey.from_private_bytes(secret)
    public = private.public_key().public_bytes_raw()
    state, tag = state.mix_ephemeral(public).mix_exchange(private, theirs).write_tag()
    receive, send, _ = state.derive(b"")
    return public + tag, Keys(send, receive, state.hash)
