"""A story for a flow whose peer has the fleet key, and a bug. Only `WireError` may come of that."""

from contextlib import suppress

from tests.links.two_flows import Pair, Weather, items_in
from tines.core.codec import WireError
from tines.links.flow import bundle
from tines.links.flow.bundle import Ack, Piece
from tines.links.flow.flow import Packaging
from tines.links.sealed.sealer import DATAGRAMS

MAX_STEPS = 30
MOST_ITEMS = 20_000
EDGES = (0, 1, 20, 1023, 1024, 2**15, 2**16 - 1, 2**32, 2**63, 2**64 - 1)


def check(tape):
    packaging = tape.choice([DATAGRAMS, Packaging(envelope=34, headers=8, largest_packet=490)])
    pair = Pair(weather=any_weather(tape), packaging=packaging, flushes=tape.getrandbits(1))
    pair.is_honest = False
    victim = pair.ends[0]
    for _ in range(MAX_STEPS):
        if tape.data:
            tape.choice([lie, lie, lie, junk, work, work, wait, wait, change_weather, pad])(pair, tape)
            victim.flow.status(pair.now)
            assert items_in(victim.flow) < MOST_ITEMS, "its state grows"
    pair.run(200)


def any_weather(tape):
    return Weather(
        rate=tape.choice([30, 1]),
        delay_ms=tape.choice([5, 0, 300]),
        loss=tape.choice([0, 0.3, 1]),
        busy=tape.choice([0, 0, 0.5]),
        mtu=tape.choice([1500, 276]),
    )


def change_weather(pair, tape):
    pair.weather = any_weather(tape)


def work(pair, tape):
    tape.choice(pair.ends).offer([bytes(tape.choice([0, 100, 430, 1500]))] * tape.choice([1, 20]))


def wait(pair, tape):
    pair.run(tape.choice([1, 25, 300, 1500]))


def pad(pair, tape):
    pair.ends[0].flow.pad(bool(tape.getrandbits(1)), pair.now)
    pair.ends[0].take_turn()


def junk(pair, tape):
    hand_over(pair, tape.choice(EDGES), tape.take(tape.randrange(24)))


def lie(pair, tape):
    """Well-formed bundles, whose acks are near enough to the truth to be taken in."""
    victim = pair.ends[0]
    behind, clock, delay_ms = tape.choice([0, 0, 1, 3, -1, 2**64]), tape.choice(EDGES), tape.choice(EDGES)
    earlier = tape.choice([2**1024 - 1, 0, 0x5555, 2**1023])
    pieces = [any_piece(tape) for _ in range(tape.randrange(4))]
    number = tape.choice([None, None, *EDGES])
    flags, gap_ms, waited_ms = tape.getrandbits(2), tape.choice([0, 1, 30]), tape.choice([0, 0, -100, 70_000])
    clock_step = tape.choice(EDGES)
    for step in range(tape.choice([1, 4, 12])):
        newest = max(0, victim.newest_sent - behind)
        ack = Ack(newest, (clock + step * clock_step) % 2**16, delay_ms, earlier)
        contents = bundle.encode(ack.encode(), pieces, bool(flags & 1), bool(flags & 2))
        hand_over(pair, next(victim.peer.numbers) if number is None else number, contents, waited_ms)
        pair.run(gap_ms)


def any_piece(tape):
    frame = tape.choice([0, 1, 2, 30, 16_383, 16_384, 2**18 - 1])
    offset, length = tape.choice([0, 1, 100, 1400, 1500, 2**16 - 1]), tape.choice([0, 1, 100, 1400])
    return Piece(frame, offset, bytes(length), bool(tape.getrandbits(1)), tape.choice([0, 0xFFFF]))


def hand_over(pair, number, contents, waited_ms=0):
    victim = pair.ends[0]
    with suppress(WireError):
        for arrival in victim.flow.receive(number, contents, pair.now - waited_ms, pair.now) or ():
            assert len(arrival.frame) <= 1500, "a frame is too long"
    victim.take_turn()
