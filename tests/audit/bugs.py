"""Bugs to plant in robots on the bench, each with a scene in which it does harm."""

from collections.abc import Callable
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import pytest

from tests.audit.bench import journaling, meet
from tests.stack.taps import TappedStore
from tines import MailState
from tines.core import admission, custody
from tines.core.slip import Mark
from tines.core.spread.flow import Role
from tines.robot.handlers import Handlers
from tines.robot.host import NodeHost
from tines.robot.inbox.marks import Marks
from tines.robot.inbox.queue import Queue
from tines.robot.post.clerk import PostClerk
from tines.robot.sent import cancels
from tines.robot.sent.ages import Ages
from tines.robot.sent.entry import Entry
from tines.robot.sent.outbox import Outbox
from tines.robot.sent.word import Word

NAMES = "base", "mule", "rover"


# Scenes


def errand(fleet):
    """The mule takes it to the rover, and brings back the receipt."""
    base = fleet["base"]
    id = base.send("rover", "task", "go")
    for pair in ("base", "mule"), ("mule", "rover"), ("mule", "base"):
        meet(fleet, *pair)
    return id


def unread(fleet):
    fleet["rover"].reads_mail = False
    return errand(fleet)


def comes_twice(fleet):
    """The base has heard nothing, and brings the copy that it released."""
    id = fleet["base"].send("rover", "task", "go")
    for pair in ("base", "mule"), ("mule", "rover"):
        meet(fleet, *pair)
    fleet["rover"].read_mail()
    meet(fleet, "base", "rover")
    return id


def mule_is_killed(fleet):
    fleet["mule"].store.is_lazy = True
    id = fleet["base"].send("rover", "task", "go")
    meet(fleet, "base", "mule")
    fleet["mule"].kill()
    fleet["mule"].start()
    return id


def first_is_cancelled(fleet):
    base = fleet["base"]
    first, second = (base.send("rover", topic, "go") for topic in "ab")
    meet(fleet, "base", "mule")
    base.call("cancel", id=first)
    meet(fleet, "base", "mule")
    return second


def cancelled_too_late(fleet):
    fleet["rover"].reads_mail = False
    id = fleet["base"].send("rover", "task", "go")
    for pair in ("base", "mule"), ("mule", "rover"):
        meet(fleet, *pair)
    fleet["rover"].pages("inbox")
    fleet["base"].call("cancel", id=id)
    meet(fleet, "base", "rover")
    return id


def receipt_comes_early(fleet):
    """The second is written while the receipt for the first is on its way."""
    base = fleet["base"]
    base.send("rover", "first", "go")
    meet(fleet, "base", "mule")
    meet(fleet, "mule", "rover")
    id = base.send("rover", "second", "go")
    meet(fleet, "base", "mule")
    return id


def mule_gives_up(fleet):
    """The base is killed before it has flushed the mule's ack, and so offers it again."""
    base, mule = fleet["base"], fleet["mule"]
    id = base.send("rover", "task", "go")
    base.store.is_lazy = True
    meet(fleet, "base", "mule")
    base.kill()
    mule.call("done", id=id)
    base.start()
    meet(fleet, "base", "mule", ms=6_000)
    return id


# Bugs


def after(patch, owner, name, more):
    real = getattr(owner, name)

    def planted(self, *args):
        result = real(self, *args)
        more(self, *args)
        return result

    patch.setattr(owner, name, planted)


def closes(state, when=lambda store, record: True):
    def close(store, now):
        for record in store.mail_in(state, now):
            if when(store, record):
                store.advance(record.id, MailState.CLOSED)

    return lambda patch: after(patch, TappedStore, "flush", close)


def is_the_mules(store, _):
    return store._db.path.parent.name == "mule"


def acks_a_spare(patch):
    patch.setitem(admission._STATES, Role.CUSTODY, MailState.SPARE)
    patch.setattr(custody, "may_ack", lambda *_: True)


def skips_flushes(patch):
    flush = TappedStore.flush
    patch.setattr(TappedStore, "flush", lambda store, now: getattr(store, "is_lazy", 0) or flush(store, now))


def expires_early(patch):
    def purgeable(store, now):
        return [one for one in store.mail_in(MailState.CARRIED, now) if now - one.born > 1000]

    patch.setattr(TappedStore, "purgeable", purgeable)
    patch.setattr(TappedStore, "next_purge", lambda store, now: now + 1000)


def replies_before_flushing(patch):
    patch.setattr(NodeHost, "transaction", lambda _: nullcontext())


def marks_the_next_too(patch):
    after(
        patch, Marks, "give", lambda marks, entry, _: marks.rise(entry.page, entry.number + 1, Mark.DELIVERED)
    )


