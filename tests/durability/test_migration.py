"""A store loses power, or its disk fills, while it is migrated."""

import itertools
import os
import random
import shutil
import signal
import subprocess

import pytest

from tests.durability.disk import Disk
from tests.stores import migrating
from tests.stores.migrating import FORMAT_1, STEPS, format_if_whole
from tines import StoreFull
from tines.stores.database import Database

pytestmark = pytest.mark.system

# The version is committed apart from the step.
PLANTED = """
import runpy, sys
from tines.stores import formats
take_step = formats.take_step
def in_two(connection, step, version):
    take_step(connection, step, version - 1)
    take_step(connection, lambda _: None, version)
formats.take_step = in_two
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def cut_at_every_sync(root, rng, command=migrating.command):
    """Yields the disk and the store after each cut, until the migration has no more syncs."""
    for cut_at in itertools.count(1):
        (folder := root / str(cut_at)).mkdir()
        path = shutil.copy(FORMAT_1, folder / "store.db")
        disk = Disk(folder)
        status = subprocess.run(command(path), env=os.environ | disk.env(cut_at)).returncode
        disk.cut_power(rng)
        yield disk, path
        if status == 0:
            return
        assert status == -signal.SIGKILL


@pytest.mark.parametrize("torn", [False, True])
def test_a_power_cut_at_any_sync_leaves_one_format_whole(tmp_path, torn):
    rng, found = random.Random(1) if torn else None, []
    for disk, path in cut_at_every_sync(tmp_path, rng):
        found.append(format_if_whole(path))
        # The power goes again at each sync of the recovery, until one gets through.
        for cut_at in range(1, 30):
            status = subprocess.run(migrating.command(path), env=os.environ | disk.env(cut_at)).returncode
            disk.cut_power(rng)
            assert format_if_whole(path)
            if status == 0:
                break
        assert (status, format_if_whole(path)) == (0, 3)
    assert set(found) == {1, 2, 3} and found == sorted(found)


def test_the_checker_catches_a_version_that_is_committed_apart_from_its_step(tmp_path):
    def planted(path):
        python, *arguments = migrating.command(path)
        return [python, "-c", PLANTED, *arguments]

    assert None in [format_if_whole(path) for _, path in cut_at_every_sync(tmp_path, None, planted)]


def test_a_full_disk_leaves_the_old_format_whole_until_there_is_room(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path], check=True)
    try:
        path = shutil.copy(FORMAT_1, tmp_path / "store.db")
        with pytest.raises(StoreFull, match="format 2"):
            Database(path, steps=STEPS)
        assert [file.read_bytes() for file in tmp_path.iterdir()] == [FORMAT_1.read_bytes()]
        subprocess.run(["mount", "-o", "remount,size=8m", tmp_path], check=True)
        Database(path, steps=STEPS).close()
        assert format_if_whole(path) == 3
    finally:
        subprocess.run(["umount", tmp_path], check=True)
