"""Signing an observation, and checking that. A signature covers all of it but its age."""

from collections.abc import Callable

from tines.core.observation import Observation, SigAlgo, Signature, signed_part, with_signature
from tines.robot.identity.keys import Keys, verifies

BY_OBSERVER, VOUCHED = 1, 2
"""The versions of a signature."""

Verifier = Callable[[bytes, bytes, bytes], bool]
"""Takes what `verifies` does."""


def signed_bytes(obs: Observation, version: int, encoding: bytes | None = None) -> bytes:
    """What a signature of this version is made over. `encoding` saves encoding the observation again."""
    return bytes((version, SigAlgo.ED25519)) + signed_part(encoding or obs.to_bytes(), obs.sig)


def signed(obs: Observation, keys: Keys, version: int = BY_OBSERVER) -> Observation:
    """A copy with that signature in place of any other."""
    return with_signature(
        obs, Signature(version, int(SigAlgo.ED25519), keys.sign(signed_bytes(obs, version)))
    )


def is_signed_by(
    obs: Observation, public_key: bytes, encoding: bytes | None = None, verifier: Verifier = verifies
) -> bool:
    """Whether it bears that key's signature. Whether that key may sign it is for the roster to say."""
    sig = obs.sig
    if sig is None or sig.algo != SigAlgo.ED25519:
        return False
    return verifier(public_key, sig.bytes, signed_bytes(obs, sig.version, encoding))
