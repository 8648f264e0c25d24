"""What a board does with its mail, against a scripted peer. Each story takes a `Chip`, so that it can also
be run on a build with a planted bug, and be replayed on a Cortex-M4F."""

from contextlib import suppress
from random import Random

from tests.keyed_mail.board import HOUR, REPLACE, URGENT, Cut, Kind, Status
from tests.keyed_mail.desk import DAY, SENDERS, Desk, id_of, serial_of, signed
from tests.keyed_mail.sensor import refusal
from tines_reference import envelope, signatures, slips, wire
from tines_reference.envelope import Follows
from tines_reference.slips import RECEIPT, Mark

LONG = bytes(range(256)) * 4
STORIES = []


def story(function):
    STORIES.append(function)
    return function


def last_refusal(desk):
    return Status(desk.board.told(Kind.REFUSED)[-1].detail)


def take(desk, *parts):
    """They come, and the program is done with all that it is then handed."""
    assert desk.give(*parts)
    return desk.worked()


def plain(desk, value):
    """From the board without keys, as its keeper vouches for it."""
    dest = wire.Dest(id_of("probe"), HOUR)
    mail = wire.Observation(id_of("gauge"), desk.next_seq("gauge"), 0, None, b"t", value, dest)
    return signed(mail, "base", signatures.VOUCHED)


@story
def a_letter_is_shown_opened_by_every_call(chip):
    desk = Desk(chip)
    (mail,) = desk.letter("a", 1, b"pump", b"on")
    assert desk.give(mail) and desk.board.stored == 1
    expected = [(mail.id, id_of("base"), b"pump", b"on", True, False, False)]
    assert (
        desk.board.inbox() == desk.board.read("get", mail.id) == desk.board.read("believe", b"pu") == expected
    )
    desk.board.run("done", mail.id)
    assert desk.board.inbox() == desk.board.read("get", mail.id) == desk.board.read("believe", b"pu") == []
    desk.settle()
    assert desk.mark("a", 1) is Mark.DONE and len(desk.heard) == 1, "a prompt done shares the receipt"
    assert desk.board.usage()["records"] == 0


@story
def what_waits_or_is_late_is_not_believed(chip):
    desk = Desk(chip)
    (first,), (second,) = desk.letter("a", 1), desk.letter("a", 2, follows=1, lifetime=10_000)
    assert desk.give(second) and desk.board.stored == 0
    assert desk.board.read("get", second.id) == desk.board.read("believe", b"t") == []
    desk.board.run("done", second.id)
    desk.wait(5001)
    assert desk.board.stored == 1 and desk.worked() == ["a2"]
    assert desk.give(first) and desk.values() == ["a1 late"] and desk.board.read("believe", b"t") == []


@story
def one_loop_is_handed_all_that_a_letter_lets_through(chip):
    desk = Desk(chip)
    letters = [desk.letter("a", number, follows=number - 1 or None) for number in range(1, 7)]
    assert all(desk.give(*parts) for parts in reversed(letters))
    desk.restart()
    assert take(desk, *desk.letter("a", 7, follows=6)) == [f"a{number}" for number in range(1, 8)]


@story
def halves_come_in_any_order_and_across_a_reset(chip):
    desk = Desk(chip)
    for number, order in enumerate((1, -1), 1):
        parts = desk.letter("a", number, b"t" * 64, LONG)
        first, second = parts[::order]
        assert desk.give(first, first) and desk.board.inbox() == []
        desk.settle()
        assert desk.mark("a", number) is Mark.NONE
        desk.restart()
        assert desk.give(second, first, second)
        assert [(mail.id, mail.value) for mail in desk.board.work()] == [(parts[-1].id, LONG)]
    desk.settle()
    assert desk.board.usage()["records"] == 0


@story
def a_half_goes_when_it_is_cancelled_or_expires(chip):
    desk = Desk(chip)
    (cancelled, rest), (lone, _) = (
        desk.letter("a", 1, value=LONG),
        desk.letter("a", 2, value=LONG, lifetime=900),
    )
    assert desk.give(cancelled, lone, desk.cancel("a", 1), rest)
    desk.wait(1000)
    assert (desk.board.inbox(), desk.board.usage()["records"], desk.board.told(Kind.EXPIRED)) == ([], 0, [])


