"""The node's own timers and limits at their edges."""

import re
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.core.air import Script, settle
from tests.units.contacts import ME, PEER, add_facts, context, digest, timing
from tines import (
    Limits,
    MemStore,
    Node,
    Observation,
    Quota,
    Signature,
    TrimPolicy,
)
from tines.core import bloom, fragments, wire
from tines.core.boards import Boards
from tines.core.contact.facts import ContactFacts
from tines.core.lazy_flush import LazyFlush
from tines.core.retention import Retention


def test_the_default_limits_are_those_in_the_manual():
    page = (Path(__file__).parents[2] / "docs/protocol.md").read_text().partition("## Limits (local)")[2]
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) \|", page.partition("\n## ")[0], re.MULTILINE)
    stated = {name: int(figure.replace(",", "")) for name, figure in rows}
    assert len(stated) >= 16 and stated.items() <= asdict(Limits()).items()


def test_sizes_at_their_edges():
    assert [bloom.size_for(facts, 1500) for facts in (0, 4, 5, 10**6)] == [8, 8, 16, 512]
    assert [bloom.size_for(10**6, mtu) for mtu in (88, 89)] == [32, 64]
    assert [fragments.plan(128, mtu) for mtu in (164, 165, 166)] == [(3, 64), (3, 64), (2, 128)]
    assert [fragments.plan(rest, 238) for rest in (200, 201)] == [(2, 200), (3, 101)]
    assert [Quota(mail=most).inbox_reserve for most in (None, 0, 1, 19, 20)] == [0, 0, 1, 1, 2]
    boards = Boards(counting_boots=frozenset([ME]))
    assert [boards.run_of(it, 257 << 32 | 5) for it in (ME, PEER)] == [
        range(256 << 32, 512 << 32),
        range(257 << 32, 258 << 32),
    ]
    assert Signature(255, 255, b"") and Signature(1, 2, b"")


@pytest.mark.parametrize(
    ("facts", "size", "due_at"), [(2047, 999_999, 11_000), (2048, 2, 1000), (2, 1_000_000, 1000)]
)
def test_heard_facts_are_flushed_every_ten_seconds_or_once_they_are_many(facts, size, due_at):
    lazy = LazyFlush(context())
    for _ in range(2):
        lazy.add(1, 1)
        assert lazy.due_at in (0, 11_000)
        lazy.note_flush(False)
    lazy.add(1, 1)
    lazy.add(facts - 1, size - 1)
    assert (lazy.due_at, lazy.is_due()) == (due_at, due_at == 1000)


def test_a_reader_hastens_three_flushes_and_then_one_every_15_seconds_and_a_failure_all_for_a_minute():
    lazy, waits = LazyFlush(now := context()), []
    for now.now in 100_000, 100_000, 100_000, 100_000, 100_000, 115_000, 124_000, 200_000:
        lazy.add(1, 1)
        lazy.hasten()
        waits.append(max(0, lazy.due_at - now.now))
        lazy.note_flush(now.now == 200_000)
    assert waits == [0, 0, 0, 10_000, 10_000, 0, 1000, 0]
    for now.now, due_at in (259_999, 259_999), (260_000, 269_999):
        lazy.add(1, 1)
        assert lazy.due_at == due_at
        lazy.note_flush(False)


def test_a_node_that_goes_on_refusing_facts_says_for_ever_longer_that_it_has_no_room():
    retention, pauses = Retention(now := context()), []
    for rest_ms in 0, 0, 0, 0, 0, 29_999, 30_000:
        now.now += rest_ms
        retention.refused()
        pauses.append(retention.refusing_until - now.now)
        now.now += pauses[-1] - 1
        retention.refused()
        assert (
            retention.refresh()
            and retention.digest().room == 0
            and not retention.stands_by(0, retention.nonce(0))
        )
        now.now += 1
        assert retention.refresh() and not retention.refresh() and retention.stands_by(5, 5 + len(pauses))
    assert pauses == [2000, 4000, 8000, 16_000, 30_000, 30_000, 2000]
    retention.lost()
    retention.lost()
    assert retention.nonce(2**32 - 1) == 8


