"""Which mail a Tender names, in what order, and what is left out."""

from unittest.mock import Mock

import pytest

from tests.core.air import node_id
from tests.units.contacts import ME, PEER, digest, path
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
from tines import Lost
from tines.core import wire
from tines.core.features import Feature, Notice
from tines.core.guard import Standing
from tines.core.marks import mark_of
from tines.core.wire import Verdict

NO, ACK, SPARE, SEND, LATER, RESTS = Verdict


def groups(tenders):
    return [(group.to, len(group.ids)) for one in tenders for group in one.groups]


def test_flows_take_turns_of_eight_and_the_peers_own_mail_and_custody_go_before_spares():
    post = Post(way=path(200))
    post.meet(OTHER)
    spares, custody, direct = (post.mail(10, to) for to in (node_id("spares"), FAR, PEER))
    post.hear(*(wire.Spare(OTHER, one) for one in spares), *(wire.Obs(OTHER, it) for it in custody + direct))
    turns = groups(post.meet())
    assert turns[:3] == [(mark_of(PEER), 8), (mark_of(FAR), 8), (mark_of(node_id("spares")), 8)]
    post = Post(way=path(200))
    for to in FAR, OTHER:
        post.write(10, to)
    assert [count for _, count in groups(post.meet())] == [8, 8, 2, 2]


@pytest.mark.parametrize(("mtu", "counts"), [(88, [2, 2, 1]), (89, [3, 2]), (1400, [5])])
def test_a_tender_fits_the_mtu(mtu, counts):
    post = Post(way=path())
    post.node.transport.size = mtu
    post.write(5)
    assert [len(named([one])) for one in post.meet()] == counts


def test_a_tender_names_55_at_most_and_a_wide_path_has_several_under_way():
    post = Post(way=path(200, window_bytes=6400))
    post.meet(OTHER)
    post.hear(*(wire.Obs(OTHER, mail) for mail in post.mail(150, PEER)))
    tenders = post.meet()
    assert [len(named([one])) for one in tenders] == [55]


def test_mail_is_not_named_back_to_its_giver_nor_to_a_carrier_that_named_it_and_would_not_take_custody():
    post = Post(way=path())
    post.meet(OTHER)
    mail = post.mail(3)
    assert post.hear(*(wire.Obs(OTHER, one) for one in mail)) == []
    post.node.transport.way = way = path(has_room=False)
    post.meet()
    post.hear(tender(mail[:1], wait=wire.NO_WAY), tender(mail[1:2], wait=9))
    way.has_room = True
    assert named(one for one in post.hear() if type(one) is wire.Tender) == [one.id for one in mail[1:]]


def test_a_choice_that_does_not_fit_its_tender_is_ignored_and_likelier_mail_goes_first():
    post = Post(way=path())
    ids = post.write(1) + post.write(1, OTHER)
    (offer,) = post.meet()
    for waits, said in (b"\1", b"\3\3"), (b"\1\1", b"\3"):
        assert post.hear(wire.Choice(PEER, offer.print(), waits, said)) == []
    assert bodies(post.hear(wire.Choice(PEER, offer.print(), b"\x09\x08", b"\3\3"))) == ids[::-1]


def test_a_full_peer_is_later_asked_about_the_earliest_message_too():
    post = Post(way=path())
    post.meet(OTHER)
    mail = [letter(number).with_age(9 - number) for number in (3, 4, 5, 1)]
    post.hear(*(wire.Spare(OTHER, one) for one in mail))
    (offer,) = post.meet()
    assert offer.groups[0].numbers == (3, 4, 5, 1)
    post.hear(choice(offer, LATER))
    assert [group.numbers for group in post.wait()[1][0].groups] == [(1, 3, 4)]


@pytest.mark.parametrize(("standing", "rests"), [(Standing.BELIEVED, True), (Standing.CARRIER, False)])
def test_its_writer_lets_a_slip_rest_only_on_the_ack_of_a_recipient_that_is_believed(standing, rests):
    post = Post(way=path())
    post.node._guard_by(Mock(sign=lambda obs: obs, standing=lambda *_, **__: standing))
    post.node._issue(PEER, receipt(1).mail.payload, DAY, 1000)
    (id,) = bodies(post.meet())
    post.hear(wire.Ack(PEER, (id,)))
    post.node.transport.arrived.append(Lost(PEER))
    assert named(post.meet(OTHER)) == [id] * (not rests)


def test_a_carrier_of_1_0_gets_new_slips_every_five_seconds_at_most_and_a_board_only_its_own():
    post = Post(way=path())
    post.node._issue(FAR, receipt(1).mail.payload, DAY, 1000)
    assert post.meet(OTHER, spreads=False) == []
    (first,) = bodies(post.hear(Notice(frozenset([Feature.SYNC]), False).to_ack(PEER), digest()))
    post.hear(wire.Ack(PEER, (first,)))
    post.node._issue(FAR, receipt(2).mail.payload, DAY, 1000)
    assert post.hear() == []
    wait_ms, frames = post.wait()
    assert (wait_ms, len(frames)) == (5000, 1) and bodies(frames) != [first]


def test_urgent_mail_is_named_even_while_a_window_of_other_mail_awaits_its_choices():
    post = Post(way=path(200))
    post.meet(OTHER)
    post.hear(*(wire.Obs(OTHER, mail) for to in (FAR, PEER) for mail in post.mail(40, to)))
    assert post.meet()
    post.write(1, node_id("ordinary"))
    urgent = post.node._send(node_id("urgent"), b"t", b"", DAY, 1000, None, is_urgent=True)
    post.hear()
    assert named(frame for addr, frame in post.node.transport.sent if addr == PEER) == [urgent]


def test_word_of_room_that_leads_to_nothing_comes_ever_more_rarely():
    post, waits = Post(room=1), []
    post.meet()
    (wanted,) = post.mail(1, ME)
    for _ in range(8):
        post.hear(wire.Obs(PEER, filler := post.mail(1, ME)[0]))
        assert verdicts(post.hear(tender([wanted]))) == [LATER]
        post.node.done(filler.id, post.now)
        wait_ms, frames = (0, frames) if (frames := post.hear()) else post.wait()
        waits.append(wait_ms)
        assert frames == [wire.Room(ME, False, (mark_of(ME),))]
    assert waits == [0, 50, 100, 200, 400, 800, 1600, 2000]


def test_a_flow_has_only_its_allowance_of_ids_unanswered_however_many_tenders_they_take():
    post, counts = Post(way=path()), []
    post.meet()
    for _ in range(4):
        post.write(3)
        counts.append(len(named(post.hear())))
    assert counts == [3, 3, 2, 0]
