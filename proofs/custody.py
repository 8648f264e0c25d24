"""The custody invariant, by induction, for any number of nodes.

The actions are those of model/Custody.tla and model/Spread.tla, for one message while its true age is
within its lifetime. Other mail can only fill a store or a table, which is a refusal or a `Forget`.

Call `newest` the node that last flushed a first copy. Nobody has flushed a first copy that came from
it, or they would be newer. So no carrier may ack it, and it holds until the recipient has the mail.
A spare is no first copy, and its promotion is one. Anyone without a copy may get a spare at any time,
so the frames that carry spares are left out.

A wipe is proved only on a transport whose contacts never span a restart. The wiped node is then a new
one: nothing that was owed to its earlier life reaches it. That a wiped sender is safe on any transport
is model-checked, not proved.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import z3
from z3 import And, ForAll, If, Implies, Not, Or

from proofs.solver import Claim, Term

Copy, (NONE, CARRIED, RELEASED, INBOX, CLOSED, SPARE) = z3.EnumSort(
    "Copy", ["NONE", "CARRIED", "RELEASED", "INBOX", "CLOSED", "SPARE"]
)
BUGS = (
    "ack_any_duplicate",
    "trim_without_stub",
    "ack_before_flush",
    "purge_early",
    "frames_outlive_wipe",
    "given_outlives_wipe",
    "ack_spare",
    "promote_released",
    "evict_without_stub",
    "receipt_before_flush",
)

Table = Callable[..., Term]


@dataclass(frozen=True)
class Fleet:
    """A state. Each table is a function of one node or two."""

    sender: Term
    to: Term
    lifetime: Term
    true_age: Term
    store: Table
    disk: Table
    age: Table
    new: Table
    """n's copy has never been flushed."""
    unflushed: Table
    """(n, p): n has a new copy from p that it has not flushed."""
    given: Table
    offered: Table
    mail: Table
    """(n, p, age): this frame is in flight."""
    ack: Table
    slip: Term
    """A receipt, a cancel or an Arrived frame covers the mail. No other slip does: see `receipts.py`."""
    dropped: Term
    """It was cancelled, or a node was told to drop it, or was wiped, while it answered for it."""
    newest: Term


def put(table: Table, key: tuple[Term, ...], value: Term) -> Table:
    """The table with `value` at every entry that starts with `key`."""
    return lambda *at: If(And([a == k for a, k in zip(at, key, strict=False)]), value, table(*at))


def may_offer(state: Term, to_recipient: Term) -> Term:
    """As `tines.core.custody.may_offer`."""
    return Or(state == CARRIED, And(Or(state == RELEASED, state == SPARE), to_recipient))


def may_ack(state: Term, is_recipient: Term, from_first_giver: Term) -> Term:
    """As `tines.core.custody.may_ack`."""
    return And(state != NONE, Or(is_recipient, And(state == CARRIED, from_first_giver)))


def state_after_ack(state: Term, from_recipient: Term, epidemic: Term) -> Term:
    """As `tines.core.custody.state_after_ack`."""
    return If(from_recipient, CLOSED, If(And(state == CARRIED, Not(epidemic)), RELEASED, state))


def first_state(s: Fleet, n: Term) -> Term:
    """The state of a new copy."""
    return If(n == s.to, INBOX, CARRIED)


def counts(state: Term) -> Term:
    """To the custody rules a spare is no copy at all."""
    return And(state != NONE, state != SPARE)


def write(s: Fleet, n: Term, state: Term) -> Fleet:
    """Change n's copy, and forget the offers that it could no longer make."""
    return replace(
        s,
        store=put(s.store, (n,), state),
        offered=lambda x, y: And(s.offered(x, y), Implies(x == n, may_offer(state, y == s.to))),
    )


def replace_copy(s: Fleet, n: Term, state: Term, *, new: Term = False) -> Fleet:
    """As `write`, but nothing is left of where the copy before came from."""
    return replace(write(s, n, state), new=put(s.new, (n,), new), unflushed=put(s.unflushed, (n,), False))


