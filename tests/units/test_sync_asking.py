"""Which Offers and Packs go to a peer, and what its answers, its silence and its restarts lead to."""

from functools import partial

import pytest

from tests.units.contacts import ME, PEER, add_facts, digest, path, sent, timers
from tests.units.syncing import Ours
from tines import Delivered, Observation
from tines.core import wire
from tines.core.contact.facts import ContactFacts
from tines.core.contact.sync.answers import to_bits
from tines.core.contact.sync.asker import Asker


def asker_of(ours, theirs):
    asker = Asker(ours.now, ours.timing, ContactFacts(ours.now, ours.timing), 2**32 - 1, ours.coverage)
    asker.hear_digest(theirs, ours.digest)
    return asker


def test_hearsay_that_the_peer_has_is_offered_ever_less_often_until_it_lacks_some():
    ours = Ours(0)
    asker, waits = asker_of(ours, ours.digest()), []
    assert asker.propose(1400) is None and asker.is_quiet()
    for token, lacks in enumerate([False] * 4 + [True, False, False], -1):
        asker.announce(add_facts(ours.now, 1)[0], own=False)
        waits.append(timers(asker)[0] - ours.now.now)
        if waits[-1]:
            ours.now.now += waits[-1] - 1
            assert asker.propose(1400) is None and asker.is_at_work()
            ours.now.now += 1
        offer = sent(asker.propose(1400))
        assert (len(offer.shorts), offer.token, asker.is_quiet()) == (1, token % 2**32 + (token > 3), False)
        asker.hear_answer(wire.Answer(PEER, offer.token, to_bits([lacks])))
        if lacks:
            assert asker.packing_since == ours.now.now
            asker.hear_answer(wire.Answer(PEER, sent(asker.propose(1400)).token, to_bits([False])))
            assert (asker.packing_since, asker.packed_at) == (None, ours.now.now)
    assert waits == [0, 500, 1000, 2000, 2000, 0, 500]


@pytest.mark.parametrize(("round_trip_ms", "offered"), [(199, 30), (200, 180)])
def test_on_a_far_path_the_search_runs_three_windows_ahead_of_the_packs(round_trip_ms, offered):
    ours = Ours(600, way=path(round_trip_ms))
    asker = asker_of(ours, digest(1))
    first = sent(asker.propose(1500))
    asker.hear_answer(wire.Answer(PEER, first.token, to_bits([True] * 16)))
    assert asker._lead() == offered
    frames = list(iter(lambda: sent(asker.propose(1500)), None))
    assert [type(frame) for frame in frames[:2]] == [wire.Pack, wire.Offer]
    each = len(wire.encode(frames[0])) // 16
    assert asker._lead() == (18_000 if round_trip_ms == 200 else 3000 + len(wire.encode(frames[0]))) // each
    assert sum(len(frame.shorts) for frame in frames[1:]) == asker.rounds.ids_on_offer <= asker._lead()
    asker.hear_digest(digest(1, room=0), ours.digest)
    assert (asker.propose(1500), asker.requests.is_empty(), asker.is_at_work()) == (None, True, False)


def all_sent(asker, mtu=1400, propose=Asker.propose):
    frames = []
    while (frame := sent(propose(asker, mtu))) or asker.take_has_more():
        frames += [frame] if frame else []
    return frames


def answer(asker, request, *lacks):
    """The last flag does for the rest."""
    count = len(request.facts if type(request) is wire.Pack else request.shorts)
    asker.hear_answer(wire.Answer(PEER, request.token, to_bits([*lacks, *lacks[-1:] * count][:count])))


def packed(frames):
    return [fact.id for frame in frames if type(frame) is wire.Pack for fact in frame.facts]


def offered(frames):
    return [short for frame in frames if type(frame) is wire.Offer for short in frame.shorts]


def shorts(ids):
    return [id[:8] for id in ids]


def in_step(ours):
    asker = asker_of(ours, ours.digest())
    assert all_sent(asker) == []
    return asker


@pytest.mark.parametrize("is_late", [False, True])
def test_an_unanswered_pack_is_asked_about_and_only_then_is_what_the_peer_lacks_sent_again(is_late):
    asker = in_step(ours := Ours(0))
    ids = add_facts(ours.now, 2)
    for id in ids:
        asker.announce(id, own=True)
    (pack,) = all_sent(asker)
    assert (packed([pack]), timers(asker)) == (ids[::-1], [1500])
    if is_late:
        ours.now.now = 1500
        assert all_sent(asker) == [wire.Offer(ME, pack.token, tuple(shorts(ids[::-1])))]
    asker.hear_answer(wire.Answer(PEER, pack.token, bytes(2)))  # It fits no question.
    answer(asker, pack, True, False)
    assert (packed(all_sent(asker)), ours.now.drain_events()) == (
        ids[1:] * is_late,
        [Delivered(PEER, ids[0])],
    )


