"""Which slips a node keeps, for how long, what they cover, and what outlasts a restart."""

from unittest.mock import Mock

import pytest

from tests.units.contacts import ME, PEER, context, path
from tests.units.spreading import FAR, OTHER, Post, choice, letter, named, receipt
from tines.core import wire
from tines.core.marks import mark_of
from tines.core.spread.clerk import Clerk, KeptSlip
from tines.core.spread.flow import Flow, Kind
from tines.core.spread.slips import Slips, most_slips
from tines.core.spread.stock import Stock
from tines.core.wire import Verdict


class Keeper(Clerk):
    def __init__(self):
        self.kept, self.trusts = {}, Mock(return_value=True)

    def keep_slip(self, id, slip, now):
        self.kept[id] = slip, int(now)

    def kept_slips(self, now):
        kept = ((slip, now - at) for slip, at in self.kept.values() if slip)
        return [KeptSlip(slip.mail.older_by(ms), slip.rests) for slip, ms in kept]


def aged(slip, age_ms):
    return slip._replace(mail=slip.mail.with_age(age_ms))


def slips_of(clerk=None):
    now = context()
    (slips := Slips(now, Stock(now, None), clerk or Clerk())).refresh()
    return now, slips


def test_past_256_slips_those_that_rest_go_first_then_the_largest_writers_and_never_our_own():
    assert [most_slips(quota) for quota in (None, 1, 515)] == [4096, 256, 257]
    _, slips = slips_of(Mock(Clerk(), mail_tracked=1, kept_slips=lambda now: ()))
    held = [receipt(0, by=PEER), receipt(1), receipt(2), receipt(3), *(receipt(n, by=ME) for n in range(252))]
    assert all(map(slips.add, held))
    slips.rest(held[3].mail.id, None)
    gone = []
    for series in range(300, 304):
        assert slips.add(receipt(series, by=ME))
        gone += [n for n in range(4) if not slips.held(held[n].mail.id) and n not in gone]
    assert gone == [3, 1, 0, 2] and not slips.add(receipt(400)) and slips.add(receipt(400, to=ME)).rests
    assert slips.add(receipt(0, by=ME, number=2)) and slips.is_replaced(held[4]) and not slips.add(held[4])


def test_half_of_the_slips_may_be_our_own_and_a_carriers_word_frees_room_only_when_it_is_short():
    def write(to):
        flow, count = Flow(mark_of(to), mark_of(ME), Kind.SLIP), 0
        while slips.make_room_to_write(flow):
            count += 1
            slips.add(receipt(len(slips._held), by=ME, to=to), is_written_here=True)
        return count

    _, slips = slips_of(Mock(Clerk(), mail_tracked=1, kept_slips=lambda now: ()))
    assert [write(to) for to in (FAR, OTHER, PEER)] == [64, 32, 16]
    ids = slips.travelling()[-4:]
    for id, told_by in zip(ids, (PEER, None, OTHER, None), strict=True):
        slips.rest(id, told_by)
    assert (len(slips.travelling()), write(PEER)) == (111, 4)


@pytest.mark.parametrize("order", [1, -1])
def test_a_slip_lasts_to_the_end_of_its_life(order):
    now, slips = slips_of()
    ids = [slips.add(receipt(ms, lifetime_ms=ms)).slip.mail.id for ms in (200, 100)[::order]][::order]
    for now.now, left in (1100, ids), (1101, ids[:1]), (1200, ids[:1]), (1201, []):
        slips.refresh()
        assert slips.travelling()[::order] == left and all(
            slips.body(id).age_ms == now.now - 1000 for id in left
        )


def test_slips_come_back_after_a_restart_as_old_as_they_are_unless_peers_would_refuse_them():
    now, slips = slips_of(clerk := Keeper())
    ids = [slips.add(aged(receipt(n), 30)).slip.mail.id for n in (1, 2, 3, 4)]
    later = slips.add(receipt(4, number=2)).slip.mail.id
    now.now = 1500
    slips.rest(ids[1], None)
    now.now, clerk.may_carry = 2000, lambda slip: slip.mail.id != ids[2]
    (again := Slips(now, stock := Stock(now, None), clerk)).refresh()
    assert [(body := again.body(id)) and body.age_ms for id in ids] == [1030, 1030, None, None]
    assert again.travelling() == list(stock.items) == [ids[0], later] and len(clerk.kept_slips(2000)) == 3
    assert all(item.was_sent for item in stock.items.values())


