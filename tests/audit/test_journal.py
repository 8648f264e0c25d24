"""A journal says what its robot's store has flushed, whatever befalls either, and no mail's content."""

import json
import os
import subprocess
import sys

import pytest

from tests.audit.bench import audit_after_stopping, causes, journaling, journals, meet
from tests.stack.station import NoReply
from tests.stack.taps import Watcher
from tines.audit.report import audit
from tines.client import TinesError
from tines.core import wire
from tines.core.store import StoreError
from tines.robot.journal import book
from tines.robot.journal.lines import FILE, OLDER_FILE
from tines.robot.settings import RobotSettings
from tines.service import config
from tines.service.journal_files import JournalFiles


def lines(station):
    return [json.loads(line) for path in station.journal_files() for line in path.read_bytes().splitlines()]


def send_many(station, count, to="rover"):
    request = {"op": "send", "to": to, "topic": "task", "value": "go", "lifetime_ms": 3_600_000}
    return [reply["id"] for reply in station.ask(*[request] * count)]


def reconfigure(station, **settings):
    station.stop()
    station.settings = RobotSettings(**settings)
    station.start()


@pytest.mark.parametrize("signed", [True, False])
def test_it_has_no_topic_value_or_file_name(signed):
    secrets = "secret/topic", "secret value", "secret.bin"
    with journaling("base", "mule", "rover", signed=signed) as fleet:
        fleet["base"].put(*secrets[:2])
        fleet["base"].send("rover", *secrets[:2])
        if signed:
            fleet["base"].send_file("rover", secrets[0], b"secret bytes", secrets[2])
        for pair in ("base", "mule"), ("mule", "rover"), ("mule", "base"):
            meet(fleet, *pair)
        text = b"".join(path.read_bytes() for path in journals(fleet))
        assert audit(journals(fleet))["messages"]["arrived"] == 1 + signed
    assert b"secret" not in text and b"secret".hex().encode() not in text
    assert fleet.invite("base").fleet.id.hex().encode() not in text


def test_a_step_is_in_the_file_before_its_ack_leaves():
    class Acks(Watcher):
        checked = 0

        def sent(self, who, peer, frame):
            if isinstance(ack := wire.decode(frame), wire.Ack) and bytes.fromhex(id) in ack.ids:
                assert any(line["step"] == "took" and line["id"] == id for line in lines(who))
                self.checked += 1

    with journaling("base", "mule", "rover", watchers=[acks := Acks()]) as fleet:
        id = fleet["base"].send("rover", "task", "go")
        meet(fleet, "base", "mule")
        meet(fleet, "mule", "rover")
    assert acks.checked == 2


@pytest.mark.parametrize("edge", range(4))
def test_a_power_cut_at_any_moment_of_a_send_leaves_it_in_both_the_store_and_the_journal_or_in_neither(edge):
    with journaling("base", "rover", seed=edge) as fleet:
        base = fleet["base"]
        fleet.run(100)
        base.fuse.set(edge)
        with pytest.raises(NoReply):
            base.send("rover", "task", "go")
        base.start()
        held, report = len(base.pages("held")), audit_after_stopping(fleet)
    assert (report["verdict"], report["messages"]["held"]) == ("sound", held)
    assert held == (edge > 0)


