"""Who is offered mail and whose ack counts, as the router, the guard and the outflow have it."""

from unittest.mock import Mock, call

import pytest

from tests.core.air import settle
from tests.units.contacts import ME, PEER, path
from tests.units.spreading import DAY, FAR, OTHER, Post, bodies, choice, letter, named, tender, verdicts
from tines import Contact, Delivered, Received, Stored
from tines.core import wire
from tines.core.events import Promoted
from tines.core.features import Feature, Notice
from tines.core.fragments import frame_of
from tines.core.guard import Source, Standing
from tines.core.scribe import Cause
from tines.core.store import MailState
from tines.core.wire import Verdict


class Routed(Post):
    """Its router lets mail go to the peers in `allowed`."""

    def __init__(self, *allowed, standing=Standing.BELIEVED, **options):
        super().__init__(**options)
        self.allowed, self.sorter = set(allowed), Mock(filing=lambda mail: None)
        self.router = Mock(doubt_of=lambda *_: None, stand_in=Mock(return_value=None))
        self.router.may_give.side_effect = lambda record, peer, is_wired: peer in self.allowed
        self.guard = Mock(sign=lambda obs: obs, standing=Mock(return_value=standing))
        self.guard.check.side_effect = lambda obs, *_: obs
        self.node._post_by(self.sorter, self.router)
        self.node._guard_by(self.guard)


@pytest.mark.parametrize(
    ("standing", "needs_proof", "proven", "is_closed"),
    [
        (Standing.BELIEVED, False, None, True),
        (Standing.BELIEVED, True, None, False),
        (Standing.CARRIER, True, PEER, True),
        (Standing.CARRIER, False, None, False),
        (Standing.OWN_BOARD, True, None, True),
    ],
)
def test_an_ack_closes_mail_only_if_its_recipient_is_believed(standing, needs_proof, proven, is_closed):
    post = Routed(PEER, standing=standing)
    post.router.needs_proof = lambda record: record.to == PEER and needs_proof
    post.clerk.note_arrival = Mock()
    (id,) = post.write(1, PEER)
    assert bodies(post.meet()) == [id]
    post.node.transport.arrived.append(Received(PEER, wire.encode(wire.Ack(PEER, (id,))), 0, proven))
    post.hear()
    assert post.store.mail_state(id) is (MailState.CLOSED if is_closed else MailState.RELEASED)
    assert [one.args[0].id for one in post.clerk.note_arrival.mock_calls] == [id] * is_closed
    assert [(event, event.mail) for event in post.node.drain_events()] == [(Delivered(PEER, id), True)]


@pytest.mark.parametrize("spreads", [False, True])
@pytest.mark.parametrize("wake", ["offer", "reroute"])
def test_mail_goes_once_the_router_allows_it_and_is_taken_back_when_it_no_longer_does(spreads, wake):
    post = Routed()
    (id,) = post.write(1, PEER)
    assert post.meet(spreads=spreads) == [] and post.wait(100) == (None, [])
    post.allowed.add(PEER)
    post.node._offer(id, post.now) if wake == "offer" else post.node._reroute()
    assert post.node.next_poll(post.now) == post.now and bodies(post.hear()) == [id]
    post.allowed.clear()
    post.node._reroute()
    assert post.wait(5000) == (None, [])


@pytest.mark.parametrize("is_wired", [False, True])
def test_only_a_recipient_on_a_wire_is_handed_the_stand_in_whose_ack_closes_the_mail(is_wired):
    post, opened = Routed(PEER), letter(7, PEER)
    post.router.stand_in.return_value, post.router.needs_proof = opened, lambda record: False
    (id,) = post.write(1, PEER)
    notice = wire.encode(Notice(frozenset(), False).to_ack(PEER))
    post.node.transport.arrived.append(Received(PEER, notice, 0, None, is_wired))
    assert bodies(post.hear()) == [opened.id if is_wired else id]
    assert post.router.may_give.call_args.kwargs == {"is_wired": is_wired}
    assert post.guard.standing.call_args == call(PEER, is_wired=is_wired)
    post.hear(wire.Ack(PEER, (opened.id,)))
    assert (post.store.mail_state(id) is MailState.CLOSED) == is_wired


