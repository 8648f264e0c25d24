"""A store loses power, or its disk fills, while it gives space back."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from tests.durability.disk import Disk
from tests.stores.test_upkeep import mostly_emptied, on_disk, tidy
from tines import StoreFull
from tines.service.store import DiskStore

pytestmark = [pytest.mark.system, pytest.mark.parametrize("is_of_1_0", [False, True])]

SHRINK = """
import sys
from tines.service.store import DiskStore
with DiskStore(sys.argv[1]) as store:
    while store.tidy(lambda: store.flush(0)):
        pass
"""


def held(store):
    return [(serial, fact.id) for serial, fact in store.facts_after(0, 0, 9999)]


def test_a_power_cut_at_any_sync_loses_no_fact_and_no_serial(tmp_path, is_of_1_0):
    left, rng = mostly_emptied(original := tmp_path / "store.db", is_of_1_0), random.Random(1)
    for cut_at in itertools.count(1):
        (folder := tmp_path / str(cut_at)).mkdir()
        path = shutil.copy(original, folder / "store.db")
        disk = Disk(folder)
        status = subprocess.run(
            [sys.executable, "-c", SHRINK, path], env=os.environ | disk.env(cut_at)
        ).returncode
        disk.cut_power(rng)
        with DiskStore(path) as store:
            assert (held(store), store.last_fact_serial) == (left, 1200)
        if status == 0:
            break
        assert status == -signal.SIGKILL
    assert cut_at > 3 and on_disk(path) < 200_000


def test_a_full_disk_loses_nothing_and_the_space_goes_back_later(tmp_path, is_of_1_0):
    left = mostly_emptied(original := tmp_path / "store.db", is_of_1_0)
    (folder := tmp_path / "small").mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={on_disk(original) + 8192}", "tmpfs", folder], check=True
    )
    try:
        with DiskStore(path := shutil.copy(original, folder / "store.db")) as store:
            with pytest.raises(StoreFull):
                tidy(store)
            assert held(store) == left
        subprocess.run(["mount", "-o", "remount,size=8m", folder], check=True)
        with DiskStore(path) as store:
            tidy(store)
            assert held(store) == left and on_disk(path) < 200_000
    finally:
        subprocess.run(["umount", folder], check=True)
