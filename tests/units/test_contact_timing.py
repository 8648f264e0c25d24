"""A contact's waits and windows with the default `Limits`: off a measured path, on one, and on a radio."""

from types import SimpleNamespace

import pytest

from tests.units.contacts import ME, PEER, add_facts, context, path, sent, timers, timing
from tines.core import wire
from tines.core.contact.due import DueQueue
from tines.core.contact.outbox import Outbox, Precedence
from tines.core.contact.timing import Timing, Window


@pytest.mark.parametrize(
    ("way", "waits", "patience", "longest", "digest", "repeat", "identified_by", "most"),
    [
        (None, [500, 500, 500, 500, 1000, 2000], 2000, 30_000, 5000, 700, 1500, (4, 6, 256)),
        (path(199), [2000, 4000, 8000, 8000], 2000, 30_000, 60_000, 2000, 1500, (1, 1, 4096)),
        (path(200), [2000], 2000, 30_000, 60_000, 2000, 1000, (1, 1, 4096)),
        (path(3000), [24_000], 24_000, 30_000, 60_000, 24_000, 1000, (1, 1, 4096)),
        (path(3000, routine_ms=1), [24_000], 24_000, 48_000, 60_000, 24_000, 1000, (1, 1, 4096)),
        (path(10, routine_ms=90_000), [2000], 2000, 30_000, 90_000, 2000, 1500, (1, 1, 4096)),
    ],
)
def test_waits_follow_the_path(way, waits, patience, longest, digest, repeat, identified_by, most):
    it = timing(context(), way)
    assert [it.resend_at(tries) - 1000 for tries in range(1, len(waits) + 1)] == waits
    assert (it.patience_ms, it.longest_wait_ms, it.digest_ms) == (patience, longest, digest)
    assert (it.repeat_ms(700), it.identified_by()) == (repeat, identified_by)
    assert (it.quick_tries, it.most_tries, it.most_owed) == most
    assert [it.ask_again_ms(asks) for asks in (0, 1, 99)] == [patience, min(2 * patience, longest), longest]
    assert it.notice_again_at(3) == 1000 + 4 * (patience if way else 500)


def test_silence_ends_only_a_contact_with_no_path_and_three_summaries_of_it_are_an_absence():
    now = context()
    plain, measured = Timing(now, 100, 4007, None), timing(now, path())
    assert (plain.turn_end, timers(plain, True), timers(measured, False)) == (5007, [30_901], [1500])
    for now.now, is_idle in (30_900, False), (30_901, True):
        assert (plain.is_idle(), measured.is_idle()) == (is_idle, False)
    for now.now, is_back in (30_901, True), (36_901, False), (42_902, True):
        assert (plain.hear(), measured.hear()) == (is_back, False)


def test_on_a_radio_chores_wait_and_a_covered_peer_hears_far_less():
    now, channel = context(), SimpleNamespace(has_room=False)
    radio, other = timing(now, path(routine_ms=60_001, channel=channel)), timing(now, path())
    assert (timers(radio, True), radio.has_backlog_on_air(), other.has_backlog_on_air()) == (
        [21_000],
        True,
        False,
    )
    for now.now, puts_off in (20_999, True), (21_000, False):
        assert (radio.puts_off_chores(), other.puts_off_chores()) == (puts_off, False)
    radio.cover(True)
    channel.has_room = True
    assert (radio.digest_ms, radio.puts_off_chores(), radio.has_backlog_on_air()) == (720_012, True, False)


def test_slow_choices_and_answers_lengthen_the_waits_off_a_path():
    it, waits = timing(context(window=1)), []
    for round_trip_ms in 1501, 100, 100, 100, 20_000:
        it.note_choice(round_trip_ms)
        waits.append(it.wait_ms(1))
    assert waits == [3002, 1501, 750, 500, 30_000]
    it = timing(context(window=1))
    it.note_answer(1, 400, tries=1)
    it.note_answer(2, 700, tries=2)
    it.note_answer(3, 900, tries=2)
    it.note_second_answer(2)
    assert (it.answer_due_at(), it.ask_again_at(1), it.ask_again_at(5)) == (1800, 1800, 2000)
    it.note_second_answer(3)
    assert it.answer_due_at() == 2800
    it.note_answer(4, 20_000, tries=1)
    assert it.answer_due_at() == 31_000


@pytest.mark.parametrize(
    ("sent_at", "unconfirmed_since", "until"),
    [(200, None, None), (201, None, 1001), (100, 100, 1800), (100, 101, None)],
)
def test_a_resend_waits_while_the_link_is_still_trying(sent_at, unconfirmed_since, until):
    it = timing(context(), path(100, unconfirmed_since=unconfirmed_since))
    assert (it.put_off_until(sent_at), it.ask_again_at(1), it.ask_again_at(2)) == (until, 1800, 5000)


def test_a_window_opens_on_a_path_while_it_is_in_use_and_closes_at_a_resend():
    window, fixed, sizes = Window(timing(context(), path()), 64), Window(timing(context()), 64), []
    for in_flight in 7, 8, 8, 9:
        window.note_reply(in_flight)
        fixed.note_reply(64)
        sizes.append(window.size)
    for _ in range(600):
        window.note_reply(4096)
    assert (sizes, window.size, fixed.size) == ([64, 71, 71, 78], 4096, 64)
    window.note_resend()
    assert window.size == 64


