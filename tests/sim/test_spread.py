"""Spares and outcomes in a run's figures, and the checks on what senders and recipients are told."""

import pytest

from tests.sim.test_ion import DATA
from tests.sim.test_simulation import CHAIN, FORK, A, B, C, D, run, trace
from tines.common.errors import TinesError
from tines.sim import Fact, Message, read_trace, read_workload, simulate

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


def test_a_promotion_is_no_new_copy_and_no_drop():
    # B gets a spare. Then it hears D often, though it cannot answer, and so becomes likelier than A.
    often = [(100 * n, 100 * n + 5, "d>b") for n in range(100, 110)]
    contacts = trace(KNOWN, (0, 1, "c>a"), (20, 30, "ab"), *often, (11_020, 11_030, "ab"))
    result = run(contacts, Message(10_000, A, D))
    assert result.to_json()["spares"] == {"given": 1, "promoted": 1, "dropped": 0, "delivered": 0}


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
