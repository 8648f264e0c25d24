import re

import pytest
from noise.connection import Keypair, NoiseConnection

from tests.traces.driver import octets, read, replay
from tests.traces.radio.driver import FLEET_KEY, FOLDER, RadioDriver
from tines_reference import noise, radio_line, radio_session, radio_station, radio_stream, radio_wire

VECTORS = sorted(FOLDER.glob("*.vectors"))


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.stem)
def test_reference_replays_vectors(path):
    replay(path, RadioDriver().run)


def independent(is_initiator, prologue, ephemeral, static):
    side = NoiseConnection.from_name(b"Noise_%spsk0_25519_ChaChaPoly_SHA256" % (b"IX" if static else b"NN"))
    side.set_as_initiator() if is_initiator else side.set_as_responder()
    side.set_psks(noise.mac(FLEET_KEY, b"tines psk"))
    side.set_prologue(prologue)
    side.set_keypair_from_private_bytes(Keypair.EPHEMERAL, ephemeral)
    if static:
        side.set_keypair_from_private_bytes(Keypair.STATIC, static)
    side.start_handshake()
    return side


@pytest.mark.filterwarnings("ignore:One of ephemeral keypairs")
def test_another_implementation_of_noise_gives_the_same_handshakes():
    steps = [step for step in read(FOLDER / "packets.vectors") if step[1].startswith("handshake")]
    assert len(steps) == 4
    for _, command, output in steps:
        one, other, *words = map(octets, command.split(" ")[1:])
        prologue = b"tines radio\x01" + one + other
        initiator, responder = (
            independent(True, prologue, *words[:2]),
            independent(False, prologue, *words[3:5]),
        )
        message = initiator.write_message(words[2])
        responder.read_message(message)
        reply = responder.write_message(words[5])
        initiator.read_message(reply)
        h, states = initiator.get_handshake_hash(), initiator.noise_protocol
        assert output == [
            f"messages {message.hex()} {reply.hex()}",
            f"key {states.cipher_state_encrypt.k.hex()} {h[:2].hex()}",
            f"key {states.cipher_state_decrypt.k.hex()} {h[2:4].hex()}",
        ]


def test_the_page_shows_packets_of_the_first_scene():
    page = (FOLDER.parents[2] / "docs/radio-format.md").read_text().partition("## Vectors")[2]
    shown = {
        name: octets(text) for name, text in re.findall(r"^    (\w+) +((?:\s*\n {8,}|\w)+)$", page, re.M)
    }
    outputs = [text for _, _, output in read(FOLDER / "scene-leaf.vectors") for text in output]
    sent = [octets(text[5:]) for text in outputs if text.startswith("sent ")]
    assert list(shown) == ["hello", "line", "open", "accept", "record"]
    assert radio_line.Receiver().feed(shown.pop("line")) == [shown["hello"]]
    assert list(shown.values()) == [*sent[:3], sent[4]]


def any_key(session, kind):
    return session.broadcast_key or session.receiving


def keep_handshakes(station, new, go_live=radio_station.Station.go_live):
    others = [it for it in station.accepted if it.session is not new]
    yield from go_live(station, new)
    station.accepted = others


PLANTED = {
    "a packet may have 513 bytes": ("line", radio_line, "MAX_PACKET", 513),
    "a number may go back": (
        "packets",
        radio_wire,
        "number_for",
        lambda low, byte: low - low % 256 + byte,
    ),
    "nine chunks may be early": ("streams", radio_stream, "AHEAD_IN_SESSION", 9),
    "a listener's key seals a Record": ("scene-broadcasts", radio_session.Session, "key_for", any_key),
    "an overheard ack counts": ("scene-broadcasts", radio_session, "counts_in_broadcast", bool),
    "a removal changes nothing": ("scene-robots", radio_station.Station, "refuses", lambda *_: False),
    "handshakes outlive a session's start": (
        "scene-greetings",
        radio_station.Station,
        "go_live",
        keep_handshakes,
    ),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_the_vectors_catch(bug, monkeypatch):
    name, *patch = PLANTED[bug]
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match=f"{name}.vectors"):
        replay(FOLDER / f"{name}.vectors", RadioDriver().run)
