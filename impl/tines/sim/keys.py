"""A simulated fleet's keys. Its robots sign, check, seal and open all that real ones do, with stand-ins.

Ed25519 and HPKE would take most of a run. The stand-ins have their sizes, and fail on any changed byte or
wrong key. They keep no secret, and only this package may import them.
"""

from dataclasses import replace
from hashlib import blake2b
from random import Random

from ..robot.identity.authority import Authority
from ..robot.identity.keys import KEY_BYTES, SIGNATURE_BYTES, Keys
from ..robot.invite import Fleet, Invite
from ..robot.post.sealing import Opener
from .machine import SimulatedMachine

_TAG_BYTES = 16


def invites(count: int, random: Random) -> list[Invite]:
    """Those of a new fleet. Each has every record, so that none has to spread or be checked."""
    names = [f"node{n}" for n in range(count)]  # A trace's own may be ones that a fleet does not allow.
    founded = Fleet.found("simulated", names, random.randbytes)
    authority = Authority.over(founded, random.randbytes, {}, is_new=True)
    fleet = replace(authority.fleet, settled=authority.serial)
    return [Invite(name, fleet, authority.secrets[name]) for name in names]


class StandInMachine(SimulatedMachine):
    """Each signature and tag is a hash under the public key."""

    def seal(self, public_key: bytes, bound_to: bytes, text: bytes) -> bytes:
        sealed = self._random.randbytes(KEY_BYTES) + text
        return sealed + _hash(public_key, bound_to + sealed, _TAG_BYTES)

    def opener(self, own: Keys) -> Opener:
        return _Opener(own.public.mail)

    def keys_of(self, secret: bytes) -> Keys:
        return _Keys(secret)

    def verifies(self, public_key: bytes, signature: bytes, message: bytes) -> bool:
        return signature == _hash(public_key, message, SIGNATURE_BYTES)


class _Keys(Keys):
    def sign(self, message: bytes) -> bytes:
        return _hash(self.public.sign, message, SIGNATURE_BYTES)


class _Opener(Opener):
    def unseal(self, sealed: bytes, bound_to: bytes) -> bytes | None:
        body, tag = sealed[:-_TAG_BYTES], sealed[-_TAG_BYTES:]
        return body[KEY_BYTES:] if tag == _hash(self._secret, bound_to + body, _TAG_BYTES) else None


def _hash(key: bytes, text: bytes, size: int) -> bytes:
    return blake2b(text, key=key, digest_size=size).digest()
