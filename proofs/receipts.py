"""Outcomes are true, by induction, for any number of messages, starts, clones and forgers.

The actions are those of model/Receipts.tla, for the mail from one sender to one recipient, which may be
a board. The sender and the recipient's end are honest. Any other slip may be written at any time.
Mail that waits for its predecessor is left out, and only model-checked.

A run is one start of the sender, from any disk. Runs never end, so a clone is one too. Each has a stream
of its own, so a label means one message, and no slip is about a number that is yet to be used.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import z3
from z3 import And, ForAll, If, Implies, Not, Or

from proofs.custody import Table, put
from proofs.solver import Claim, Term

Name, Message, Run, Stream = map(z3.DeclareSort, ("Name", "Message", "Run", "Stream"))
Box, (NONE, UNFLUSHED, INBOX, STUB) = z3.EnumSort("Box", ["none", "unflushed", "inbox", "stub"])
# ARRIVED stands for delivered, done, unread and withdrawn.
Mark, (ARRIVED, CANCELLED) = z3.EnumSort("Mark", ["arrived", "cancelled"])
BUGS = (
    "stream_outlives_start",
    "any_receipt_writer",
    "any_cancel_writer",
    "any_keeper",
    "receipt_before_flush",
    "unseen_after_crash",
    "forget_cancel",
)

SENDER, RECIPIENT, NO_BOARD, NOBODY = z3.Consts("sender recipient no_board nobody", Name)
keeper = z3.Function("keeper", Name, Name)
"""NOBODY for a name that is no board."""
END = If(keeper(RECIPIENT) == NOBODY, RECIPIENT, keeper(RECIPIENT))
BOARD = If(keeper(RECIPIENT) == NOBODY, NO_BOARD, RECIPIENT)


@dataclass(frozen=True)
class Post:
    """A state."""

    begun: Table
    stream_of_run: Table
    count: Table
    """The last number that a run has used."""
    top: Table
    """The highest number that any run has used in a stream."""
    written: Table
    stream: Table
    number: Table
    receipt: Table
    """(writer, to, board, stream, number, mark): this slip has been signed."""
    cancel: Table
    """(writer, to, board, stream, number)"""
    box: Table
    void: Table
    """(stream, number): the recipient has marked it cancelled."""
    unseen: Table
    told: Table
    """(message, mark): some run of the sender has given this outcome."""
    called: Table
    arrived: Table
    shown: Table
    twice: Term
    wiped: Term


@dataclass(frozen=True)
class Slip:
    """Whom a slip names. The far end is the writer of a receipt, and the `to` of a cancel."""

    near: Term
    far: Term
    board: Term

    def is_well_formed(self) -> Term:
        """Both ends are robots."""
        return And([And(end != NOBODY, keeper(end) == NOBODY) for end in (self.near, self.far)])

    def is_honest(self) -> Term:
        """Whether it is one that only the two ends write about this mail."""
        return And(self.near == SENDER, self.far == END, self.board == BOARD)

    def applies(self, part: str, bug: str) -> Term:
        """Whether it is trusted, and names this sender and this recipient."""
        trusted = Or(self.board == NO_BOARD, keeper(self.board) == self.far, bug == "any_keeper")
        to_recipient = If(self.board == NO_BOARD, self.far, self.board) == RECIPIENT
        return And(
            self.is_well_formed(),
            trusted,
            Or(self.near == SENDER, (part, bug) == ("cancel", "any_cancel_writer")),
            Or(to_recipient, (part, bug) == ("receipt", "any_receipt_writer")),
        )


def _label(s: Post, m: Term) -> tuple[Term, Term]:
    return s.stream(m), s.number(m)


def _has_receipt(s: Post, m: Term, slip: Slip, mark: Term, bug: str) -> Term:
    signed = s.receipt(slip.far, slip.near, slip.board, *_label(s, m), mark)
    return And(s.written(m), signed, slip.applies("receipt", bug))


def _has_cancel(s: Post, m: Term, slip: Slip, bug: str) -> Term:
    signed = s.cancel(slip.near, slip.far, slip.board, *_label(s, m))
    return And(s.written(m), signed, slip.applies("cancel", bug))


def _marked(s: Post, m: Term, mark: Term) -> Post:
    return replace(
        s,
        receipt=put(s.receipt, (END, SENDER, BOARD, *_label(s, m), mark), True),
        void=put(s.void, _label(s, m), Or(s.void(*_label(s, m)), mark == CANCELLED)),
    )


def _moved(s: Post, m: Term, box: Term) -> Post:
    return replace(s, box=put(s.box, (m,), box))


def _sender_actions(s: Post, m: Term, slip: Slip, bug: str) -> dict[str, tuple[Term, Post]]:
    (run, other), stream = z3.Consts("run other", Run), z3.Const("new", Stream)
    mark, count = z3.Const("heard", Mark), z3.Int("count")
    own, following = s.stream_of_run(run), s.count(run) + 1
    is_fresh = And(count == 0, s.top(stream) == 0)
    is_fresh = And(is_fresh, ForAll(other, Implies(s.begun(other), s.stream_of_run(other) != stream)))
    is_restored = And(bug == "stream_outlives_start", count >= 0, count <= s.top(stream))
    return {
        "Start": (
            And(Not(s.begun(run)), Or(is_fresh, is_restored)),
            replace(
                s,
                begun=put(s.begun, (run,), True),
                stream_of_run=put(s.stream_of_run, (run,), stream),
                count=put(s.count, (run,), count),
            ),
        ),
        "Write": (
            And(s.begun(run), Not(s.written(m))),
            replace(
                s,
                written=put(s.written, (m,), True),
                stream=put(s.stream, (m,), own),
                number=put(s.number, (m,), following),
                count=put(s.count, (run,), following),
                top=put(s.top, (own,), following),
            ),
        ),
        "CallBack": (
            s.written(m),
            replace(
                s,
                cancel=put(s.cancel, (SENDER, END, BOARD, *_label(s, m)), True),
                called=put(s.called, (m,), True),
            ),
        ),
        "Hear": (_has_receipt(s, m, slip, mark, bug), replace(s, told=put(s.told, (m, mark), True))),
    }


def _recipient_actions(s: Post, m: Term, slip: Slip, bug: str) -> dict[str, tuple[Term, Post]]:
    box, cancelled = s.box(m), _has_cancel(s, m, slip, bug)
    came = _moved(s, m, If(And(s.void(*_label(s, m)), bug != "forget_cancel"), STUB, UNFLUSHED))
    return {
        "Come": (
            And(s.written(m), box == NONE),
            _marked(came, m, ARRIVED) if bug == "receipt_before_flush" else came,
        ),
        "Deliver": (
            box == UNFLUSHED,
            replace(
                _marked(_moved(s, m, INBOX), m, ARRIVED),
                unseen=put(s.unseen, (m,), True),
                arrived=put(s.arrived, (m,), True),
                twice=Or(s.twice, And(s.arrived(m), Not(s.wiped))),
            ),
        ),
        "Show": (box == INBOX, replace(s, shown=put(s.shown, (m,), True), unseen=put(s.unseen, (m,), False))),
        "Leave": (box == INBOX, _marked(_moved(s, m, STUB), m, ARRIVED)),
        "A cancel in the inbox": (
            And(cancelled, box == INBOX),
            _marked(_moved(s, m, STUB), m, If(s.unseen(m), CANCELLED, ARRIVED)),
        ),
        "A cancel ahead of its mail": (And(cancelled, box == NONE), _marked(s, m, CANCELLED)),
        "A crash of the recipient": (
            True,
            replace(
                s,
                box=lambda k: If(s.box(k) == UNFLUSHED, NONE, s.box(k)),
                unseen=lambda k: And(bug == "unseen_after_crash", s.box(k) == INBOX),
            ),
        ),
        "A wipe of the recipient": (
            True,
            replace(s, box=lambda _: NONE, void=_never, unseen=_never, wiped=z3.BoolVal(True)),
        ),
    }


def _other_actions(s: Post, slip: Slip) -> dict[str, tuple[Term, Post]]:
    label, mark = (z3.Const("named", Stream), z3.Int("numbered")), z3.Const("forged", Mark)
    return {
        "Any other slip": (
            Not(slip.is_honest()),
            replace(
                s,
                receipt=put(s.receipt, (slip.far, slip.near, slip.board, *label, mark), True),
                cancel=put(s.cancel, (slip.near, slip.far, slip.board, *label), True),
            ),
        )
    }


def _never(*_: Term) -> Term:
    return z3.BoolVal(False)


def invariant(s: Post) -> Term:
    """What the induction carries."""
    (m, k), (run, other) = z3.Consts("m k", Message), z3.Consts("r o", Run)
    stream, number, mark = z3.Const("s", Stream), z3.Int("n"), z3.Const("mark", Mark)

    def says(mark: Term) -> Term:
        return And(s.written(m), s.receipt(END, SENDER, BOARD, *_label(s, m), mark))

    named = Or(
        s.receipt(END, SENDER, BOARD, stream, number, mark),
        s.cancel(SENDER, END, BOARD, stream, number),
        s.void(stream, number),
    )
    has_had = Or(s.box(m) == INBOX, s.box(m) == STUB)
    stays_out = Or(s.box(m) == STUB, And(s.box(m) == NONE, s.void(*_label(s, m))))
    same_stream = s.stream_of_run(run) == s.stream_of_run(other)
    return And(
        # A label means one message, and a slip names only labels that are in use.
        ForAll([run, other], Implies(And(s.begun(run), s.begun(other), same_stream), run == other)),
        ForAll(run, Implies(s.begun(run), s.count(run) == s.top(s.stream_of_run(run)))),
        ForAll(m, Implies(s.written(m), s.number(m) <= s.top(s.stream(m)))),
        ForAll(
            [m, k],
            Implies(
                And(s.written(m), s.written(k), s.stream(m) == s.stream(k), s.number(m) == s.number(k)),
                m == k,
            ),
        ),
        ForAll([stream, number, mark], Implies(named, number <= s.top(stream))),
        ForAll(m, Implies(Or(s.box(m) != NONE, s.arrived(m)), s.written(m))),
        # What the two ends have signed is true.
        ForAll([m, mark], Implies(s.told(m, mark), says(mark))),
        ForAll(m, Implies(Or(says(ARRIVED), s.box(m) == INBOX, s.shown(m)), s.arrived(m))),
        ForAll(m, Implies(And(s.written(m), s.cancel(SENDER, END, BOARD, *_label(s, m))), s.called(m))),
        ForAll(m, Implies(says(CANCELLED), And(s.called(m), Or(s.wiped, And(stays_out, Not(s.shown(m))))))),
        # The recipient remembers.
        ForAll(m, Implies(s.arrived(m), Or(s.wiped, has_had))),
        ForAll(m, Implies(s.shown(m), Or(s.wiped, Not(s.unseen(m))))),
        Not(s.twice),
    )


def _any_post() -> Post:
    boolean, number = z3.BoolSort(), z3.IntSort()
    sorts = {
        "begun": (Run, boolean),
        "stream_of_run": (Run, Stream),
        "count": (Run, number),
        "top": (Stream, number),
        "stream": (Message, Stream),
        "number": (Message, number),
        "receipt": (Name, Name, Name, Stream, number, Mark, boolean),
        "cancel": (Name, Name, Name, Stream, number, boolean),
        "box": (Message, Box),
        "void": (Stream, number, boolean),
        "told": (Message, Mark, boolean),
    } | dict.fromkeys(("written", "unseen", "called", "arrived", "shown"), (Message, boolean))
    tables = {name: z3.Function(name, *signature) for name, signature in sorts.items()}
    return Post(twice=z3.Bool("twice"), wiped=z3.Bool("wiped"), **tables)


def claims(bug: str = "") -> Iterator[Claim]:
    """The base case, a step for each action, and what follows."""
    s, m, slip = _any_post(), z3.Const("message", Message), Slip(*z3.Consts("near far board", Name))
    known = invariant(s)
    empty = ("begun", "written", "receipt", "cancel", "void", "told", "arrived", "shown")
    first = replace(s, box=lambda _: NONE, twice=z3.BoolVal(False), **dict.fromkeys(empty, _never))
    yield Claim("With no mail the outcomes' invariant holds", [], invariant(first))
    steps = _sender_actions(s, m, slip, bug) | _recipient_actions(s, m, slip, bug) | _other_actions(s, slip)
    for name, (guard, after) in steps.items():
        yield Claim(f"{name} keeps it", [known, guard], invariant(after))
    yield Claim("so `delivered` is never false", [known, s.told(m, ARRIVED)], s.arrived(m))
    yield Claim(
        "`cancelled` mail is never shown", [known, s.told(m, CANCELLED), Not(s.wiped)], Not(s.shown(m))
    )
    yield Claim("no mail enters the inbox twice", [known], Not(s.twice))
    covered = Or(_has_receipt(s, m, slip, z3.Const("said", Mark), bug), _has_cancel(s, m, slip, bug))
    yield Claim("and no slip covers live mail", [known, covered], Or(s.arrived(m), s.called(m)))