def test_an_answer_from_before_the_peer_started_again_vouches_for_nothing():
    asker = asker_of(ours := Ours(3), digest(0))
    (pack,) = all_sent(asker)
    assert asker.hear_digest(digest(1, nonce=2), ours.digest)
    ours.now.now = 3000
    offer = all_sent(asker)[-1]
    answer(asker, offer, True)
    assert all_sent(asker) == [], "they are on their way"
    answer(asker, pack, False)
    (again,) = (frame for frame in all_sent(asker) if type(frame) is wire.Pack)
    assert (packed([again]), ours.coverage.through) == (packed([pack]), None)
    answer(asker, again, False)
    assert ours.coverage.through == 3


def test_an_offer_that_no_longer_fits_the_mtu_is_cut_afresh():
    asker = asker_of(ours := Ours(40), digest(1))
    assert len(offered(all_sent(asker))) == 16
    ours.now.now = 3000
    assert offered(all_sent(asker, 105)) == shorts(ours.ids[:-11:-1])


def test_a_fact_too_large_for_a_pack_goes_by_the_basic_frames_and_its_ack_moves_the_bookmark():
    ours = Ours(2)
    ours.now.store.insert(large := Observation(ME, 9, 0, None, b"large", bytes(500)), 1000)
    ours.now.log.ids.append(large.id)
    asker = Asker(ours.now, ours.timing, facts := ContactFacts(ours.now, ours.timing), 0, ours.coverage)
    asker.hear_digest(digest(0), ours.digest)
    (pack,) = all_sent(asker, 200)
    answer(asker, pack, False)
    facts.stage()
    assert (packed([pack]), list(facts.outbox), all_sent(asker)) == (ours.ids[::-1], [large.id], [])
    assert not asker.can_get_receipt() and ours.coverage.through is None
    asker.hear_ack([large.id])
    assert ours.coverage.through == 3


def test_new_facts_overtake_what_the_search_found_and_on_a_path_offers_keep_in_proportion():
    asker = asker_of(ours := Ours(600, way=path(window_bytes=1000)), digest(1))
    (first,) = all_sent(asker)
    answer(asker, first, True)
    asker.announce(new := add_facts(ours.now, 1)[0], own=True)
    frames = all_sent(asker)
    assert packed(frames) == [new, *ours.ids[:-17:-1]]
    pack_bytes = len(wire.encode(frames[0]))
    assert 0.8 < len(offered(frames)) / ((1000 + pack_bytes) * 17 / pack_bytes) < 1.2


def with_first_facts(count, theirs):
    ours = Ours(count)
    ours.now.first_facts = {id: ours.now.store.get(id, 1000).to_bytes() for id in ours.ids}
    asker = asker_of(ours, theirs or ours.digest())
    return ours, asker, partial(all_sent, asker, 105, Asker.propose_first)


@pytest.mark.parametrize(("theirs", "goes_on"), [(digest(1), False), (digest(1, room=0), True)])
@pytest.mark.parametrize("lacks", [False, True])
def test_first_facts_are_offered_until_the_peer_has_a_whole_offer_unless_no_round_would_find_the_rest(
    theirs, goes_on, lacks
):
    ours, asker, first = with_first_facts(12, theirs)
    (offer,) = first()
    assert (offer.token, offered([offer])) == (2**31 - 1, shorts(ours.ids[:10]))
    answer(asker, offer, lacks, False)
    if lacks:
        (pack,) = first()
        assert packed([pack]) == ours.ids[:1] and 1500 in timers(asker)
        answer(asker, pack, False)
    assert offered(first()) == shorts(ours.ids[10:]) * (lacks or goes_on)


def test_a_peer_in_step_is_offered_only_first_facts_that_are_not_in_the_store_and_again_after_a_restart():
    ours, asker, first = with_first_facts(2, None)
    assert first() == all_sent(asker) == [] and asker.is_quiet()
    extra = Observation(PEER, 9, 0, None, b"t", b"")
    ours.now.first_facts = {extra.id: extra.to_bytes(), **ours.now.first_facts}
    assert not asker.is_quiet()
    (offer,) = first()
    assert offered([offer]) == shorts([extra.id])
    asker.hear_digest(digest(1, room=0, nonce=2), ours.digest)
    answer(asker, offer, False)
    assert first() == [], "it has no room yet"
    asker.hear_digest(digest(1, nonce=2), ours.digest)
    assert offered(first()) == shorts([extra.id, *ours.ids])
    ours.now.now = 1500
    assert offered(all_sent(asker, 41, Asker.propose_first)) == shorts([extra.id, ours.ids[0]])
