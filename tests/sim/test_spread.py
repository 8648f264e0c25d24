"""Spares and outcomes in a run's figures, and the checks on what senders and recipients are told."""

import pytest

from tests.sim.test_ion import DATA
from tests.sim.test_simulation import CHAIN, FORK, HOUR, A, B, C, D, run, trace
from tines import MailState
from tines.common.errors import TinesError
from tines.core.slip import Mark
from tines.robot.handlers import Handlers
from tines.robot.inbox.desk import Inbox
from tines.robot.inbox.order import Order
from tines.robot.sent.outbox import Outbox
from tines.sim import Fact, Message, Settings, Simulation, Workload, read_trace, read_workload, simulate
from tines.sim.store import SimulatedStore

# A has met D, so it keeps custody of mail for D, and others get spares.
KNOWN = (0, 5, "ad")


def route(verdict):
    return [(hop.target, hop.is_spare) for hop in verdict.route]


def test_all_of_the_orchard_s_mail_arrives_by_default():
    contacts = read_trace(DATA / "orchard.csv")
    result = simulate(contacts, read_workload(DATA / "orchard-mail.csv", contacts))
    assert (result.mail.sent, result.mail.delivered) == (144, 144)
    assert not any(result.faults.values())


def test_a_route_says_which_copies_were_spares():
    result = run(trace(KNOWN, (20, 30, "ab"), (40, 50, "ac"), (60, 70, "bd")), Message(10_000, A, D))
    assert route(result.verdicts[0]) == [(B, True), (D, False)]
    assert result.to_json()["spares"] == {"given": 2, "promoted": 0, "dropped": 0, "delivered": 1}
    assert result.copies == 3
    assert result.airtime.by_kind["spares"] == pytest.approx(2 * result.airtime.by_kind["mail"], rel=0.05)


def promotion():
    # B gets a spare. Then it hears D often, though it cannot answer, and so becomes likelier than A.
    often = [(100 * n, 100 * n + 5, "d>b") for n in range(100, 110)]
    contacts = trace(KNOWN, (0, 1, "c>a"), (20, 30, "ab"), *often, (11_020, 11_030, "ab"))
    return run(contacts, Message(10_000, A, D))


def test_a_promotion_is_no_new_copy_and_no_drop():
    result = promotion()
    assert result.to_json()["spares"] == {"given": 1, "promoted": 1, "dropped": 0, "delivered": 0}
    assert result.mail.lost == 0


def test_the_custody_check_counts_a_promotion_only_once_it_is_flushed(monkeypatch):
    def flush(store, now):
        spares = {id: row for id, row in store._disk.rows.items() if row.state is MailState.SPARE}
        store._new_rows |= {id: row for id, row in spares.items() if store._new_rows.get(id)}
        real(store, now)

    real = SimulatedStore.flush
    monkeypatch.setattr(SimulatedStore, "flush", flush)
    assert promotion().mail.lost == 1


@pytest.mark.parametrize(
    ("meetings", "other", "settings", "outcome", "missed"),
    [
        ([(20, 30, "ab"), (60, 70, "bd")], Message(40_000, B, C), {"max_mail": 1}, "dropped", (B, D)),
        ([(20, 30, "ab"), (60, 70, "bd")], Message(15_000, B, C), {"max_mail": 1}, "store_full", (A, B)),
        ([(20, 30, "ab"), (40, 50, "b>c"), (60, 70, "cd")], None, {}, "released", (B, C)),
        ([(20, 30, "ab"), (40, 40.008, "bc"), (60, 70, "cd")], None, {}, "link", (B, C)),
        ([(20, 30, "ab"), (60, 70, "bd")], None, {"no_carry": ("B",)}, "no_path", None),
    ],
)
def test_why_a_spare_did_not_get_through(meetings, other, settings, outcome, missed):
    contacts = trace(KNOWN, (0, 1, "c>a"), *meetings)
    verdict = run(contacts, Message(10_000, A, D), *filter(None, [other]), **settings).verdicts[0]
    assert (verdict.outcome, verdict.missed and verdict.missed[2:4]) == (outcome, missed)


