"""When a radio says Hello, whom it opens to first, and whom it shuns."""

import pytest

from tests.units.radio import FixedTurns, entropy, session
from tines.links.radio.handshakes import Handshakes
from tines.links.radio.packets import ACCEPT, ALONE, HELLO, LEAF, LISTENS, NAMED, OPEN, Greeting, GreetingKey
from tines.links.sealed.envelope import Rejected

FLEET_KEY = bytes(32)
KEY = GreetingKey(FLEET_KEY)


class Greeter:
    """It has said Hello at 0, and will not again for long."""

    def __init__(self, instance=5, robots=(), leaves=(), is_quiet=True, **figures):
        self.turns = turns = FixedTurns(**figures)
        sessions = {n: session(turns, LEAF * (n in leaves), n) for n in (*robots, *leaves)}
        self.shakes = Handshakes(instance, FLEET_KEY, None, turns, entropy(instance), sessions)
        self.hello = self.shakes.call(0).packet
        if is_quiet:
            self.shakes._hello_at = 10**9

    def hear(self, now, sender, flags=0, kind=HELLO, to=0, nonce=None):
        self.shakes.hear(KEY.write(Greeting(kind, flags, sender, to, nonce or now)), now)
        return self.shakes.due_at

    def say(self, now):
        speech = self.shakes.call(now)
        return speech and KEY.read(speech.packet)


@pytest.mark.parametrize(
    ("robots", "figures", "waits"),
    [
        ((), {}, [1000, 3000, 9000, 10_000, 10_000]),
        ((), {"turn_ms": 2000}, [2000, 6000, 10_000]),
        ((7,), {"others": 3}, [1000, 3000, 9000, 27_000, 40_000]),
        ((), {"routine_packet_ms": 50_000}, [50_000, 50_000]),
    ],
)
def test_hellos_thin_out_and_a_lost_peer_brings_one_soon(robots, figures, waits):
    one, now = Greeter(robots=robots, is_quiet=False, **figures), 0
    for wait_ms in waits:
        assert one.shakes.due_at - now == 0.875 * wait_ms
        now = one.shakes.due_at
        assert one.say(now)[:4] == (HELLO, LISTENS | ALONE * (not robots), 5, 0)
    one.shakes.hasten(now)
    assert one.shakes.due_at == now + one.turns.turn_ms
    one.say(now)
    assert one.shakes.due_at - now == 0.875 * waits[1]


@pytest.mark.parametrize(
    ("own", "sender", "flags", "due_at"),
    [
        ({}, 3, 0, 10_050),
        ({}, 7, 0, 11_050),
        ({"leaves": [2]}, 7, ALONE, 11_050),
        ({}, 7, LEAF, 10_000),
        ({"has_airtime": False}, 7, LEAF, 10**9),
        ({"robots": [6]}, 3, 0, 10_050),
        ({"robots": [6]}, 7, ALONE, 10_050),
        ({"robots": [6]}, 7, 0, 13_000),
        ({"robots": [6], "chore_factor": 2}, 7, 0, 17_000),
        ({"robots": [6], "routine_packet_ms": 5000}, 7, 0, 29_000),
        ({"robots": [4]}, 3, ALONE, 13_000),
        ({"robots": [6]}, 6, 0, 10**9),
        ({"robots": [6]}, 6, ALONE, 10_050),
    ],
)
def test_a_root_hurries_to_the_lowest_and_the_lonely_and_the_rest_wait_for_a_lull(own, sender, flags, due_at):
    one = Greeter(**own)
    one.hear(9000, 8, kind=ACCEPT, to=9)
    one.hear(9500, 9, LEAF, kind=ACCEPT, to=8)
    assert one.hear(10_000, sender, flags) == due_at
    assert one.turns.told == [(8, 9000)] + [(sender, 10_000)] * (not flags & LEAF)


