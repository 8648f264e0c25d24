"""Mail that comes and goes outside a contact's own exchange: on a stick, or as the manifest of a file."""

from dataclasses import replace
from unittest.mock import Mock, call

import pytest

from tests.core.air import settle
from tests.units.contacts import ME, PEER, path
from tests.units.spreading import DAY, FAR, OTHER, Post, choice, letter, named, receipt
from tines import Observation, Stored
from tines.core import wire
from tines.core.admission import Verdict
from tines.core.events import Distrusted
from tines.core.guard import Source, Standing
from tines.core.marks import mark_of
from tines.core.scribe import Cause
from tines.core.spread.flow import Role


def watched(**options):
    post = Post(way=path(), **options)
    post.clerk.trusts, post.clerk.scribe = bool, Mock()
    return post


def test_what_a_stick_brings_is_checked_as_a_carriers_and_passed_on_after_the_flush():
    post, fact, mail = watched(), Observation(OTHER, 1, 0, None, b"t", b""), letter(0)
    post.node._guard_by(guard := Mock(check=Mock(side_effect=lambda obs, *_: obs)))
    post.meet()
    porter, brought = post.node._porter(1000), (fact, mail, fact, letter(1).with_age(DAY + 1))
    assert [porter.take(obs, FAR).name for obs in brought] == ["NEW", "NEW", "KNOWN", "IGNORED"]
    assert guard.check.mock_calls[0] == call(fact, None, Source(FAR, Standing.CARRIER))
    assert post.node.drain_events() == [] and not porter.may_give(fact.id)
    porter.commit()
    assert [(event.id, event.mail) for event in post.node.drain_events()] == [
        (fact.id, False),
        (mail.id, True),
    ]
    assert post.clerk.scribe.mock_calls == [call.explain(mail.id, Cause.STICK, FAR)]
    assert post.node.next_poll(1000) == 1000
    assert named(settle(post.node, 1000, wire.Tender)) == [mail.id]
    assert (PEER, wire.Obs(ME, fact)) in post.node.transport.sent


def test_a_stick_is_given_what_a_carrier_on_no_wire_could_have():
    post, router = Post(), Mock()
    (id,) = post.write(1)
    post.node._post_by(Mock(), router)
    for router.may_give.return_value in False, True:
        assert post.node._porter(1000).may_give(id) is router.may_give.return_value
    assert router.may_give.call_args == call(post.store.mail_record(id, 1000), bytes(16), is_wired=False)
    post.store._withholds = lambda record, now: (record.id, now) == (id, 1001)
    assert [post.node._porter(now).may_give(id) for now in (1001, 1002)] == [False, True]


def test_a_slip_says_what_need_not_travel_and_goes_to_the_peer_that_named_a_covered_manifest():
    post, slip = watched(), receipt(1, by=FAR, to=OTHER)
    porter, manifests = post.node._porter(1000), post.node._manifests(1000)
    assert porter.take(slip.mail, PEER) is Verdict.SLIP
    post.hear(choice(post.meet()[0], wire.Verdict.NO))
    assert [porter.cover(letter(number)) for number in (0, 1)] == [slip.mail.id, None]
    (contact,) = post.node._contacts
    assert manifests.is_covered(letter(0)) and not manifests.is_covered(letter(1), contact)
    assert post.hear() == [] and manifests.is_covered(letter(0), contact)
    assert post.hear() == [wire.Obs(ME, slip.mail)]


def test_a_manifest_enters_the_inbox_if_there_is_room_and_is_announced_after_the_flush():
    post, (first, second) = watched(room=1), (letter(number, ME) for number in (0, 1))
    manifests = post.node._manifests(1000)
    assert manifests.is_flushed and [manifests.take(mail, 1500) for mail in (first, second)] == [True, False]
    assert post.clerk.scribe.mock_calls[0] == call.explain(first.id, Cause.FILE)
    assert [manifests.role(mail.id) for mail in (first, second)] == [Role.INBOX, None]
    assert not manifests.is_flushed and post.node.inbox(1500) == []
    post.node.flush(1500)
    manifests.announce(first)
    assert post.node.inbox(1500) == [first]
    assert [(event, event.mail) for event in post.node.drain_events()] == [(Stored(first.id, OTHER), True)]


def test_a_manifest_for_another_is_only_a_spare_and_only_a_spare_is_shed():
    post = watched()
    manifests, (own,), spare = post.node._manifests(1000), post.write(1), letter(0)
    assert manifests.take(spare, 1000) and manifests.role(spare.id) is Role.SPARE
    for id in own, spare.id:
        manifests.shed(id)
    assert [manifests.role(id) for id in (own, spare.id)] == [Role.OWN, None]
    assert post.clerk.scribe.mock_calls[-1] == call.explain(spare.id, Cause.SHED)


def test_the_guards_objection_to_a_manifest_is_reported_with_the_peers_address():
    post, mail = Post(), letter(0)
    post.node._guard_by(guard := Mock(check=Mock(side_effect=[mail, "forged"])))
    post.meet()
    manifests = post.node._manifests(1000)
    assert [manifests.objection(mail) for _ in range(2)] == [None, "forged"]
    assert guard.check.call_args == call(mail, None, Source(OTHER, Standing.CARRIER))
    manifests.distrust(*post.node._contacts, "forged")
    assert post.node.drain_events() == [Distrusted("forged", PEER)]


@pytest.mark.parametrize("to", [PEER, FAR])
def test_a_manifest_is_offered_out_of_turn_once_the_peer_has_its_file(to):
    post, allowed = Post(way=path()), set()
    ids = post.write(3, to)
    router = Mock(doubt_of=lambda *_: None, may_give=lambda record, *_, **__: record.id in allowed)
    post.node._post_by(Mock(), router)
    assert post.meet() == []
    for id in ids[2], ids[0]:
        allowed.add(id)
        post.node._manifests(1000).offer(*post.node._contacts, id)
        (frame,) = post.hear()
        assert ([frame.observation.id] if to == PEER else named([frame])) == [id]


def test_a_manifest_that_left_beside_its_blocks_counts_as_sent():
    post = Post()
    post.node._spreader.stock.unsent_after = 0
    ids = post.write(3)
    post.node._manifests(1000).note_sent(ids[1])
    assert ([post.node._was_sent(id) for id in ids], post.node._unsent_after) == ([False, True, False], 2)


def test_lots_leave_out_manifests_and_the_inbox():
    post, manifest = Post(), replace(letter(1), payload=b"\1\5" + letter(1).payload[2:])
    post.meet()
    post.hear(*(wire.Spare(PEER, mail) for mail in (manifest, letter(2), letter(3, ME))))
    asked = tuple(wire.Lot(mark_of(to), 0, False, 9, bytes(4)) for to in (FAR, ME))
    (reply,) = post.hear(wire.Lots(PEER, True, asked))
    assert [(lot.size, lot.print) for lot in reply.lots] == [(1, letter(2).id[:4]), (0, bytes(4))]


def test_mail_that_leaves_on_a_stick_counts_as_sent_even_after_a_restart():
    post = Post()
    post.node._spreader.stock.unsent_after = 0
    ids, porter = post.write(3), post.node._porter(1000)
    porter.note_given(ids[1])
    assert ([post.node._was_sent(id) for id in ids], post.node._unsent_after) == ([False, True, False], 2)
    post.node.done(ids[0], 1000)
    assert [porter.may_give(id) for id in (*ids, ME)] == [False, True, True, False]