def test_a_node_that_does_not_carry_still_has_its_own_mail_and_passes_on_facts():
    mail = Message(0, A, C), Message(0, A, B), Message(0, B, C)
    result = run(CHAIN, *mail, facts=[Fact(0, A)], no_carry=("b",))
    assert [route(verdict) for verdict in result.verdicts] == [[], [(B, False)], [(C, False)]]
    assert (result.mail.reachable, result.mail.delivered) == (2, 2)
    assert (result.facts.reachable, result.facts.delivered) == (2, 2)
    with pytest.raises(TinesError, match="no-carry: the trace has no node 'z'"):
        run(FORK, no_carry=("z",))


def heard(result):
    return [verdict.journey.heard for verdict in result.verdicts]


def test_outcomes_are_what_the_senders_know_and_not_what_happened():
    mail = Message(0, A, B), Message(0, A, C), Message(0, A, C, 105_000), Message(0, C, A, 50_000)
    result = run(CHAIN, *mail)
    assert heard(result) == ["done", "pending", "expired", "expired"]
    assert result.outcomes == {"pending": 1, "delivered": 0, "done": 1, "cancelled": 0, "expired": 2}
    assert result.expired_but_arrived == 1
    with_a_way_back = run(trace((0, 10, "ab"), (100, 110, "bc"), (200, 210, "ab")), *mail)
    assert heard(with_a_way_back) == ["done", "done", "done", "expired"]
    assert with_a_way_back.expired_but_arrived == 0


def test_an_outcome_counts_though_its_sender_is_off_at_the_end_or_has_forgotten_it():
    month = 30 * 24 * 3600
    contacts = trace((0, 10, "ab"), (month, month + 10, "ab"))
    simulation = Simulation(contacts, Workload((Message(0, A, B), Message(1000 * month, A, B))), Settings())
    simulation.run_until(1000 * month + 5000)
    simulation.robots[A].power_off(until=2000 * month)
    assert heard(simulation.finish()) == ["done", "done"]


# The first message is taken in custody by B, and the second by C, who gets to D first.
def overtaken(first_arrives_s=200):
    contacts = trace(
        (0, 10, "ab"), (20, 30, "ac"), (100, 110, "cd"), (first_arrives_s, first_arrives_s + 9, "bd")
    )
    return run(contacts, Message(0, A, D, 4 * HOUR), Message(15_000, A, D, HOUR), forwarding="custody")


def test_mail_waits_for_its_predecessor_or_that_says_it_is_late():
    for first_arrives_s, order in ((200, [0, 1]), (7200, [1, 0])):
        result = overtaken(first_arrives_s)
        assert sorted((0, 1), key=lambda n: result.verdicts[n].arrived) == order
        assert not any(result.faults.values())


def test_mail_that_waits_in_an_inbox_when_the_trace_ends_is_still_handed_out():
    contacts = trace((0, 10, "ab"), (20, 30, "ac"), (100, 110, "cd"))
    result = run(contacts, Message(0, A, D), Message(15_000, A, D, HOUR), forwarding="custody")
    assert [verdict.outcome for verdict in result.verdicts] == ["released", "delivered"]
    assert HOUR / 2 < result.verdicts[1].arrived < HOUR


def tell_at_sending(monkeypatch):
    def send(outbox, *args):
        entry, replaced = real(outbox, *args)
        outbox._word.give(entry, Mark.DELIVERED)
        return entry, replaced

    real = Outbox.send
    monkeypatch.setattr(Outbox, "send", send)


def forget_the_first_done(monkeypatch):
    def answer(handlers, requests):
        if requests[0]["op"] == "done" and not asked:
            asked.append(requests)
            requests = [{"op": "inbox"}]
        return real(handlers, requests)

    real, asked = Handlers.answer, []
    monkeypatch.setattr(Handlers, "answer", answer)


def never_wait_or_say_late(monkeypatch):
    monkeypatch.setattr(Order, "wait_for", lambda *_: None)
    monkeypatch.setattr(Inbox, "is_late", lambda *_: False)


@pytest.mark.parametrize(
    ("plant", "faults"),
    [
        (tell_at_sending, {"told_falsely": 2}),  # Though both do arrive in the end.
        (forget_the_first_done, {"shown_twice": 1}),
        (never_wait_or_say_late, {"out_of_order": 1}),
    ],
)
def test_the_audit_catches_a_planted_bug(monkeypatch, plant, faults):
    plant(monkeypatch)
    assert {fault: count for fault, count in overtaken().faults.items() if count} == faults


def test_the_audit_catches_false_word_of_mail_that_never_arrives(monkeypatch):
    tell_at_sending(monkeypatch)
    assert run(CHAIN, Message(0, C, A)).faults["told_falsely"] == 1
