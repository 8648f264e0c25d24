"""The envelope and the letter, held to the reference."""

from tines import Dest, Observation, WireError
from tines.core.envelope import TOPIC, Envelope, Label, Part, envelope_of, info
from tines.robot.identity.keys import Keys
from tines.robot.post.letter import read_letter
from tines.robot.post.sealing import Opener
from tines_reference import envelope, hpke, wire
from tines_reference.rules import Malformed

KEYS, SENDER, DEST = Keys(bytes(32)), b"s" * 16, Dest(b"r" * 16, 1000)
OPENER, LABEL = Opener(KEYS.mail_secret), Label(0, bytes(8), 1, 2)


def _mail(payload):
    return Observation(SENDER, 1, 0, None, TOPIC, payload[:1024], DEST)


def _theirs(mail):
    return mail and wire.Observation(SENDER, 1, 0, None, TOPIC, mail.payload, wire.Dest(DEST.to, 1000))


def _or_none(read, *arguments):
    try:
        return read(*arguments)
    except (Malformed, WireError):
        return None


def _fields(letter):
    return letter and (letter.topic, letter.value, letter.flags, letter.follows)


def _check_opening(mail, tail=None):
    opened = _or_none(envelope.read, KEYS.mail_secret, _theirs(mail), _theirs(tail))
    letter = OPENER.open(mail, tail)
    assert _fields(letter) == _fields(opened and opened[1])
    return letter


def check(data):
    """The input is read as a letter, as an envelope, and as what is sealed in one, whole and cut in two."""
    letter = _or_none(read_letter, data)
    letter = None if letter and letter.key else letter  # The target `files` has those.
    assert _fields(letter) == _fields(_or_none(envelope.read_letter, data))
    assert letter is None or letter.to_bytes() == data

    mail = _mail(data)
    read = envelope_of(mail)
    assert read == _or_none(envelope.read_envelope, _theirs(mail))
    assert read is None or read.to_bytes() == mail.payload
    _check_opening(mail)

    sealed = hpke.seal(KEYS.public.mail, info(SENDER, DEST.to, LABEL), data, bytes(32))
    _check_opening(_mail(Envelope(Part.WHOLE, LABEL, sealed).to_bytes()))
    for tail in mail, _mail(Envelope(Part.TAIL, LABEL, sealed[len(sealed) // 2 :]).to_bytes()):
        head = _mail(Envelope(Part.HEAD, LABEL, tail.id + sealed[: len(sealed) // 2]).to_bytes())
        opened = _check_opening(head, tail)
    assert opened == letter