@pytest.mark.parametrize(
    ("policy", "is_declared", "room", "max_age_ms"),
    [
        (TrimPolicy(max_facts=4, max_count=5), False, 4, None),
        (TrimPolicy(max_facts=3), False, 3, 3),
        (TrimPolicy(max_facts=3), True, 3, None),
        (TrimPolicy(max_count=3, max_age_ms=9), True, 3, 3),
        (TrimPolicy(max_count=3, max_age_ms=2), False, 3, 2),
    ],
)
def test_a_digest_gives_a_policy_for_ten_minutes_unless_it_is_declared(policy, is_declared, room, max_age_ms):
    retention = Retention(now := context())
    add_facts(now, 3)
    (retention.declare if is_declared else retention.adopt)(policy)
    assert (retention.digest().room, retention.digest().max_age_ms, retention.digest().nonce) == (
        room,
        max_age_ms,
        0,
    )
    for now.now, has_changed in (600_999, True), (600_999, False), (601_000, not is_declared):
        assert retention.refresh() is has_changed
    assert retention.digest().nonce == (not is_declared)


def test_a_summary_is_compared_a_part_at_a_time_and_new_facts_go_first():
    now = context(scan=3, table=4)
    facts, ids = ContactFacts(now, timing(now)), add_facts(now, 6)
    queued = []
    for _ in range(2):
        facts.compare(wire.Summary(PEER, 0, bytes(8)))
        queued.append(facts.queued())
    facts.announce(ids[0])
    assert (queued, [*facts._queue], facts.is_idle()) == ([3, 4], [ids[0], *ids[:2:-1]], False)


def test_a_drop_is_reported_once_a_second_and_a_long_sleep_fits_a_poll():
    node, reports = Node(ME, 0, MemStore(), Script()), []
    for now in 1000, 1999, 2000:
        node.transport.feed("a", b"junk")
        settle(node, now)
        reports.append(len(node.drain_events()))
    node.observe_to(PEER, b"t", b"", 2**60, 2000)
    settle(node, 2000)
    assert (reports, node.next_poll(2000)) == ([1, 0, 1], 2000 + 24 * 86_400_000)
    node.transport.feed("a", digest())
    settle(node, 2500)
    assert [asdict(peer) for peer in node.peers()] == [{"addr": "a", "id": PEER, "heard_at": 2500}]


def test_a_nonce_moves_on_when_bookmarks_are_forgotten_and_stays_there():
    now = context()
    now.log, retention = SimpleNamespace(times_forgotten=0), Retention(now)
    for now.log.times_forgotten in 2, 3:
        assert retention.nonce(10) == 10 + now.log.times_forgotten
        assert retention.refresh() and not retention.refresh()
        assert retention.nonce(10) == 10 + now.log.times_forgotten


def test_a_nonce_moves_on_when_the_quota_is_raised_but_not_when_it_is_lowered():
    retention, nonces = Retention(now := context()), []
    for facts in 9, 5, 6, None:
        now.store.quota = Quota(facts)
        assert retention.refresh()
        nonces.append(retention.nonce(0))
    assert nonces == [0, 0, 1, 2]


def test_fragments_that_are_cut_anew_take_the_place_of_the_old_ones():
    joiner, fact = (
        fragments.Reassembler(Limits(reassemblies=1)),
        Observation(PEER, 1, 0, None, b"t", bytes(99)),
    )
    old, new = ([fragments.frame_of(PEER, fact, mtu, n)[0] for n in range(3)] for mtu in (80, 100))
    found = [joiner.add(wire.decode(frame), 0) for frame in (old[0], *new)]
    assert found == [None, None, None, (fact, None)]