@pytest.mark.parametrize("spreads", [False, True])
def test_while_the_outflow_holds_mail_only_its_recipient_gets_it(spreads):
    post, outflow = Post(way=path()), Mock(first_facts={}, holds_facts=bool)
    post.node._heed(outflow)
    direct, relayed = post.write(1, PEER) + post.write(1)
    assert bodies(frames := post.meet(spreads=spreads)) == [direct] and len(frames) == 1
    assert not post.node._porter(1000).may_give(relayed)
    post.hear(wire.Ack(PEER, (direct,)))
    outflow.holds_mail = bool
    post.node._heed(outflow)
    assert (named if spreads else bodies)(post.hear()) == [relayed]


@pytest.mark.parametrize("spreads", [False, True])
def test_a_peer_that_does_not_carry_gets_only_the_mail_of_its_own_boards(spreads):
    post = Post(way=path())
    post.clerk.keeper_of = {OTHER: PEER}.get
    for_board, _ = post.write(1, OTHER) + post.write(1)
    frames = post.hear(Notice(frozenset([Feature.SPREAD] * spreads), False, carries=False).to_ack(PEER))
    assert (named if spreads else bodies)(frames) == [for_board]
    assert (post.node._peers_that_do_not_carry(), post.node._has_peer_for_spares()) == ([PEER], False)
    for peer, takes_spares in (FAR, False), (OTHER, True):
        post.meet(peer, takes_spares)
        assert post.node._has_peer_for_spares() is takes_spares
    assert post.node._peers_that_do_not_carry() == [PEER]


@pytest.mark.parametrize("carries", [True, False])
def test_mail_that_went_to_a_far_stranger_is_not_released_by_its_ack(carries):
    post = Post(way=path(200))
    (id,) = post.write(1)
    post.node.transport.arrived.append(Contact(PEER))
    assert bodies(post.hear()) == [id]
    post.hear(Notice(frozenset([Feature.SPREAD]), False, carries).to_ack(PEER), wire.Ack(PEER, (id,)))
    assert (post.store.mail_state(id), len(post.node.drain_events())) == (MailState.CARRIED, carries)


@pytest.mark.parametrize(
    ("first", "again", "reply", "event"),
    [
        (False, False, wire.Ack, None),
        (False, True, wire.Holding, None),
        (True, True, wire.Holding, None),
        (True, False, wire.Ack, Promoted),
    ],
)
def test_fragments_of_known_mail_earn_the_reply_that_it_would_earn_whole(first, again, reply, event):
    def bring(as_spare, count):
        post.node.transport.feed(PEER, *(frame_of(PEER, mail, 80, n, as_spare)[0] for n in range(count)))
        return settle(post.node, 1000, wire.IdList), post.node.drain_events()

    post, mail = Post(way=path()), letter(0)
    post.meet()
    pieces = wire.decode(frame_of(PEER, mail, 80, 0)[0]).count
    assert bring(first, pieces)[1] == [Stored(mail.id, PEER)]
    events = [event(mail.id, PEER)] if event else []
    assert bring(again, pieces if event else 1) == ([reply(ME, (mail.id,))], events)


@pytest.mark.parametrize("objector", [None, "guard", "sorter"])
def test_a_spare_becomes_custody_only_if_it_would_be_taken_from_that_peer_now(objector):
    post, mail = Routed(), letter(0)
    post.meet()
    post.hear(wire.Spare(PEER, mail))
    post.store._awaits_signature, post.clerk.scribe = lambda *_: False, Mock()
    post.node.drain_events()
    post.guard.check.side_effect = lambda obs, *_: "stale" if objector == "guard" else obs
    post.sorter.may_store = lambda obs: obs == mail and objector != "sorter"
    found = verdicts(post.hear(tender([mail], has_custody=True, has_spare=False)))
    assert found == [Verdict.NO if objector else Verdict.ACK]
    assert post.node.drain_events() == ([] if objector else [Promoted(mail.id, PEER)])
    assert post.guard.check.call_args == call(mail, None, Source(PEER, Standing.BELIEVED))
    assert post.clerk.scribe.mock_calls == [call.explain(mail.id, Cause.TOOK, PEER, None)]


