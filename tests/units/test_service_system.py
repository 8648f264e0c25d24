"""What the service asks of the system: modes, owners, syncs, clocks, descriptors and systemd."""

import errno
import logging
import os
import re
import socket
import stat
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tests.units.errors import complaint, failing
from tines.core.store import StoreError, StoreFull
from tines.service import clock, files, memory, systemd
from tines.service.file_disk import FolderDisk
from tines.service.home import Home
from tines.service.journal_files import JournalFiles
from tines.service.machine import HomeMachine

NAME = "a" * 32


@pytest.fixture
def calls(monkeypatch, tmp_path):
    """Each sync and change of owner, as root in a folder of user 7's. No mode is masked."""
    made, real_stat = [], Path.stat

    def name(file):
        return os.path.relpath(
            os.readlink(f"/proc/self/fd/{file}") if isinstance(file, int) else file, tmp_path
        )

    def owned(path, **options):
        return os.stat_result((*(fields := tuple(real_stat(path, **options)))[:4], 7, 8, *fields[6:]))

    for sync in "fsync", "fdatasync":
        monkeypatch.setattr(os, sync, lambda file: made.append(f"sync {name(file)}"))
    monkeypatch.setattr(
        os, "chown", lambda file, user, group: made.append(f"give {name(file)} {user}:{group}")
    )
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(Path, "stat", owned)
    mask = os.umask(0)
    yield made
    os.umask(mask)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_a_private_file_is_its_folders_owners_and_is_synced_before_its_name(calls, tmp_path, monkeypatch):
    files.make_folder(folder := tmp_path / "a/b")
    assert calls[:3] == ["sync a", "sync .", "sync .."]
    calls.clear()
    (folder / ".key.new").write_text("left by a power cut")
    files.write_private(folder / "key", "secret")
    assert calls == ["give a/b/.key.new 7:8", "sync a/b/.key.new", "sync a/b"]
    assert (mode(folder), mode(folder / "key"), os.listdir(folder)) == (0o700, 0o600, ["key"])
    monkeypatch.setattr(os, "geteuid", lambda: 1)
    files.give_to_owner(folder, folder)
    assert len(calls) == 3


def test_blocks_are_private_and_a_new_name_is_synced_once(calls, tmp_path):
    disk = FolderDisk(folder := tmp_path / "files")
    assert (disk.names(), disk.read(NAME, 0, 1)) == ([], b"")
    for name in NAME, NAME, "b":
        disk.write(name, 2, b"xy")
        disk.sync(name)
    assert calls == [
        *("give files 7:8", "sync .", f"give files/{NAME} 7:8", f"sync files/{NAME}", "sync files"),
        *(f"sync files/{NAME}", "give files/b 7:8", "sync files/b", "sync files"),
    ]
    (folder / ("." * 32)).touch()
    assert (disk.names(), disk.read(NAME, 1, 2), mode(folder), mode(folder / NAME)) == (
        [NAME],
        b"\0x",
        0o700,
        0o600,
    )
    disk.close()
    (again := FolderDisk(folder)).sync(NAME)
    again.close()
    assert calls[-1] == "sync files"


def test_eight_files_of_blocks_stay_open_and_each_megabyte_is_sent_on_its_way(calls, tmp_path, monkeypatch):
    def open_files():
        return sorted(
            path.name
            for link in Path("/proc/self/fd").iterdir()
            if (path := link.resolve()).parent == tmp_path
        )

    disk, write = FolderDisk(tmp_path), os.pwrite
    monkeypatch.setattr(os, "posix_fadvise", advise := Mock())
    monkeypatch.setattr(os, "pwrite", lambda file, data, at: write(file, data[:200_000], at))
    for name in "abcdefghai":
        disk.write(name, 1, bytes(range(256)) * 1024)
    assert [call.args[1:] for call in advise.call_args_list] == [(0, 0, os.POSIX_FADV_DONTNEED)] * 2
    assert disk.read("i", 1, 1 << 20) == bytes(range(256)) * 1024
    for _ in range(2):
        disk.remove("c")
    assert open_files() == [*"adefghi"]
    disk.close()
    assert open_files() == []


@pytest.mark.parametrize(
    ("number", "kind"), [(errno.ENOSPC, StoreFull), (errno.EDQUOT, StoreFull), (errno.EIO, StoreError)]
)
def test_a_disk_that_fails_says_where(number, kind, tmp_path, monkeypatch):
    disk, journal, machine = (
        FolderDisk(tmp_path),
        JournalFiles(tmp_path, 100),
        HomeMachine(Home(tmp_path), None),
    )
    journal.append([b"a\n"], b"head\n")
    with monkeypatch.context() as patch:
        for name in "open", "listdir", "statvfs", "fsync", "fdatasync":
            patch.setattr(os, name, failing(number))
        patch.setattr(Path, "unlink", failing(number))
        reads = [complaint(kind, *call) for call in ((disk.names,), (disk.read, NAME, 0, 1), (disk.space,))]
        writes = [
            complaint(kind, *call)
            for call in ((disk.write, NAME, 0, b""), (disk.sync, NAME), (disk.remove, NAME))
        ]
        others = complaint(StoreError, machine.renew_copy_stamp), complaint(StoreError, journal.sync)
    why = os.strerror(number)
    assert (reads, writes) == (
        [f"cannot read {tmp_path}: {why}"] * 3,
        [f"cannot write {tmp_path}: {why}"] * 3,
    )
    assert others == (f"cannot write {tmp_path}/lock: {why}", f"cannot write {journal._path}: {why}")


