"""Keys, ids and signatures: the first two sections of docs/identity.md."""

from hashlib import blake2s

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from .rules import varint
from .wire import Observation, option, sized

OWN, VOUCHED = 1, 2
ED25519 = 1
AUTHORITY = "$authority"
NEUTRAL = (1).to_bytes(32, "little")


def private_key(secret: bytes, use: str) -> bytes:
    """One of a robot's private keys. `use` is "sign", "link" or "mail"."""
    return blake2s(b"tines " + use.encode(), key=secret).digest()


def verifying_key(signing_key: bytes) -> bytes:
    """An Ed25519 public key."""
    return Ed25519PrivateKey.from_private_bytes(signing_key).public_key().public_bytes_raw()


def id_of(fleet: bytes, name: str) -> bytes:
    """The id of a member, or of `AUTHORITY`, in the fleet that has this id."""
    return blake2s(name.lower().encode(), key=fleet, person=b"tines id").digest()[:16]


def signed_bytes(observation: Observation, version: int) -> bytes:
    """What a signature covers."""
    return (
        bytes([version, ED25519])
        + observation.observer
        + varint(observation.seq)
        + option(observation.observed_at, varint)
        + sized(observation.topic)
        + sized(observation.payload)
        + option(observation.dest, lambda dest: dest.to + varint(dest.lifetime_ms))
    )


def sign(observation: Observation, signing_key: bytes, version: int = OWN) -> Observation:
    """The observation with this signature in place of any other."""
    signature = Ed25519PrivateKey.from_private_bytes(signing_key).sign(signed_bytes(observation, version))
    return observation._replace(sig=(version, ED25519, signature))


def is_signed_by(observation: Observation, public_key: bytes, version: int) -> bool:
    """Whether it has a right signature of this version by this key."""
    if observation.sig is None or observation.sig[:2] != (version, ED25519):
        return False
    return verifies(public_key, observation.sig[2], signed_bytes(observation, version))


def verifies(public_key: bytes, signature: bytes, text: bytes) -> bool:
    """Whether this is a right Ed25519 signature of the text."""
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, text)
    except InvalidSignature:
        return False
    return signature[:32] != NEUTRAL
