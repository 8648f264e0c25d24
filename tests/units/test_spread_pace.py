"""How much mail is named, asked for and sent at once, and how long each wait is."""

import pytest

from tests.core.air import node_id
from tests.units.contacts import ME, PEER, digest, path
from tests.units.spreading import FAR, OTHER, Post, bodies, choice, named, tender, verdicts
from tines import Lost
from tines.core import wire
from tines.core.marks import mark_of
from tines.core.store import MailState
from tines.core.wire import Verdict

NO, ACK, SPARE, SEND, LATER, _ = Verdict


@pytest.mark.parametrize(("way", "counts"), [(None, [8, 32]), (path(200), [40])])
def test_eight_ids_are_risked_on_a_near_peer_and_each_that_it_takes_earns_more(way, counts):
    post = Post(way=way)
    ids, tenders, found = post.write(40), post.meet(), []
    while tenders:
        found.append(named(tenders))
        tenders = post.hear(*(choice(one, NO) for one in tenders))
    assert list(map(len, found)) == counts and [id for some in found for id in some] == ids


def test_a_tender_with_no_answer_goes_again_ever_more_rarely():
    post = Post()
    ids, waits = post.write(3), []
    post.meet()
    for _ in range(7):
        wait_ms, tenders = post.wait()
        waits.append(wait_ms)
        assert named(tenders) == ids
    assert waits == [500] * 4 + [1000, 2000, 4000]
    assert post.hear(choice(tenders[0], NO)) == []
    post.write(1)
    assert (len(post.hear()), post.wait()[0]) == (1, 500)


def test_a_peer_with_no_room_is_asked_about_two_ever_more_rarely_or_when_it_says_so():
    post = Post()
    ids, waits = post.write(20), []
    tenders = post.meet()
    for _ in range(6):
        assert post.hear(choice(tenders[0], LATER)) == []
        wait_ms, tenders = post.wait()
        waits.append(wait_ms)
        assert named(tenders) == ids[:2]
    assert waits == [2000, 4000, 8000, 16_000, 30_000, 30_000]
    post.hear(choice(tenders[0], LATER))
    assert post.hear(wire.Room(PEER, False, (mark_of(OTHER),))) == []
    (first,) = post.hear(wire.Room(PEER, False, (mark_of(FAR),)))
    (second,) = post.hear(choice(first, NO))
    assert (named([first]), named([second])) == (ids[:2], ids[2:6])
    post.hear(choice(second, NO, NO, NO, LATER))
    assert post.wait()[0] == 2000


@pytest.mark.parametrize(("count", "theirs", "left"), [(40, None, 8), (41, 41, 0), (41, 38, 3), (41, 0, 8)])
def test_more_than_forty_are_compared_as_a_lot_first(count, theirs, left):
    post, other = Post(), Post()
    ids = post.write(count)
    (frame,) = post.meet()
    if theirs is not None:
        assert frame == wire.Lots(ME, True, (wire.Lot(mark_of(FAR), wire.NO_WAY, False, count, bytes(4)),))
        other.write(theirs)
        other.meet()
        (reply,) = (one for one in other.hear(wire.Lots(PEER, True, frame.lots)) if type(one) is wire.Lots)
        assert (reply.asks, reply.lots[0][:4]) == (False, (mark_of(FAR), wire.NO_WAY, False, theirs))
        assert named(post.hear(wire.Lots(PEER, False, reply.lots))) == ids[theirs:][:left]
    else:
        assert named([frame]) == ids[:left]


def test_custody_goes_before_spares_and_a_peer_that_ignores_bodies_is_tried_with_two():
    post = Post(way=path())
    ids = post.write(20)
    (first,) = post.meet()
    bodies = [one for one in post.hear(choice(first, SPARE, SEND, NO)) if isinstance(one, wire.Obs)]
    assert [(type(one), one.observation.id) for one in bodies] == [(wire.Obs, ids[1]), (wire.Spare, ids[0])]
    while post.now < 5000:
        _, frames = post.wait()
    assert named(frames) == ids[:2]


@pytest.mark.parametrize(("way", "first"), [(path(), 8), (path(200), 20)])
def test_a_recipient_is_sent_only_copies_unasked_and_a_near_one_eight_until_it_acks(way, first):
    post = Post(way=way)
    ids = post.write(20, PEER)
    assert [frame.observation.id for frame in post.meet()] == ids[:first]
    assert [frame.observation.id for frame in post.hear(wire.Ack(PEER, (ids[0],)))] == ids[first:]


def test_a_carrier_waits_while_the_recipient_goes_on_taking_a_tenth():
    post = Post(way=path())
    ids = post.write(20)
    post.meet(FAR)
    post.node.transport.way = path()
    assert post.meet() == []
    post.hear(wire.Ack(FAR, tuple(ids[:3])))
    post.node.transport.arrived.append(Lost(FAR))
    post.hear()
    wait_ms, tenders = post.wait()
    assert (wait_ms, named(tenders)) == (2000, ids[3:11])


