"""What a node says once to all on a radio channel, and when a listener's Digest earns a round."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock, call

import pytest

from tests.units.contacts import ME, PEER, Table, add_facts, contact, context, digest, path, timers
from tests.units.spreading import OTHER, Post
from tines import Received
from tines.core import wire
from tines.core.channel.broadcasts import Broadcasts
from tines.core.channel.comparing import Comparing
from tines.core.channel.news import News
from tines.core.marks import mark_of
from tines.core.spans import EVERYTHING

ROUTINE_MS = 60_000


class Net:
    """Listeners are named by their ranks. A round trip takes 100 ms."""

    def __init__(self, *ranks, own=5, **limits):
        self.now, self.said, self.uncovered = context(**limits), [], []
        self.channel = SimpleNamespace(
            has_room=True, rank=lambda way: way.rank if way else own, send=self.said.append
        )
        ways = [path(100, routine_ms=ROUTINE_MS, channel=self.channel, rank=rank) for rank in ranks]
        self.table = Table(*(contact(self.now, str(way.rank), way) for way in ways))
        self.by_rank = dict(zip(ranks, self.table, strict=True))
        clocks = Mock(holds_facts=lambda: False)
        self.broadcasts = Broadcasts(
            self.now, self.table, clocks, self.channel, ways[0], self.uncovered.append
        )
        for one in self.table:
            self.broadcasts.begin(one)

    def hear_company(self, rank, *ranks):
        marks = tuple(self.by_rank[other].company.mark for other in ranks)
        self.broadcasts.hear_company(self.by_rank[rank], wire.Company(ME, 0, marks))

    def send(self, now=None):
        """The size of each Company, and the id of each fact."""
        self.now.now = now or self.now.now
        self.said.clear()
        self.broadcasts.send()
        return [
            len(it.peers) if type(it) is wire.Company else it.observation.id
            for it in map(wire.decode, self.said)
        ]


@pytest.mark.parametrize(("ranks", "told"), [((6, 7), [2]), ((4, 7), []), ((6,), [])])
def test_a_company_goes_after_two_round_trips_if_it_links_others_and_else_with_the_next_fact(ranks, told):
    net = Net(*ranks)
    assert (timers(net.broadcasts), net.send(1199), net.send(1200)) == ([1200], [], told)
    net.broadcasts.take(ids := add_facts(net.now, 1), None, (), is_own=True)
    assert net.send() == [2] * (len(ranks) - 1 - len(told)) + ids and timers(net.broadcasts) == []
    net.broadcasts.end(net.table[-1])
    assert net.send(1400) == [1] * (len(ranks) - 1)


@pytest.mark.parametrize(("rank", "carries", "covered"), [(3, True, [4, 7]), (3, False, []), (6, True, [])])
def test_a_contact_is_covered_by_a_carrier_below_both_ends(rank, carries, covered):
    net = Net(2, rank, 4, 7)
    net.by_rank[rank].negotiation.notices.peer_carries = carries
    net.hear_company(rank, 2, 4, 7)
    net.send()
    assert [int(one.addr) for one in net.table if one.timing.is_covered] == covered
    net.hear_company(rank)
    net.send()
    assert [int(one.addr) for one in net.uncovered] == list(map(int, net.table.woken)) == covered


@pytest.mark.parametrize(
    ("own", "company", "others", "was_overheard", "is_said", "waits"),
    [
        (5, [8], [], True, False, False),
        (5, [8], [], False, True, False),
        (5, [], [], True, True, False),
        (5, [], [8], True, True, False),
        (7, [], [8], True, True, True),
    ],
)
def test_a_fact_is_passed_on_to_those_its_sender_does_not_reach_at_once_if_nobody_else_would(
    own, company, others, was_overheard, is_said, waits
):
    net = Net(6, 8, 9, own=own)
    net.hear_company(6, 9, *company)
    net.hear_company(9, *others)
    net.send(1200)
    ids = add_facts(net.now, 1)
    if was_overheard:
        net.broadcasts.hear_fact(net.by_rank[6], ids[0])
    assert net.broadcasts.take(ids, net.by_rank[6], (), is_own=False) == set(net.table)
    assert (ids[0] in net.send(1200), ids[0] in net.send(1400)) == (is_said and not waits, waits)


@pytest.mark.parametrize(("age_ms", "is_said"), [(ROUTINE_MS, True), (ROUTINE_MS + 1, False)])
def test_an_old_fact_from_another_link_is_offered_and_not_broadcast(age_ms, is_said):
    net = Net(6)
    ids = add_facts(net.now, 1)
    net.now.now += age_ms - 1
    assert net.broadcasts.take(ids, None, (), is_own=False) == set(net.table[:is_said])
    assert net.send() == ids * is_said


@pytest.mark.parametrize(("after_ms", "is_said"), [(30_000, True), (30_001, False)])
def test_recent_facts_are_said_for_a_listener_that_their_sender_no_longer_reaches(after_ms, is_said):
    net = Net(6, 8)
    net.hear_company(6, 8)
    net.broadcasts.hear_fact(net.by_rank[6], id := add_facts(net.now, 1)[0])
    net.now.now += after_ms
    net.broadcasts.end(net.by_rank[6])
    assert (id in net.send(net.now.now + 200)) is is_said


def test_nothing_is_said_for_listeners_that_are_spared_have_a_better_way_or_have_heard_it():
    net = Net(6, 7, 8)
    net.table.append(wifi := contact(net.now, "7", path()))
    ids = add_facts(net.now, 2, topics=2)
    net.broadcasts.take(ids, None, {net.by_rank[6].company.mark}, is_own=True)
    net.broadcasts.hear_fact(net.by_rank[8], ids[0])
    assert net.send() == [3, ids[1]]
    net.table.remove(wifi)
    net.broadcasts.end(wifi)
    assert net.table.woken == ["7"]


def test_current_values_are_said_before_history_which_is_the_first_to_be_dropped():
    news = News(now := context(table=9))
    ids = add_facts(now, 10, topics=3)
    order = [*ids[:6], ids[9], ids[6], ids[7]]
    found = [(news.add(id, {"a"}, 0), news.is_long()) for id in [b"unknown", *order, ids[9]]]
    assert found == [(None, False)] * 9 + [(None, True)] * 2 and timers(news) == [1000] * 4
    assert news.add(ids[8], {"b"}, 0).id == ids[0]
    news.add(ids[9], {"b", "c"}, 0)
    news.forget("c")
    said = list(iter(news.take_due, None))
    assert [ids.index(item.id) for item in said] == [9, 7, 8, 1, 2, 3, 6, 4, 5] and said[0].lacking == {
        "a",
        "b",
    }
    for id in ids:
        News.add(news := News(now), id, set(), 1)
        now.now = timers(news)[0] - 1
        assert (news.take_due(), now.now in (999, 1000)) == (None, True)
        now.now = 1000


class Comparison:
    def __init__(self, facts=3):
        self.now = context()
        self.ids = add_facts(self.now, facts)
        self.peer = contact(self.now, "p", way := path(100, routine_ms=ROUTINE_MS))
        self.comparing, self.asker = Comparing(self.now, way), self.peer.sync.asker

    def hear(self, lacking=None, is_alone=False):
        """With None, the Digest shows nothing."""
        count, xor = self.now.store.fingerprint(EVERYTHING)
        for id in lacking or ():
            xor ^= int.from_bytes(id, "big")
        theirs = digest() if lacking is None else replace(digest(count), xor=xor.to_bytes(16, "big"))
        self.asker.reset_mock()
        self.comparing.hear(self.peer, theirs, is_alone=is_alone)
        return self.asker.mock_calls

    def judge(self, now, has_backlog=False):
        self.now.now = now
        self.asker.reset_mock()
        return self.comparing.judge(has_backlog=has_backlog) == [self.peer]


@pytest.mark.parametrize(
    ("facts", "is_alone", "due_at"), [(64, False, 1600), (65, False, 1000), (3, True, 1000)]
)
def test_a_first_digest_waits_six_round_trips_unless_its_peer_is_alone_or_far_behind(facts, is_alone, due_at):
    one = Comparison(facts)
    assert (one.hear(is_alone=is_alone), timers(one.comparing)) == ([call.rounds.put_off(due_at)], [due_at])
    assert (one.hear(), one.judge(due_at - 1), one.judge(due_at, has_backlog=True)) == ([], False, True)
    assert (one.asker.mock_calls, timers(one.comparing)) == ([], [])


@pytest.mark.parametrize(
    ("has_backlog", "new", "judged_at"), [(False, 23, 2200), (False, 24, 2800), (True, 0, 241_600)]
)
def test_a_later_one_waits_out_a_backlog_for_four_routines_at_most(has_backlog, new, judged_at):
    one = Comparison()
    one.hear()
    one.judge(1600)
    one.hear()
    one.comparing.note_facts(bytes([n]) + bytes(15) for n in range(new))
    while not one.judge(now := timers(one.comparing)[0], has_backlog):
        assert one.asker.mock_calls == [call.rounds.put_off(now + 600)]
    assert now == judged_at


def test_a_digest_that_shows_what_is_lacking_needs_no_round_unless_one_is_insisted_on():
    one = Comparison()
    one.hear()
    one.judge(1600)
    for at, id in (8000, one.ids[1]), (8001, one.ids[2]):
        one.now.now = at
        one.comparing.note_facts([id])
    one.now.now = 10_000
    one.hear(lacking=one.ids)
    assert one.judge(10_000)
    assert one.asker.mock_calls == [
        call.rounds.call_off(),
        *(call.announce(id, own=True) for id in one.ids[1::-1]),
    ]
    one.comparing.insist(one.peer)
    assert one.asker.mock_calls[-2:] == [call.rounds.want(), call.rounds.put_off(10_000)]
    assert not one.judge(10_000, has_backlog=True) and one.judge(10_600) and not one.asker.mock_calls


def test_a_covered_contact_is_compared_only_at_every_other_digest():
    one = Comparison()
    one.peer.timing.cover(True)
    assert one.hear() == [call.rounds.call_off()]
    for one.now.now, done in (360_999, call.rounds.call_off()), (361_000, call.rounds.put_off(361_600)):
        assert one.hear() == [done]
    assert one.judge(361_600) and one.hear() == [call.rounds.call_off()]


def test_others_mail_goes_to_a_covered_listener_once_the_carrier_no_longer_reaches_it():
    def overhear(*peers):
        company = wire.encode(wire.Company(OTHER, 0, tuple(map(mark_of, peers))))
        post.node.transport.arrived.append(Received(OTHER, company, overheard=True))
        post.hear()
        return [addr for addr, frame in post.node.transport.sent if type(frame) is wire.Tender]

    post, channel = Post(), Mock(has_room=True, rank=lambda way: way.rank if way else 5)
    for peer, rank in (OTHER, 1), (PEER, 9):
        post.node.transport.way = path(100, routine_ms=ROUTINE_MS, channel=channel, rank=rank)
        post.meet(peer)
    overhear(PEER)
    post.write(1)
    assert (overhear(PEER), overhear()) == ([OTHER], [PEER])
