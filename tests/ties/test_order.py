"""TLC explains the order in which a real robot hands out mail with the actions of Order.tla."""

import pytest

from model.runner.mail_bounds import order
from tests.ties.explain import assert_each_bug_stops, assert_explained, explained_by, kinds_in
from tests.ties.order import LONG_LIFE_MS, SHORT_LIFE_MS, PostRoad
from tines.robot.inbox.desk import Inbox
from tines.robot.inbox.marks import Marks
from tines.robot.inbox.order import Order
from tines.robot.sent.cancels import Cancels
from tines.robot.sent.outbox import Outbox

SAFETY = order("", letters=100, unusual=1000).config
LETTERS = 9
WEIGHTS = {
    "write": 12,
    "bring": 9,
    "cancel": 2.5,
    "bring_cancel": 3,
    "bring_receipts": 2,
    "hand_out": 4,
    "done": 2,
    "begin_stream": 1.5,
    "restart_recipient": 0.7,
    "wait": 1.5,
    "sleep": 0.5,
}


class Shuffle:
    """One day on the road, drawn from its seed."""

    def __init__(self, road):
        self.road, self.random = road, road.random("shuffle")
        self._first_remembered, self._has_slept, self._brought = 1, False, set()

    def go(self, steps):
        for name in self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=steps):
            getattr(self, name)()
        for _ in range(LETTERS):
            self.bring()
            self.bring_cancel()
            self.hand_out()

    def write(self):
        if len(self.road.ids) < LETTERS:
            kind, draw = (
                self.random.choices(["plain", "urgent", "replace"], [7, 2, 1])[0],
                self.random.random(),
            )
            self.road.write(kind, is_doomed=draw < 0.2, is_long=draw > 0.9)

    def bring(self):
        may_come = [mail for mail in self.road.ids if mail not in self.road.doomed]
        if mails := [mail for mail in may_come if mail not in self._brought] or may_come:
            self._brought.add(mail := self.random.choice(mails))
            self.road.bring(mail)

    def cancel(self):
        if mails := [mail for mail in self.road.ids if mail >= self._first_remembered]:
            self.road.cancel(self.random.choice(mails))

    def bring_cancel(self):
        if self.road.cancels:
            self.road.bring_cancel(self.random.randrange(len(self.road.cancels)))

    def bring_receipts(self):
        self.road.bring_receipts()

    def hand_out(self):
        self.road.hand_out()

    def done(self):
        if self.road.handed:
            self.road.done(self.road.handed[-1])

    def begin_stream(self):
        if self.road.stream_has_letters:
            self.road.begin_stream(how := self.random.choice(["restart", "restart", "wipe"]))
            if how == "wipe":
                self._first_remembered = len(self.road.ids) + 1

    def restart_recipient(self):
        self.road.restart_recipient()

    def wait(self):
        self.road.wait(self.random.choice([SHORT_LIFE_MS // 2, SHORT_LIFE_MS + 100]))

    def sleep(self):
        """Once, and for over half of a letter's life."""
        if not self._has_slept:
            self._has_slept = True
            self.road.wait(LONG_LIFE_MS * 3 // 5)


def shuffled(seed):
    with PostRoad(seed) as road:
        Shuffle(road).go(40)
    return road.events


def recorded(story):
    with PostRoad() as road:
        story(road)
    return road.events


def an_urgent_one_overtakes(road):
    """What follows it still waits for the first, also when the sender has heard that it came."""
    road.write()
    road.write("urgent")
    road.bring(2)
    road.hand_out()
    road.bring_receipts()
    road.write()
    road.bring(3)
    road.bring(1)
    road.hand_out()


def one_is_cancelled_on_its_way(road):
    road.write(is_doomed=True)
    road.wait(SHORT_LIFE_MS + 100)
    road.write()
    road.write(is_long=True)
    road.cancel(2)
    road.bring(3)
    road.restart_recipient()
    road.bring_cancel(0)


def a_wait_runs_out(road):
    """Once the sender hears that the third was done, its next letter names no predecessor."""
    road.write()
    road.write(is_doomed=True)
    road.write()
    road.bring(3)
    road.wait(SHORT_LIFE_MS // 2)
    road.wait(SHORT_LIFE_MS)
    road.hand_out()
    road.done(3)
    road.bring_receipts()
    road.write()


def one_replaces_an_earlier_stream(road):
    road.write()
    road.write()
    road.begin_stream("restart")
    road.write("replace")
    for mail in 2, 3, 1:
        road.bring(mail)


STORIES = [
    an_urgent_one_overtakes,
    one_is_cancelled_on_its_way,
    a_wait_runs_out,
    one_replaces_an_earlier_stream,
]


@pytest.mark.slow
@pytest.mark.oracle("Order")
def test_tlc_explains_the_order_in_which_mail_is_handed_out(tie_seeds):
    stories = {story.__name__: recorded(story) for story in STORIES}
    runs = stories | {(seed, n): shuffled(f"{seed}.{n}") for seed in tie_seeds for n in range(4)}
    assert_explained(runs, explained_by("OrderTrace", SAFETY, runs))
    assert kinds_in(*stories.values()) == {
        *("Write", "CallBack", "Cancel", "Expire", "NewStream"),
        *("Come", "HeedCancel", "HeedExpiry", "Restart", "Queue", "HandOut"),
    }
    assert stories["an_urgent_one_overtakes"][-1][2:] == (1, True)
    assert stories["a_wait_runs_out"][-1][2:4] == ("plain", 0)


def urgent_passes(order, entry, *rest, wait_for=Order.wait_for):
    return None if entry.is_urgent else wait_for(order, entry, *rest)


def last_one_arrived(outbox, to, draft, earlier, follows=Outbox._follows):
    last = max(earlier.values(), key=lambda entry: entry.serial, default=None)
    return None if last and last.has_arrived else follows(outbox, to, draft, earlier)


def wait_too_little(*arguments, wait_for=Order.wait_for):
    wait = wait_for(*arguments)
    return wait and wait._replace(ends_at=wait.ends_at - 2_000)


# Each takes the place of a rule, and TLC must stop at this kind of event. The first four are the model's.
PLANTED = {
    "never_late": ((Inbox, "is_late", lambda *_: False), an_urgent_one_overtakes, "HandOut"),
    "urgent_passes": ((Order, "wait_for", urgent_passes), an_urgent_one_overtakes, "Queue"),
    "last_one_arrived": ((Outbox, "_follows", last_one_arrived), an_urgent_one_overtakes, "Write"),
    "cancel_never_passes": ((Marks, "pass_unseen", lambda *_: ()), one_is_cancelled_on_its_way, "Queue"),
    "expiry_unsaid": ((Cancels, "_mark_lapsed", lambda *_: None), one_is_cancelled_on_its_way, "Cancel"),
    "wait_too_little": ((Order, "wait_for", wait_too_little), a_wait_runs_out, "Queue"),
}


@pytest.mark.slow
@pytest.mark.planted("Order")
def test_tlc_stops_at_each_broken_rule():
    assert_each_bug_stops(PLANTED, recorded, lambda runs: explained_by("OrderTrace", SAFETY, runs))
