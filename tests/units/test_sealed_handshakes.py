"""What repeats, losses and a lost medium do to a handshake, and when other addresses are tried."""

import pytest

from tests.links.medium import Medium
from tests.units.errors import complaint
from tines.core.transport import Contact, Lost, SendError
from tines.links.sealed.envelope import ACCEPT, ANSWER, BUNDLE, KNOCK, OPEN, FleetKeys


def losing(kind):
    medium, lost = Medium(), []
    medium.lose = lambda packet: packet.data[1] == kind and not lost.append(packet)
    one, two = medium.start("a", calls=["b"]), medium.start("b")
    return medium, one, two, lost


def test_the_replies_to_a_repeated_open_make_one_session_and_no_drop():
    medium, one, two, lost = losing(ACCEPT)
    medium.run(200)
    assert len(lost) == 2 and not one.sealer.reaches("b")
    for packet in lost:
        medium.deliver(packet)
    medium.run()
    assert (one.changes(), two.changes(), one.sealer.drops) == ([Contact("b")], [Contact("a")], {})
    assert one.sealer.reaches("b") and one.sealer.in_contact("b") and not one.sealer.in_contact("c")


@pytest.mark.parametrize(("remote", "goes_on"), [("b", False), ("c", True)])
def test_a_handshake_ends_with_its_medium(remote, goes_on):
    medium, one, _, lost = losing(OPEN)
    medium.run()
    one.sealer.disconnect(remote)
    medium.run(900)
    assert (len(lost), one.sealer.lists("b")) == (5 if goes_on else 1, goes_on)


def test_an_accept_is_kept_for_five_seconds_and_its_peer_for_75():
    medium, _, two, lost = losing(BUNDLE)
    medium.run()
    del medium.robots["a"]
    assert two.sealer.next_tick() == medium.now + 5000
    medium.run(5000)
    assert two.sealer.next_tick() == medium.now + 70_001
    assert (medium.deliver(lost[0]), two.sealer.drops) == ([], {"stale": 1})
    medium.run(70_001)
    assert two.sealer.next_tick() is None


def test_a_peer_in_doubt_is_looked_for_at_its_other_addresses_and_once_lost_at_all():
    medium = Medium()
    one, two = medium.pair()
    two.sealer._ways.note(one.sealer._greetings.instance, "elsewhere")
    began, knocks = medium.now, {}
    medium.lose = lambda it: (
        (it.data[1], it.source) != (KNOCK, "b") or knocks.setdefault(it.target, medium.now - began)
    )
    two.send("a", b"frame")
    medium.run(11_000)
    assert knocks == {"elsewhere": 2000, "a": 10_000} and two.changes() == [Contact("a"), Lost("a")]
    assert complaint(SendError, two.send, "a", b"") == "not in contact with a"


def test_greetings_are_counted_as_control_and_a_fleet_key_has_32_bytes():
    medium, one, two, lost = losing(ANSWER)
    medium.run()
    size = len(lost[0].data)
    assert (one.sealer.traffic.control_out_bytes, two.sealer.traffic.control_in_bytes, size) == (54, 54, 54)
    assert complaint(ValueError, FleetKeys, b"short") == "a fleet key has 32 bytes, not 5"