@story
def what_cannot_be_read_is_refused(chip):
    desk = Desk(chip)
    (good,) = desk.letter("a", 1)
    altered = signed(good._replace(payload=good.payload[:-1] + b"?"), "base")
    stolen = signed(good._replace(observer=id_of("mule")), "mule")
    other_part = signed(good._replace(payload=b"\1\5" + good.payload[2:]), "base")
    no_slip = signed(good._replace(payload=b"\1\4" + good.payload[2:]), "base")
    reserved = signed(good._replace(topic=b"$tines/x"), "base")
    for mail in (altered, stolen, other_part, no_slip, reserved, *desk.letter("a", 2, b"$tines/keep")):
        assert not desk.give(mail) and last_refusal(desk) is Status.UNREADABLE
    assert not desk.give(good._replace(sig=altered.sig)) and last_refusal(desk) is Status.FORGED
    assert take(desk, good) == ["a1"]


@story
def nothing_is_acked_or_marked_unless_it_is_flushed(chip):
    for write in range(1, 5):
        desk = Desk(chip, "lazy")
        parts = desk.letter("a", 1)
        desk.board.run("flush")
        desk.board.run("fail", write)
        was_acked = desk.give(*parts)
        desk.board.run("fail", 0)
        desk.wait(60)
        was_marked = desk.mark("a", 1)
        desk.restart()
        assert desk.values() == ["a1"] or not (was_acked or was_marked)
        assert take(desk, *parts) == ["a1"] and take(desk, *parts) == []


@story
def a_receipt_that_is_owed_outlasts_a_reset(chip):
    desk = Desk(chip, "lazy")
    assert desk.give(*desk.letter("a", 1))
    desk.restart(in_company=False)
    desk.board.work()
    desk.wait(5000)
    assert desk.board.usage()["records"] == 0, "none is written with nobody to give it to"
    desk.restart()
    desk.settle()
    assert desk.mark("a", 1) is Mark.DONE


@story
def a_receipt_that_a_failed_flush_undoes_is_written_again(chip):
    desk = Desk(chip, "lazy")
    take(desk, *desk.letter("a", 1))
    desk.board.run("fail", 3)
    desk.settle()
    desk.wait(3000)
    assert desk.mark("a", 1) is Mark.DONE


@story
def urgent_mail_gets_into_a_full_inbox(chip):
    desk = Desk(chip)
    assert [desk.give(*desk.letter("a", number)) for number in range(1, 18)] == [True] * 16 + [False]
    assert desk.give(*desk.letter("a", 18, b"stop", urgent=True)) and desk.values()[0] == "a18"


@story
def urgent_mail_that_follows_a_lost_message_does_not_fill_the_inbox(chip):
    desk = Desk(chip)
    for number in range(2, 30):
        assert take(desk, *desk.letter("a", number, follows=number - 1, urgent=True)) == [f"a{number}"]


@story
def with_no_quota_its_own_mail_leaves_half_of_the_store(chip):
    desk = Desk(chip, "flash")
    desk.board.run("no-quota")
    desk.replies = False
    while refusal(desk.board.send, id_of("mule"), b"t", b"stuck") is None:
        pass
    assert (
        desk.board.usage()["records"] == 32 and len(take(desk, *desk.letter("a", 1, value=bytes(1024)))) == 1
    )


@story
def a_receipt_is_left_with_a_carrier_but_not_with_a_robot_that_keeps_none(chip):
    desk = Desk(chip, peer="mule")
    desk.carries = False
    desk.meet("mule")
    take(desk, *desk.letter("a", 1))
    counts = []
    for desk.carries, peer in (
        (False, "mule"),
        (True, "mule"),
        (True, "mule"),
        (True, "base"),
        (True, "base"),
    ):
        desk.heard.clear()
        desk.restart(in_company=False)
        desk.meet(peer)
        desk.settle()
        counts.append(len(desk.heard))
    assert counts == [1, 1, 0, 1, 0]