@pytest.mark.parametrize(("peers", "round_ms"), [(3, 0), (4, 400), (8, 2000)])
def test_in_a_crowd_hearsay_is_named_in_rounds_and_own_mail_at_once(peers, round_ms):
    post, names = Post(way=path()), [node_id(f"{n}") for n in range(peers)]
    post.write(1, OTHER)
    for name in names:
        post.hear(choice(post.meet(name)[0], NO, sender=name))
    frames = post.hear(wire.Spare(names[0], post.mail(1)[0]))
    times = [0] * sum(type(frame) is wire.Tender for frame in frames)
    while len(times) < peers - 1:
        times += [post.now - 1000 for _ in post.wait()[1]]
    phases = (
        int.from_bytes(mark_of(ME), "big") + 2 * int.from_bytes(mark_of(name), "big") for name in names[1:]
    )
    assert times == sorted(round_ms and (phase - 1000) % round_ms for phase in phases)
    post.write(1, node_id("new"))
    assert len(post.hear()) == peers


@pytest.mark.parametrize("count", [8, 9])
def test_a_peer_of_1_0_that_takes_nothing_is_tried_with_one_at_a_time(count):
    post = Post()
    ids = post.write(count)
    assert len(post.meet(spreads=False)) == count
    found = [post.wait() for _ in range(10)]
    if count == 8:
        assert [(ms, len(frames)) for ms, frames in found[3:6]] == [(500, 8), (1000, 8), (2000, 8)]
    else:
        assert [(ms, len(frames)) for ms, frames in found[4:]] == [(2000, 1), *[(500, 1)] * 4, (4000, 1)]
        found += [post.wait() for _ in range(5)]
        assert found[-1][0] == 8000
        assert len(post.hear(wire.Ack(PEER, (found[-1][1][0].observation.id,)))) == len(ids)


def test_spares_are_adopted_beside_a_carrier_of_1_0_that_has_stayed_for_half_a_minute():
    post = Post()
    post.meet()
    post.hear(wire.Spare(PEER, mail := post.mail(1)[0]))
    assert post.meet(node_id("old"), spreads=False) == []
    wait_ms, frames = post.wait()
    assert (wait_ms, post.node.store.mail_state(mail.id)) == (30_000, MailState.CARRIED)
    assert wire.Obs(ME, mail.with_age(30_000)) in frames


@pytest.mark.parametrize(
    ("terms", "verdict"),
    [
        ({}, SPARE),
        ({"has_custody": True}, SEND),
        ({"has_custody": True, "wait": 9}, SPARE),
        ({"has_custody": True, "wait": 9, "has_spare": False}, NO),
    ],
)
def test_custody_is_taken_by_a_peer_that_is_no_less_likely(terms, verdict):
    post = Post()
    post.meet()
    assert verdicts(post.hear(tender(post.mail(1), **terms))) == [verdict]


def test_an_equal_promotes_its_spare_only_if_the_giver_keeps_none():
    post, mail = Post(), Post().mail(1)
    post.meet()
    post.hear(wire.Spare(PEER, mail[0]))
    assert verdicts(post.hear(tender(mail, has_custody=True))) == [NO]
    assert verdicts(post.hear(tender(mail, has_custody=True, has_spare=False))) == [ACK]


@pytest.mark.parametrize(("body_at", "lapse_at"), [(None, 5000), (4000, 8000)])
def test_a_place_is_kept_for_a_body_until_its_giver_has_been_silent_for_two_patiences(body_at, lapse_at):
    post, other = Post(), node_id("second")
    for peer in PEER, other:
        post.meet(peer)
    first, second = mail = post.mail(2, to=ME)
    assert verdicts(post.hear(tender(mail))) == [SEND] * 2
    assert verdicts(post.hear(tender([second], sender=other))) == [LATER]
    if body_at:
        post.now = body_at
        post.hear(wire.Obs(PEER, first))
    for post.now, verdict in (lapse_at - 1, LATER), (lapse_at, SEND):
        post.hear()
        assert verdicts(post.hear(tender([second], sender=other))) == [verdict]


def test_a_peer_is_told_ever_more_rarely_to_name_again_the_spares_that_had_to_go():
    post, waits = Post(room=1), []
    post.meet()
    for _ in range(6):
        post.hear(wire.Spare(PEER, post.mail(1)[0]))
        (own,) = post.write(1, ME)
        post.hear()
        post.node.done(own, post.now)
        wait_ms, frames = (0, frames) if (frames := post.hear()) else post.wait()
        waits.append(wait_ms)
        assert frames == [wire.Room(ME, True, (mark_of(FAR),))]
    assert waits == [0, 2000, 4000, 8000, 16_000, 30_000]


@pytest.mark.parametrize("way", [None, path()])
def test_a_peer_that_was_put_off_is_told_as_soon_as_the_place_kept_for_another_lapses(way):
    post, mail = Post(way=way), Post().mail(1, to=ME)
    for peer in PEER, OTHER:
        post.meet(peer)
    assert verdicts(post.hear(tender(mail)) + post.hear(tender(mail, sender=OTHER))) == [SEND, LATER]
    assert post.wait() == (4000, [wire.Room(ME, False, (mark_of(ME),))])


@pytest.mark.parametrize(
    ("way", "first", "wait_ms"),
    [(None, digest(), 0), (None, wire.Ack(PEER, (ME,)), 500), (path(), digest(), 30_000)],
)
def test_a_peer_that_sends_no_notice_is_taken_for_one_of_1_0_once_it_would_have_come(way, first, wait_ms):
    post = Post(way=way)
    ids = post.write(1)
    found = (0, frames) if (frames := post.hear(first)) else post.wait()
    assert (found[0], bodies(found[1])) == (wait_ms, ids)