def cancels_the_next_too(patch):
    def mark_next(series, entry):
        series.marks[entry.number + 1] = Mark.CANCELLED

    after(patch, cancels._Series, "add", mark_next)


def takes_any_stub_for_arrival(patch):
    skips_flushes(patch)
    patch.setattr(PostClerk, "has_arrived", lambda *_: True)


def forgets_stubs(patch):
    def forget(store, id, state):
        if state is MailState.CLOSED and store._db.path.parent.name == "rover":
            store.remove(id)

    after(patch, TappedStore, "advance", forget)


def replaces(owner, name, value):
    return lambda patch: patch.setattr(owner, name, value)


def gives_done(word, entry, _, give=Word.give):
    give(word, entry, Mark.DONE)


def marks_done(marks, entry, _, give=Marks.give):
    give(marks, entry, Mark.DONE)


class Bug(NamedTuple):
    plant: Callable
    scene: Callable
    rule: str
    complaint: str
    is_signed: bool = True
    is_modelled: bool = True
    """Whether it breaks what Custody.tla and Spread.tla say. They know nothing of what `cancelled` means."""


BUGS = {
    "a spare is acked": Bug(acks_a_spare, errand, "custody", "ack of mule, which had not taken custody"),
    "an ack goes before the flush": Bug(skips_flushes, mule_is_killed, "custody", "on the ack of mule"),
    "a carrier drops custody": Bug(
        closes(MailState.CARRIED, is_the_mules),
        errand,
        "custody",
        "mule dropped it from custody, for no good",
    ),
    "mail expires early": Bug(expires_early, errand, "custody", "from custody, as expired, with 59m"),
    "the inbox is trimmed": Bug(closes(MailState.INBOX), unread, "custody", "left rover's inbox unread"),
    "a reply goes before the flush": Bug(
        replies_before_flushing, errand, "custody", "confirmed the send of what its store had not flushed"
    ),
    "a receipt marks too much": Bug(
        marks_the_next_too, receipt_comes_early, "custody", "receipt from rover, though it had not arrived"
    ),
    "a cancel marks too much": Bug(
        cancels_the_next_too, first_is_cancelled, "custody", "base had not called it back", is_modelled=False
    ),
    "any stub counts as arrival": Bug(
        takes_any_stub_for_arrival,
        mule_gives_up,
        "custody",
        "mule's word that it had arrived",
        is_signed=False,
    ),
    "stubs are forgotten": Bug(forgets_stubs, comes_twice, "once-only", "a second time", is_signed=False),
    "done does nothing": Bug(
        replaces(Handlers, "_done", lambda _, request: {"id": request["id"]}),
        comes_twice,
        "once-only",
        "showed it again after it was done",
    ),
    "the sender takes every mark for done": Bug(
        replaces(Word, "give", gives_done), unread, "outcome", "said `done` with no ack or receipt"
    ),
    "the recipient marks all as done": Bug(
        replaces(Marks, "give", marks_done), unread, "outcome", "no program on rover was done with it"
    ),
    "a sender believes a false receipt": Bug(
        marks_the_next_too, receipt_comes_early, "outcome", "said `delivered` though it had not reached rover"
    ),
    "nothing has ever left": Bug(
        replaces(Outbox, "_has_never_left", lambda *_: True),
        cancelled_too_late,
        "outcome",
        "said `cancelled` yet it was shown on rover",
        is_modelled=False,
    ),
    "nothing was ever handed out": Bug(
        replaces(Queue, "may_have_been_handed", lambda *_: False),
        cancelled_too_late,
        "outcome",
        "said `cancelled` yet it was shown on rover",
        is_modelled=False,
    ),
    "a cancel is taken for granted": Bug(
        replaces(Entry, "is_cancelled", property(lambda entry: entry.is_called_back)),
        first_is_cancelled,
        "outcome",
        "said `cancelled` with no receipt",
        is_modelled=False,
    ),
    "all has expired": Bug(
        replaces(Ages, "left_ms", lambda *_: -1),
        first_is_cancelled,
        "outcome",
        "said `expired` with 59m",
        is_modelled=False,
    ),
}


@contextmanager
def played(bug, *, is_planted=True):
    """The fleet after the scene, with every service stopped."""
    with pytest.MonkeyPatch.context() as patch:
        if is_planted:
            bug.plant(patch)
        with journaling(*NAMES, signed=bug.is_signed, judged=not is_planted) as fleet:
            bug.scene(fleet)
            for station in fleet:
                station.stop()
            yield fleet
