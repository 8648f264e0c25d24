"""The envelope's codec against tests/traces/identity."""

import pytest

from tests.traces.identity.driver import load
from tines import Dest, Observation, WireError
from tines.core.envelope import TOPIC, Envelope, Label, Part, cut, envelope_of, info
from tines.robot.identity.keys import Keys
from tines.robot.post.letter import Follows, Letter, read_letter
from tines.robot.post.sealing import Opener, seal
from tines_reference import hpke

unhex = bytes.fromhex


def cases(name):
    return pytest.mark.parametrize(
        ("given", "out"), [pytest.param(case["in"], case["out"], id=case["note"]) for case in load(name)]
    )


def label_in(fields):
    return Label(**fields | {"stream": unhex(fields["stream"])})


def letter_in(fields):
    follows = fields["follows"] and Follows(
        **fields["follows"] | {"stream": unhex(fields["follows"]["stream"])}
    )
    return Letter(unhex(fields["topic"]), unhex(fields["value"]), fields["flags"], follows)


@cases("letters")
@pytest.mark.oracle("reference")
def test_letters(given, out):
    text = unhex(given["plaintext"])
    if out is None:
        with pytest.raises(WireError):
            read_letter(text)
    else:
        assert read_letter(text) == letter_in(out)
        assert letter_in(out).to_bytes() == text


@cases("opening")
@pytest.mark.oracle("reference")
def test_opening(given, out):
    mail, tail = (given[part] and Observation.from_bytes(unhex(given[part])) for part in ("mail", "tail"))
    letter = Opener(Keys(unhex(given["secret"])).mail_secret).open(mail, tail)
    assert letter == (out and letter_in(out["letter"]))
    assert out is None or envelope_of(mail).label == label_in(out["label"])


@cases("envelopes")
@pytest.mark.oracle("reference")
def test_envelopes(given, out):
    keys, label, text = (
        Keys(unhex(given["secret"])),
        label_in(given["label"]),
        letter_in(given["letter"]).to_bytes(),
    )
    observer, dest = unhex(given["observer"]), Dest(unhex(given["to"]), given["lifetime_ms"])
    bound_to = info(observer, dest.to, label)
    assert bound_to.hex() == out["info"]

    def mail(later, part, rest):
        payload = Envelope(part, label, rest).to_bytes()
        return Observation(observer, given["seq"] + later, 0, given["observed_at"], TOPIC, payload, dest)

    first, last = cut(label, hpke.seal(keys.public.mail, bound_to, text, unhex(given["ikm"])))
    tail = mail(0, Part.TAIL, last)
    parts = [tail, mail(1, Part.HEAD, tail.id + first)] if last else [mail(0, Part.WHOLE, first)]
    assert [part.to_bytes().hex() for part in parts] == out["parts"]
    assert hpke.unseal(keys.mail_secret, bound_to, seal(keys.public.mail, bound_to, text)) == text