def test_a_peer_that_another_sees_to_is_left_to_it():
    one = Greeter(robots=[6])
    assert (one.hear(1000, 7, ALONE), one.hear(1001, 7, kind=OPEN, to=9)) == (1050, 4000)
    assert (one.hear(1002, 8, LEAF), one.shakes.is_leaf_waiting) == (1002, True)
    assert (one.hear(1003, 8, LEAF, kind=ACCEPT, to=9), one.shakes.is_leaf_waiting) == (4000, False)


def test_a_leaf_is_opened_to_first_then_the_lowest_and_a_lone_robots_hello_goes_before_that():
    one = Greeter(is_quiet=False)
    for sender, flags in (7, 0), (3, 0), (9, LEAF):
        one.hear(1000, sender, flags)
    said = [one.say(20_000) for _ in range(5)]
    assert [it and (it.kind, it.to, it.attempt) for it in said] == [
        *[(OPEN, 9, 0), (OPEN, 9, 1), None],
        *[(HELLO, 0, 0), (OPEN, 3, 0)],
    ]
    one.hear(20_001, 3)
    assert (said[-1].nonce, one.say(20_001)[1:6]) == (1000, (LISTENS, 5, 3, 20_001, 1))


def test_a_peer_that_never_replies_is_shunned_for_ever_longer_and_then_gets_fewer_tries():
    one, now, tries = Greeter(), 1000, []
    for shunned_ms in 10_000, 20_000, 40_000, 80_000, 80_000:
        now = one.hear(now, 3)
        tries.append(next(count for count in range(9) if not one.say(now)))
        now += shunned_ms
        assert one.hear(now - 1, 3) == 10**9
    assert tries == [6, 2, 2, 2, 2]
    one.shakes.drop_refused()
    assert one.hear(now - 2, 3) < 10**9


def test_an_open_is_accepted_once_and_of_two_that_cross_the_lower_instances_stands():
    low, high = Greeter(3), Greeter(5)
    low.shakes.hear(high.hello, 1000)
    high.shakes.hear(low.hello, 1000)
    opens = [one.shakes.call(5000).packet for one in (low, high)]
    again = low.shakes.hear(opens[1], 5100)().packet
    accepts = [high.shakes.hear(packet, 5200)().packet for packet in (opens[0], again)]
    first, second = map(KEY.read, accepts)
    assert (first.kind, first.flags, first.attempt, second.attempt) == (ACCEPT, LISTENS, 0, 1)
    assert first.body == second.body and high.shakes.due_at == 10**9
    live = low.shakes.hear(accepts[1], 5300)
    assert low.turns.told[-1] == (len(accepts[1]), 5300, True)
    assert (live.instance, live.heard_at, live.due_at, live.flags) == (5, 5300, 5300, LISTENS)
    assert high.shakes.accepted[3].session.due_at > 5300
    low.shakes.settle(live)
    high.shakes.settle(high.shakes.accepted[3].session)
    assert (low.shakes.due_at, dict(high.shakes.accepted)) == (10**9, {})
    assert [high.shakes.vouches_for(it) for it in (again, again, low.hello, again + b"x")] == [True] + [
        False
    ] * 3


@pytest.mark.parametrize(
    ("greeting", "cause"),
    [
        ({"sender": 5}, "echo"),
        ({"sender": 0}, "version"),
        ({"sender": 3, "to": 5}, "version"),
        ({"sender": 3, "nonce": 1000}, "replayed"),
        ({"sender": 3, "kind": OPEN, "to": 5}, "stale"),
        ({"sender": 3, "kind": OPEN, "to": 5, "flags": NAMED}, "version"),
        ({"sender": 3, "kind": ACCEPT, "to": 5, "nonce": 1000}, "stale"),
        ({"sender": 4, "kind": ACCEPT, "to": 5}, "stale"),
    ],
)
def test_a_greeting_is_dropped_with_its_cause(greeting, cause):
    one = Greeter()
    one.hear(1000, 3)
    with pytest.raises(Rejected) as rejection:
        one.hear(2000, **greeting)
    assert rejection.value.cause == cause