def test_a_start_puts_back_the_tail_that_a_power_cut_took_and_writes_nothing_twice():
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        send_many(base, 5)
        fleet.run(100)
        base.kill()
        base.start()
        fleet.run(100)
        base.kill()
        whole = (base.folder / FILE).read_bytes()
        assert len(set(whole.splitlines())) == len(whole.splitlines())

        (base.folder / FILE).write_bytes(whole[: len(whole) // 3])
        assert causes(audit([base.folder / FILE])) >= {("damaged", "base")}
        base.start()
        assert set(whole.splitlines()) <= set((base.folder / FILE).read_bytes().splitlines())
        report = audit_after_stopping(fleet)
    assert (report["verdict"], len(report["unreadable_lines"])) == ("sound", 1)


@pytest.mark.parametrize("seems_restored", [False, True])
def test_a_line_that_was_torn_before_the_last_start_is_not_the_journals_end(seems_restored):
    """A crash can leave the copy stamp renewed and not saved, so that the next run is not this one's heir."""
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        send_many(base, 1)
        fleet.run(100)
        base.kill()
        with (base.folder / FILE).open("ab") as file:
            file.write(b'{"journal":1,"run":"aa13' + bytes(200))
        if seems_restored:
            base.machine.renew_copy_stamp()
        base.start()
        report = audit_after_stopping(fleet)
    assert report["journals"][0]["stores"] == 1 + seems_restored
    assert (report["verdict"], len(report["unreadable_lines"])) == ("sound", 1)


@pytest.mark.parametrize("seems_restored", [False, True])
def test_a_power_cut_that_takes_some_lines_from_after_the_last_flush_leaves_no_gap(seems_restored):
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        send_many(base, 3, to="base")
        fleet.run(100)
        base.pages("inbox")
        base.kill()
        *earlier, lost, last = (base.folder / FILE).read_bytes().splitlines(keepends=True)
        assert b'"shown"' in lost and b'"shown"' in last
        (base.folder / FILE).write_bytes(b"".join([*earlier, bytes(len(lost)), last]))
        if seems_restored:
            base.machine.renew_copy_stamp()
        base.start()
        assert audit_after_stopping(fleet)["verdict"] == "sound"
        assert lost not in base.journal_files()[0].read_bytes()


def test_a_copy_that_ends_in_the_middle_of_a_flush_blames_nobody(tmp_path):
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        base.call("done", id=base.send("base", "note", "go"))
        base.call("done", id=base.send("rover", "task", "go"))
        whole = (base.folder / FILE).read_bytes().splitlines(keepends=True)
    assert sum(b'"outcome":"done"' in line or b'"outcome":"cancelled"' in line for line in whole) == 2
    for end in range(1, len(whole)):
        (tmp_path / FILE).write_bytes(b"".join(whole[:end]))
        assert audit([tmp_path])["violations"] == []


def test_a_failed_flush_leaves_no_step():
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        fleet.run(100)
        base.store.failures = 1
        with pytest.raises(TinesError):
            base.send("rover", "task", "lost")
        id = base.send("rover", "task", "kept")
        assert {line["id"] for line in lines(base) if "id" in line} == {id}
        assert audit_after_stopping(fleet)["verdict"] == "sound"


def test_it_is_synced_once_in_many_steps_and_the_store_then_lets_go_of_them():
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        for _ in range(30):
            send_many(base, 10)
        size = (base.folder / FILE).stat().st_size
        assert 0 < base.syncs == size // book.SYNC_BYTES
        assert sum(len(base.store.note(key)) for key in base.store.note_keys("journal/lines/")) < size / 2


@pytest.mark.parametrize(("count", "lacks"), [(2, set()), (40, {("gap", "base")})])
def test_on_a_full_disk_the_robot_goes_on_and_what_cannot_wait_shows_as_a_gap(monkeypatch, count, lacks):
    monkeypatch.setattr(book, "MOST_WAITING_BYTES", 3000)
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        base.is_full = True
        send_many(base, count)
        base.is_full = count > 2
        meet(fleet, "base", "rover")
        base.is_full = False
        assert {one["outcome"] for one in base.pages("sent")} == {"done"}
        report = audit_after_stopping(fleet)
        assert sum("The robot goes on" in line for line in base.machine.journal.lines) == 1
        assert sum("can be written again" in line for line in base.machine.journal.lines) == 1
    assert (report["violations"], causes(report)) == ([], lacks)


def test_lines_that_wait_for_room_outlast_a_restart():
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        base.is_full = True
        id = base.send("rover", "task", "go")
        base.kill()
        base.is_full = False
        base.start()
        assert [line["step"] for line in lines(base) if line.get("id") == id] == ["wrote"]


def test_it_keeps_to_its_size_and_copies_of_its_parts_make_it_whole_again():
    with journaling("base", "rover", settings=RobotSettings(max_journal=20_000)) as fleet:
        base, copies = fleet["base"], []
        for _ in range(10):
            send_many(base, 12)
            copies += base.copy_journal()
            assert all(path.stat().st_size <= 10_000 for path in base.journal_files())
        report = audit_after_stopping(fleet)
        assert causes(report) == {("gap", "base")} and "rotated away" in report["unchecked"][0]["what"]
        assert [json.loads(path.read_bytes().partition(b"\n")[0])["journal"] for path in journals(fleet)] == [
            1
        ] * 3
        whole = audit(journals(fleet) + copies)
    assert (whole["verdict"], whole["messages"]["held"]) == ("sound", 120)


def test_a_command_writes_to_it_while_the_service_is_down_but_only_if_it_changes_something():
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        base.stop()
        before = lines(base)
        base.call("status")
        assert lines(base) == before
        base.send("rover", "task", "go")
        assert [line["step"] for line in lines(base)[len(before) :]] == [
            "start",
            "wrote",
            "confirmed",
            "stop",
        ]
        assert audit_after_stopping(fleet)["verdict"] == "sound"


def test_a_time_with_the_journal_off_is_reported_and_blamed_on_nobody():
    with journaling("base", "mule", "rover") as fleet:
        mule = fleet["mule"]
        fleet["base"].send("rover", "task", "go")
        reconfigure(mule, journal=False)
        mule.store.failures = 2
        meet(fleet, "base", "mule", ms=10_000)
        reconfigure(mule, journal=True)
        report = audit_after_stopping(fleet)
    assert (report["violations"], causes(report)) == ([], {("off", "mule"), ("not_covered", "mule")})


def test_a_journal_that_begins_late_says_so():
    with journaling("base", "rover") as fleet:
        base = fleet["base"]
        base.settings = RobotSettings()
        base.wipe()
        base.start()
        base.send("rover", "task", "go")
        assert base.journal_files() == base.store.note_keys("journal/") == []
        reconfigure(base, journal=True)
        meet(fleet, "base", "rover")
        report = audit(journals(fleet, with_lost_stores=False))
    assert (report["violations"], causes(report)) == ([], {("began_late", "base")})


def test_the_files_may_be_moved_away_or_emptied_at_any_time(tmp_path):
    files = JournalFiles(tmp_path, 1000)
    files.append([b"start\n", b"one\n"], b"start\n")
    (tmp_path / FILE).rename(tmp_path / "taken")
    files.append([b"two\n"], b"start\n")
    assert [(tmp_path / name).read_bytes() for name in ("taken", FILE)] == [b"start\none\n", b"start\ntwo\n"]
    assert (tmp_path / FILE).stat().st_mode & 0o077 == 0
    (tmp_path / FILE).write_bytes(b"")
    files.append([b"three\n"], b"start\n")
    assert files.end(100) == b"start\nthree\n"


def test_a_batch_larger_than_the_journal_leaves_its_newest_lines(tmp_path):
    JournalFiles(tmp_path, 24).append([b"%02d\n" % n for n in range(10)], b"go\n")
    assert [(tmp_path / name).read_bytes().split() for name in (OLDER_FILE, FILE)] == [
        [b"go", b"06", b"07", b"08"],
        [b"go", b"09"],
    ]


def test_a_write_that_breaks_off_does_not_take_the_next_line_with_it(tmp_path, monkeypatch):
    files, write = JournalFiles(tmp_path, 1000), os.write
    files.append([b"one\n"], b"start\n")

    def fill_up(descriptor, data):
        write(descriptor, data[:2])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="No space left"):
        patch.setattr(os, "write", fill_up)
        files.append([b"two\n"], b"start\n")
    files.append([b"two\n"], b"start\n")
    assert files.end(100).split() == [b"start", b"one", b"tw", b"two"]


def test_the_settings(tmp_path):
    path = tmp_path / "config.toml"
    assert (config.load(path, {}).journal, config.load(path, {}).max_journal) == (False, 20_000_000)
    path.write_text('journal = true\nmax_journal = "1 MB"\n')
    assert (config.load(path, {}).journal, config.load(path, {}).max_journal) == (True, 1_000_000)
    assert not config.load(path, {"journal": False}).journal
    with pytest.raises(TinesError, match=r"--max-journal: must be at least 100 kB"):
        config.load(path, {"max_journal": "1 kB"})


@pytest.mark.slow
def test_a_service_without_one_does_not_even_load_it():
    code = "import sys, tines.service.daemon; print(*sorted(m for m in sys.modules if 'journal' in m))"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == ["tines.robot.journal", "tines.robot.journal.file", "tines.robot.journal.lapse"]
