"""Measured sessions and their handshakes, where a peer stalls, a medium jams or a trial goes wrong."""

from itertools import count

import pytest

from tests.links.medium import Medium, Packet
from tines.core.transport import Busy, Contact, Lost
from tines.links.flow import bundle
from tines.links.sealed import envelope, ways


def session_of(robot):
    (session,) = robot.sealer._sessions.by_addr.values()
    return session


def test_a_peer_behind_a_medium_that_stays_busy_is_lost():
    medium = Medium()
    one, _ = medium.pair()

    def jammed(remote, packet):
        raise Busy("no room")

    one.sealer._medium._transmit = jammed
    one.send("b", b"frame")
    assert 9000 < medium.run(20_000, until=lambda: not one.contacts) < 10_100


def test_a_peer_that_talks_and_never_acks_is_lost():
    medium = Medium()
    one, two = medium.pair()
    cipher = session_of(two).cipher
    del medium.robots["b"]
    one.send("b", b"frame")
    for _ in range(30):
        medium.deliver(Packet("b", "a", cipher.seal(envelope.BUNDLE, bundle.encode(b"", [], False, False))))
        medium.run(5000)
    assert one.changes() == [Contact("b"), Lost("b")]


def test_a_peer_that_stalls_for_nine_seconds_is_not_lost():
    medium = Medium()
    one, two = medium.pair()
    waiting = []
    medium.lose = lambda packet: waiting.append(packet) or True
    one.send("b", b"frame")
    medium.run(9000)
    medium.lose = lambda packet: False
    medium.flying += waiting
    medium.run(60_000)
    assert (one.changes(), two.changes(), two.frames()) == ([Contact("b")], [Contact("a")], [b"frame"])


@pytest.mark.parametrize("sleeper", ["a", "b"])
def test_a_robot_that_was_suspended_is_back_in_contact_at_once(sleeper):
    medium = Medium()
    one, two = medium.pair()
    robot = medium.robots.pop(sleeper)
    medium.run(600_000)
    medium.robots[sleeper] = robot
    medium.run(500)
    assert medium.carries(one, two) and medium.carries(two, one)


@pytest.mark.parametrize("getting_through", [0, 1])
def test_a_trial_that_does_not_win_leaves_the_contact_alone(monkeypatch, getting_through):
    """If it never got through, its goodbye is all that the peer hears of it."""
    medium = Medium()
    one, two = medium.pair()
    medium.robots["b2"] = two
    choices = iter([ways.Choice.TRY])
    monkeypatch.setattr(ways.Ways, "choose", lambda *_: next(choices, ways.Choice.STAY))
    one.sealer._dialer.knock("b2", medium.now)
    medium.deliver(medium.flying.pop())
    medium.deliver(medium.flying.pop()._replace(source="b2"))
    assert medium.flying[0].data[1] == envelope.OPEN
    sent, live = count(), session_of(two)
    medium.lose = lambda packet: packet.data[1] == envelope.TRIAL and next(sent) >= getting_through
    medium.run(5000)
    assert session_of(two) is live
    kinds = [packet.data[1] for packet in medium.delivered]
    assert envelope.BYE in kinds and kinds.count(envelope.TRIAL) == getting_through
    assert (one.changes(), two.changes()) == ([Contact("b")], [Contact("a")])


def test_an_answer_that_was_long_on_its_way_does_not_stop_the_knocking():
    medium = Medium()
    one, _ = medium.start("a", calls=["b"]), medium.start("b")
    medium.tick()
    knock = medium.flying.pop()
    medium.lose = lambda packet: True
    medium.run(70_000)
    medium.deliver(knock)
    medium.deliver(medium.flying.pop())
    medium.start("b")
    medium.lose = lambda packet: False
    medium.run(13_000)
    assert one.contacts == {"b"}


def test_an_open_that_was_long_on_its_way_does_not_block_the_next_handshake():
    medium = Medium()
    one, two = medium.start("a"), medium.start("b")
    two.sealer._dialer.knock("a", medium.now)
    opens = []
    medium.lose = lambda packet: packet.data[1] == envelope.OPEN and not opens.append(packet)
    medium.run(6000)
    medium.lose = lambda packet: False
    medium.deliver(opens[0])
    one.sealer.call("b", ["b"])
    medium.run(6000)
    assert one.contacts == {"b"}
