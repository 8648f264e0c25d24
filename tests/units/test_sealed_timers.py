"""The sealed link's timers, to the millisecond of docs/sealed.md."""

from types import SimpleNamespace

import pytest

from tests.links.medium import KEY
from tests.units.radio import KEYS, entropy
from tines.core.transport import SendError
from tines.links.base import DROP_CAUSES, Traffic
from tines.links.flow.flow import Arrival
from tines.links.sealed import envelope, timing
from tines.links.sealed.dialer import Dialer
from tines.links.sealed.envelope import (
    ALIVE,
    ANSWER,
    BUNDLE,
    FRAME,
    HAS_KEYS,
    KNOCK,
    NAMED_OPEN,
    OPEN,
    PING,
    Greeting,
    Rejected,
)
from tines.links.sealed.greetings import Greetings
from tines.links.sealed.identity import Proof
from tines.links.sealed.medium import Medium
from tines.links.sealed.plain_session import PlainSession
from tines.links.sealed.sealer import DATAGRAMS
from tines.links.sealed.session import Liveness, MeasuredSession, Terms

FLEET = envelope.FleetKeys(KEY)
RESPONSIVE, DOUBTED, LOST = Liveness


def rejection(call, *arguments):
    try:
        call(*arguments)
    except Rejected as rejected:
        return rejected.cause


def test_knocks_slow_down_after_a_minute_for_a_long_list_and_on_a_slow_link():
    def wait_ms(now, addresses=3, turn=1):
        timer.on_knock(addresses, turn, now)
        return timer.due - now

    timer = timing.KnockTimer()
    assert (timer.due, wait_ms(0)) == (0, 2000)
    for now in 1000, 1100:
        timer.on_away(now)
    assert [timer.due, wait_ms(60_999), wait_ms(61_000), wait_ms(0, 13), wait_ms(0, 13, 0.5)] == [
        1000,
        200,
        400,
        2800,
        1400,
    ]
    for round_trip_ms, pause_ms, least_ms in (
        (5000, 12_000, 3000),
        (800, 3200, 800),
        (900, 3600, 800),
        (1, 800, 200),
    ):
        timer.on_answer(round_trip_ms, False, 0)
        assert (timer.due, wait_ms(0)) == (pause_ms, least_ms)
    timer.on_answer(1, True, 5)
    timer.on_reached()
    assert (timer.due, wait_ms(0)) == (120_005, 2000)
    probes = timing.ProbeTimer()
    assert [probes.take_new_period(now) for now in (99, 100, 199, 200)] == [False, True, False, True]


@pytest.mark.parametrize(
    ("round_trip_ms", "retry_ms", "redirect_ms", "life_ms"),
    [(10, 200, 1000, 5000), (600, 1200, 1200, 9600), (9000, 3000, 18_000, 75_000)],
)
def test_a_handshake_goes_by_its_round_trip_until_it_is_refused(
    round_trip_ms, retry_ms, redirect_ms, life_ms
):
    timers = timing.HandshakeTimers(round_trip_ms, -5).renewed(0)
    assert timers.take_retry(0)
    for is_due, at in (
        (timers.take_retry, retry_ms),
        (timers.may_redirect, redirect_ms),
        (timers.has_expired, life_ms),
    ):
        assert (is_due(at - 1), is_due(at)) == (False, True)
    for now in 100, 200:
        timers.slow_down(50, now)
    assert (timers.retry_at, timers.expires_at, timers.may_redirect(100)) == (3100, 60_050, True)
    timers.take_retry(3100)
    for at in 7000, 8000:
        timers.expire_by(at)
    assert (timers.retry_at, timers.expires_at, timing.forget_at(5)) == (6100, 7000, 75_006)


def outbound():
    """A medium, and each (remote, packet) that it has sent."""
    packets = []

    def transmit(remote, packet):
        if remote.startswith("unreachable"):
            raise SendError(f"no route to {remote}")
        packets.append((remote, packet))

    return Medium(transmit, DATAGRAMS), packets


def proof():
    return Proof(7, envelope.Cipher(KEYS, FLEET), None)