@pytest.mark.parametrize("has_failed", [False, True])
def test_a_slip_is_lost_with_a_failed_flush_only(has_failed):
    _, slips = slips_of(clerk := Keeper())
    id = slips.add(receipt(1)).slip.mail.id
    clerk.kept.clear()
    for failure in has_failed, True:
        slips.note_flush(has_failed=failure)
        slips.refresh()
        assert slips.travelling() == [id] * (not has_failed)


@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_slip_covers_only_what_it_marks_and_its_signature_is_checked_once(is_trusted):
    _, slips = slips_of(clerk := Keeper())
    clerk.trusts.return_value = is_trusted
    held, flow = slips.add(slip := receipt(1)), Flow(mark_of(OTHER), mark_of(FAR), Kind.ORDINARY)
    found = [slips.covering(flow, b"streamed", number) for number in (0, 1, 512, 0)]
    assert found == ([held, None, None, held] if is_trusted else [None] * 4)
    assert not slips.covering(flow, b"another.", 0) and not slips.is_replaced(slip)
    clerk.trusts.assert_called_once_with(slip)


@pytest.mark.parametrize(("is_own", "sent_unasked"), [(True, 1), (False, 0)])
def test_only_its_writer_hands_a_slip_to_its_recipient_unasked(is_own, sent_unasked):
    post, mail = Post(way=path()), receipt(1, to=PEER).mail
    if is_own:
        assert post.node._issue(PEER, mail.payload, 5000, 1000, 77)
        assert not post.node._issue(PEER, mail.payload, 5000, 1000), "it is no news"
    else:
        post.node._porter(1000).take(mail, OTHER)
    (frame,) = post.meet()
    assert isinstance(frame, wire.Obs if sent_unasked else wire.Tender)
    assert not is_own or (frame.observation.observed_at, frame.observation.dest.lifetime_ms) == (77, 5000)


def test_a_slip_is_not_named_again_to_a_carrier_that_has_had_it_nor_to_any_once_it_rests():
    post, slip = Post(way=path()), receipt(1)
    post.node._porter(1000).take(slip.mail, OTHER)
    (offer,) = post.meet()
    assert (offer.groups[0].are_slips, offer.groups[0].has_spare) == (True, False)
    post.hear(choice(offer, Verdict.NO))
    assert post.meet() == []
    offers = post.meet(OTHER)
    assert named(offers) == [slip.mail.id]
    post.hear(choice(offers[0], Verdict.RESTS, sender=OTHER))
    assert post.meet(FAR) == []


def test_a_slip_for_this_node_is_acked_and_heard_once_and_only_if_it_is_trusted():
    post, slips = Post(), [receipt(n, by=FAR, to=ME) for n in (1, 2)]
    post.clerk.trusts, post.clerk.hear, post.clerk.scribe = slips[1].__eq__, Mock(), Mock()
    post.meet()
    post.hear(wire.Obs(PEER, own := letter(0, by=ME)))
    for slip, state in (slips[0], "CARRIED"), (slips[1], "CLOSED"), (slips[1], "CLOSED"):
        post.hear(wire.Obs(PEER, slip.mail))
        assert (PEER, wire.Ack(ME, (slip.mail.id,))) in post.node.transport.sent
        assert post.store.mail_state(own.id).name == state
    post.clerk.hear.assert_called_once_with(slips[1])
    post.clerk.scribe.hear_slip.assert_called_once_with(slips[1])


def test_a_node_without_keys_carries_a_slip_but_does_not_take_its_word():
    _, slips = slips_of()
    held = slips.add(receipt(1))
    assert slips.travelling() == [held.slip.mail.id] and not slips.is_trusted(held)


def test_a_later_slip_takes_the_room_of_the_one_that_it_replaces():
    _, slips = slips_of(Mock(Clerk(), mail_tracked=1, kept_slips=lambda now: ()))
    ids = [slips.add(receipt(n)).slip.mail.id for n in range(256)]
    later = slips.add(receipt(255, number=2))
    assert slips.travelling() == [*ids[:-1], later.slip.mail.id]


def test_a_node_stops_writing_slips_for_a_peer_that_has_had_its_share_but_may_replace_one():
    post = Post(room=1)
    written = [post.node._issue(FAR, receipt(n).mail.payload, 5000, 1000) for n in range(66)]
    assert written == [True] * 64 + [False] * 2
    assert post.node._issue(FAR, receipt(0, number=2).mail.payload, 5000, 1000)


def test_word_that_a_slip_rests_is_ignored_once_it_has_expired():
    post, slip = Post(way=path()), receipt(1, lifetime_ms=100)
    post.node._porter(1000).take(slip.mail, OTHER)
    (offer,) = post.meet()
    post.now = 1101
    assert post.hear(choice(offer, Verdict.RESTS)) == [] == post.meet(FAR)
