"""Checks that a `Store` keeps its contract. It needs no test framework:

    from tines import store_conformance
    store_conformance.check_store(MyStore)

Whether `flush` really survives a power cut is beyond it; test that against your medium.
"""

from collections.abc import Callable
from dataclasses import replace

from .core.ages import U64_MAX
from .core.observation import Observation, Signature
from .core.spans import Fingerprint, Span
from .core.store import MailState, Rank, Store, TrimPolicy

__all__ = ["CHECKS", "check_store"]

_A, _B, _C = (bytes([n]) * 16 for n in (1, 2, 3))


def _expect(what: str, got: object, expected: object) -> None:
    # Not `assert`, which `python -O` would strip.
    if got != expected:
        raise AssertionError(f"{what}: expected {expected!r}, got {got!r}")


def _fact(seq: int, topic: bytes = b"t", age_ms: int = 0, observer: bytes = _A) -> Observation:
    return Observation.broadcast(observer, seq, topic, b"value").with_age(age_ms)


def _mail(seq: int, to: bytes = _B, lifetime_ms: int = 1000, age_ms: int = 0) -> Observation:
    return Observation.addressed(_A, seq, b"task", b"go", to, lifetime_ms).with_age(age_ms)


def _fill(store: Store, *observations: Observation) -> None:
    for obs in observations:
        _expect("insert of a new id", store.insert(obs, 0), True)


def _holds(store: Store, what: str, *observations: Observation) -> None:
    _expect(what, sorted(store.ids()), sorted(obs.id for obs in observations))
    _expect("len", len(store), len(observations))


def _duplicates_change_nothing(store: Store) -> None:
    _expect("is_empty", store.is_empty(), True)
    for obs in (_fact(1, age_ms=50), _mail(2, age_ms=50)):
        _expect("contains before insert", store.contains(obs.id), False)
        _fill(store, obs)
        _expect("insert of a known id", store.insert(obs.with_age(7), 0, MailState.INBOX), False)
        _expect("the first copy", store.get(obs.id, 0), obs)
        _expect("contains", store.contains(obs.id), True)
    _holds(store, "ids", _fact(1), _mail(2))
    _expect("the first state", store.mail_state(_mail(2).id), MailState.CARRIED)


def _ages_grow_with_time_held(store: Store) -> None:
    fact = _fact(1, age_ms=40)
    store.insert(fact, 100)
    _expect("the age after 60 ms", store.get(fact.id, 160), fact.with_age(100))
    _expect("the age after time went back", store.get(fact.id, 20), fact.with_age(100))
    store.insert(_fact(2), 30)
    _expect("an age stored after time went back", store.get(_fact(2).id, 170), _fact(2, age_ms=10))


def _ages_saturate(store: Store) -> None:
    old, immortal = _fact(1, age_ms=U64_MAX - 5), _mail(2, lifetime_ms=U64_MAX, age_ms=U64_MAX)
    _fill(store, old, immortal)
    _expect("a saturated age", store.get(old.id, 10), old.with_age(U64_MAX))
    _expect("the age at the last tick", store.get(old.id, U64_MAX), old.with_age(U64_MAX))
    _expect("purging mail that cannot expire", store.purge(U64_MAX), [])


def _every_field_is_kept(store: Store) -> None:
    for seq, sig in enumerate((Signature(1, 1, bytes(range(64))), Signature(9, 200, b""))):
        for obs in (_fact(U64_MAX - seq, b"\0\xff"), _mail(seq)):
            signed = replace(obs, sig=sig, observed_at=U64_MAX)
            _fill(store, signed)
            store.flush(0)
            _expect("a signed observation", store.get(obs.id, 0), signed)


def _states_only_move_forward(store: Store) -> None:
    mail, fact = _mail(1), _fact(2)
    _fill(store, mail, fact)
    store.release(mail.id)
    _expect("released mail", store.get(mail.id, 0), mail)
    for earlier in (MailState.CARRIED, MailState.INBOX):
        store.advance(mail.id, earlier)
        _expect("is_released", store.is_released(mail.id), True)
    for other in (fact.id, _C):
        store.advance(other, MailState.CLOSED)
        _expect("the state of what is not mail", store.mail_state(other), None)
    _holds(store, "ids", mail, fact)


def _closing_leaves_a_stub(store: Store) -> None:
    mail = _mail(1)
    _fill(store, mail)
    store.advance(mail.id, MailState.CLOSED)
    _expect("a stub's body", (store.get(mail.id, 0), store.contains(mail.id)), (None, False))
    _expect("insert over a stub", store.insert(mail, 0), False)
    _expect("a stub's state", (store.mail_state(mail.id), store.knows(mail.id)), (MailState.CLOSED, True))
    _holds(store, "ids")
    store.remove(mail.id)
    store.remove(mail.id)
    _fill(store, mail)


def _expired_mail_is_purged(store: Store) -> None:
    carried, mine = _mail(1, age_ms=400), _mail(2)
    _fill(store, carried)
    store.insert(mine, 0, MailState.INBOX, grace_ms=500)
    for now, purged, states, next_purge in (
        (600, [], (MailState.CARRIED, MailState.INBOX), 601),
        (601, [carried.id], (None, MailState.INBOX), 1001),
        (1001, [mine.id], (None, MailState.CLOSED), 1501),
        (1501, [mine.id], (None, None), None),
    ):
        _expect(f"purge at {now}", store.purge(now), purged)
        _expect(f"states at {now}", (store.mail_state(carried.id), store.mail_state(mine.id)), states)
        _expect(f"next_purge at {now}", store.next_purge(now), next_purge)


