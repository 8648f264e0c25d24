"""The simulated radio channel, with no robots on it."""

from collections import defaultdict
from random import Random

import pytest

from tests.stack.channel import KINDS, Channel, Sik, Tnc, Transparent
from tests.stack.fleet import Fleet

BARE = Transparent(lead_ms=0, overhead=0)


class Rig:
    """At the default rate and baud, a byte takes 1 ms on the air and 1 ms on each line."""

    def __init__(self, kind=BARE, names="abc", rate=8000, baud=10_000, seed=0, **options):
        with Fleet("unused", seed=seed) as self.fleet:
            self.fleet["unused"].stop()
        self.channel = Channel(kind, rate=rate, baud=baud, record=True, **options)
        self.channel.run_on(self.fleet)
        self.heard, self.times = defaultdict(bytes), defaultdict(list)
        self.plugs = {name: self.channel.attach(name, self._hearer(name)) for name in names}

    def write(self, name, data, then_ms=0):
        self.plugs[name].write(data)
        self.fleet.run(then_ms)

    def sizes(self):
        return [len(packet.data) for packet in self.channel.recording]

    def _hearer(self, name):
        def hear(data):
            self.heard[name] += data
            self.times[name].append(self.fleet.now)

        return hear


def kiss(data):
    return b"\xc0\0" + data.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


def test_a_packet_crosses_a_line_then_the_air_then_a_line():
    rig = Rig(Transparent(lead_ms=5, overhead=12), rate=4000)
    rig.write("a", bytes(50), 1000)
    assert rig.heard == {"b": bytes(50), "c": bytes(50)}
    air_ms = 5 + 2 * (12 + 50)
    assert (rig.times["b"][0], rig.times["b"][-1]) == (50 + 3 + air_ms + 1, 50 + 3 + air_ms + 50)
    assert rig.channel.counts["a"].airtime_ms == air_ms
    assert rig.channel.busy_share() == air_ms / 1000
    assert rig.fleet.network.longest_flight_ms == rig.times["b"][-1]


def test_a_transparent_modem_cuts_at_its_packet_size_or_a_pause():
    rig = Rig(KINDS["e32"])
    rig.write("a", bytes(130), 1000)
    rig.write("a", bytes(10), 11)
    rig.write("a", bytes(10), 20)
    rig.write("a", bytes(10), 1000)
    assert rig.sizes() == [58, 58, 14, 20, 10]


def test_a_full_buffer_loses_bytes():
    rig = Rig(KINDS["e32"], rate=300, baud=115_200)
    rig.write("a", bytes(1000), 60_000)
    assert (len(rig.heard["b"]), rig.channel.counts["a"].refused_bytes) == (58 + 512, 430)


@pytest.mark.parametrize(("gap_ms", "survives"), [(0, False), (49, False), (50, True)])
def test_any_overlap_destroys_both_packets(gap_ms, survives):
    rig = Rig()
    rig.write("a", b"a" * 50, gap_ms)
    rig.write("b", b"b" * 50, 1000 - gap_ms)
    assert rig.heard == ({"a": b"b" * 50, "b": b"a" * 50, "c": b"a" * 50 + b"b" * 50} if survives else {})
    assert [rig.channel.counts[name].collisions for name in "ab"] == [not survives] * 2
    assert rig.channel.busy_share() == (50 + gap_ms) / 1000


def test_listening_first_helps_unless_the_other_is_hidden():
    rig = Rig(KINDS["e22-lbt"], names="abcd")
    for is_hidden in (False, True):
        rig.heard.clear()
        rig.write("a", b"a" * 50, 20)
        rig.write("b", b"b" * 50, 1000)
        assert rig.heard["c"] == (b"" if is_hidden else b"a" * 50 + b"b" * 50)
        rig.channel.part("a", "b")
        rig.channel.part("b", "d")
    assert rig.heard["d"] == b"a" * 50


def test_out_of_range_and_back():
    rig = Rig()
    rig.channel.isolate("b")
    rig.write("a", b"1", 100)
    rig.channel.connect()
    rig.write("a", b"2", 100)
    assert rig.heard == {"b": b"2", "c": b"12"}


def test_loss_is_drawn_for_each_hearer_and_repeats_with_the_seed():
    def run(seed):
        rig = Rig(loss=0.25, seed=seed)
        for number in range(200):
            rig.write("a", bytes([number]), 20)
        return rig.heard

    heard = run(1)
    assert heard == run(1) != run(2)
    assert heard["b"] != heard["c"] and 130 < len(heard["b"]) < 170


def test_a_modem_without_power_neither_finishes_a_packet_nor_hears_half_of_one():
    rig = Rig()
    rig.write("a", bytes(300), 250)
    rig.plugs["a"].switch_off()
    rig.write("a", b"unheard", 1000)
    rig.write("b", bytes(50), 70)
    rig.plugs["a"].switch_on()
    rig.fleet.run(1000)
    rig.write("b", b"!", 100)
    assert rig.heard == {"a": b"!", "c": bytes(50) + b"!"}


@pytest.mark.parametrize("rate", [2000, 9600, 64_000])
def test_a_sik_pair_never_collides(rate):
    rig, random, sent = Rig(Sik(), "ab", rate, 57_600), Random(0), defaultdict(bytes)
    for _ in range(40):
        name, data = random.choice("ab"), random.randbytes(random.randint(1, 60))
        sent[name] += data
        rig.write(name, data, random.randint(0, 100))
    rig.fleet.run(60_000)
    assert rig.heard == {"b": sent["a"], "a": sent["b"]}
    assert max(packet.end - packet.start for packet in rig.channel.recording) < 140
    with pytest.raises(ValueError, match="pairs"):
        rig.channel.attach("c", print)


def test_a_tnc_sends_whole_frames_after_one_txdelay():
    rig, frames = Rig(Tnc(persistence=1)), [b"\xc0\xdb\xdc" * 10, bytes(330)]
    refused = kiss(bytes(14)) + kiss(bytes(331)) + b"\xc0\x01" + bytes(20) + b"\xc0"
    rig.write("a", b"".join(map(kiss, frames)) + refused, 3000)
    assert rig.heard["b"] == b"".join(map(kiss, frames))
    first, second = rig.channel.recording
    assert (round(first.end - first.start), second.start) == (300 + 34, first.end)


def test_tncs_wait_for_a_clear_channel_and_then_take_their_chance():
    rig = Rig(Tnc())
    for _ in range(100):
        rig.write("a", kiss(bytes(50)))
        rig.write("b", kiss(bytes(50)), 10_000)
    assert 5 < rig.channel.counts["a"].collisions < 25  # They choose one slot 1 time in 7.
