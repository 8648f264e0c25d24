import pytest

from tests.durability import planted
from tests.endurance.processes import NAMES, campaign

pytestmark = pytest.mark.system


def test_real_services_come_through_a_few_crashes(tmp_path):
    report = campaign(tmp_path, crashes=4, seed=1, names=NAMES[:3])
    assert report.faults == []
    assert (report.figures["kills"], report.figures["power cuts"], report.figures["audit"]) == (2, 2, "sound")


def test_mail_that_is_lost_or_shown_twice_or_shown_late_is_caught(tmp_path):
    command = planted.command("dropped_mail", "forgotten_done", "doubled_send", "lifetime_in_seconds")
    faults = campaign(tmp_path, crashes=1, seed=1, names=NAMES[:2], patience_s=7, command=command).faults
    for complaint in "lost", "shown twice", "shown late":
        assert any(f"messages {complaint}" in fault for fault in faults), faults
    for complaint in "the audit says violated", "the journals have":
        assert any(complaint in fault for fault in faults), faults
