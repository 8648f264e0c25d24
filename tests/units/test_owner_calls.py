"""What a robot's calls between two polls do to its node: the time, the next poll, and what peers are sent."""

from dataclasses import replace
from unittest.mock import Mock, call

import pytest

from tests.core.air import settle
from tests.units.contacts import ME, PEER, digest, path
from tests.units.spreading import DAY, FAR, OTHER, Post, bodies, letter, named, receipt
from tines import Lost, Observation, Signature, TrimPolicy
from tines.core import wire
from tines.core.doubt import Doubt
from tines.core.features import Feature, Notice
from tines.core.fragments import frame_of
from tines.core.guard import Standing

FACT = Observation(OTHER, 1, 5, None, b"t", bytes(200))
OUTFLOW = Mock(first_facts={}, holds_facts=bool, holds_mail=bool)
CALLS = {
    "observe": lambda node, now: node.observe(b"t", b"", now),
    "observe_to": lambda node, now: node.observe_to(FAR, b"t", b"", DAY, now),
    "done": lambda node, now: node.done(ME, now),
    "trim": lambda node, now: node.trim(TrimPolicy(), now),
    "issue": lambda node, now: node._issue(FAR, receipt(1).mail.payload, DAY, now),
    "porter": lambda node, now: node._porter(now),
    "offer": lambda node, now: node._offer(ME, now),
    "introduce": lambda node, now: node._introduce(FACT, now),
    "declare": lambda node, now: node._declare(TrimPolicy(max_facts=1), now),
    "reroute": lambda node, now: node._reroute(),
    "heed": lambda node, now: node._heed(OUTFLOW),
    "heed_reporter": lambda node, now: node._heed_reporter(),
    "heed_timekeeper": lambda node, now: node._heed_timekeeper(has_let_go=False),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_that_may_make_work_asks_for_a_poll_at_once(name):
    post = Post()
    post.hear()
    assert post.node.next_poll(1000) is None
    CALLS[name](post.node, 1500)
    post.node.flush(1500)
    assert post.node.next_poll(1500) == 1500


def test_a_fact_that_is_introduced_or_published_again_keeps_its_age_and_one_that_is_removed_is_not_resent():
    post = Post()
    post.meet()
    for _ in range(2):
        post.node._introduce(FACT, 1000)
    assert post.hear() == [wire.Obs(ME, FACT)]
    own = replace(FACT, observer=ME, seq=7)
    id = post.node._observe_again(own, 77, 1000)
    assert post.hear() == [wire.Obs(ME, again := replace(own, seq=0, observed_at=77))] and again.id == id
    post.node._remove_facts([FACT.id], 1200)
    assert post.wait() == (500, [wire.Obs(ME, again.with_age(505))])
    assert post.node._newest(b"t", 1600) == again.with_age(605)
    assert [list(post.node._newest_under(b"", 1700, after)) for after in (None, b"t")] == [
        [again.with_age(705)],
        [],
    ]


@pytest.mark.parametrize("held", ["facts", "mail"])
def test_what_the_timekeeper_holds_back_goes_once_the_peer_has_told_the_time(held):
    post, time = Post(way=path()), wire.Time(PEER, False, False, 5, b"boot", 7, None)
    keeper = Mock(tell=lambda asks: replace(time, sender=ME, asks=asks), holds_mail=bool, holds_facts=bool)
    setattr(keeper, f"holds_{held}", lambda: not post.node._is_in_company())
    post.node._keep_time_by(keeper)
    post.hear(Notice(frozenset([Feature.TIME]), False).to_ack(PEER))
    assert (PEER, replace(time, sender=ME, asks=True)) in post.node.transport.sent
    ids = {"facts": post.node.observe(b"t", b"", 1000), "mail": post.write(1, PEER)[0]}
    assert bodies(post.hear()) == [id for kind, id in ids.items() if kind != held]
    assert bodies(post.hear(time)) == [ids[held]] and keeper.hear.mock_calls == [call(time, 0)]
    assert keeper.has_heard.mock_calls == [call(PEER)]
    for keeper.wants_time, asks in (lambda peer: False, 0), (PEER.__eq__, 1):
        post.node._heed_timekeeper(has_let_go=False)
        assert len(settle(post.node, 1000, wire.Time)) == asks


def test_a_report_waits_for_the_peers_time_and_words_reach_the_reporter():
    post, word = Post(way=(way := path())), wire.Word(ME, b"ours")
    talk, keeper = Mock(is_stirred=True), Mock(holds_mail=bool, holds_facts=bool)
    words = [Mock(frame=wire.encode(word))]
    talk.propose = lambda mtu: words.pop() if words and mtu == 1400 else None
    keeper.tell.return_value = wire.Time(ME, True, False, 5, b"boot", 7, None)
    post.node._keep_time_by(keeper)
    post.node._report_by(reporter := Mock(**{"begin.return_value": talk}))
    post.hear(Notice(frozenset([Feature.TIME, Feature.REPORTS]), False).to_ack(PEER), digest())
    assert words and reporter.begin.call_args.args[:2] == (PEER, way) and talk.note_beacon.called
    post.hear(replace(keeper.tell(), sender=PEER), wire.Word(PEER, b"theirs"))
    assert (PEER, word) in post.node.transport.sent and talk.hear.mock_calls == [call(b"theirs", 0)]


@pytest.mark.parametrize("is_doubt_spoken", [False, True])
def test_a_doubt_goes_with_mail_only_to_a_peer_that_has_the_feature(is_doubt_spoken):
    post, doubt = Post(way=path()), Doubt(True, 9)
    (id,) = post.write(1, PEER)
    post.node._post_by(Mock(), Mock(doubt_of=lambda *asked: doubt if asked == (id, 1000) else None))
    post.node.transport.feed(PEER, Notice(frozenset([Feature.DOUBT] * is_doubt_spoken), False).to_ack(PEER))
    plain = wire.Obs(ME, post.store.get(id, 1000))
    expected = wire.Doubted(ME, doubt, plain) if is_doubt_spoken else plain
    assert settle(post.node, 1000, wire.Obs | wire.Doubted) == [expected]


@pytest.mark.parametrize("known", [FACT, letter(0)])
@pytest.mark.parametrize("mtu", [80, 1400])
def test_once_there_are_keys_a_signed_copy_replaces_an_unsigned_one_and_nothing_else_does(known, mtu):
    post, signed = Post(), replace(known, sig=Signature(1, 1, bytes(64)))
    post.meet()
    post.hear(wire.Obs(PEER, known))
    post.store._awaits_signature = lambda *asked: asked == (known.id, 1000)
    post.store._replace = Mock()
    post.node._guard_by(guard := Mock(standing=lambda *_, **__: Standing.BELIEVED))
    for guard.check.return_value, count in ("forged", 0), (known, 0), (signed, 1):
        post.node.transport.feed(PEER, *dict.fromkeys(frame_of(PEER, signed, mtu, n)[0] for n in range(20)))
        post.hear()
        assert post.store._replace.mock_calls == [call(signed)] * count


def test_mail_that_waits_for_the_time_goes_to_each_peer_once_that_one_has_told_it():
    post, time = Post(way=path()), wire.Time(PEER, False, False, 5, b"boot", 7, None)
    post.node._keep_time_by(Mock(tell=lambda asks: time, holds_facts=bool))
    ids = post.write(1, FAR)
    notice = Notice(frozenset([Feature.TIME, Feature.SPREAD]), False)
    assert post.hear(notice.to_ack(PEER), notice.to_ack(OTHER)) == []
    assert named(post.hear(time)) == ids and post.node._is_in_company()
    post.node.transport.arrived.append(Lost(PEER))
    assert post.hear() == [] and not post.node._is_in_company()
