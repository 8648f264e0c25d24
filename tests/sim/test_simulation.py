"""The engine: each fault has its effect, each outcome its cause, and the custody check has teeth."""

from dataclasses import replace
from random import Random

import pytest

from tines import Dest, Limits, MailState, Node, Observation
from tines.core import custody, writer
from tines.sim import (
    Encounter,
    Fact,
    Message,
    Settings,
    Simulation,
    Trace,
    Workload,
    farm,
    random_workload,
    simulate,
    simulate_many,
)
from tines.sim.reach import Reach
from tines.sim.store import Disk, SimulatedStore

A, B, C, D = range(4)
HOUR = 3_600_000


def trace(*spells):
    """Each is `(start, end, "ab")` in seconds; "a>b" is one-way."""
    return Trace.of(Encounter(int(s * 1000), int(e * 1000), p[0], p[-1], ">" in p) for s, e, p in spells)


def run(contacts, *messages, facts=(), **settings):
    return simulate(contacts, Workload(messages, tuple(facts)), Settings(**settings))


CHAIN = trace((0, 10, "ab"), (100, 110, "bc"))
FORK = trace((0, 10, "ab"), (20, 30, "ac"), (40, 50, "cd"))
PAIR = trace((0, 20, "ab"))


def test_a_carrier_takes_mail_to_a_node_its_sender_never_meets():
    result = run(CHAIN, Message(0, A, C), facts=[Fact(0, A), Fact(0, C)])
    (verdict,) = result.verdicts
    assert [(hop.source, hop.target) for hop in verdict.route] == [(A, B), (B, C)]
    assert verdict.earliest == 100_000 < verdict.arrived < 100_100
    assert result.to_json()["mail"] == {"sent": 1, "reachable": 1, "delivered": 1, "lost": 0}
    assert result.to_json()["facts"] == {"made": 2, "reachable": 3, "delivered": 3}
    assert {kind for kind, size in result.airtime.by_kind.items() if not size} == {"spares"}


@pytest.mark.parametrize(
    ("contacts", "message", "settings", "outcome", "missed"),
    [
        (CHAIN, Message(0, C, A), {}, "no_path", None),
        (trace((0, 10, "a>b")), Message(0, B, A), {}, "no_path", None),
        (trace((0, 10, "a>b")), Message(0, A, B), {}, "delivered", None),
        (CHAIN, Message(5000, B, B), {}, "delivered", None),
        (CHAIN, Message(0, A, C, 99_000), {}, "too_far", None),
        (FORK, Message(0, A, D), {}, "delivered", None),
        (FORK, Message(0, A, D), {"forwarding": "custody"}, "released", (A, C)),
        (FORK, Message(0, A, D), {"forwarding": "epidemic"}, "delivered", None),
        (CHAIN, Message(0, A, C), {"loss": 1}, "link", (A, B)),
        (trace((0, 9, "ab"), (10, 11, "bc")), Message(0, A, C, size=1000), {"rate": 500}, "link", (B, C)),
        (CHAIN, Message(0, A, C), {"max_mail": 0}, "store_full", None),
        (CHAIN, Message(0, A, C), {"reboots": 200, "downtime_ms": HOUR}, "powered_off", (B, C)),
        (PAIR, Message(5000, A, B, 500), {"delay_ms": 900}, "late", None),
    ],
)
def test_each_outcome_has_its_cause(contacts, message, settings, outcome, missed):
    result = run(contacts, message, **settings)
    (verdict,) = result.verdicts
    assert (verdict.outcome, verdict.missed and verdict.missed[2:4]) == (outcome, missed)
    assert (result.mail.delivered, result.mail.lost) == (outcome == "delivered", 0)


def test_a_full_carrier_is_named_as_the_cause():
    result = run(CHAIN, Message(0, B, C), Message(0, A, C), max_mail=1)
    assert [(v.outcome, v.missed and v.missed.target) for v in result.verdicts] == [
        ("delivered", None),
        ("store_full", B),
    ]


def test_a_released_copy_makes_way_as_it_does_in_the_service():
    result = run(CHAIN, Message(0, A, C), Message(5000, A, C), max_mail=1)
    assert all(verdict.journey.sent for verdict in result.verdicts)


def test_full_robots_take_their_own_mail_as_they_do_in_the_service():
    result = run(PAIR, Message(0, A, B), Message(0, B, A), max_mail=1)
    assert result.mail.delivered == 2


@pytest.mark.parametrize("measured", ["on", "off"])
def test_a_link_carries_no_more_than_its_rate_and_most_of_that(measured):
    result = run(PAIR, facts=[Fact(0, A, 1000)] * 100, rate=2000, measured=measured)
    assert 0.8 * 40 <= result.facts.delivered <= 40
    assert result.airtime.by_node[A] <= 2000 * 20 + 1400


