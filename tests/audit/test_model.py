"""TLC and `tines audit` read the same journals, and find fault with the same messages."""

from contextlib import ExitStack

import pytest

from tests.audit.bench import journaling, journals
from tests.audit.bugs import BUGS, played
from tests.audit.runs import disagreements, judged_by_tlc, runs_of
from tests.audit.test_storms import KEEPING_STORES, weather
from tests.stack.storm import RECALLS, WORK
from tests.stack.test_storms import NAMES, SETTINGS
from tests.ties.explain import kinds_in
from tines.audit.report import audit


def files_of(fleet):
    return [station.journal_files() for station in fleet]


@pytest.mark.slow
@pytest.mark.oracle("Custody", "Spread")
def test_both_pass_the_journals_of_storms():
    with ExitStack() as stack:
        fleets = [
            stack.enter_context(journaling(*NAMES, seed=seed, settings=SETTINGS, signed=is_signed))
            for seed, is_signed in enumerate([True, False])
        ]
        for fleet in fleets:
            weather(fleet, KEEPING_STORES | WORK | RECALLS, 70_000)
        for fleet, verdicts in zip(fleets, judged_by_tlc(*map(files_of, fleets)), strict=True):
            assert [id for id, is_explained in verdicts.items() if not is_explained] == []
            assert audit(journals(fleet))["verdict"] == "sound"
        kinds = kinds_in(*(run for fleet in fleets for run in runs_of(files_of(fleet))[0].values()))
    assert kinds >= {"Receive", "KeepSpare", "Acked", "Clear", "Evict", "Expire", "WriteCancel", "ToldDone"}


@pytest.mark.slow
@pytest.mark.planted("Custody")
def test_both_refuse_the_same_messages_of_robots_with_a_bug(tmp_path):
    copies, reports = {}, {}
    for name, bug in ((name, bug) for name, bug in BUGS.items() if bug.is_modelled):
        with played(bug) as fleet:
            reports[name], copies[name] = audit(journals(fleet)), []
            for station in fleet:
                (copy := tmp_path / f"{name} {station.name}").write_bytes(
                    station.journal_files()[0].read_bytes()
                )
                copies[name].append([copy])
    for name, verdicts in zip(copies, judged_by_tlc(*copies.values()), strict=True):
        assert not all(verdicts.values()), name
        assert not disagreements(verdicts, reports[name]), name
    assert {BUGS[name].rule for name in copies} == {"custody", "once-only", "outcome"}
