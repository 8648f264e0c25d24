"""Room for the two halves of a long message, and for mail that the inbox is held up for."""

from unittest.mock import Mock

import pytest

from tests.units.contacts import ME, PEER
from tests.units.errors import complaint
from tests.units.spreading import DAY, FAR, OTHER, Post, letter, tender, verdicts
from tines.core import wire
from tines.core.marks import mark_of
from tines.core.post import Filing
from tines.core.store import MailState, StoreFull
from tines.core.wire import Verdict

ASKED = mark_of(OTHER), b"streamed", 7


def full():
    """Its inbox takes no more from `OTHER`."""
    post = Post(room=10)
    post.meet()
    post.hear(*(wire.Obs(PEER, letter(number, ME)) for number in range(20, 31)))
    assert len(post.node.inbox(1000)) == 10
    return post


@pytest.mark.parametrize(
    ("question", "is_taken"), [(None, False), ("awaits", True), ("has_half", False)], ids=str
)
def test_a_full_inbox_asks_for_what_it_awaits_and_for_the_half_that_it_lacks(question, is_taken):
    post, mail = full(), letter(7, ME)
    if question:
        setattr(post.clerk, question, lambda *asked: asked == ASKED)
    found = verdicts(post.hear(tender([letter(8, ME), mail])))
    assert found == [Verdict.LATER, Verdict.SEND if question else Verdict.LATER]
    post.hear(wire.Obs(PEER, mail))
    assert post.store.contains(mail.id) is is_taken


@pytest.mark.parametrize("completes", [False, True])
def test_a_half_that_completes_a_message_needs_no_room_and_closes_the_other(completes):
    post, finish, mail, other = full(), Mock(), letter(7, ME), letter(20, ME)
    filing = Filing(finish, other.id, True) if completes else Filing(finish)
    post.node._post_by(Mock(filing={mail: filing}.get), Mock())
    post.hear(wire.Obs(PEER, mail))
    states = [post.store.mail_state(one.id) for one in (mail, other)]
    assert states == ([MailState.INBOX, MailState.CLOSED] if completes else [None, MailState.INBOX])
    assert finish.call_count == completes


def test_a_peer_is_told_of_room_for_awaited_mail_before_there_is_any_for_the_rest():
    post = full()
    post.clerk.awaits = lambda *asked: asked[2] in (7, 8, 9)
    post.hear(*(wire.Obs(PEER, letter(number, ME)) for number in (7, 8, 9)))
    assert len(post.node.inbox(1000)) == 12 and verdicts(post.hear(tender([letter(40, ME)]))) == [
        Verdict.LATER
    ]
    post.node.done(letter(20, ME).id, 1000)
    assert post.hear() == [wire.Room(ME, False, (mark_of(ME),))]


@pytest.mark.parametrize(
    ("held", "options", "fits"),
    [(9, {}, True), (10, {}, False), (9, {"parts": 2}, False), (10, {"freed": 1}, True)],
)
def test_own_mail_is_refused_unless_all_its_parts_fit_in_what_is_free_or_being_freed(held, options, fits):
    post = Post(room=10)
    post.write(held)
    send = post.node._send, FAR, b"t", b"", DAY, 1000, None
    if fits:
        assert post.store.contains(send[0](*send[1:], **options))
    else:
        assert complaint(StoreFull, *send, **options) == "the store is at its quota of 10 messages"


def test_a_full_inbox_puts_off_other_mail_without_a_word_of_room_until_there_is_some():
    post = full()
    assert verdicts(post.hear(tender([letter(8, ME)]))) == [Verdict.LATER]
    assert post.meet(FAR) == []
    post.node.done(letter(20, ME).id, 1000)
    assert post.hear() == [wire.Room(ME, False, (mark_of(ME),))]