@story
def a_stream_goes_on_page_after_page_in_one_note(chip):
    desk = Desk(chip)
    numbers = [*range(1, 4), *range(509, 516), *range(2**31, 2**31 + 3)]
    letters = [desk.letter("a", number) for number in numbers]
    for parts in letters:
        assert len(take(desk, *parts)) == 1
    desk.restart()
    desk.settle()
    assert {desk.mark("a", number) for number in numbers} == {Mark.DONE} and len(desk.marks) == len(numbers)
    assert not any(take(desk, *parts) for parts in letters)
    assert take(desk, *desk.letter("a", 100, b"other")) == ["a100"]
    assert desk.board.usage()["notes"] == 1


@story
def a_sender_that_restarts_for_ever_is_never_shown_twice_nor_shut_out(chip):
    desk, letters = Desk(chip), []
    for start in range(30):
        if start % 10 == 9:  # It is wiped, and its clock is put back.
            del desk.seqs["base"]
            desk.stamp -= DAY
        letters += desk.letter(f"s{start}-", 1)
        assert len(take(desk, letters[-1])) == 1
        desk.wait(1100)
    desk.restart()
    answers = [desk.give(mail) for mail in letters]
    assert answers == [False] * 22 + [True] * 8 and last_refusal(desk) is Status.FORGOTTEN
    assert desk.board.inbox() == []


def restart_until_it_forgets(desk):
    for start in range(8):
        desk.wait(1100)
        take(desk, *desk.letter(f"s{start}-", 1, sender="mule"))


@story
def a_senders_floor_outlasts_its_mail(chip):
    desk = Desk(chip)
    take(desk, *(parts := desk.letter("a", 1)))
    restart_until_it_forgets(desk)
    desk.board.run("slept", 400 * DAY)
    assert not desk.give(*parts) and last_refusal(desk) is Status.FORGOTTEN


@story
def a_floor_by_a_stamp_that_was_far_ahead_ends(chip):
    desk = Desk(chip)
    desk.stamp += 1000 * DAY
    assert desk.give(desk.cancel("a", 1))
    desk.stamp -= 1000 * DAY
    restart_until_it_forgets(desk)
    assert not desk.give(*desk.letter("b", 1))
    desk.board.run("slept", 15 * DAY)
    assert take(desk, *desk.letter("b", 2)) == ["b2"]


