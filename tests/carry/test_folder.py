"""A real folder: what it refuses, and what it leaves alone."""

import os

import pytest

from tests.carry.sticks import amiss, inbox, sites
from tines.carry.folder import NAME, Folder
from tines.carry.swap import carry as carry_to
from tines.common.errors import TinesError


def carry(station, path):
    return carry_to(lambda requests: station.ask(*requests), str(path), timeout=0)


@pytest.fixture
def fleet():
    with sites() as fleet:
        fleet["base"].put("door", "open")
        fleet["base"].send("rover", "task", "go")
        yield fleet


def refusal(station, path):
    with pytest.raises(TinesError) as error:
        carry(station, path)
    return error.value.code


def test_it_makes_no_folder_follows_no_link_and_shares_none(fleet, tmp_path):
    base, elsewhere, stick = fleet["base"], tmp_path / "elsewhere", tmp_path / "stick"
    assert refusal(base, stick) == "not_found" and not stick.exists()
    stick.mkdir()
    elsewhere.mkdir()
    (stick / NAME).symlink_to(elsewhere)
    assert refusal(base, stick) == "invalid" and not list(elsewhere.iterdir())
    (stick / NAME).unlink()
    with Folder(str(stick), 0):
        assert refusal(base, stick) == "unavailable"
    assert not amiss(carry(base, stick))


@pytest.mark.parametrize("pose", ["link", "pipe", "folder", "huge"])
def test_what_poses_as_a_file_is_not_read(fleet, tmp_path, pose):
    carry(fleet["base"], tmp_path)
    for path in list((tmp_path / NAME).glob("*.dat")):
        true = path.rename(tmp_path / path.name)
        if pose == "link":
            path.symlink_to(true)
        elif pose == "huge":
            path.write_bytes(true.read_bytes())
            os.truncate(path, 2**32 - 1)
        else:
            (os.mkfifo if pose == "pipe" else os.mkdir)(path)
    assert amiss(carry(fleet["rover"], tmp_path)) == {"damaged": 3} and not inbox(fleet["rover"])
    assert not amiss(carry(fleet["base"], tmp_path)) and len(list(tmp_path.glob("*.dat"))) == 3


def test_its_own_folder_is_not_taken_for_a_blank_stick(tmp_path):
    (tmp_path / NAME).mkdir()
    with pytest.raises(TinesError, match="the folder that holds it"):
        Folder(f"{tmp_path / NAME}/", 1)


def test_a_copy_that_changed_case_and_gained_litter_is_read(fleet, tmp_path):
    carry(fleet["base"], tmp_path)
    inner = (tmp_path / NAME).rename(tmp_path / NAME.upper())
    litter = [tmp_path / "photo.jpg", inner / ".DS_Store", inner / os.fsdecode(b"\xff.dat")]
    for path in list(inner.iterdir()):
        path.rename(inner / path.name.upper())
        litter += inner / f"._{path.name}", inner / f"{path.stem} (1){path.suffix}"
    for path in litter:
        path.write_text("theirs")
    assert not amiss(carry(fleet["rover"], tmp_path)) and inbox(fleet["rover"]) == ["go"]
    assert {path.read_text() for path in litter} == {"theirs"} and not (tmp_path / NAME).exists()
