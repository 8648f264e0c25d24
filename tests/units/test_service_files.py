"""How the service keeps its files: modes, owners, syncs, descriptors and a disk that fails."""

import errno
import os
import stat
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from tests.units.errors import complaint, failing
from tines.core.store import StoreError, StoreFull
from tines.service import files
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
