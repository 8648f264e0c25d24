"""Two flows in all weathers, held to the checks of `two_flows.py`, and the bugs that those must find."""

from random import Random

import pytest

from tests.links.two_flows import Pair, Weather, items_in
from tines.links.flow import bundle, frames
from tines.links.flow.acks import Acks
from tines.links.flow.bundle import CLOCK_WRAP, FRAME_NUMBERS, Ack
from tines.links.flow.flow import Flow, Packaging
from tines.links.flow.frames import Incoming
from tines.links.flow.recovery import Recovery
from tines.links.sealed.sealer import DATAGRAMS

BLE = Packaging(envelope=34, headers=8, largest_packet=490)


def any_weather(random):
    return Weather(
        rate=random.choice([2, 30, 1000]),
        delay_ms=random.choice([0, 3, 40, 600]),
        jitter_ms=random.choice([0, 0, 5, 300]),
        loss=random.choice([0, 0, 0.05, 0.3, 1]),
        duplicate=random.choice([0, 0.2]),
        busy=random.choice([0, 0, 0, 0.3, 1]),
        mtu=random.choice([1500, 1500, 1280, 576, 276]),
    )


def story(seed):
    random = Random(seed)
    packaging, flushes = random.choice([DATAGRAMS, BLE]), random.random() < 0.5
    pair = Pair(seed, any_weather(random), packaging, flushes, age_ms=CLOCK_WRAP - random.randrange(9000))
    for end in pair.ends:
        end.flow._outgoing._next = end.peer.flow._incoming._floor = FRAME_NUMBERS - random.randrange(60)
    for _ in range(20):
        if random.random() < 0.4:
            pair.weather = any_weather(random)
        sizes = [0, 1, 40, 170, 440, 1400, 1500, random.randrange(1501)]
        offered = [random.randbytes(random.choice(sizes)) for _ in range(random.choice([0, 1, 1, 2, 30]))]
        random.choice(pair.ends).offer(offered)
        pair.run(random.choice([0, 1, 30, 500, 6000]))
    pair.weather.loss, pair.weather.busy = min(pair.weather.loss, 0.05), min(pair.weather.busy, 0.3)
    pair.settle(within_ms=1_000_000)


@pytest.mark.parametrize("seed", range(40))
def test_no_weather_breaks_a_promise(seed):
    story(seed)


@pytest.mark.parametrize("seed", range(40, 50))
def test_nor_does_running_out_of_frame_numbers(seed, monkeypatch):
    monkeypatch.setattr(frames, "WINDOW", 4)
    story(seed)


def test_a_clock_that_starts_at_zero_is_no_different():
    pair = Pair(flushes=False, now=0)
    pair.ends[0].offer([b"frame"])
    pair.settle()


def test_the_wrapping_of_the_ack_clock_is_not_taken_for_a_queue():
    pair = Pair(age_ms=CLOCK_WRAP - 2000)
    sender = pair.ends[0]
    sender.offer([bytes(1000)] * 400)
    for _ in range(60):
        pair.run(50)
        assert sender.flow.round_trip.held_ms < 50
    assert sender.flow.rate == pytest.approx(100_000, rel=0.1)


@pytest.mark.parametrize("size", range(428, 438))
def test_a_ping_with_a_long_ack_fits_the_medium(size):
    pair = Pair(packaging=BLE)
    one, _ = pair.ends
    one.offer([bytes(400)] * 100)
    pair.settle()
    pair.weather.loss = 1
    one.offer([bytes(size)])
    pair.now = one.flow.due
    for number in (1000, 1100):
        one.flow.receive(number, bundle.encode(b"", [], True, False), pair.now, pair.now)
    pair.run(1000)


def test_a_medium_that_is_busy_counts_as_a_full_path():
    pair = Pair(weather=Weather(rate=20, delay_ms=15, unsent_ms=10), packaging=BLE)
    sender = pair.ends[0]
    sender.offer([bytes(400)] * 500)
    pair.run(5000)
    assert sender.flow.status(pair.now).full
    assert sender.flow.rate == pytest.approx(20_000, rel=0.1)
    assert not sender.flow.is_starting


@pytest.mark.parametrize(("rate", "packets_for_an_ack"), [(1000, 2.2), (12_500, 10)])
def test_a_fast_near_path_is_filled_with_few_acks(rate, packets_for_an_ack):
    pair = Pair(weather=Weather(rate=rate, delay_ms=1))
    sender, receiver = pair.ends
    sender.offer([bytes(1400)] * (300 * rate // 1400))
    pair.run(350)
    assert not sender.backlog and not sender.on_the_way.total()
    assert sender.newest_sent > packets_for_an_ack * receiver.newest_sent


@pytest.mark.slow
def test_a_peer_whose_clock_stands_still_grows_nothing(monkeypatch):
    real = Ack.encode
    monkeypatch.setattr(Ack, "encode", lambda ack: real(ack._replace(clock=0)))
    pair, sizes = Pair(), []
    pair.is_honest = False
    for _ in range(2):
        for _ in range(5000):
            pair.ends[0].offer([b"frame"])
            pair.run(20)
        sizes.append(items_in(pair.ends[0].flow))
    assert sizes[1] < sizes[0] + 100


def wrap(owner, name, change):
    """A plant that passes a method's result, and its object, through `change`."""
    real = getattr(owner, name)
    if isinstance(real, property):
        return owner, name, property(lambda self: change(self, real.fget(self)))
    return owner, name, lambda self, *args, **named: change(self, real(self, *args, **named))


def hand_over_again(incoming, piece, real=Incoming.add):
    return real(incoming, piece) if piece.offset or piece.has_more else piece.data


def forget_to_wake(flow, _):
    flow._gathering_since = None


def keep_old_packets(recovery, acked):
    vars(recovery).setdefault("old", []).extend(acked * 20)
    return acked


PLANTS = {
    "arrived twice": (Incoming, "add", hand_over_again),
    "altered": wrap(Incoming, "_join", lambda _, frame: frame and frame[:-1] + b"?"),
    "never arrived": wrap(Recovery, "take_lost", lambda _, lost: []),
    "too large": wrap(Acks, "propose", lambda _, ack: ack and LooksShort(ack)),
    "overstates": (bundle, "HELD_UNIT_MS", 65),
    "before it was due": wrap(Flow, "due", lambda flow, due: due and due + 3 * (not flow.awaits_flush)),
    "at once for ever": wrap(Flow, "due", lambda _, due: due and due - 1),
    "no wake-up": wrap(Flow, "tick", forget_to_wake),
    "state grows": wrap(Recovery, "take_acked", keep_old_packets),
    "never goes quiet": wrap(Flow, "due", lambda flow, due: due or (flow._busy_until + 10**8)),
}


class LooksShort(bytes):
    def __len__(self):
        return 1


@pytest.mark.parametrize("complaint", PLANTS)
def test_a_planted_bug_is_found(complaint, monkeypatch):
    monkeypatch.setattr(*PLANTS[complaint])
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(40):
            story(seed)
