"""A home that was restored or copied repeats no `seq`, and its new facts win."""

import shutil

import pytest

from tests.service.harness import wait_for
from tines.client import Client
from tines.service.home import Home
from tines.service.store import DiskStore


def replace_the_home(backup, home):
    shutil.rmtree(home)
    shutil.copytree(backup, home)


def copy_over_the_home(backup, home):
    shutil.copytree(backup, home, dirs_exist_ok=True)


def copy_over_the_store(backup, home):
    shutil.copyfile(backup / "store.db", home / "store.db")


def back_up_and_go_on(drone, rover):
    """Return a backup of the drone, which has since told the rover more."""
    drone.client.put("door", "first")
    backup = shutil.copytree(drone.home, drone.home.with_name("backup"))
    drone.start(rover.start()).client.put_many([("door", "second"), ("door", "third")])
    wait_for(lambda: rover.values() == {"door": "third"})
    drone.stop()
    return backup


@pytest.mark.parametrize(
    "restore",
    [
        replace_the_home,
        *(pytest.param(one, marks=pytest.mark.slow) for one in (copy_over_the_home, copy_over_the_store)),
    ],
)
def test_what_is_put_after_a_restore_wins(drone, rover, restore):
    restore(back_up_and_go_on(drone, rover), drone.home)
    drone.client.put("door", "restored")
    drone.start(rover)
    wait_for(lambda: len(list(rover.client.export())) == len(list(drone.client.export())) == 4)
    assert rover.values() == drone.values() == {"door": "restored"}
    assert len({fact.seq for fact in rover.client.export()}) == 4


def test_a_task_that_is_sent_again_after_a_restore_is_new_mail(drone):
    backup = shutil.copytree(drone.home, drone.home.with_name("backup"))
    first = drone.client.send("rover", "task", "charge")
    replace_the_home(backup, drone.home)
    assert drone.client.send("rover", "task", "charge") != first


def test_copies_of_a_home_share_no_seq(drone, tmp_path):
    drone.client.put("a", "before")
    homes = [drone.home, *(shutil.copytree(drone.home, tmp_path / name) for name in ("one", "two"))]
    for home in homes:
        Client(home).put("a", "after")
    assert len({Client(home).get()[0].seq for home in homes}) == 3


def test_a_robot_put_back_from_a_disk_image_finds_out_from_its_peers(drone, rover):
    # An image keeps even the files' change times, so nothing in the home gives it away.
    copy_over_the_store(back_up_and_go_on(drone, rover), drone.home)
    with DiskStore(Home(drone.home).store) as store:
        store.set_note("seq_stamp", Home(drone.home).lock.stat().st_ctime_ns)
        store.flush(0)
    drone.start(rover)
    wait_for(lambda: "restored from a disk image" in drone.log())
    drone.client.put("door", "restored")
    wait_for(lambda: rover.values() == {"door": "restored"})
    assert "disk image" not in rover.log()


def test_a_lock_file_that_was_deleted_stops_no_write(drone):
    drone.start()
    Home(drone.home).lock.unlink()
    drone.client.put("a", "b")


def test_joining_again_keeps_the_epoch(drone):
    drone.client.put("a", "before")
    drone.cli("join", drone.invite)
    drone.client.put("b", "after")
    before, after = drone.client.get()
    assert 0 < after.seq - before.seq < 10_000


def test_reading_a_copy_of_a_home_shows_the_ids_that_put_gave(drone, tmp_path):
    id = drone.client.put("door", "open")
    assert [fact.id for fact in Client(shutil.copytree(drone.home, tmp_path / "copy")).export()] == [id]