@story
def more_senders_than_notes_take_turns(chip):
    desk, letters = Desk(chip), []
    desk.board.run("flush")
    for number in 1, 2:
        for sender in SENDERS:
            letters += desk.letter("a", number, sender=sender, follows=number - 1 or None, lifetime=4000)
            assert desk.give(letters[-1])
            desk.wait(2100)  # A predecessor that only the floor for all has is waited for.
            assert len(desk.worked()) == 1
            desk.settle()
    desk.give(*letters)
    assert desk.board.inbox() == [] and desk.board.usage()["notes"] == 19
    desk.seqs["gauge"] = sorted(desk.seqs.values())[len(SENDERS) // 2]
    assert take(desk, plain(desk, b"no stamp")) == ["no stamp"], "the floor for all has shut out a board"
    assert {desk.mark("a", number, sender) for number in (1, 2) for sender in SENDERS} == {Mark.DONE}


@story
def mail_of_many_streams_at_once_is_put_off_until_its_receipts_can_go(chip):
    desk = Desk(chip)
    left = [part for start in range(20) for part in desk.letter(f"s{start}-", 1)]
    for desk.replies in False, False, True, True, True:
        desk.meet("base")
        left = [part for part in left if not (desk.give(part) and desk.worked())]
        desk.settle()
        if not desk.replies:
            desk.marks.clear()
    assert not left and [desk.mark(f"s{start}-", 1) for start in range(20)] == [Mark.DONE] * 20


@story
def nothing_waits_for_a_predecessor_that_was_had_and_forgotten(chip):
    desk = Desk(chip)
    for sender in SENDERS[:9]:
        take(desk, *desk.letter("a", 1, sender=sender))
        desk.wait(1100)
    assert take(desk, *desk.letter("a", 2, sender=SENDERS[0], follows=1)) == ["a2"]


@story
def a_sheet_stays_while_its_mail_is_in_the_inbox(chip):
    desk = Desk(chip)
    letters = [desk.letter("a", 1, sender=sender) for sender in SENDERS[:9]]
    assert [desk.give(*parts) for parts in letters] == [True] * 8 + [False]
    assert len(desk.worked()) == 8
    desk.settle()
    assert take(desk, *letters[8]) == ["a1"]


@story
def what_was_called_off_stays_refused_when_that_is_forgotten(chip):
    desk = Desk(chip)
    called_off = desk.letter("a", 1)
    del desk.seqs["base"]  # It is restored from a backup before it cancels.
    assert desk.give(desk.cancel("a", 1))
    for start in range(8):
        desk.wait(1100)
        assert len(take(desk, *desk.letter(f"s{start}-", 1))) == 1
    assert desk.mark("a", 1) is Mark.CANCELLED
    assert not desk.give(*called_off) and desk.board.inbox() == []


@story
def what_may_have_been_shown_is_never_said_to_be_cancelled(chip):
    desk = Desk(chip)
    desk.replies = False
    for start in range(9):
        take(desk, *desk.letter(f"s{start}-", 1))
        desk.wait(1100)
    desk.marks.clear()
    desk.replies = True
    assert desk.give(desk.cancel("s0-", 1), desk.cancel("s8-", 2))
    desk.meet("base")
    desk.wait(3000)
    assert desk.mark("s0-", 1) is not Mark.CANCELLED and desk.mark("s8-", 2) is Mark.CANCELLED


@story
def the_oldest_gaps_are_given_up_last_and_then_refused(chip):
    desk = Desk(chip)
    letters = {number: desk.letter("a", number) for number in range(1, 81)}
    for number in range(2, 81, 2):
        assert len(take(desk, *letters[number])) == 1
        desk.settle()
    shown = [
        number for number in sorted(letters, reverse=True) if desk.give(*letters[number]) and desk.worked()
    ]
    assert len(shown) >= 20 and shown == list(range(79, 79 - 2 * len(shown), -2))


@story
def a_cancel_with_many_gaps_costs_no_live_mail(chip):
    desk = Desk(chip)
    letters = [desk.letter("a", number) for number in range(1, 80, 2)]
    cancel = desk.cancel("a", *range(2, 81, 2))
    assert not desk.give(cancel)
    assert all(len(take(desk, *parts)) == 1 for parts in letters)


@story
def mail_that_waits_leaves_room_for_what_it_waits_for(chip):
    desk, shown = Desk(chip, "flash"), []
    desk.replies = False
    left = [
        part
        for n in range(1, 21)
        for part in desk.letter("a", n, value=bytes([n]) * 1000, follows=n - 1 or None)
    ]
    while refusal(desk.board.send, id_of("mule"), b"t", b"stuck") is None:
        pass
    for _ in range(25):
        left = [part for part in reversed(left) if not desk.give(part)][::-1]
        shown += (mail.value[0] for mail in desk.board.work())
    assert shown == list(range(1, 21))


@story
def a_store_that_is_full_of_facts_still_takes_and_closes_mail(chip):
    desk = Desk(chip, "eager 3000 0 0")
    for size in 200, 20, 1:
        for count in range(20):
            refusal(desk.board.run, "put", f"{size}/{count}".encode(), bytes(size))
    for number in range(1, 30):
        assert (
            len(take(desk, *desk.letter(f"s{number // 10}-", 2 * number, b"%d" % number, b"x" * 5 * number)))
            == 1
        )
        desk.settle()
        assert desk.mark(f"s{number // 10}-", 2 * number) is Mark.DONE


@story
def plain_mail_arrives_once_for_ever(chip):
    desk, letters = Desk(chip), []
    for count in range(40):
        if count == 30:
            desk.seqs["gauge"] = 5 << 32  # It is wiped.
        letters.append(plain(desk, b"%d" % count))
        assert take(desk, letters[-1]) == [str(count)] and not desk.board.handed[-1].was_sealed
    desk.give(*letters)
    desk.settle()
    assert desk.board.inbox() == [] and desk.board.usage()["records"] == 16 and desk.heard == []


@story
def a_program_hears_of_mail_that_is_taken_from_it(chip):
    desk = Desk(chip)
    (withdrawn,), (expiring,) = desk.letter("a", 1), desk.letter("a", 2, lifetime=500)
    assert desk.give(withdrawn, expiring) and len(desk.board.inbox()) == 2 and desk.give(desk.cancel("a", 1))
    desk.wait(600)
    assert [[event.id for event in desk.board.told(kind)] for kind in (Kind.WITHDRAWN, Kind.EXPIRED)] == [
        [withdrawn.id],
        [expiring.id],
    ]


# Sending


def receipt(desk, marks, by="base", board=None):
    return desk.slip(RECEIPT, slips.label_of(desk.heard[-1]).stream, marks, by, board)


def send(desk, to, topic=b"t", value=b"v", **options):
    id = desk.board.send(id_of(to), topic, value, **options)
    desk.settle()
    return id


@story
def every_size_is_sealed_as_the_reference_opens_it(chip):
    desk, random = Desk(chip), Random(1)
    values = [random.randbytes(size) for size in (0, 1, 887, 888, 889, 890, 903, 904, 1023, 1024)]
    for value in values:
        send(desk, "base", b"t" * 64, value)
    assert [(label.number, letter.value) for label, letter in desk.letters()] == list(enumerate(values, 1))
    assert all(part.observed_at >> 48 == 0xF5 for part in desk.heard)
    assert len({envelope.read_envelope(part).rest[16:32] for part in desk.heard}) == len(desk.heard)


@story
def what_cannot_be_sent_says_why(chip):
    board, base = Desk(chip).board, id_of("base")
    assert refusal(board.send, base, b"t", bytes(1025)) is Status.TOO_LARGE
    assert refusal(board.send, base, b"t" * 65, b"") is Status.TOO_LARGE
    assert refusal(board.send, base, b"$tines/m", b"") is Status.INVALID
    assert refusal(board.send, base, b"t", b"", options=4) is Status.INVALID
    assert refusal(board.send, bytes(16), b"t", b"") is Status.UNKNOWN_MEMBER
    assert board.usage()["records"] == 0
    board.send(board.id, b"t", b"to itself")
    assert [mail.value for mail in board.work()] == [b"to itself"]


@story
def mail_for_a_board_without_keys_is_sealed_to_its_keeper(chip):
    desk = Desk(chip)
    id = send(desk, "gauge")
    assert [(label.key, letter.value) for label, letter in desk.letters("base")] == [
        (serial_of("gauge"), b"v")
    ]
    assert desk.give(receipt(desk, {1: Mark.DELIVERED}, "mule", "gauge"), receipt(desk, {1: Mark.DELIVERED}))
    assert desk.board.outcome(id) == "pending"
    assert (
        desk.give(receipt(desk, {1: Mark.DELIVERED}, "base", "gauge"))
        and desk.board.outcome(id) == "delivered"
    )


@story
def receipts_give_outcomes_and_free_copies(chip):
    desk = Desk(chip, peer="mule")
    ids = [send(desk, "base", value=LONG if count == 1 else b"v", lifetime_ms=9000) for count in range(5)]
    assert desk.give(receipt(desk, {1: Mark.DONE}, "mule")) and desk.board.outcome(ids[0]) == "pending"
    marks = {1: Mark.DELIVERED, 2: Mark.DONE, 3: Mark.CANCELLED, 4: Mark.UNREAD}
    assert desk.give(receipt(desk, marks), receipt(desk, marks), receipt(desk, {2: Mark.DELIVERED}))
    assert desk.board.usage()["bytes"] < 300
    desk.wait(9000)
    desk.restart()
    assert [desk.board.outcome(id) for id in ids] == [
        "delivered",
        "done",
        "cancelled",
        "delivered",
        "expired",
    ]
    assert desk.give(receipt(desk, {1: Mark.DONE, 5: Mark.DELIVERED}))
    told = [(ids.index(event.id), event.detail) for event in desk.board.told(Kind.OUTCOME)]
    assert sorted(told[:4]) + told[4:5] + sorted(told[5:]) == [
        (0, 1),
        (1, 2),
        (2, 3),
        (3, 1),
        (4, 4),
        (0, 2),
        (4, 1),
    ]


@story
def a_letter_names_its_predecessor_only_while_that_matters(chip):
    desk = Desk(chip, peer="mule")
    send(desk, "base", b"a"), send(desk, "base", b"b", lifetime_ms=1000)
    desk.restart()
    send(desk, "base", b"a", options=URGENT)
    desk.wait(2000)
    send(desk, "base", b"b")
    assert desk.give(receipt(desk, {3: Mark.DONE}))
    send(desk, "base", b"a", options=REPLACE)
    assert desk.give(receipt(desk, {3: Mark.DONE, 5: Mark.DONE}))
    send(desk, "base", b"a")
    said = [(label.flags, it.flags, it.follows and it.follows.number) for label, it in desk.letters()]
    assert said == [(0, 0, None), (0, 0, None), (1, 0, 1), (0, 0, None), (0, 1, 3), (0, 0, None)]
    label, letter = desk.letters()[2]
    assert letter.follows._replace(life_ms=0) == Follows(label.stream, 1, 0)
    assert HOUR - 2000 < letter.follows.life_ms < HOUR


@story
def a_stream_goes_on_through_resets_but_not_through_a_wipe_or_a_rollback(chip):
    desk = Desk(chip)
    send(desk, "base")
    desk.board.run("backup")
    desk.restart()
    send(desk, "base"), send(desk, "base")
    ahead = receipt(desk, dict.fromkeys((1, 2, 3), Mark.DONE))
    desk.board.run("restore")
    desk.restart()
    assert desk.give(ahead)
    send(desk, "base")
    desk.board.wipe()
    desk.restart()
    send(desk, "base")
    desk.board.run("leap")
    desk.restart()
    send(desk, "base")
    labels = [label for label, _ in desk.letters()]
    assert [label.number for label in labels] == [1, 2, 3, 1, 1, 1] and len({it.stream for it in labels}) == 4


@story
def a_send_that_fails_is_not_sent_and_is_not_waited_for(chip):
    for medium in "eager", "lazy":
        for write in range(1, 5):
            desk = Desk(chip, medium, peer="mule")
            send(desk, "base", value=b"first")
            desk.board.run("fail", write)
            assert refusal(desk.board.send, id_of("base"), b"t", LONG) is Status.STORE_FAILED
            send(desk, "base", value=b"third")
            said = [(letter.value, letter.follows and letter.follows.number) for _, letter in desk.letters()]
            assert said == [(b"first", None), (b"third", 1)] and len({part.id for part in desk.heard}) == 2


@story
def no_number_is_used_twice_whenever_the_power_goes(chip):
    desk = Desk(chip)
    for write in range(1, 8):
        desk.board.run("cut", write)
        with suppress(Cut):
            desk.board.send(id_of("base"), b"t", LONG)
        desk.board.run("cut", 0)
        desk.restart()
        send(desk, "base")
    letters = desk.letters()
    assert [label.number for label, _ in letters] == list(range(1, len(letters) + 1))
    assert len({part.id for part in desk.heard}) == sum(1 + (it.value == LONG) for _, it in letters)


@story
def copies_that_a_carrier_has_taken_never_fill_the_store(chip):
    desk = Desk(chip, peer="mule")
    ids = [send(desk, SENDERS[count % 7]) for count in range(40)]
    assert len({part.id for part in desk.heard}) == 40 and desk.board.usage()["records"] == 24
    assert (
        desk.board.outcome(ids[-1]) == "pending" and refusal(desk.board.outcome, ids[0]) is Status.NOT_FOUND
    )


ON_THE_CHIP = (
    halves_come_in_any_order_and_across_a_reset,
    a_sender_that_restarts_for_ever_is_never_shown_twice_nor_shut_out,
    receipts_give_outcomes_and_free_copies,
)