@pytest.mark.parametrize(("user", "blocks", "free"), [(0, 9, 30), (1, 9, 20), (1, 0, None)])
def test_the_room_on_the_disk_is_what_this_user_may_have(user, blocks, free, tmp_path, monkeypatch):
    for name, size in ("store.db", 100), ("store.db-wal", 20), ("other", 3):
        (tmp_path / name).write_bytes(bytes(size))
    figures = SimpleNamespace(f_frsize=10, f_bavail=2, f_bfree=3, f_blocks=blocks)
    monkeypatch.setattr(os, "statvfs", {tmp_path: figures}.get)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    assert HomeMachine(Home(tmp_path), None).usage() == (str(tmp_path), os.getpid(), 120, free)
    assert FolderDisk(tmp_path).space() == FolderDisk(tmp_path / "files").space() == (20, 10 * blocks)


def test_a_journal_fills_each_half_exactly_and_mends_a_torn_or_emptied_file(calls, tmp_path):
    journal = JournalFiles(tmp_path, 17)
    journal.append([b"h\n", b"ab\n", b"cd\n", b"e\n"], b"h\n")
    assert (journal._older.read_bytes(), journal.end(99), journal.end(2)) == (
        b"h\nab\ncd\n",
        b"h\ne\n",
        b"e\n",
    )
    assert f"sync {journal._path.name}" in calls
    for found, mended in (b"h\nto", b"h\nto\nf\n"), (b"", b"h\nf\n"):
        journal._path.write_bytes(found)
        journal.append([b"f\n"], b"h\n")
        assert journal.end(99) == mended


@pytest.mark.parametrize(
    ("state", "error_us", "wall"),
    [(0, 15_999_999, (5_000_000, None)), (0, 16_000_000, (None, 5_000_000)), (-1, 0, (None, 5_000_000))],
)
def test_the_wall_clock_counts_only_while_a_daemon_bounds_its_error(state, error_us, wall, monkeypatch):
    def adjtimex(reference):
        reference._obj.maxerror = error_us
        return state

    monkeypatch.setattr(clock.ctypes, "CDLL", {None: SimpleNamespace(adjtimex=adjtimex)}.get)
    times = {
        "time_ns": lambda: 5 * 10**12 + 9,
        "clock_gettime_ns": {7: 3 * 10**12 + 9}.get,
        "CLOCK_BOOTTIME": 7,
    }
    monkeypatch.setattr(clock, "time", SimpleNamespace(**times))
    boot_id, *reading = clock.read()
    assert re.fullmatch("[0-9a-f-]{36}", boot_id) and repr(reading) == repr([3_000_000, *wall])


def test_memory_goes_back_after_a_tenth_of_a_second_of_work_in_a_lull_of_a_fifth(monkeypatch):
    libc, spent, trims = Mock(["malloc_trim"]), [0], []
    monkeypatch.setattr(memory.ctypes, "CDLL", {None: libc}.get)
    monkeypatch.setattr(memory, "time", SimpleNamespace(process_time=lambda: spent[0]))
    slack = memory.Slack(Mock())
    for spent[0], seconds in (0.1, None), (0.11, 0.19), (0.11, 0.2), (0.2, None), (0.22, None):
        slack.before_sleeping(seconds)
        trims.append(libc.malloc_trim.call_count)
    assert trims == [0, 0, 1, 1, 2] and libc.malloc_trim.call_args.args == (0,)


def test_log_lines_have_a_time_or_for_the_journal_a_priority(monkeypatch, tmp_path):
    def lines():
        formatter = systemd._LineFormatter(stream)
        found = [
            formatter.format(logging.LogRecord("", level, "", 0, "x", (), None))
            for level in range(10, 60, 10)
        ]
        return [*found, *(systemd._report_dropped(stream, count) for count in (1, 2))]

    with (tmp_path / "log").open("w") as stream:
        monkeypatch.setenv("JOURNAL_STREAM", "1:1")
        assert re.fullmatch(r"20\d\d-[01]\d-[0-3]\d [0-2]\d:\d\d:\d\d info    x", lines()[1])
        file = os.fstat(stream.fileno())
        monkeypatch.setenv("JOURNAL_STREAM", f"{file.st_dev}:{file.st_ino}")
        why = "here, because nothing was reading them"
        assert lines() == [
            "<7>x",
            "<6>x",
            "<4>x",
            "<3>x",
            "<2>x",
            f"<4>dropped 1 line {why}",
            f"<4>dropped 2 lines {why}",
        ]


@pytest.mark.skipif(sys.platform != "linux", reason="abstract sockets")
def test_systemd_is_told_at_either_kind_of_socket_and_three_times_in_a_watchdogs_period(
    monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    for address in "manager", f"@{tmp_path.name}-{os.getpid()}":
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind(address.replace("@", "\0"))
            monkeypatch.setenv("NOTIFY_SOCKET", address)
            systemd.notify("READY=1")
            assert manager.recv(99, socket.MSG_DONTWAIT) == b"READY=1"
        systemd.notify("nobody is there")
    monkeypatch.setenv("WATCHDOG_USEC", "30000001")
    assert systemd.watchdog_interval_ms() == 10_000


def test_the_level_of_the_log_leaves_other_libraries_alone(monkeypatch, capfd):
    ours, root = logging.getLogger("tines"), logging.getLogger()
    monkeypatch.setattr(root, "handlers", [])
    levels = ours.level, root.level
    try:
        systemd.log_to_stderr("debug")
        for name in "tines.links", "bumble":
            logging.getLogger(name).debug("from %s", name)
    finally:
        ours.setLevel(levels[0])
        root.setLevel(levels[1])
    assert re.fullmatch(r"\S+ \S+ debug   from tines.links\n", capfd.readouterr().err)