def test_a_session_with_a_robot_of_1_0_keeps_its_schedule():
    medium, packets = outbound()
    session, said = PlainSession(medium, proof(), "b", "b", 1000), []
    assert (session.due, session.take_reminder(35_999), session.liveness(5499)) == (1000, False, RESPONSIVE)
    session.tick(1000)
    assert session.receive(bytes([0, FRAME]), b"x", 0, 1100) == [Arrival(b"x", 0)]
    for _ in range(3):
        session.tick(session.due - 1)
        session.tick(now := session.due)
        said.append((now, packets[-1][1][1]))
    assert (said, len(packets)) == ([(3200, ALIVE), (4100, PING), (4300, PING)], 4)
    assert [session.liveness(1100 + ms) for ms in (4499, 4500, 9999, 10_000)] == [
        RESPONSIVE,
        DOUBTED,
        DOUBTED,
        LOST,
    ]
    assert [session.take_reminder(now) for now in (36_099, 36_100, 71_099, 71_100)] == [
        False,
        True,
        False,
        True,
    ]
    assert session.receive(bytes([0, PING]), b"", 0, 5000) is None and packets[-1][1][1] == ALIVE
    session.send(b"abc", 0, 5500)
    assert (session.due, rejection(session.receive, bytes([0, BUNDLE]), b"", 0, 0)) == (7700, "version")
    assert medium.traffic == Traffic(frames_out_bytes=37, control_out=5, control_out_bytes=5 * 34)
    for frames in None, None, 0, 2, 1:
        medium.count_in(bytes(10), frames)
    assert medium.traffic == Traffic(3, 30, 0, 37, 2, 20, 5, 170)


@pytest.mark.parametrize(("is_caller", "keepalive_at"), [(True, 22_100), (False, 26_100)])
def test_a_measured_session_pings_after_a_silence_and_then_doubts_and_loses_its_peer(is_caller, keepalive_at):
    medium, packets = outbound()
    session = MeasuredSession(medium, proof(), "b", "b", Terms(True, 100, is_caller, False), 1000)
    session.flow.flush(1000)
    record = proof().cipher.seal(BUNDLE)
    assert [rejection(session.receive, packet, b"", 0, 0) for packet in (record, bytes([0, FRAME]))] == [
        "version"
    ] * 2
    session.receive(record, b"\1" + bytes(5), 1100, 1100)
    for now in 1101, keepalive_at - 1:
        session.tick(now)
    assert (len(packets), session.due, session.liveness(10**6)) == (is_caller, keepalive_at, RESPONSIVE)
    session.tick(keepalive_at)
    session.flow.flush(keepalive_at)
    found = [session.liveness(keepalive_at + ms) for ms in (1999, 2000, 9999, 10_000)]
    assert found == [RESPONSIVE, DOUBTED, DOUBTED, LOST] and not session.take_reminder(10**6)


class Caller:
    """A dialer, with sessions that the test makes up."""

    def __init__(self, has_keys=True):
        medium, self.packets = outbound()
        self.greetings, self.live = Greetings(FLEET, medium, entropy(), has_keys), {}
        sessions = SimpleNamespace(
            by_instance=self.live,
            responsive=lambda instance, now: (now >= 0 and self.live.get(instance)) or None,
        )
        self.dialer = Dialer(self.greetings, sessions, entropy(1))

    def tick(self, now):
        """Where it knocked, and when it next will."""
        self.packets.clear()
        times = list(self.dialer.tick(now))
        self.knocks = getattr(self, "knocks", {}) | {
            remote: FLEET.read(packet) for remote, packet in self.packets
        }
        return [remote for remote, _ in self.packets], times

    def answer(self, remote, now, sender=7, stamp=envelope.HAS_KEYS):
        knock = self.knocks[remote]
        self.dialer.on_answer(
            remote, Greeting(ANSWER, sender, stamp, knock.sender, knock.stamp, knock.body), now
        )

    def why(self, now):
        return {peer.address: peer.down for peer in self.dialer.unreached(now)}


def test_a_long_list_is_knocked_at_in_turn_and_a_first_answer_hurries_the_rest():
    one = Caller()
    for name in "ab":
        one.dialer.call(name, [f"{name}{n}" for n in range(4)], 1000)
    assert one.tick(1000)[1] == [1700, 2400]
    one.answer("a0", 1100)
    assert one.tick(1100) == (["b0", "b1", "b2", "b3"], [1700, 2500])
    one.answer("a0", 61_099)
    assert one.dialer._calls["b"].timer.due == 2500
    one.dialer.disconnect("a3")
    assert (one.dialer.lists("a0"), one.dialer.lists("b3"), one.dialer.reaches("a", 0)) == (
        False,
        True,
        False,
    )


@pytest.mark.parametrize(("remote", "knocks"), [("a", ([], [])), ("elsewhere", ([], [121_020]))])
def test_a_peer_that_is_reached_elsewhere_is_knocked_at_rarely(remote, knocks):
    one = Caller()
    one.dialer.call("a", ["a"], 1000)
    one.tick(1000)
    one.live[7] = SimpleNamespace(remote=remote)
    one.answer("a", 1020)
    assert (one.tick(1020), one.why(1020), one.dialer.reaches("a", 1020)) == (knocks, {}, True)


