import pytest

from tests.endurance import crash_storm, crashes
from tests.endurance.crash_storm import Victim
from tests.stack.taps import TappedStore
from tines import MailState
from tines.robot.time.withholding import Withholding

pytestmark = pytest.mark.slow
NETWORK_TIME = 3  # A seed in which every robot has it.


def run(count=30, **options):
    return crashes.campaign(crashes=count, each=count, seed=NETWORK_TIME, **options)


def test_a_seed_passes_and_is_not_run_again(tmp_path, monkeypatch):
    first = run(kept_in=tmp_path)
    assert all(fault.startswith("too few") for fault in first.faults)
    assert first.figures["kills"] + first.figures["power cuts"] == 30
    assert all(first.figures[name] for name in ("power cuts at a commit", "spares taken", "receipts heard"))
    monkeypatch.delattr(crashes, "weather")
    assert run(kept_in=tmp_path).figures == first.figures | {"seeds kept from an earlier run": 1}


def test_a_campaign_that_exercises_too_little_fails():
    assert any(fault.startswith("too few") for fault in run(1).faults)


class CommitsLate(TappedStore):
    """Only a crash shows it."""

    is_owed = False

    def flush(self, now):
        self.is_owed = not self.is_owed
        self.tell("flushed") if self.is_owed else super().flush(now)


class ReopensMail(TappedStore):
    def advance(self, id, state):
        if self.purging or self.mail_state(id) is not MailState.INBOX:
            super().advance(id, state)


@pytest.mark.parametrize(
    ("store_type", "complaint"),
    [(CommitsLate, "has no custodian"), (ReopensMail, "shown again after it was done")],
)
def test_mail_that_is_lost_or_shown_twice_is_caught(monkeypatch, tmp_path, store_type, complaint):
    monkeypatch.setattr(Victim, "store_type", store_type)
    (fault,) = run(kept_in=tmp_path).faults
    assert complaint in fault and f"--seed {NETWORK_TIME} " in fault
    assert not list(tmp_path.iterdir())


def test_mail_that_outlives_a_timed_power_off_is_caught(monkeypatch):
    monkeypatch.setattr(Withholding, "as_of", lambda self, mail, now: mail)
    monkeypatch.setattr(Withholding, "why", lambda self, record, now: None)
    monkeypatch.setattr(crash_storm, "LIFETIMES_MS", [3_000])
    monkeypatch.setattr(crash_storm, "DOWN_MS", [3_000])
    (fault,) = run().faults
    assert "ms late" in fault
