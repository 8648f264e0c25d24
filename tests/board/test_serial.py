"""The serial line in C, held to the Python one and to docs/serial.md."""

import random
import re

import pytest

import tines
from tests.board.tools import HERE, ROOT, SANITIZED, build, plant, run, sources
from tines.links.wired import MTU, Wire, encode

pytestmark = pytest.mark.system

ME, PEER, OTHER = 0x11223344, 0x55667788, 0x00AA00BB
ANY = 4096


def player(folder, serial):
    program = build(folder / "end", *SANITIZED, HERE / "c/serial_end.c", *serial)

    def play(*script):
        text = "".join(f"{now} {room} {command} {data.hex() or '-'}\n" for now, room, command, data in script)
        return [line.split() for line in run(program, input=text).stdout.splitlines()]

    return play


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    return player(tmp_path_factory.mktemp("serial"), sources("serial"))


def out(data=b""):
    return f"out:{data.hex()}"


def some_frame(rng):
    size = rng.choice([1, 2, MTU - 1, MTU, rng.randint(1, MTU)])
    return rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])


def some_bytes(rng):
    sender, receiver = rng.choices(
        [(PEER, ME), (PEER, 0), (OTHER, ME), (PEER, OTHER), (ME, PEER), (0, ME)], [40, 1, 1, 1, 1, 1]
    )[0]
    data = bytearray(encode(sender, receiver, rng.choice([b"", some_frame(rng)])))
    at = rng.randrange(len(data))
    match rng.randrange(12):
        case 0:
            data[at] ^= 1 << rng.randrange(8)
        case 1:
            del data[at : at + rng.randint(1, 300)]
        case 2:
            data[at:at] = rng.randbytes(rng.randint(1, 600))
        case 3:
            data += b"log text between packets\r\n" * rng.randint(1, 12)
    return data


def spell(event):
    return (
        f"frame:{event.frame.hex()}"
        if isinstance(event, tines.Received)
        else f"{type(event).__name__.lower()}:"
    )


def noisy_line():
    """A script, and what the Python side does with it."""
    rng, wire, now, waiting = random.Random(1), Wire("line", ME), 0, b""
    script, expected = [], []
    for step in range(10_000):
        only_hellos = step % 1000 < 100
        now += 900 if only_hellos else rng.choices([0, 7, 999, 1000, 4999, 5000], [20, 40, 3, 3, 1, 1])[0]
        if rng.random() < 0.2:
            frame = some_frame(rng)
            script.append((now, ANY, "send", frame))
            expected.append([out(wire.wrap(frame, now))] if wire.up else ["failed:", out()])
            continue
        waiting += encode(PEER, ME) if only_hellos else some_bytes(rng)
        cut = rng.choice([rng.randrange(30), 900])
        data, waiting = waiting[:cut], waiting[cut:]
        wire.feed(data, now)
        hello = wire.tick(now)
        script.append((now, ANY, "feed", data))
        expected.append([*map(spell, wire.events), out(hello)])
        wire.events.clear()
    assert wire.drops["noise"] > 1000 and wire.drops["echo"] > 50 and wire.traffic.frames_in > 1000
    return script, expected


def test_both_sides_do_the_same_on_a_noisy_line(play):
    script, expected = noisy_line()
    assert play(*script) == expected


def test_a_planted_bug_is_caught(tmp_path):
    script, expected = noisy_line()
    never_renews = plant(tmp_path, "serial", "SERIAL_RENEW_MS 35000", "SERIAL_RENEW_MS 3500000")
    assert player(tmp_path, never_renews)(*script) != expected


def test_the_documented_packets(play):
    table = re.findall(r"`(00 (?:\w\w )+00)` \|$", (ROOT / "docs/serial.md").read_text(), re.MULTILINE)
    hello, answer, frame = map(bytes.fromhex, table)
    outputs = play(
        (0, ANY, "feed", b""), (0, ANY, "feed", answer), (0, ANY, "send", bytes.fromhex("a10000ff"))
    )
    assert outputs == [[out(hello)], ["contact:", out(encode(ME, PEER))], [out(frame)]]


def test_a_slow_uart_gets_whole_packets_in_order(play):
    hello, first = encode(ME, PEER), encode(ME, PEER, b"first")
    assert play(
        (0, 5, "feed", encode(PEER, ME)),
        (0, 5, "send", b"first"),
        (0, 10, "send", b"first"),
        (2000, 0, "feed", b""),
        (2000, ANY, "feed", b""),
    ) == [
        ["contact:", out(hello[:5])],
        ["busy:", out(hello[5:10])],
        [out(hello[10:] + first[:4])],
        [out()],
        [out(first[4:] + hello)],
    ]


def test_a_frame_for_the_old_peer_never_goes_to_its_replacement(play):
    outputs = play(
        (0, ANY, "feed", encode(PEER, ME)), (1, ANY, "step", encode(OTHER, ME)), (1, ANY, "send", b"ack")
    )
    assert outputs[1:] == [["lost:", out()], ["busy:", out()]]


def test_a_frame_sent_to_an_earlier_boot_is_not_delivered(play):
    assert play((0, ANY, "feed", encode(PEER, OTHER, b"ack"))) == [[out(encode(ME, PEER))]]


def test_a_peer_that_restarts_is_lost_before_it_is_heard_even_if_its_hellos_went_missing(play):
    outputs = play((0, ANY, "feed", encode(PEER, ME)), (1, ANY, "feed", encode(OTHER, ME, b"new")))
    assert outputs[1][:3] == ["lost:", "contact:", f"frame:{b'new'.hex()}"]


def test_frames_over_the_mtu_are_refused_both_ways(play):
    large = bytes(MTU + 1)
    outputs = play(
        (0, ANY, "feed", encode(PEER, ME)), (0, ANY, "send", large), (0, ANY, "feed", encode(PEER, ME, large))
    )
    assert outputs[1:] == [["failed:", out()], [out()]]
