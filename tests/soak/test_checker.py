"""The soak must notice each kind of fault that it reports on."""

import pytest

from tests.durability import planted
from tests.soak.soak import soak

BUGS = "forgotten_done", "lifetime_in_seconds", "skipped_inserts", "one_by_one", "leak", "hopeful_sender"


@pytest.mark.system
@pytest.mark.planted("Custody")
def test_every_count_rises_with_planted_bugs_and_tlc_blames_the_messages_that_the_audit_does(tmp_path):
    command = planted.command(*BUGS)
    report = soak(tmp_path, services=3, seconds=12, kills=1, seed=1, patience=7, command=command)
    unmoved = {"left unchecked", "mail in no journal", "services that crashed", "TLC and audit disagree"}
    assert {name for name, count in report.faults.items() if not count} <= unmoved, report
    assert report.faults["TLC and audit disagree"] == 0, report