def commit(s: Fleet, n: Term) -> Fleet:
    """Flush n's store."""
    earns_ack = And(s.store(n) == CARRIED, n != s.sender)
    return replace(
        s,
        disk=put(s.disk, (n,), s.store(n)),
        given=lambda x, y: Or(s.given(x, y), And(x == n, s.unflushed(n, y), earns_ack)),
        unflushed=put(s.unflushed, (n,), False),
        new=put(s.new, (n,), False),
        newest=If(And(s.new(n), s.store(n) == CARRIED), n, s.newest),
    )


def wipe(s: Fleet, n: Term, backup: Term, bug: str = "") -> Fleet:
    """n starts again with `backup` as its copy, which is NONE if the store is empty.

    The mail that it sent before is no longer from any node, and comes by `ReceivePast`.
    """
    answers = And(Not(s.new(n)), If(n == s.to, s.store(n) != NONE, s.store(n) == CARRIED))
    return replace(
        s,
        store=put(s.store, (n,), backup),
        disk=put(s.disk, (n,), backup),
        new=put(s.new, (n,), False),
        unflushed=lambda x, y: And(s.unflushed(x, y), x != n, y != n),
        given=lambda x, y: And(s.given(x, y), x != n, Or(y != n, bug == "given_outlives_wipe")),
        offered=put(s.offered, (n,), False),
        mail=lambda x, y, a: And(s.mail(x, y, a), x != n, y != n),
        ack=lambda x, y: And(s.ack(x, y), Or(y != n, bug == "frames_outlive_wipe")),
        dropped=Or(s.dropped, answers),
    )


def actions(
    s: Fleet, n: Term, p: Term, a: Term, b: Term, flag: Term, bug: str = ""
) -> dict[str, tuple[Term, Fleet]]:
    """Each action's guard and next state, at node n with peer p. `a` and `b` are numbers."""
    state, flushed = s.store(n), Not(s.new(n))
    unoffered = replace(s, offered=put(s.offered, (n, p), False))
    dropping = replace(s, dropped=Or(s.dropped, state == CARRIED))
    first_giver = bug == "ack_any_duplicate" or s.given(n, p)
    acks = And(flushed, may_ack(state, n == s.to, first_giver))
    acks_wrongly = Or(
        And(bug == "ack_before_flush", s.unflushed(n, p)), And(bug == "ack_spare", state == SPARE)
    )
    restarted = replace(s, given=put(s.given, (n,), False), offered=put(s.offered, (n,), False))
    received = replace(replace_copy(s, n, first_state(s, n), new=True), age=put(s.age, (n,), b))
    return {
        # OfferBlind too: safety does not depend on sparing the giver.
        "Offer": (
            And(may_offer(state, p == s.to), flushed, p != n),
            replace(s, mail=put(s.mail, (n, p, s.age(n)), True), offered=put(s.offered, (n, p), True)),
        ),
        # The frame says age a, and reassembly brings it to b.
        "Receive": (
            And(s.mail(p, n, a), state == NONE, a <= b, b <= s.true_age),
            replace(received, unflushed=put(s.unflushed, (n, p), True)),
        ),
        # From the earlier life of a wiped node. Any node may get one at any time.
        "ReceivePast": (And(state == NONE, b <= s.true_age), received),
        "Flush": (True, commit(s, n)),
        "Ack": (
            And(s.mail(p, n, a), Or(acks, acks_wrongly)),
            replace(s, ack=put(s.ack, (n, p), True)),
        ),
        # Close too. `flag` is EPIDEMIC forwarding, chosen afresh at each ack.
        "Release": (
            And(s.ack(p, n), s.offered(n, p)),
            write(unoffered, n, state_after_ack(state, p == s.to, flag)),
        ),
        "Done": (And(state != NONE, state != CLOSED, flushed), commit(write(dropping, n, CLOSED), n)),
        "Trim": (
            And(Or(state == CARRIED, state == RELEASED), flushed),
            write(dropping, n, NONE if bug == "trim_without_stub" else CLOSED),
        ),
        # `flag` is a store that undoes everything.
        "FlushFails": (True, replace_copy(s, n, If(flag, s.disk(n), If(flushed, state, NONE)))),
        "Crash": (True, replace_copy(restarted, n, s.disk(n))),
        "Wipe": (True, wipe(s, n, NONE, bug)),
        "Part": (True, replace(unoffered, given=put(s.given, (n, p), False))),
        # Hearing a Holding frame too. `flag` picks the table.
        "Forget": (
            True,
            replace(
                s,
                given=put(s.given, (n, p), And(flag, s.given(n, p))),
                offered=put(s.offered, (n, p), And(Not(flag), s.offered(n, p))),
            ),
        ),
        "Lose": (
            True,
            replace(s, mail=put(s.mail, (n, p, a), False), ack=put(s.ack, (n, p), And(flag, s.ack(n, p)))),
        ),
    }


