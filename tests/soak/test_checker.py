"""The soak must notice each kind of fault that it reports on."""

import pytest

from tests.durability import planted
from tests.soak.soak import soak


@pytest.mark.system
def test_every_count_rises_with_planted_bugs(tmp_path):
    command = planted.command(
        "forgotten_done", "lifetime_in_seconds", "skipped_inserts", "one_by_one", "leak"
    )
    report = soak(tmp_path, services=3, seconds=12, kills=1, seed=1, patience=7, command=command)
    assert {name for name, count in report.faults.items() if not count} <= {"services that crashed"}, report
