"""As what mail is taken, by a Tender and as a body alike, and what each side is then told."""

from unittest.mock import Mock, call

import pytest

from tests.core.air import node_id
from tests.units.contacts import ME, PEER, context, path
from tests.units.spreading import (
    DAY,
    FAR,
    OTHER,
    Post,
    bodies,
    choice,
    letter,
    named,
    receipt,
    tender,
    verdicts,
)
from tines import Lost, Refused, Stored
from tines.core import wire
from tines.core.admission import Verdict as Admitted
from tines.core.envelope import URGENT
from tines.core.marks import mark_of
from tines.core.scribe import Cause
from tines.core.spread.flow import Flow, Kind, Role
from tines.core.spread.placing import Placing, Refusal, Terms
from tines.core.store import MailState
from tines.core.wire import Verdict

NO, ACK, SPARE, SEND, LATER, RESTS = Verdict
BOARD = node_id("board")
BOTH, CUSTODY, COPY = Terms(True, True), Terms(True, False), Terms(False, True)


@pytest.mark.parametrize(
    ("by", "to", "terms", "options", "roles"),
    [
        (OTHER, ME, COPY, {"carries": False}, [Role.INBOX]),
        (OTHER, BOARD, COPY, {"carries": False}, [Role.CUSTODY]),
        (OTHER, BOARD, BOTH, {"has_stub": True}, [Role.SPARE]),
        (OTHER, FAR, BOTH, {}, [Role.CUSTODY, Role.SPARE]),
        (OTHER, FAR, CUSTODY, {"has_stub": True}, []),
        (OTHER, FAR, BOTH, {"carries": False}, []),
        (BOARD, FAR, CUSTODY, {"carries": False}, [Role.CUSTODY]),
        (ME, FAR, BOTH, {}, [Role.OWN, Role.SPARE]),
        (OTHER, FAR, COPY, {}, [Role.SPARE]),
        (OTHER, FAR, COPY, {"takes_spares": False}, [Role.CUSTODY]),
        (ME, FAR, COPY, {"takes_spares": False}, []),
    ],
)
def test_the_roles_that_are_tried_in_turn(by, to, terms, options, roles):
    now, room, flow = (
        context(),
        Mock(**{"has.return_value": False}),
        Flow(mark_of(to), mark_of(by), Kind.ORDINARY),
    )
    now.carries = options.get("carries", True)
    placing = Placing(now, room, Mock(boards=lambda: [BOARD]), takes_spares=options.get("takes_spares", True))
    refusal = placing.role(flow, terms, has_stub=options.get("has_stub", False))
    assert refusal is (Refusal.NO_ROOM if roles else Refusal.UNWANTED)
    assert room.has.mock_calls == [call(flow, role, is_awaited=False) for role in roles]


def met(**options):
    post = Post(**options)
    post.clerk.trusts, post.clerk.boards, post.clerk.scribe = bool, lambda: [BOARD], Mock()
    post.meet()
    return post


@pytest.mark.parametrize(
    ("to", "verdict", "state"),
    [(FAR, NO, None), (ME, SEND, MailState.INBOX), (BOARD, SEND, MailState.CARRIED)],
)
def test_mail_that_a_receipt_covers_is_turned_down_by_a_carrier_which_sends_the_receipt(to, verdict, state):
    post, slip = (
        met(way=path()),
        receipt(1, by=ME if to == BOARD else to, to=OTHER, board=BOARD if to == BOARD else None),
    )
    assert post.node._porter(1000).take(slip.mail, PEER) is Admitted.SLIP
    post.hear(choice(post.hear()[0], NO))
    frames = post.hear(tender([letter(0, to), letter(1, to)], has_custody=True))
    assert (verdicts(frames), bodies(frames)) == ([verdict, SEND], [slip.mail.id])
    post.hear(wire.Holding(PEER, (slip.mail.id,)))
    frames = post.hear(wire.Obs(PEER, mail := letter(0, to)))
    assert (post.store.mail_state(mail.id), bodies(frames)) == (state, [slip.mail.id])
    assert (wire.Holding(ME, (mail.id,)) in frames) == (state is None)


