"""What the core does only once it has keys: it asks for notices, and judges what it would take."""

from contextlib import closing

import pytest

from tests.firmware.driver import Replayers
from tests.firmware.keys.board import NOON, SOURCES, Barn, Board, Peer
from tests.firmware.tools import HOST_KEYED
from tines.core.features import NOTICE_MARK, Feature, Notice
from tines.core.wire import Ack, Answer, Obs, Offer, Time

pytestmark = pytest.mark.system


@pytest.fixture
def board(tmp_path):
    with closing(Replayers(HOST_KEYED.program(tmp_path / "replay", SOURCES))) as replayers:
        yield Board(replayers.driver())


def notices(frames):
    """The flags and features of each."""
    ids = [frame.ids[0] for frame in frames if isinstance(frame, Ack)]
    return [id.removeprefix(NOTICE_MARK).hex() for id in ids if id.startswith(NOTICE_MARK)]


def test_it_asks_for_a_notice_with_doubling_waits_until_it_has_one(board):
    barn = Barn("base")
    board.flash(barn.invite()).boot().call("contact", 1)
    asking, replying = "0304000000", "0204000000"
    assert notices(board.poll()) == [asking]
    for wait in 500, 1000, 2000, 4000:
        assert notices(board.poll(wait - 1)) == [] and board.due_at == board.now + 1
        assert notices(board.poll(1)) == [asking]
    for asks in False, True:
        frames = board.hear(Notice(frozenset(), asks=asks).to_ack(barn.id("base")))
        assert notices(frames) == [replying] * asks
    assert notices(board.poll(20_000)) == []


@pytest.mark.parametrize("features", [[], [Feature.TIME], [Feature.COMPANY, Feature.BOOKMARK]], ids=len)
def test_it_uses_only_a_feature_that_the_peer_listed(board, features):
    barn = Barn("base")
    board.flash(barn.invite()).boot()
    frames = board.hear(Notice(frozenset(features), asks=False).to_ack(barn.id("base")))
    assert any(isinstance(frame, Time) for frame in frames) == (Feature.TIME in features)


@pytest.mark.parametrize("take_facts", [True, False])
def test_it_judges_only_what_it_wants_and_always_wants_records(board, take_facts):
    barn = Barn("base", "rover")
    peer = Peer(board.flash(barn.invite()).boot(take_facts=take_facts), barn.id("base"))
    peer.tell_time(NOON)
    board.events()
    peer.give(barn.fact("rover", "door", "open", is_signed=False), barn.mail("base", "rover", "go"))
    assert board.events() == ["unsigned"] * take_facts and board.states() == {}

    record = barn.remove("rover")
    offer = Offer(peer.id, 1, (record.id[:8],))
    for bits in b"\1", b"\0":
        assert Answer(board.id, 1, bits) in peer.say(offer)
        assert Ack(board.id, (record.id,)) in peer.give(record)
    assert (record.id in board.states()) == take_facts


def test_a_frame_from_no_member_is_reported_and_opens_no_contact(board):
    barn = Barn("base")
    board.flash(barn.invite()).boot()
    for frame in Ack(bytes(16), (bytes(16),)), Time(bytes(16), True, False, NOON, b"boot", 0, None):
        board.now += 1000
        assert board.hear(frame) == [] and board.events() == ["impostor"]


def test_mail_that_has_arrived_is_not_offered_again_and_takes_no_place_in_an_outbox(board):
    barn = Barn("base")
    board.flash(barn.invite()).boot()
    for count in range(7):
        peer = Peer(board, barn.id("base"), is_proved=True)
        peer.tell_time(NOON)
        assert board.send(peer.id, str(count))[0] == "ok"
        (mail,) = [frame.observation for frame in board.poll() if isinstance(frame, Obs)]
        peer.say(Ack(peer.id, (mail.id,)))
