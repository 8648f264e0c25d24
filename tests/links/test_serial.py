"""The serial line: its framing, and the link on ptys."""

import os
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.links.medium import KEY
from tests.links.rigs import Socket, now
from tines import Busy, Contact, Lost, Received
from tines.links import LinkError, LinkSettings, open_links, wired
from tines.links.base import REMIND_MS
from tines.links.wired import Wire, encode

SPEC = Path(__file__).parents[2] / "docs/serial.md"


def talk(one, two, time=0):
    while any(said := (one.tick(time), two.tick(time))):
        two.feed(said[0], time)
        one.feed(said[1], time)


def joined():
    one, two = Wire("two", 1), Wire("one", 2)
    talk(one, two)
    assert (one.events.popleft(), two.events.popleft()) == (Contact("two"), Contact("one"))
    assert not one.events and not two.events
    return one, two


def test_the_documented_vectors():
    rows = re.findall(
        r"^\| `0x(\w+)` \| `0x(\w+)` \| ?`?([\w ]*)`? \| `([\w ]+)` \|$", SPEC.read_text(), re.MULTILINE
    )
    assert len(rows) == 3
    for sender, receiver, frame, line in rows:
        assert encode(int(sender, 16), int(receiver, 16), bytes.fromhex(frame)) == bytes.fromhex(line)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.binary(max_size=300), st.binary(min_size=1, max_size=wired.MTU)), max_size=4),
    st.integers(1, 300),
)
def test_frames_survive_any_noise_between_them_and_any_cuts(parts, cut):
    one, two = joined()
    line = b"".join(noise + one.wrap(frame, 0) for noise, frame in parts)
    for start in range(0, len(line), cut):
        two.feed(line[start : start + cut], 0)
    assert list(two.events) == [Received("one", frame) for _, frame in parts]


@pytest.mark.parametrize("frame", [bytes(wired.MTU), b"\xff" * wired.MTU, b"\xa1\x00\x07"])
def test_a_flipped_bit_or_a_lost_byte_costs_only_its_packet(frame):
    one, two = joined()
    line = one.wrap(frame, 0)
    for at in range(1, len(line) - 1):
        for middle in [b"", *(bytes([line[at] ^ 1 << bit]) for bit in range(8))]:
            two.feed(line[:at] + middle + line[at + 1 :] + one.wrap(b"next", 0), 0)
            assert list(two.events) == [Received("one", b"next")]
            two.events.clear()


def test_endless_noise_takes_no_memory():
    _, two = joined()
    for _ in range(100):
        two.feed(b"x" * 1000, 0)
    assert len(two._partial) < 300


@pytest.mark.parametrize("token", [2, 3])
def test_a_reboot_starts_a_new_contact_even_with_the_same_token(token):
    one, _ = joined()
    talk(one, Wire("one", token))
    assert list(one.events) == [Lost("two"), Contact("two")]


def test_a_frame_left_in_a_buffer_does_not_reach_another_board():
    one, _ = joined()
    other = Wire("one", 3)
    other.feed(one.wrap(b"an ack", 0), 0)
    talk(one, other)
    assert list(other.events) == [Contact("one")] and other.drops == {"stale": 1}


def test_silence_ends_the_contact_and_a_return_starts_another():
    one, two = joined()
    one.tick(wired.SILENCE_MS)
    assert list(one.events) == [Lost("two")]
    talk(one, two, wired.SILENCE_MS + wired.HELLO_MS)
    assert one.events[-1] == Contact("two") and list(two.events) == [Lost("one"), Contact("one")]


def test_nodes_that_have_both_gone_silent_are_reminded_of_each_other():
    one, two = joined()
    for time in range(0, REMIND_MS + 1, wired.HELLO_MS):
        talk(one, two, time)
    assert list(one.events) == [Contact("two")]


def test_a_line_that_echoes_is_no_peer():
    one = Wire("two", 1)
    one.feed(one.tick(0), 0)
    assert not one.events and one.drops == {"echo": 1}


def link(bench, setting):
    return bench.add(open_links(LinkSettings(serial=(setting,)), KEY))


@pytest.mark.parametrize(
    "setting", ["", "@9600", "/dev/tty@", "/dev/tty@0", "/dev/tty@9,600", "/dev/tty@" + "9" * 5000]
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(LinkError, match="DEVICE@BAUD"):
        open_links(LinkSettings(serial=(setting,)), KEY)


def test_it_survives_unplugging_and_says_what_is_wrong(bench, cable):
    cable.unplug()
    one, two = link(bench, cable.paths[0]), link(bench, cable.paths[1] + "@921600")
    for _ in range(2):
        bench.until(lambda: "plug it in" in (one.status()[0].down or ""))
        assert not bench.contacts(one)
        cable.plug()
        assert bench.carry(one, two) == f"serial:{cable.paths[1]}"
        bench.carry(two, one)
        assert one.status()[0].down is None and not one.status()[0].sealed
        cable.unplug()


def test_a_port_in_use_or_a_plain_file_is_explained(bench, cable, tmp_path):
    (tmp_path / "file").touch()
    first, second, third = (
        link(bench, path) for path in (cable.paths[0], cable.paths[0], str(tmp_path / "file"))
    )
    bench.until(lambda: True)
    assert "no answer" in first.status()[0].peers[0].down
    assert "another program" in second.status()[0].down
    assert "check that it is a serial port" in third.status()[0].down


def test_frames_cross_a_noisy_cable(bench, cable):
    chance = random.Random(1)
    cable.damage = lambda data: bytes(byte ^ (chance.random() < 0.01) for byte in data)
    one, two = link(bench, cable.paths[0]), link(bench, cable.paths[1])
    for _ in range(30):
        bench.carry(one, two)
    assert two.status()[0].drops["noise"] and {len(frame) for frame in bench.frames(two)} == {40}


def test_a_line_that_nobody_drains_is_busy_and_cuts_no_frame(bench, tmp_path):
    socket, board = Socket(tmp_path / "port"), Wire("host", 7)
    socket.plug()
    host = link(bench, socket.path)

    def run_board():
        try:
            board.feed(os.read(socket.master, 65536), 0)
        except BlockingIOError:
            return
        os.write(socket.master, board.tick(0))

    try:
        bench.until(lambda: bench.contacts(host), run_board)
        host.tick(now())
        sent = []
        with pytest.raises(Busy):
            while True:
                host.send(f"serial:{socket.path}", frame := os.urandom(wired.MTU))
                sent.append(frame)
        bench.until(
            lambda: [event.frame for event in board.events if isinstance(event, Received)] == sent, run_board
        )
    finally:
        socket.unplug()