def test_a_trace_s_own_rate_and_light_time_apply():
    contacts = Trace.of([Encounter(0, 60_000, "a", "b", one_way=True, rate=1000, delay_ms=90_000)])
    (verdict,) = run(contacts, Message(0, A, B, size=1000)).verdicts
    assert verdict.earliest == 90_000
    assert 91_000 < verdict.arrived < 92_000


@pytest.mark.parametrize("measured", ["on", "off"])
def test_faults_reach_the_air(measured):
    def airtime(**settings):
        mail = [Message(1000 * n, A, B, size=500) for n in range(10)]
        result = run(PAIR, *mail, measured=measured, **settings)
        assert result.mail.delivered == 10
        return result.airtime.by_kind, result.median_latency_ms

    clean, wait = airtime()
    assert airtime(loss=0.3)[0]["mail"] > clean["mail"]
    assert airtime(mtu=85)[0]["mail"] > 1.5 * clean["mail"]
    assert airtime(jitter_ms=100)[1] > wait
    repeated = airtime(duplicate=1, jitter_ms=100)[0]["receipts"]
    assert repeated == clean["receipts"] if measured == "on" else repeated > 1.5 * clean["receipts"]
    assert airtime(delay_ms=105)[1] == wait + 100
    assert airtime(sync="off")[0]["summaries"] != clean["summaries"]


def test_one_way_contacts_lower_the_reachable_limit_too():
    mail = run(PAIR, Message(0, A, B), Message(0, B, A), one_way=1).mail
    assert (mail.reachable, mail.delivered) == (1, 1)


def test_a_link_that_outlasts_the_idle_timeout_in_silence_is_found_again():
    assert run(trace((0, 200, "a>b")), Message(100_000, A, B)).mail.delivered == 1


def test_a_bounded_store_passes_on_only_its_youngest_facts():
    facts = [Fact(100 * n, A) for n in range(10)]
    assert run(CHAIN, facts=facts, max_facts=3).facts.delivered == 10 + 3


def test_a_node_keeps_of_each_topic_what_the_service_does():
    contacts, facts = trace((600, 660, "ab")), [Fact(100 * n, A) for n in range(500)]
    assert run(contacts, facts=facts).facts.delivered == 500
    assert run(contacts, facts=facts, keep_per_topic=100).facts.delivered == 100


@pytest.mark.slow
def test_a_far_link_carries_what_the_service_s_window_allows():
    def delivered(**more):
        settings = {"delay_ms": 200, "rate": 10**7} | more
        return run(trace((10, 15, "ab")), facts=[Fact(0, A, 1000)] * 1000, **settings).facts.delivered

    assert delivered() == 1000
    assert delivered(measured="off") == 2 * delivered(measured="off", limits=Limits(window=32))


@pytest.mark.parametrize(("network_time", "shown"), [(False, [True, False]), (True, [False, False])])
def test_downtime_counts_only_with_network_time_and_idle_time_always(network_time, shown):
    # A is idle for 2 h, off for 2 h, and then meets B. Both messages are dead by then.
    mail = Message(0, A, B, 3 * HOUR), Message(0, A, B, 2 * HOUR - 31_000)
    contacts = trace((4 * 3600 + 1, 4 * 3600 + 10, "ab"))
    simulation = Simulation(contacts, Workload(mail), Settings(network_time=network_time))
    robot = simulation.robots[A]
    simulation.run_until(2 * HOUR - 30_000)
    robot.expect_power_cut(2 * HOUR)
    simulation.run_until(2 * HOUR)
    robot.power_off(until=4 * HOUR)
    simulation.run_until(4 * HOUR)
    robot.power_on()
    assert [bool(verdict.journey.shown) for verdict in simulation.finish().verdicts] == shown


def test_a_random_power_cut_takes_no_more_off_an_idle_node_s_ages_than_off_a_service_s():
    contacts = trace((0, 1, "bc"), (36_000, 36_001, "ab"))
    simulation = Simulation(contacts, Workload(facts=(Fact(0, A),)), Settings(reboots=20, downtime_ms=1000))
    simulation.run_until(10 * HOUR)
    robot = simulation.robots[A]
    (fact,) = robot.node.store.under(b"", robot.now)
    assert robot.outages and 1000 < (10 * HOUR - fact.age_ms) / len(robot.outages) <= 31_000


def test_a_power_cut_loses_what_was_not_flushed():
    def mail(seq):
        return Observation(bytes(16), seq, 0, None, b"t", b"", Dest(b"b" * 16, HOUR))

    def opened(now, downtime_ms):
        store = SimulatedStore(disk, lambda *_: None)
        store.resume(now, downtime_ms)
        return store

    disk = Disk()
    store = opened(0, 0)
    store.insert(mail(1), 0)
    store.set_note("kept", 1)
    store.flush(700)
    store.insert(mail(2), 900)
    store.advance(mail(1).id, MailState.CLOSED)
    store.set_note("kept", None)
    store.set_note("lost", 2)
    store = opened(5, 50)
    assert (list(store.ids()), store.note_keys("")) == ([mail(1).id], ["kept"])
    assert store.get(mail(1).id, 5).age_ms == 750


