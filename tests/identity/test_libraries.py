"""What the code takes for granted of PyNaCl and `cryptography`, so that a new release cannot undo it."""

from dataclasses import replace
from hashlib import sha512

import pytest

from tines import Dest, Observation
from tines.core.envelope import TOPIC, Envelope, Label, Part, info
from tines.links.sealed import noise
from tines.robot.identity.keys import Keys
from tines.robot.identity.signatures import is_signed_by, signed, signed_bytes
from tines.robot.post.letter import Letter
from tines.robot.post.sealing import Opener
from tines_reference import hpke, signatures, wire

KEYS, ME = Keys(bytes(32)), bytes(16)
FACT = signed(Observation.broadcast(ME, 7, b"t", b"p"), KEYS)
PRIME, ORDER = 2**255 - 19, 2**252 + 27742317777372353535851937790883648493


def little(number):
    return number.to_bytes(32, "little")


def number(data):
    return int.from_bytes(data, "little")


LOW_ORDER = pytest.mark.parametrize("point", [0, 1, PRIME - 1, PRIME, PRIME + 1], ids=range(5))


def as_it_was():
    return FACT.sig.bytes


def with_the_order_added():
    return FACT.sig.bytes[:32] + little(number(FACT.sig.bytes[32:]) + ORDER)


def with_a_neutral_r():
    """Only the signer can make it. It satisfies the equation, and OpenSSL takes it."""
    scalar = number(sha512(KEYS._sign_seed).digest()[:32]) & 2**254 - 8 | 2**254
    challenge = number(sha512(little(1) + KEYS.public.sign + signed_bytes(FACT, 1)).digest())
    return little(1) + little(challenge * scalar % ORDER)


@pytest.mark.parametrize("make", [as_it_was, with_the_order_added, with_a_neutral_r])
def test_both_implementations_take_the_same_signatures(make):
    fact = replace(FACT, sig=replace(FACT.sig, bytes=make()))
    theirs = wire.Observation(ME, 7, 0, None, b"t", b"p", None, (1, 1, make()))
    verdicts = is_signed_by(fact, KEYS.public.sign), signatures.is_signed_by(theirs, KEYS.public.sign, 1)
    assert verdicts == (make is as_it_was,) * 2


@LOW_ORDER
def test_a_key_of_low_order_ends_a_handshake(point):
    with pytest.raises(noise.HandshakeError):
        noise.KeyPair(KEYS.link_secret).exchange(little(point))


@LOW_ORDER
def test_a_letter_that_anyone_could_open_is_refused(point):
    label, enc = Label(0, bytes(8), 1, 1), little(point)
    secret = hpke.labeled_extract(hpke.KEM, b"", b"eae_prk", bytes(32))
    shared = hpke.labeled_expand(hpke.KEM, secret, b"shared_secret", enc + KEYS.public.mail, 32)
    key, nonce = hpke.key_schedule(shared, info(ME, ME, label))
    sealed = enc + hpke.ChaCha20Poly1305(key).encrypt(nonce, Letter(b"t", b"p").to_bytes(), b"")
    mail = Observation(ME, 7, 0, None, TOPIC, Envelope(Part.WHOLE, label, sealed).to_bytes(), Dest(ME, 1))
    assert Opener(KEYS.mail_secret).open(mail) is None