def test_a_recall_lasts_forty_seconds_or_until_the_peer_is_back():
    one = Caller()
    for remote, instance in ("a", 7), ("b", 8), ("c", 9):
        one.dialer.recall(remote, instance, 1000)
    one.dialer.disconnect("c")
    assert one.tick(1000) == (["a", "b"], [1200, 1200])
    one.live[7] = SimpleNamespace(remote="elsewhere")
    assert (one.tick(40_999), one.tick(41_000)) == ((["b"], [41_199]), ([], []))


def test_stray_records_earn_one_knock_each_and_64_in_a_period():
    one = Caller()
    for now in 1000, 1099, 1100:
        for label in 0, 0, *range(70):
            one.dialer.probe(f"at {now}", bytes([label]), now)
    assert [remote for remote, _ in one.packets] == ["at 1000"] * 64 + ["at 1100"] * 64


def test_the_status_gives_the_best_guess_at_why_a_peer_is_not_reached():
    silent = "no answer: it is not running, out of reach, or in another fleet"
    kept_out = "it answers, but no handshake finishes: this robot may have been removed from the fleet"
    one = Caller()
    one.dialer.call("a", ["a", "unreachable0"], 0)
    one.dialer.call("b", ["unreachable1", "unreachable2"], 0)
    one.tick(0)
    assert one.why(0) == {"a": silent, "b": "no route to unreachable1"}
    for cause in DROP_CAUSES:
        one.answer("a", 0, sender=9, stamp=0)
        one.dialer.on_drop("a", cause)
        is_refusal = cause in ("removed", "anonymous", "foreign", "twin")
        hint = f"what comes from there is {DROP_CAUSES[cause]}"
        assert one.why(0)["a"] == (hint if is_refusal or cause in ("stranger", "version", "echo") else silent)
        one.answer("a", 0, sender=9, stamp=0)
        assert one.why(0)["a"] == (hint if is_refusal else silent)
        one.answer("a", 0, sender=8, stamp=0)
    found = []
    for now in 10_000, 14_999, 15_000, 15_001, 20_001:
        one.answer("a", now)
        found += one.why(now + 4999)["a"] == kept_out, one.why(now + 5000)["a"] == kept_out
    assert found == [False] * 6 + [True] + [False] * 3


def test_a_reply_is_fresh_for_75_seconds_and_16_stamps_of_1024_senders_are_remembered():
    def admit(kind, sender, stamp, now=0, pinned=()):
        return rejection(
            one.greetings.admit,
            Greeting(kind, sender, stamp, knock.sender, knock.stamp, b""),
            b"",
            now,
            pinned,
        )

    one = Caller(has_keys=False)
    one.dialer.knock("a", 1000)
    knock = FLEET.read(one.packets[0][1])
    assert (knock.kind, knock.to, knock.echo, knock.body) == (KNOCK, 0, 0, bytes(4))
    assert [one.greetings.round_trip_ms(knock._replace(echo=knock.stamp), now) for now in (999, 1250)] == [
        0,
        250,
    ]
    assert [admit(OPEN, 1, 1, 76_001), admit(OPEN, 1, 1, 76_000), admit(NAMED_OPEN, 1, 2)] == [
        "stale",
        None,
        "version",
    ]
    assert {admit(KNOCK, 2, stamp) for stamp in range(40, 8, -2)} == {None}
    assert [admit(KNOCK, 2, stamp) for stamp in (9, 40, 11, 10, 12)] == [
        "replayed",
        "replayed",
        None,
        "replayed",
        "replayed",
    ]
    for sender in range(3, 1026):
        admit(KNOCK, sender, 1, pinned={1})
    assert [admit(KNOCK, 1, 1), admit(KNOCK, 3, 1), admit(KNOCK, 2, 40)] == ["replayed", "replayed", None]


def test_a_crowds_calls_do_not_make_a_named_reply_replayable():
    def admit(kind, tag):
        greeting = Greeting(kind, 1, HAS_KEYS, knock.sender, knock.stamp, b"")
        return rejection(one.greetings.admit, greeting, tag, 1000, ())

    one = Caller(has_keys=True)
    one.dialer.knock("a", 1000)
    knock = FLEET.read(one.packets[0][1])
    assert {admit(ANSWER, b"reply"), *(admit(KNOCK, b"%d" % n) for n in range(4097))} == {None}
    assert [admit(ANSWER, b"reply"), admit(KNOCK, b"1"), admit(KNOCK, b"0")] == ["replayed", "replayed", None]