def spread_actions(
    s: Fleet, n: Term, p: Term, a: Term, b: Term, flag: Term, bug: str = ""
) -> dict[str, tuple[Term, Fleet]]:
    """What spares and slips add. A 1.0 carrier, and one that declines, take only some of all the steps."""
    state = s.store(n)
    fits, aged = And(n != s.to, b <= s.true_age), replace(s, age=put(s.age, (n,), b))
    promotable = Or(state == SPARE, And(bug == "promote_released", state == RELEASED))
    promoted = replace_copy(aged, n, CARRIED, new=True)
    return {
        # `flag` is the keeper of the recipient.
        "KeepSpare": (And(fits, state == NONE), replace_copy(aged, n, If(flag, CARRIED, SPARE), new=True)),
        # By its body or by its id: b is any age that is not overstated.
        "Promote": (
            And(fits, promotable, s.mail(p, n, a), n != s.sender),
            replace(promoted, unflushed=put(promoted.unflushed, (n, p), True)),
        ),
        "Adopt": (state == SPARE, replace_copy(s, n, CARRIED, new=True)),
        "EvictSpare": (state == SPARE, replace_copy(s, n, NONE)),
        "EvictReleased": (state == RELEASED, write(s, n, NONE if bug == "evict_without_stub" else CLOSED)),
        "HoldAgain": (And(fits, state == CLOSED), replace_copy(aged, n, RELEASED)),
        "WriteReceipt": (
            And(s.store(s.to) != NONE, Or(Not(s.new(s.to)), bug == "receipt_before_flush")),
            replace(s, slip=z3.BoolVal(True)),
        ),
        "WriteCancel": (True, replace(s, slip=z3.BoolVal(True), dropped=z3.BoolVal(True))),
        "HearArrived": (And(s.slip, state == CARRIED), write(s, n, RELEASED)),
        "Clear": (And(s.slip, Or(state == CARRIED, state == RELEASED, state == SPARE)), write(s, n, CLOSED)),
    }


def tick(s: Fleet, ms: Term, off: Table) -> Fleet:
    """Time passes, except at the nodes that are off."""
    return replace(s, true_age=s.true_age + ms, age=lambda x: If(off(x), s.age(x), s.age(x) + ms))


Node = z3.DeclareSort("Node")


def holds(s: Fleet) -> Term:
    """The custody invariant."""
    x = z3.Const("x", Node)
    return Or(s.dropped, s.store(s.to) != NONE, z3.Exists(x, s.store(x) == CARRIED))


