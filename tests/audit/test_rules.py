"""The audit finds each planted bug, and calls it a violation only where the journals prove it."""

import sqlite3
from contextlib import closing

import pytest

from tests.audit.bench import audit_after_stopping, broken, causes, journaling, journals, meet
from tests.audit.bugs import BUGS, NAMES, acks_a_spare, errand, played
from tines.audit.history import SLACK_MS
from tines.audit.report import audit

MINUTE = 60_000


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_a_violation(bug):
    with played(bug) as fleet:
        report = audit(journals(fleet))
    found = [one for one in report["violations"] if bug.complaint in one["what"]]
    assert report["verdict"] == "violated"
    assert {one["rule"] for one in found} == {bug.rule}, report


@pytest.mark.parametrize(
    "bug", {bug.scene: bug for bug in BUGS.values()}.values(), ids=lambda bug: bug.scene.__name__
)
def test_without_its_bug_a_scene_is_sound(bug):
    with played(bug, is_planted=False) as fleet:
        assert audit(journals(fleet))["verdict"] == "sound"


def test_mail_that_vanishes_between_two_runs_is_a_violation():
    with journaling(*NAMES, judged=False) as fleet:
        base = fleet["base"]
        base.send("rover", "task", "go")
        base.kill()
        with closing(sqlite3.connect(base.folder / "store.db")) as store, store:
            store.execute("DELETE FROM mail")
        base.start()
        (violation,) = audit_after_stopping(fleet)["violations"]
    assert (violation["rule"], violation["robot"], violation["n"]) == ("custody", "base", 0)
    assert "1 of the messages in base's custody or inbox" in violation["what"]


@pytest.fixture
def false_ack(monkeypatch):
    """The mule has run for a while, and has acked what it took only as a spare. It is still running."""
    acks_a_spare(monkeypatch)
    with journaling(*NAMES, judged=False) as fleet:
        fleet["rover"].stop()
        fleet["base"].stop()
        fleet["mule"].send("mule", "note", "early")
        fleet.run(SLACK_MS * 2 + MINUTE)
        fleet["base"].start()
        fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        yield fleet


def test_a_journal_that_may_have_been_copied_too_soon_convicts_nobody(false_ack):
    report = audit(journals(false_ack))
    assert (report["verdict"], causes(report)) == ("incomplete", {("not_covered", "mule")})


@pytest.mark.slow
@pytest.mark.parametrize("end", ["stop", "kill", "cut_power"])
def test_it_does_once_that_run_is_over(false_ack, end):
    getattr(false_ack["mule"], end)()
    false_ack["mule"].start()
    assert broken(audit(journals(false_ack))) == {"custody"}


@pytest.mark.slow
def test_it_does_once_it_goes_on_long_enough_even_if_its_beginning_is_lost(false_ack):
    mule = false_ack["mule"]
    false_ack["base"].stop()
    false_ack.run(SLACK_MS + MINUTE)
    mule.send("mule", "note", "late")
    (path,) = mule.journal_files()
    heading, *lines = path.read_bytes().splitlines(keepends=True)

    path.write_bytes(b"".join([heading, *lines[1:]]))
    assert broken(audit(journals(false_ack))) == {"custody"}

    spare = next(at for at, line in enumerate(lines) if b'"now":"spare"' in line)
    path.write_bytes(b"".join([heading, *lines[:spare], *lines[spare + 1 :]]))
    report = audit(journals(false_ack))
    assert (broken(report), causes(report)) == (set(), {("gap", "mule"), ("not_covered", "mule")})


def test_a_wiped_carriers_new_journal_convicts_nobody_and_its_old_one_shows_the_loss():
    with journaling(*NAMES) as fleet:
        id = fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        fleet["mule"].stop()
        fleet["mule"].wipe()
        fleet["mule"].machine.reboot = lambda: None  # Only its boot clock then tells the two stores apart.
        fleet.run(1000)
        fleet["mule"].start()
        whole = audit_after_stopping(fleet, id)
        without_old = audit(journals(fleet, with_lost_stores=False), id)
    assert (whole["verdict"], whole["message"]["fate"]) == ("sound", "store_lost")
    assert (without_old["verdict"], without_old["message"]["fate"]) == ("incomplete", "unknown")
    assert causes(without_old) == {("not_covered", "mule")}


@pytest.mark.parametrize("is_wiped", [True, False])
def test_a_recipient_that_lost_its_store_may_show_mail_again(is_wiped):
    with journaling(*NAMES, signed=False) as fleet:
        rover = fleet["rover"]
        rover.stop()
        backup = {} if is_wiped else rover.backup()
        rover.start()
        fleet["base"].send("rover", "task", "go")
        for pair in ("base", "mule"), ("mule", "rover"):
            meet(fleet, *pair)
        rover.restore(backup)
        rover.start()
        meet(fleet, "base", "rover", ms=40_000)
        report = audit_after_stopping(fleet)
    assert (report["verdict"], causes(report)) == ("incomplete", {("another_store", "rover")})


@pytest.mark.parametrize("was_done", [True, False])
def test_a_backup_may_bring_back_mail_that_was_done_since(was_done):
    with journaling(*NAMES) as fleet:
        rover = fleet["rover"]
        rover.reads_mail = False
        fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "rover")
        rover.stop()
        backup = rover.backup()
        rover.read_mail() if was_done else rover.pages("inbox")
        rover.restore(backup)
        rover.start()
        fleet.run(31_000)
        rover.read_mail()
        report = audit_after_stopping(fleet)
    assert (report["violations"], causes(report)) == ([], {("another_store", "rover")} if was_done else set())


def test_a_store_that_goes_back_unnoticed_is_neither_passed_nor_blamed():
    with journaling(*NAMES, judged=False) as fleet:
        mule = fleet["mule"]
        fleet.run(1000)
        image = mule.backup()
        errand(fleet)
        mule.machine.renew_copy_stamp = lambda: None  # A disk image keeps it.
        mule.restore(image)
        mule.start()
        report = audit_after_stopping(fleet)
    assert (report["verdict"], causes(report)) == ("incomplete", {("went_back", "mule")})
