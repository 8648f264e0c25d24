"""Power cuts, a storm, the Cortex-M4F, the fuzzer and planted bugs. `make keyed-mail-long` has more."""

import os

import pytest

from tests.keyed_mail import builds, lives, stories, vectors
from tests.keyed_mail.bugs import BUGS, QUICK, is_found
from tests.keyed_mail.fuzzing import fuzz
from tests.keyed_mail.sensor import Farm

pytestmark = pytest.mark.system

IS_LONG = bool(os.environ.get("TINES_KEYED_MAIL_LONG"))


@pytest.mark.parametrize("medium", ["eager", "lazy", "flash"] if IS_LONG else ["eager"])
def test_a_power_cut_at_any_write_loses_and_repeats_nothing(chip, medium):
    assert lives.cut_at_every_write(chip, medium, every=1 if IS_LONG else 5) > 5


@pytest.mark.parametrize("seed", range(24) if IS_LONG else [2])
def test_a_storm(chip, seed):
    assert min(lives.storm(chip, seed, wakes=40 if IS_LONG else 12)) > 0


def test_a_command_and_a_message_each_minute_take_no_more_room_at_either_end(chip):
    with Farm(chip, "base", medium="flash") as farm:
        sizes = []
        for minutes in (600, 2000) if IS_LONG else (20, 25):
            lives.live(farm, minutes, knows_its_sleep=False)
            board, notes = farm.probe.board.usage(), lives.robots_state(farm["base"])
            sizes.append((board["records"], board["notes"]))
            assert board["bytes"] < 600 and notes["marks"] <= 6 and notes["slip"] <= 12
        assert sizes[0] == sizes[1]


def test_a_cortex_m4f_does_just_as_the_host(chip, tmp_path):
    chip.trace = []
    for check in (*vectors.CHECKS, *(stories.STORIES if IS_LONG else stories.ON_THE_CHIP)):
        check(chip)
    lines = chip.trace
    (tmp_path / "right").write_text("\n".join(lines) + "\n")
    at = next(at for at, line in enumerate(lines) if line.startswith("> sealed"))
    (tmp_path / "wrong").write_text("\n".join([*lines[:at], lines[at] + "00"]) + "\n")
    said = builds.M4F.execute(
        builds.program(builds.M4F), tmp_path / "right", tmp_path / "wrong", check=False
    ).stdout
    assert f"right: {sum(line[0] != '>' for line in lines)} commands replayed" in said, said
    assert f"wrong:{at + 1}: differs" in said


@pytest.mark.parametrize("name", BUGS if IS_LONG else QUICK)
def test_a_planted_bug_is_found(name, tmp_path):
    assert is_found(name, tmp_path)


def test_every_bug_can_still_be_planted(tmp_path):
    assert all(builds.planted(tmp_path, *bug).exists() for bug, _ in BUGS.values())


def test_fuzzing_finds_nothing(tmp_path):
    result = fuzz(tmp_path, "-seed=1", f"-runs={50_000 if IS_LONG else 400}")
    assert result.returncode == 0 and "Done " in result.stderr, result.stderr[-4000:]


FINDINGS = {
    "heap-buffer-overflow": (
        "envelope.c",
        "tn_rest(&reader, &envelope->rest);",
        "reader.bytes.size++, tn_rest(&reader, &envelope->rest);",
    ),
    "shown again": ("floors.c", "it.extent.last_stamp >= stamp", "it.extent.last_stamp > stamp"),
}


@pytest.mark.parametrize("finding", FINDINGS if IS_LONG else ["shown again"])
def test_fuzzing_finds_a_planted_bug(finding, tmp_path):
    result = fuzz(
        tmp_path,
        "-seed=1",
        "-runs=5000",
        "-symbolize=0",
        planted=builds.planted(tmp_path, *FINDINGS[finding]),
    )
    assert result.returncode != 0 and finding in result.stderr