def invariant(s: Fleet) -> Term:
    """What the induction carries."""
    x, y = z3.Consts("x y", Node)
    a = z3.Int("a")

    def stored(n: Term) -> Term:
        return counts(s.disk(n))

    carried = And(
        s.store(s.newest) == CARRIED,
        s.disk(s.newest) == CARRIED,
        Not(s.slip),
        # What was flushed is never forgotten, and custody is offered only once it is flushed.
        ForAll(x, Implies(stored(x), And(counts(s.store(x)), Not(s.new(x))))),
        ForAll(x, Implies(And(counts(s.store(x)), Not(s.new(x))), stored(x))),
        ForAll(x, Implies(s.new(x), Or(s.store(x) == first_state(s, x), s.store(x) == SPARE))),
        ForAll([x, y], Implies(s.unflushed(x, y), And(s.new(x), Or(x == s.to, stored(y))))),
        ForAll([x, y], Implies(s.offered(x, y), Or(y == s.to, stored(x)))),
        ForAll([x, y, a], Implies(s.mail(x, y, a), Or(y == s.to, stored(x)))),
        # Nobody has acked the newest, and no carrier ever may.
        ForAll([x, y], Implies(s.given(x, y), And(stored(y), y != s.newest))),
        ForAll([x, y], Implies(s.ack(x, y), And(x != s.to, stored(y), y != s.newest))),
    )
    return And(
        Or(s.dropped, And(stored(s.to), s.store(s.to) != NONE, Not(s.new(s.to))), carried),
        s.store(s.to) != SPARE,
        s.disk(s.to) != SPARE,
        # Ages are lower bounds.
        s.true_age <= s.lifetime,
        ForAll(x, s.age(x) <= s.true_age),
    )


def _any_fleet() -> Fleet:
    boolean, number = z3.BoolSort(), z3.IntSort()
    pairs = {
        name: z3.Function(name, Node, Node, boolean) for name in ("unflushed", "given", "offered", "ack")
    }
    return Fleet(
        sender=z3.Const("sender", Node),
        to=z3.Const("to", Node),
        lifetime=z3.Int("lifetime"),
        true_age=z3.Int("true_age"),
        store=z3.Function("store", Node, Copy),
        disk=z3.Function("disk", Node, Copy),
        age=z3.Function("age", Node, number),
        mail=z3.Function("mail", Node, Node, number, boolean),
        new=z3.Function("new", Node, boolean),
        slip=z3.Bool("slip"),
        dropped=z3.Bool("dropped"),
        newest=z3.Const("newest", Node),
        **pairs,
    )


def sent(s: Fleet, n: Term) -> Fleet:
    """The state after n has written the mail."""
    copies = put(lambda _: NONE, (n,), first_state(s, n))
    return replace(
        s,
        sender=n,
        true_age=z3.IntVal(0),
        store=copies,
        disk=copies,
        age=lambda _: z3.IntVal(0),
        new=_empty,
        unflushed=_empty,
        given=_empty,
        offered=_empty,
        mail=_empty,
        ack=_empty,
        slip=z3.BoolVal(False),
        dropped=z3.BoolVal(False),
        newest=n,
    )


def _empty(*_: Term) -> Term:
    return z3.BoolVal(False)


def claims(bug: str = "") -> Iterator[Claim]:
    """The base case, a step for each action, and what follows."""
    s, (n, p), (a, b) = _any_fleet(), z3.Consts("n p", Node), z3.Ints("first second")
    known = invariant(s)
    yield Claim("Send establishes the invariant", [s.lifetime >= 0], invariant(sent(s, n)))
    choice = (s, n, p, a, b, z3.Bool("flag"), bug)
    for name, (guard, after) in (actions(*choice) | spread_actions(*choice)).items():
        yield Claim(f"{name} keeps it", [known, guard], invariant(after))
    backup = z3.Const("backup", Copy)
    is_backup = Or(n != s.to, backup != SPARE)
    restored = replace(wipe(s, n, backup, bug), age=put(s.age, (n,), b))
    yield Claim("Restoring any backup keeps it", [known, b <= s.true_age, is_backup], invariant(restored))
    later = tick(s, a, z3.Function("off", Node, z3.BoolSort()))
    yield Claim("Tick keeps it", [known, a > 0, later.true_age <= s.lifetime], invariant(later))
    expired = s.age(n) >= s.lifetime if bug == "purge_early" else s.age(n) > s.lifetime
    yield Claim("Expire cannot happen within the lifetime", [known, s.store(n) != NONE], Not(expired))
    yield Claim("so the mail is carried or delivered", [known], holds(s))