def test_a_receipt_clears_a_copy_and_rests_once_it_has_arrived():
    post, slip, mail = met(way=path()), receipt(1, by=FAR, to=OTHER), letter(0)
    post.hear(wire.Spare(PEER, mail), wire.Obs(PEER, letter(1)))
    assert wire.Holding(ME, (slip.mail.id,)) in post.hear(wire.Obs(PEER, slip.mail))
    assert [post.store.mail_state(one.id) for one in (mail, letter(1))] == [None, MailState.CARRIED]
    assert post.clerk.scribe.mock_calls[-1] == call.explain_by_slip(mail.id, slip, 0)

    def verdict_on(number):
        group = wire.Group(
            mark_of(OTHER), mark_of(FAR), False, True, False, True, 9, slip.label.stream, (ME,), (number,)
        )
        return verdicts(post.hear(wire.Tender(PEER, (group,))))

    assert verdict_on(1) + verdict_on(2) == [NO, SEND]
    (offer,) = post.meet(OTHER)
    assert slip.mail.id in named([offer])
    post.hear(choice(offer, *(ACK if id == slip.mail.id else NO for id in named([offer])), sender=OTHER))
    assert verdict_on(1) == [RESTS]


def test_a_full_recipient_says_later_to_a_body_and_its_giver_stops_until_there_is_room():
    taker, giver = met(room=1), met(way=path())
    first, second, third = taker.mail(3, to=ME)
    taker.hear(wire.Obs(PEER, first))
    assert taker.hear(wire.Obs(PEER, second)) == [wire.Holding(ME, (second.id,))]
    assert verdicts(taker.hear(tender([third]))) == [LATER]
    assert taker.node.drain_events() == [Stored(first.id, PEER), Refused(second.id, None)]
    taker.node.done(first.id, 1000)
    assert taker.hear() == [wire.Room(ME, False, (mark_of(ME),))]
    ids = giver.write(20, PEER)
    assert bodies(giver.hear()) == ids[:8]
    assert giver.hear(wire.Holding(PEER, tuple(ids[:8]))) == []
    assert named(giver.hear(wire.Room(PEER, False, (mark_of(PEER),)))) == ids[:2]


def test_a_full_carrier_reports_custody_that_it_refuses_once_and_drops_a_later_spare_for_an_earlier():
    post = met(room=1)
    post.hear(wire.Spare(PEER, letter(5)))
    assert verdicts(post.hear(tender([letter(6), letter(4)]))) == [LATER, SPARE]
    assert post.clerk.scribe.mock_calls[-1] == call.explain(letter(5).id, Cause.SHED)
    post = met(room=1)
    post.write(1, ME)
    mail = post.mail(2)
    assert verdicts(post.hear(tender(mail, has_custody=True, has_spare=False))) == [LATER] * 2
    assert post.node.drain_events() == [Refused(mail[0].id, None)]


@pytest.mark.parametrize(("their_wait", "takes"), [(0, False), (1, True)])
def test_a_reply_to_lots_offers_to_take_custody_only_if_this_node_is_likelier(their_wait, takes):
    post = met()
    post.hear(wire.Spare(PEER, mail := post.mail(1)[0]))
    post.meet(FAR)
    (reply,) = post.hear(wire.Lots(PEER, True, (wire.Lot(mark_of(FAR), their_wait, False, 5, bytes(4)),)))
    assert reply.lots == (wire.Lot(mark_of(FAR), 0, takes, 1, mail.id[:4]),)


def test_urgent_mail_is_named_first_and_asked_of_every_giver():
    post = met(way=path())
    post.write(3)
    urgent = post.node._send(FAR, b"t", b"now", DAY, 1000, None, is_urgent=True)
    first, second = post.hear()
    assert (named([first]), first.groups[0].is_urgent, second.groups[0].is_urgent) == ([urgent], True, False)
    assert (post.node._is_urgent(urgent), post.node._was_sent(urgent)) == (True, False)
    assert bodies(post.hear(choice(second, SEND, NO), choice(first, SEND)))[
        0
    ] == urgent and post.node._was_sent(urgent)
    post.meet(other := node_id("second"))
    for flags, verdict in (0, LATER), (URGENT, SEND):
        mail = [letter(flags, ME, flags=flags)]
        found = post.hear(*(tender(mail, sender, is_urgent=bool(flags)) for sender in (PEER, other)))
        assert sorted(verdicts(found)) == [SEND, verdict]


