"""The node's own timers and limits at their edges, and what it says of bad input."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.core.air import Script, settle
from tests.units.contacts import ME, PEER, add_facts, context, digest, timing
from tests.units.errors import complaint
from tines import (
    Dest,
    Limits,
    MemStore,
    Node,
    Observation,
    ObserveError,
    Quota,
    Signature,
    TrimPolicy,
    WireError,
)
from tines.core import bloom, codec, fragments, wire
from tines.core.boards import Boards
from tines.core.contact.facts import ContactFacts
from tines.core.doubt import Doubt
from tines.core.lazy_flush import LazyFlush
from tines.core.retention import Retention
from tines.core.store import StoreFull

FACT = Observation(PEER, 1, 0, None, b"t", b"v")
MAIL = replace(FACT, dest=Dest(ME, 1000))


def test_the_default_limits_are_those_in_the_manual():
    page = (Path(__file__).parents[2] / "docs/protocol.md").read_text().partition("## Limits (local)")[2]
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+) \|", page.partition("\n## ")[0], re.MULTILINE)
    stated = {name: int(figure.replace(",", "")) for name, figure in rows}
    assert len(stated) >= 16 and stated.items() <= asdict(Limits()).items()


WHOLE = "must be a whole number from 0 to 2**64 - 1, not"
BAD_INPUT = [
    (ObserveError, lambda: Node(b"x", 0, None, None), "node_id must be 16 bytes, not b'x'"),
    (ObserveError, lambda: Node(ME, -1, None, None), f"first_seq {WHOLE} -1"),
    (
        ObserveError,
        lambda: replace(FACT, observer="x" * 16),
        "the observer must be 16 bytes, not 'xxxxxxxxxxxxxxxx'",
    ),
    (ObserveError, lambda: replace(FACT, seq=2**64), f"seq {WHOLE} {2**64}"),
    (ObserveError, lambda: replace(FACT, age_ms=1.0), f"age_ms {WHOLE} 1.0"),
    (ObserveError, lambda: FACT.with_age(-1), f"age_ms {WHOLE} -1"),
    (ObserveError, lambda: FACT.with_observed_at(-1), f"observed_at {WHOLE} -1"),
    (TypeError, lambda: replace(FACT, topic="t"), "the topic must be bytes, not str"),
    (
        ObserveError,
        lambda: replace(FACT, payload=bytes(1025)),
        "the payload is 1025 bytes and the limit is 1024",
    ),
    (ObserveError, lambda: Dest(b"", 1), "the recipient must be 16 bytes, not b''"),
    (ObserveError, lambda: Dest(ME, -1), f"lifetime_ms {WHOLE} -1"),
    (ObserveError, lambda: Signature(1, 2, bytes(65)), "the signature is 65 bytes and the limit is 64"),
    (ObserveError, lambda: Signature(1, 1, b""), "an Ed25519 signature must be 64 bytes"),
    *(
        (
            ObserveError,
            lambda pair=pair: Signature(*pair, b""),
            "a signature's version and algo must be from 1 to 255",
        )
        for pair in ((0, 2), (256, 2), (1, 0), (1, 256))
    ),
    (
        TypeError,
        lambda: Node(ME, 0, MemStore(), None).poll(1.0),
        "now must be a whole number of milliseconds, not float",
    ),
    (ValueError, lambda: Limits(peers=0), "Limits.peers must be a whole number of at least 1, not 0"),
    (
        ValueError,
        lambda: Quota(mail=-1),
        "Quota.mail must be None or a whole number from 0 to 2**64 - 1, not -1",
    ),
    (StoreFull, lambda: Quota(0).admit(FACT, 0, 0, 0), "the store is at its quota of 0 facts"),
    (
        StoreFull,
        lambda: Quota(mail=2**64 - 1).admit(MAIL, 0, 2**64, 0),
        f"the store is at its quota of {2**64 - 1} messages",
    ),
    (
        StoreFull,
        lambda: Quota(mail_records=1).admit(MAIL, 0, 0, 1),
        "the store is at its quota of 1 messages and stubs",
    ),
]


@pytest.mark.parametrize(("kind", "call", "text"), BAD_INPUT, ids=range(len(BAD_INPUT)))
def test_bad_input_is_named(kind, call, text):
    assert complaint(kind, call) == text


def frame(kind, body):
    return wire.header(kind, PEER) + body


ENDS = "the bytes end too soon"
BAD_BYTES = [
    *((read, b"", ENDS) for read in (Observation.from_bytes, lambda data: codec.Reader(data).byte())),
    (lambda data: codec.Reader(data).present(), b"", ENDS),
    (Observation.from_bytes, PEER + b"\x80\0", "a number is not in its shortest form"),
    (Observation.from_bytes, PEER + b"\xff" * 9 + b"\2", "a number or length is past its limit"),
    (Observation.from_bytes, PEER + b"\x80" * 10 + b"\1", "a number is cut short or too long"),
    (Observation.from_bytes, PEER + b"\0\0\2", "an option byte is above 1"),
    (Observation.from_bytes, FACT.to_bytes() + b"\0", "there are trailing bytes"),
    (Observation.from_bytes, FACT.to_bytes()[:-1] + b"\1\1\1\0", "an Ed25519 signature must be 64 bytes"),
    (wire.decode, frame(wire.Ack, b"\0"), "a list or field that needs content is empty"),
    (wire.decode, frame(wire.Ack, bytes(1483)), "the frame is longer than 1500 bytes"),
    (wire.decode, b"\xa1\x7f" + PEER, "the tag 127 is unknown"),
    (wire.decode, wire.encode(wire.Summary(PEER, 0, bytes(3))), "a summary's length is not a power of two"),
    (
        wire.decode,
        wire.encode(wire.Frag(PEER, ME, 2, 2, b"x")),
        "a fragment's index or count is out of range",
    ),
    (wire.decode, frame(wire.Spare, FACT.to_bytes()), "a fact cannot be a spare"),
    (wire.decode, wire.encode(wire.Pack(PEER, 0, (MAIL,))), "a pack holds mail"),
    (wire.decode, wire.encode(wire.Choice(PEER, bytes(8), b"\0", b"\6")), "a verdict is unknown"),
    (
        lambda inner: wire.decode(wire.encode(wire.Doubted(PEER, Doubt(False, 1), inner))),
        wire.Obs(PEER, FACT),
        "a doubt is not about the age of mail",
    ),
]


@pytest.mark.parametrize(("read", "data", "text"), BAD_BYTES, ids=range(len(BAD_BYTES)))
def test_bad_bytes_are_named(read, data, text):
    assert complaint(WireError, read, data) == text


def test_fragments_that_make_no_observation_are_named_and_a_head_counts_from_when_it_was_sent():
    def add(*pieces, id=FACT.id):
        joiner = fragments.Reassembler(Limits())
        return [joiner.add(wire.Frag(PEER, id, n, 2, data), 100 * n, 7) for n, data in enumerate(pieces)][-1]

    assert (
        complaint(WireError, add, bytes(1000), bytes(234))
        == "the fragments add up to more than an observation"
    )
    halves = FACT.to_bytes()[:18], FACT.to_bytes()[18:]
    assert complaint(WireError, add, *halves, id=ME) == "the fragments belong to another observation"
    assert add(*halves) == (FACT.with_age(107), None)


def test_sizes_at_their_edges():
    assert [bloom.size_for(facts, 1500) for facts in (0, 4, 5, 10**6)] == [8, 8, 16, 512]
    assert [bloom.size_for(10**6, mtu) for mtu in (88, 89)] == [32, 64]
    assert [fragments.plan(128, mtu) for mtu in (164, 165, 166)] == [(3, 64), (3, 64), (2, 128)]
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