def test_the_lowest_rank_that_is_due_goes_first_and_timers_name_the_next():
    now, way = context(), path(100)
    queue = DueQueue(now, timing(now, way))
    queue.plan("late", 1, 1500, sent_at=900)
    queue.plan("b", 3, 900)
    queue.plan("a", 2, 1000)
    assert (queue.first(), timers(queue)) == ("a", [1000, 1500])
    queue.hasten("late", 1600)
    assert timers(queue) == [1000, 1500]
    queue.hasten("late", 1000)
    queue.remove("a")
    assert (queue.first(), timers(queue)[-1]) == ("b", 1700), "the link may still deliver the last copy"
    now.now = 1700
    assert queue.first() == "late"
    for key in "late", "b":
        queue.remove(key)
    assert (queue.first(), timers(queue)) == (None, [])


def outbox_of(count, way=None, **limits):
    now = context(**limits)
    return now, Outbox(now, timing(now, way)), add_facts(now, count)


def send_all(outbox):
    return [frame.observation.id for frame in iter(lambda: sent(outbox.propose(1400)), None)]


def test_urgent_mail_overtakes_all_and_relayed_mail_gives_way_to_256():
    _, outbox, (relayed, *direct, urgent) = outbox_of(259)
    assert (outbox.count(Precedence.DIRECT), outbox.unsent(), outbox.is_next(Precedence.DIRECT)) == (
        0,
        0,
        False,
    )
    outbox.add(relayed, 1000, precedence=Precedence.RELAYED)
    for id in direct:
        outbox.add(id, 1000)
    outbox.add(urgent, 1000, precedence=Precedence.URGENT)
    assert ([outbox.count(it) for it in Precedence], outbox.unsent()) == ([1, 257, 1], 259)
    assert [outbox.is_next(it) for it in Precedence] == [True, False, False]
    outbox.remove(direct.pop())
    assert outbox.is_unsent(urgent) and not outbox.settle(urgent) and not outbox.is_spare(urgent)
    assert send_all(outbox) == [urgent, *direct[:255], relayed, direct[255]]
    assert not outbox.is_unsent(urgent) and outbox.settle(urgent)
    assert ([outbox.count(it) for it in Precedence], outbox.unsent()) == ([0, 256, 1], 0)


@pytest.mark.parametrize(("replies", "tries"), [(False, 6), (True, 7)])
def test_an_entry_tires_and_is_given_up_later_while_the_peer_replies_to_others(replies, tries):
    now, outbox, (id, *others) = outbox_of(9)
    outbox.add(id, 1000)
    tired = []
    while not outbox.first_to_give_up():
        assert send_all(outbox) == [id]
        tired.append(outbox.is_tired(id))
        assert outbox.first_to_give_way() == (id if tired[-1] else None)
        now.now = timers(outbox)[-1] - 1
        outbox.add(others[0], now.now)
        assert send_all(outbox) == others[:1]
        (outbox.settle if replies else outbox.remove)(others.pop(0))
        now.now += 1
    assert tired == [False] * 4 + [True] * (tries - 4)
    outbox.revive()
    for _ in range(3):
        assert send_all(outbox) == [id] and not outbox.is_tired(id)
        now.now += 500
    assert send_all(outbox) == [id] and outbox.is_tired(id)


def test_on_a_path_replies_open_the_outbox_and_silence_closes_it():
    now, outbox, ids = outbox_of(3, path(), outbox=2)
    for id in ids:
        outbox.add(id, 1000)
    assert outbox.is_full() and send_all(outbox) == ids
    outbox.settle(ids[0])
    assert not outbox.is_full()
    now.now = 2999
    assert outbox.first_to_give_up() is None
    now.now = 3000
    assert outbox.first_to_give_up() == ids[1] and outbox.is_full()


def test_a_reply_to_a_stand_in_is_about_the_entry():
    now, outbox, (id, other) = outbox_of(2)
    outbox.add(id, 1000, stand_in=now.store.get(other, 1000))
    frame = sent(outbox.propose(1400))
    assert (type(frame), frame.sender, frame.observation.id, frame.observation.age_ms) == (
        wire.Obs,
        ME,
        other,
        2,
    )
    assert (outbox.meant_by(other), outbox.meant_by(PEER)) == (id, PEER)
    outbox.add(PEER, 1000)
    outbox.remove(id)
    assert outbox.meant_by(other) == other


@pytest.mark.parametrize("way", [None, path()])
def test_only_a_tired_entry_gives_way_and_on_a_path_only_after_its_wait(way):
    now, outbox, (id, fresh) = outbox_of(2, way, quick_tries=1)
    outbox.add(id, 1000)
    for _ in range(2):
        assert (outbox.first_to_give_way(), send_all(outbox)) == (None, [id])
        now.now = timers(outbox)[-1]
    outbox.add(fresh, 1000)
    now.now -= 1
    assert outbox.first_to_give_way() == (None if way else id)
    now.now += 1
    assert outbox.first_to_give_way() == id
