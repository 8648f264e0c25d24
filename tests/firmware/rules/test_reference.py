"""The C core in lockstep with the reference, in situations that the Hypothesis machine seldom makes."""

from contextlib import closing
from random import Random

import pytest

from tests.differential.lockstep import Lockstep
from tests.firmware.driver import Replayers
from tests.firmware.tools import HOST_KEYED, REPLAYER
from tests.traces.driver import line
from tests.traces.reference_driver import ReferenceDriver, run_vector
from tests.traces.scenarios.stamps import tombstone, value
from tests.traces.script import LIMITS, NOTHING, robot, setup
from tines_reference import sync_wire, wire

pytestmark = pytest.mark.system

TOPICS = [b"", b"a", b"a/1", b"a/2", b"b"]


@pytest.fixture(scope="module")
def stamped(tmp_path_factory):
    """Only a build with keys reads stamps."""
    with closing(
        Replayers(HOST_KEYED.program(tmp_path_factory.mktemp("keyed") / "replay", REPLAYER))
    ) as pool:
        yield pool


class Pair:
    """Both nodes get each command, and must say the same."""

    def __init__(self, replayers, now=1000, **limits):
        self.both, self.now = Lockstep(ReferenceDriver(), replayers.driver()), now
        for command in setup(LIMITS["tiny"]._replace(**limits), (500, 50, 50)):
            self.both.run(command)
        self.call("boot", robot(0), 9 << 32, 0, "custody")

    def say(self, *words):
        return self.both.run(line(*words))

    def call(self, name, *words):
        return self.say(name, self.now, *words)

    def hear(self, frame):
        self.say("recv", 1, wire.encode(robot(1), frame))
        return self.call("poll")

    def close(self):
        self.both.close()


def any_observation(random, topics, stamps):
    """From so few values that ties of every kind are common."""
    mark = random.choice(stamps)
    return wire.Observation(
        robot(random.choice([0, 5, 6])),
        random.randrange(3) << 32 | random.randrange(5),
        random.choice([0, 1, 2, 3, 2**40]),
        mark and mark(random.randrange(4)),
        random.choice(topics),
        b"" if mark is tombstone else random.randbytes(1),
        wire.Dest(robot(0), 2**41) if not mark and random.random() < 0.15 else None,
    )


def believe_and_trim(replayers, seed, stamps):
    random = Random(seed)
    topics, believed = random.sample(TOPICS, random.choice([1, 2, 5])), set()
    with closing(Pair(replayers)) as pair:
        for step in range(1, 61):
            pair.now += random.randrange(2)
            pair.hear(any_observation(random, topics, stamps))
            for policy in "latest", "self":
                believed.update(pair.call("belief", policy, random.choice(TOPICS)))
            if step % 15 == 0:
                for keep in range(12, random.randrange(3), -1):
                    pair.call("trim", keep, None, random.choice([None, None, keep]), None)
                    pair.call("store")
    return believed


@pytest.mark.parametrize(
    "stamps", [[None], [value], [None, value], [value, tombstone], [None, value, tombstone]]
)
def test_beliefs_and_trims_among_ties_with_stamps(stamped, stamps):
    assert all(believe_and_trim(stamped, seed, stamps) for seed in range(1, 7))


def test_beliefs_and_trims_among_ties(replayers):
    assert all(believe_and_trim(replayers, seed, [None]) for seed in range(1, 7))


def test_a_trim_of_the_largest_topic_that_mixes_stamps_and_ages(stamped):
    random = Random(1)
    with closing(Pair(stamped)) as pair:
        for seq in range(64):
            stamp = value(random.randrange(99)) if seq % 2 else None
            pair.hear(wire.Observation(robot(5 + seq % 7), seq, random.randrange(99), stamp, b"t", b""))
        pair.call("trim", 62, None, None, None)
        assert len(pair.call("store")) == 62


