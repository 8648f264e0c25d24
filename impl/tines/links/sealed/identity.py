"""Who a peer is proved to be. Only this module makes a `Proof`, and no session begins without one.

Any key exchange proves that the peer holds the fleet key, and is the running instance that its greetings
name. A named one also proves that it holds a link key, and the gate says whose that is.
"""

from collections.abc import Callable
from typing import NamedTuple

from tines.links.sealed import noise
from tines.links.sealed.envelope import NAMED_OPEN, OPEN, Cipher, FleetKeys, Rejected, prologue
from tines.links.sealed.gate import Gate, Introduced


class Refused(Rejected):
    """The gate will not have the robot that a greeting introduces."""


class Proof(NamedTuple):
    """Whatever `cipher` opens was sealed by the member that runs as `instance`."""

    instance: int
    cipher: Cipher
    who: Introduced | None  # None if it is anonymous.


class Challenge(NamedTuple):
    """Our half of a key exchange, which only `instance` can finish."""

    instance: int
    initiator: noise.Initiator
    is_named: bool

    @property
    def kind(self) -> int:
        """That of the Open."""
        return NAMED_OPEN if self.is_named else OPEN

    @property
    def message(self) -> bytes:
        """The body of the Open."""
        return self.initiator.message


class KeyExchange:
    """Proves our `instance` to peers, and them to us. A message that proves nothing is `Rejected`.

    Only with a gate can a handshake be named. `bind` gives the prologue for an initiator and a responder.
    """

    def __init__(
        self,
        psk: bytes,
        instance: int,
        entropy: Callable[[int], bytes],
        gate: Gate | None,
        bind: Callable[[int, int], bytes],
    ) -> None:
        self._psk, self._instance, self._entropy, self._gate, self._bind = psk, instance, entropy, gate, bind
        self._static = noise.KeyPair(gate.secret) if gate else None

    def challenge(self, instance: int, is_named: bool) -> Challenge:
        """Begin a key exchange with the peer that claims to be `instance`."""
        context, secret = self._bind(self._instance, instance), self._entropy(noise.KEY_BYTES)
        static, introduction = self._static if is_named else None, self._introduce(is_named)
        return Challenge(
            instance, noise.Initiator(self._psk, context, secret, static, introduction), is_named
        )

    def accept(
        self, instance: int, message: bytes, is_named: bool
    ) -> tuple[bytes, noise.Keys, Introduced | None]:
        """The body of the Accept for an Open's `message`, the keys, and whose they are. Refusing is cheap."""
        context, secret = self._bind(instance, self._instance), self._entropy(noise.KEY_BYTES)
        try:
            responder = noise.Responder(self._psk, context, message, self._static if is_named else None)
            who = self._judge(responder.heard, is_named)
            return *responder.reply(secret, self._introduce(is_named)), who
        except noise.HandshakeError:
            raise Rejected("stale") from None

    def read_accept(self, challenge: Challenge, reply: bytes) -> tuple[noise.Keys, Introduced | None]:
        """The keys that an Accept's `reply` gives, and whose. After a false one, the true one is taken."""
        try:
            heard, keys = challenge.initiator.finish(reply)
        except noise.HandshakeError:
            raise Rejected("stale") from None
        return keys, self._judge(heard, challenge.is_named)

    def objection(self, who: Introduced | None) -> str | None:
        """The cause for which a peer that was let in would now be refused."""
        if who:
            return who.objection()
        return None if self._gate is None or self._gate.admits_anonymous else "anonymous"

    def _introduce(self, is_named: bool) -> bytes:
        return self._gate.introduce() if self._gate and is_named else b""

    def _judge(self, heard: noise.Heard, is_named: bool) -> Introduced | None:
        verdict = self._gate.judge(*heard) if self._gate and is_named else None
        if isinstance(verdict, str):
            raise Refused(verdict)
        return verdict


class Authenticator(KeyExchange):
    """The key exchange of docs/sealed.md."""

    def __init__(
        self, fleet: FleetKeys, instance: int, entropy: Callable[[int], bytes], gate: Gate | None
    ) -> None:
        super().__init__(fleet.psk, instance, entropy, gate, prologue)
        self._fleet = fleet

    def respond(self, instance: int, message: bytes, is_named: bool) -> tuple[bytes, Proof]:
        """As `accept`, with what that proves."""
        reply, keys, who = self.accept(instance, message, is_named)
        return reply, Proof(instance, Cipher(keys, self._fleet), who)

    def finish(self, challenge: Challenge, reply: bytes) -> Proof:
        """As `read_accept`."""
        keys, who = self.read_accept(challenge, reply)
        return Proof(challenge.instance, Cipher(keys, self._fleet), who)