def test_what_the_guard_turned_down_is_asked_for_again_only_after_a_new_roster():
    post, mail = Routed(), letter(0)
    post.meet()
    post.guard.check.side_effect = ["unknown"]
    post.hear(wire.Spare(PEER, mail))
    post.node._heed_timekeeper(has_let_go=True)
    assert post.hear(tender([mail]))[0].verdicts == bytes([Verdict.NO])
    post.node._reroute()
    assert post.hear() == [wire.Room(ME, True, (tender([mail]).groups[0].to,))]
    assert verdicts(post.hear(tender([mail]))) == [Verdict.SPARE]


def test_a_released_copy_that_made_room_leaves_a_stub_and_may_get_its_body_back():
    post = Post(room=1, way=path())
    post.clerk.note_shed, post.clerk.note_held_again = Mock(), Mock()
    (id,) = post.write(1)
    mail = post.store.get(id, 1000)
    post.hear(choice(post.meet()[0], Verdict.ACK))
    own = post.node.observe_to(ME, b"t", b"", DAY, 1000)
    assert post.clerk.note_shed.mock_calls == [call(id, MailState.RELEASED)]
    post.node.done(own, 1000)
    post.clerk.was_shed = id.__eq__
    assert [post.node._manifests(1000).is_over(one) for one in (id, own, ME)] == [False, True, False]
    post.node._spreader.stock.unsent_after = 0
    post.hear(wire.Obs(PEER, mail))
    assert post.store.mail_state(id) is MailState.RELEASED
    assert post.node._unsent_after == post.store.mail_record(id, 1000).serial
    post.clerk.note_held_again.assert_called_once_with(id)


def test_mail_stays_on_offer_to_its_recipient_and_as_a_spare_when_a_carrier_takes_custody():
    post = Post()
    (id,) = post.write(1)
    taker, other = (post.meet(peer)[0] for peer in (PEER, OTHER))
    assert bodies(post.hear(choice(other, Verdict.SPARE, sender=OTHER))) == [id]
    assert bodies(post.hear(choice(post.meet(FAR)[0], Verdict.SEND, sender=FAR))) == [id]
    post.hear(choice(taker, Verdict.ACK))
    assert post.store.mail_state(id) is MailState.RELEASED
    assert sorted(type(frame).__name__ for frame in post.wait()[1]) == ["Obs", "Spare"]


def test_the_journal_is_told_the_peers_own_time_with_each_step_of_custody():
    post, time = Post(way=path()), wire.Time(PEER, False, False, 5, b"boot", 7, None)
    post.node._keep_time_by(Mock(tell=lambda asks: time, holds_facts=bool, holds_mail=bool))
    post.clerk.scribe, (own,) = Mock(), post.write(1)
    brought, spare = post.mail(2, OTHER)
    post.hear(choice(post.meet()[0], Verdict.SEND), time, wire.Obs(PEER, brought), wire.Spare(PEER, spare))
    post.hear(tender([spare], has_custody=True, has_spare=False), wire.Ack(PEER, (own,)))
    post.hear(wire.Arrived(PEER, (brought.id,)))
    steps = [(brought.id, Cause.TOOK), *[(spare.id, Cause.TOOK)] * 2, (own, Cause.ACKED)]
    assert post.clerk.scribe.explain.mock_calls == [
        call(*step, PEER, (b"boot", 7, 1000)) for step in (*steps, (brought.id, Cause.ARRIVED))
    ]


def test_a_spare_that_has_made_room_is_no_longer_resent_and_frees_its_place_on_offer():
    post = Post(room=1)
    post.meet(OTHER)
    post.hear(wire.Spare(OTHER, spare := letter(0)))
    assert bodies(post.hear(choice(post.meet()[0], Verdict.SPARE))) == [spare.id]
    post.write(1, ME)
    post.hear()
    assert post.node.next_poll(1000) > 1500