def _mail_is_found_in_order(store: Store) -> None:
    mail = [_mail(9 - n, to) for n, to in enumerate((_B, _C, _B, _C, _B))]
    _fill(store, *mail, _fact(1))
    store.release(mail[0].id)
    store.advance(mail[2].id, MailState.CLOSED)
    _expect("mail_records", [record.id for record in store.mail_records(0)], [obs.id for obs in mail])
    _expect("mail_in", [record.id for record in store.mail_in(MailState.RELEASED, 0)], [mail[0].id])
    for to, needed in ((None, (1, 3, 4)), (_B, (0, 4))):
        found, after = [], 0
        while (record := store.next_mail(0, after, to)) is not None:
            _expect("next_mail moves on", record.serial > after, True)
            _expect("mail_record", store.mail_record(record.id, 0), record)
            found.append(record.id)
            after = record.serial
        ids = [mail[n].id for n in needed]
        _expect("next_mail", [id for id in found if id in ids], ids)
    store.remove(mail[4].id)
    _fill(store, mail[4])
    _expect("a serial is not used twice", list(store.mail_records(0))[-1].serial > after, True)


def _only_facts_and_the_inbox_are_visible(store: Store) -> None:
    facts = [_fact(n, topic) for n, topic in enumerate((b"ta", b"ta\xff", b"ta\xff", b"t", b"tb", b"Ta"))]
    _fill(store, *facts, _mail(7))
    store.insert(_mail(8), 0, MailState.INBOX)
    _expect("under", {obs.id for obs in store.under(b"ta", 0)}, {obs.id for obs in (*facts[:3], _mail(8))})
    _expect("topics", list(store.topics(b"t", 0, after=b"t")), [b"ta", b"ta\xff", b"tb"])
    _expect("facts_of", list(store.facts_of(b"ta", 0)), facts[:1])
    _expect("superseded", [store.superseded(facts[1], times, 0) for times in (1, 2)], [True, False])


def _fact_queries_leave_mail_out(store: Store) -> None:
    facts = [_fact(n, age_ms=n % 7) for n in range(60)]
    _fill(store, *facts, *(_mail(n) for n in range(20)))
    store.fingerprint(Span())
    store.remove(facts.pop().id)
    ids, ranks = sorted(obs.id for obs in facts), sorted(Rank(-obs.age_ms, obs.seq, obs.id) for obs in facts)
    _expect("fact_count", store.fact_count(), len(facts))
    _expect("fact_ids", sorted(store.fact_ids(ids[10], ids[20])), ids[10:21])
    for depth in range(7):
        span = Span(depth, int.from_bytes(ids[30], "big") >> 128 - 3 * depth)
        low, high = span.bounds()
        _expect("fingerprint", store.fingerprint(span), Fingerprint.of(id for id in ids if low <= id <= high))
    _expect("youngest", store.youngest(0, 100), ranks[::-1])
    _expect("youngest after a rank", store.youngest(0, 3, ranks[30], skip=2), ranks[27:24:-1])
    _expect("oldest", store.oldest(0, 5), ranks[:5])


def _trim_keeps_the_newest_of_a_topic(store: Store) -> None:
    # The lower seq looks younger, as it does after a relay that was switched off.
    stale, newest, other = _fact(1, age_ms=1), _fact(2, age_ms=90), _fact(1, age_ms=95, observer=_B)
    _fill(store, stale, newest, other, _fact(3, b"u", 500), _mail(4), _mail(5))
    _expect("the number trimmed", store.trim(TrimPolicy(keep_per_topic=1), 0), 2)
    _holds(store, "after keep_per_topic", newest, _fact(3, b"u"), _mail(4), _mail(5))
    store.trim(TrimPolicy(max_age_ms=100), 10)
    _holds(store, "after max_age_ms", newest, _mail(4), _mail(5))
    _expect("a trimmed fact leaves no tombstone", store.insert(stale, 10), True)


def _trim_takes_facts_then_released_then_carried(store: Store) -> None:
    order = [_fact(1, age_ms=9), _fact(2), _mail(3), _mail(4, age_ms=9), _mail(5)]
    _fill(store, *order[::-1])
    store.release(_mail(3).id)
    store.insert(_mail(6, age_ms=99), 0, MailState.INBOX)
    for gone in range(1, 7):
        store.trim(TrimPolicy(max_count=6 - gone), 0)
        _holds(store, f"after trimming {gone}", *order[gone:], _mail(6))
    _expect("trimmed mail leaves a stub", store.insert(_mail(5), 0), False)


CHECKS: dict[str, Callable[[Store], None]] = {
    check.__name__.lstrip("_"): check
    for check in (
        _duplicates_change_nothing,
        _ages_grow_with_time_held,
        _ages_saturate,
        _every_field_is_kept,
        _states_only_move_forward,
        _closing_leaves_a_stub,
        _expired_mail_is_purged,
        _mail_is_found_in_order,
        _only_facts_and_the_inbox_are_visible,
        _fact_queries_leave_mail_out,
        _trim_keeps_the_newest_of_a_topic,
        _trim_takes_facts_then_released_then_carried,
    )
}
"""Each check by name. Give it an empty store with room for 100 observations."""


def check_store(make_store: Callable[[], Store]) -> None:
    """Run every check on a new, empty store. Raises `AssertionError`, naming the first that fails."""
    for name, check in CHECKS.items():
        try:
            check(make_store())
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from error