def test_custody_is_on_offer_to_one_peer_at_a_time_and_word_of_arrival_goes_back_to_the_giver():
    post, (second, third) = met(way=path()), map(node_id, "23")
    post.hear(wire.Obs(PEER, mail := post.mail(1)[0]))
    offers = [post.meet(peer)[0] for peer in (second, third)]
    assert [(it.groups[0].has_custody, it.groups[0].has_spare) for it in offers] == [
        (True, True),
        (False, True),
    ]
    post.hear(choice(offers[0], ACK, sender=second))
    assert post.store.mail_state(mail.id) is MailState.RELEASED
    frames = post.hear(choice(post.meet(FAR)[0], ACK, sender=FAR))
    assert (frames, post.store.mail_state(mail.id)) == ([wire.Arrived(ME, (mail.id,))], MailState.CLOSED)
    causes = [(Cause.TOOK, PEER), (Cause.ACKED, second), (Cause.ACKED, FAR)]
    assert post.clerk.scribe.mock_calls == [call.explain(mail.id, *cause, None) for cause in causes]


def test_word_of_arrival_releases_plain_mail_and_closes_a_spare_but_touches_nothing_else():
    post = met()
    mail = [*post.mail(2), letter(1), *post.mail(1, to=ME), *post.mail(1, to=BOARD)]
    post.hear(wire.Spare(PEER, mail[0]), *(wire.Obs(PEER, one) for one in mail[1:]))
    post.hear(wire.Arrived(PEER, tuple(one.id for one in mail)))
    assert [post.store.mail_state(one.id).name for one in mail] == [
        "CLOSED",
        "RELEASED",
        "CARRIED",
        "INBOX",
        "CARRIED",
    ]
    assert post.clerk.scribe.mock_calls[-2:] == [
        call.explain(one.id, Cause.ARRIVED, PEER, None) for one in mail[:2]
    ]
    assert post.meet(node_id("carrier")) and mail[1].id not in named(post.wait()[1])


def test_a_peer_that_has_lost_some_is_named_what_it_gave_and_a_flood_of_tenders_gets_256_replies():
    post = met()
    post.hear(wire.Spare(PEER, mail := post.mail(1)[0]))
    assert named(post.hear(wire.Room(PEER, True, (mark_of(FAR),)))) == [mail.id]
    post = met(way=(way := path(has_room=False)))
    post.hear(*[tender([mail])] * 257)
    way.has_room = True
    assert len(verdicts(post.hear())) == 256
    post.node.transport.arrived.append(Lost(PEER))
    post.meet(OTHER)
    assert verdicts(post.hear(tender([mail], OTHER))) == [SPARE], "its place was given up with the contact"


def test_a_stale_lone_spare_that_was_pushed_out_is_not_asked_for_again():
    post = met(room=1)
    (stale,), (fresh,) = post.mail(1), post.mail(1, to=OTHER, by=FAR)
    post.hear(wire.Spare(PEER, stale.with_age(DAY // 2)))
    post.hear(wire.Spare(PEER, fresh.with_age(DAY // 2)))
    assert [post.store.contains(one.id) for one in (stale, fresh)] == [False, True]
    assert verdicts(post.hear(tender([stale]))) == [LATER]


def test_the_last_spare_of_a_flow_does_not_make_way_for_its_own_flow():
    post = met(room=2)
    (stale, later), (other,) = post.mail(2), post.mail(1, to=OTHER, by=FAR)
    post.meet(FAR)
    post.node.transport.arrived.append(Lost(FAR))
    post.hear(*(wire.Spare(PEER, one) for one in (stale.with_age(DAY - 1), other, later)))
    assert [post.store.contains(one.id) for one in (stale, other, later)] == [True, False, True]