def test_idle_time_costs_nothing(monkeypatch):
    polls, poll = [], Node.poll
    monkeypatch.setattr(Node, "poll", lambda node, now: polls.append(now) or poll(node, now))
    year = 365 * 24 * 3600
    assert run(trace((0, 1, "ab"), (year, year + 1, "bc")), Message(0, A, C, 2000 * year)).mail.delivered == 1
    assert len(polls) < 100


def ack_any_duplicate(monkeypatch):
    monkeypatch.setattr(custody, "may_ack", lambda state, *_: state is not None)


def close_on_any_ack(monkeypatch):
    monkeypatch.setattr(custody, "state_after_ack", lambda *_: MailState.CLOSED)
    ack_any_duplicate(monkeypatch)


def ack_before_durable(monkeypatch):
    def flush(self, new_facts=()):
        now, me = self._context.now, self._context.me
        if any(self._store.get(id, now).observer == me for id in self._unflushed_mail):
            self._store.flush(now)
        self.dirty = False
        self._unflushed_mail.clear()

    monkeypatch.setattr(writer.Writer, "flush", flush)


def overstate_ages(monkeypatch):
    insert = writer.Writer.insert
    monkeypatch.setattr(
        writer.Writer,
        "insert",
        lambda self, obs, *rest: insert(self, obs.with_age(24 * HOUR - 15_000), *rest),
    )


@pytest.mark.parametrize("plant", [ack_any_duplicate, close_on_any_ack, ack_before_durable, overstate_ages])
def test_the_custody_check_catches_a_planted_bug(monkeypatch, plant):
    # The one-way contact leaves two custodians, who then meet.
    contacts = trace((0, 5, "a>b"), (10, 20, "ab"), (30, 40, "ac"), (50, 60, "bd"), (50, 60, "cd"))
    assert run(contacts, Message(0, A, D), forwarding="custody", sync="off").mail.lost == 0
    plant(monkeypatch)
    result = run(contacts, Message(0, A, D), forwarding="custody", sync="off")
    assert result.mail.lost == 1
    assert result.verdicts[0].journey.lost_at < 50_000


def flood(contacts, source, at):
    """Earliest arrivals the slow way: go over every window until nothing changes."""
    best, before = {source: at}, None
    while best != before:
        before = dict(best)
        for w in contacts.windows:
            if best.get(w.source, w.end) < w.end:
                arrives = max(best[w.source], w.start) + w.delay_ms
                best[w.target] = min(best.get(w.target, arrives), arrives)
    return {node: time for node, time in best.items() if node != source}


def test_reachability_agrees_with_flooding():
    for seed in range(150):
        random = Random(seed)
        contacts = Trace.of(
            Encounter(
                start := random.randrange(40),
                start + random.randint(1, 6),
                *random.sample("abcdef", 2),
                one_way=random.random() < 0.4,
                delay_ms=random.choice((0, 0, 9)),
            )
            for _ in range(18)
        )
        reach, at = Reach(contacts), random.randrange(30)
        expected = flood(contacts, A, at)
        assert {node: leg.arrives for node, leg in reach.spread(A, at).items()} == expected, seed
        paths = {goal: reach.path(A, at, goal) for goal in range(1, len(contacts.names))}
        assert {goal: path[-1].arrives for goal, path in paths.items() if path} == expected, seed


def test_a_seed_decides_the_run_in_any_process():
    workload = random_workload(FORK, 1, 20, 5)
    stormy = Settings(loss=0.3, jitter_ms=50, reboots=2, downtime_ms=900, forwarding="mixed", sync="mixed")
    runs = [(workload, replace(stormy, seed=seed)) for seed in (1, 2, 1)]
    progress = []
    first, other, again = simulate_many(FORK, runs, jobs=1, progress=progress.append)
    assert first == again
    assert first.airtime != other.airtime
    assert simulate_many(FORK, runs, jobs=2) == [first, other, again]
    assert progress == sorted(progress)
    assert progress[-1] == 3


def test_on_the_farm_epidemic_delivers_all_that_is_reachable_and_custody_sends_less():
    contacts = farm()
    workload = random_workload(contacts, 1, 100, lifetime_ms=2 * HOUR)
    chain, flooded = (simulate(contacts, workload, Settings(forwarding=f)) for f in ("custody", "epidemic"))
    assert 0 < chain.mail.delivered < flooded.mail.delivered == flooded.mail.reachable < 100
    assert chain.airtime.bytes < flooded.airtime.bytes