@pytest.mark.parametrize("seed", range(6))
def test_summaries_of_stores_that_are_larger_than_a_scan_a_queue_or_a_filter(replayers, seed):
    random, sent = Random(seed), 0
    limits = {"scan": random.choice([1, 7, 20, 999]), "table": [1, 8, 9, 16, 17, 40][seed], "outbox": 3}
    with closing(Pair(replayers, **limits)) as pair:
        pair.say("mtu", 1, random.choice([85, 88, 89, 152, 153]))
        for seq in range(random.choice([16, 33, 64, 140])):
            pair.hear(wire.Observation(robot(5 + seq % 2), seq // 3, random.randrange(9), None, b"t", b""))
        for _ in range(25):
            pair.now += random.choice([0, 0, 50, 200])
            bits = bytes(random.choice([0, 255, 255, random.randrange(256)]) for _ in range(8))
            said = pair.hear(wire.Summary(random.randrange(99), bits))
            for _ in range(random.choice([0, 2, 20])):
                frames = [wire.decode(bytes.fromhex(text.split()[2]), wire.Reader.frame)[1] for text in said]
                ids = [frame.id for frame in frames if isinstance(frame, wire.Observation)]
                said, sent = pair.hear(wire.Ack(ids or [bytes(16)])), sent + len(ids)
    assert sent > 0


@pytest.mark.parametrize("seed", range(4))
def test_fragments_of_every_size_in_any_order_and_with_wrong_pieces(replayers, seed):
    random, took = Random(seed), 0
    with closing(Pair(replayers, reassemblies=1 + seed)) as pair:
        for first in range(0, 45, 3):
            sizes = [random.choice([70, 200, 1024]) for _ in range(3)]
            whole = [
                wire.Observation(robot(5), first + n, 0, None, b"t", bytes(s)) for n, s in enumerate(sizes)
            ]
            pieces = [piece for one in whole for piece in wire.frames_of(one, random.choice([99, 400]))]
            pieces = [piece for piece in pieces if isinstance(piece, wire.Frag)]
            for piece in random.sample(pieces, min(3, len(pieces))):
                wrong = {"pieces": piece.pieces + 1}, {"data": bytes(random.choice([1, 900, 1233]))}, {}, {}
                pieces.insert(random.randrange(len(pieces)), piece._replace(**random.choice(wrong)))
            for piece in sorted(pieces, key=lambda p: p.place + random.random() * seed) + pieces:
                pair.now += random.choice([0] * 20 + [1, 1, 499, 500, 501])
                took += "took 1" in pair.hear(piece)
            pair.say("events")
            pair.call("store")
    assert took > 0


@pytest.mark.parametrize("mtu", [85, 98, 99, 100, 1458, 1459, 1475, 1500, 9000])
def test_acks_fill_each_frame_and_no_more(replayers, mtu):
    with closing(Pair(replayers, table=100, intake=60)) as pair:
        pair.say("mtu", 1, 0)
        for seq in range(100 if mtu > 999 else 12):
            pair.say("recv", 1, wire.encode(robot(1), wire.Observation(robot(5), seq, 0, None, b"", b"")))
        pair.call("poll"), pair.call("poll"), pair.say("mtu", 1, mtu)
        assert sum(len(pair.call("poll")) for _ in range(5)) >= 3


@pytest.mark.parametrize("mtu", [164, 165, 166, 300])
def test_fragments_fill_each_frame_and_no_more(replayers, mtu):
    """At 165 a piece's length comes to need two bytes. One of these bodies is just two full pieces."""
    sizes = set()
    for size in range(2 * (mtu - 38) - 12, 2 * (mtu - 38) + 4):
        with closing(Pair(replayers)) as pair:
            pair.say("mtu", 1, mtu)
            pair.call("observe", b"t", bytes(size))
            said = pair.hear(NOTHING) + [text for _ in range(6) for text in pair.call("poll")]
            sizes |= {len(text.split()[2]) // 2 for text in said if text.startswith("sent ")}
    assert mtu - 1 <= max(sizes) <= mtu


FACT = wire.Observation(robot(5), 300, 2, 7, b"t", b"v", None, (2, 9, b"s"))
FRAMES = [
    *(wire.Summary(300, bytes(2)), wire.Frag(robot(4), 1, 3, b"data"), wire.Ack([robot(4)])),
    *(FACT, FACT._replace(observed_at=None, dest=wire.Dest(robot(6), 9), sig=(1, 1, bytes(64)))),
    sync_wire.Digest(300, 2, robot(4), 1, None, 3),
    sync_wire.Probe(300, [(1, 7, bytes(32)), (20, 2**60 - 1, bytes(32))]),
    *(sync_wire.Offer(2**32 - 1, [bytes(8)]), sync_wire.Answer(1, b"ab"), sync_wire.Holding([robot(4)])),
    sync_wire.Pack(1, [robot(4), robot(5)], [(1, FACT), (1, FACT._replace(age_ms=2**64 - 1))]),
]


@pytest.mark.parametrize("frame", FRAMES, ids=lambda frame: type(frame).__name__)
def test_a_frame_with_any_one_byte_changed_decodes_alike(replayers, frame):
    good = sync_wire.encode(robot(1), frame)
    frames = [good[:at] for at in range(len(good))]
    for at, byte in enumerate(good):
        others = {0, 1, 2, byte - 1, byte + 1, byte ^ 0x80, 0x7F, 0xFF} - {-1, 256}
        frames += [good[:at] + bytes([other]) + good[at + 1 :] for other in sorted(others)]
    with closing(replayers.driver()) as driver:
        for command in (line("decode", data) for data in frames if data[1:2] <= b"\x09"):
            assert driver.run(command) == run_vector(command, sync_wire.fields), command


@pytest.mark.parametrize("seed", range(4))
def test_trims_of_facts_and_mail_that_were_born_together_around_time_zero(replayers, seed):
    random = Random(seed)
    with closing(Pair(replayers, now=0)) as pair:
        for count, seq in enumerate(random.sample(range(24), 24)):
            pair.now = count // 8
            dest = random.choice([None, wire.Dest(robot(7), 2**64 - 1)])
            age = random.choice([0, 1, 2, 2**64 - 2, 2**64 - 1])
            pair.hear(wire.Observation(robot(5), seq, age, None, b"t", b"", dest))
        for most in range(23, -1, -1):
            pair.call("trim", None, None, None, most)
            assert len([text for text in pair.call("store") if " closed " not in text]) == most
