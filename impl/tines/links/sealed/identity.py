"""Who a peer is proved to be. Only this module makes a `Proof`, and no session begins without one.

A finished key exchange proves that the peer holds the fleet key, and is the running instance that its
greetings name. It does not say which robot that is: the node's id appears only inside frames.
"""

from collections.abc import Callable
from typing import NamedTuple

from tines.links.sealed import noise
from tines.links.sealed.envelope import Cipher, FleetKeys, Rejected, prologue


class Proof(NamedTuple):
    """Whatever `cipher` opens was sealed by the member that runs as `instance`."""

    instance: int
    cipher: Cipher


class Challenge(NamedTuple):
    """Our half of a key exchange, which only `instance` can finish."""

    instance: int
    initiator: noise.Initiator

    @property
    def message(self) -> bytes:
        """The body of the Open."""
        return self.initiator.message


class Authenticator:
    """Proves our `instance` to peers, and them to us. A message that proves nothing is `Rejected`."""

    def __init__(self, fleet: FleetKeys, instance: int, entropy: Callable[[int], bytes]) -> None:
        self._fleet, self._instance, self._entropy = fleet, instance, entropy

    def challenge(self, instance: int) -> Challenge:
        """Begin a key exchange with the peer that claims to be `instance`."""
        context, secret = prologue(self._instance, instance), self._entropy(noise.KEY_BYTES)
        return Challenge(instance, noise.Initiator(self._fleet.psk, context, secret))

    def respond(self, instance: int, message: bytes) -> tuple[bytes, Proof]:
        """The body of the Accept for an Open's `message`, and what that proves."""
        context, secret = prologue(instance, self._instance), self._entropy(noise.KEY_BYTES)
        try:
            reply, keys = noise.respond(self._fleet.psk, context, secret, message)
        except noise.HandshakeError:
            raise Rejected("stale") from None
        return reply, self._proof(instance, keys)

    def finish(self, challenge: Challenge, reply: bytes) -> Proof:
        """What an Accept's `reply` proves. After a false one, the true one is still taken."""
        try:
            keys = challenge.initiator.finish(reply)
        except noise.HandshakeError:
            raise Rejected("stale") from None
        return self._proof(challenge.instance, keys)

    def _proof(self, instance: int, keys: noise.Keys) -> Proof:
        return Proof(instance, Cipher(keys, self._fleet))
