import json
import math
from collections import Counter
from random import Random

import click
import pytest

from tests.endurance import days, flatness
from tests.endurance.census import MEMORY
from tests.endurance.report import Report, publish
from tines.robot.robot import Robot

NOISE = Random(1).choices(range(100), k=90)


@pytest.mark.parametrize(
    ("name", "count", "is_flat"),
    [
        ("rows", lambda day: min(day, 30), True),
        ("rows", lambda day: 1000 + NOISE[day], True),
        ("rows", lambda day: 7 + (day > 60), True),
        ("rows", lambda day: day // 14, False),
        ("rows", lambda day: 5 * day + NOISE[day], False),
        (MEMORY, lambda day: 1000 + NOISE[day], True),
        (MEMORY, lambda day: 1000 + 3 * day + NOISE[day], False),
        ("entries in Witnesses._runs", lambda day: math.log(1 + day), True),
        ("entries in Witnesses._runs", lambda day: day, False),
    ],
)
def test_what_counts_as_flat(name, count, is_flat):
    faults = flatness.growth("base", [Counter({name: count(day)}) for day in range(90)])
    assert [fault.partition(" grew")[0] for fault in faults] == ([] if is_flat else [f"base: {name}"])


def test_a_fault_is_written_down_and_fails_the_command(tmp_path):
    with pytest.raises(click.ClickException):
        publish("days", lambda: Report({"seed": 1}, {"facts": 2}, ["it grew"]), tmp_path)
    written = json.loads((tmp_path / "days.json").read_text())
    assert (written["passed"], written["figures"], written["faults"]) == (False, {"facts": 2}, ["it grew"])


def five_days():
    """The quotas are still filling, so much else grows too."""
    report = days.campaign(days=5, rounds=1, seed=1, judge_cpu=False)
    return report.figures, {fault.partition(" grew")[0] for fault in report.faults}


@pytest.mark.slow
def test_a_leak_in_memory_and_one_on_disk_are_caught_and_named(monkeypatch):
    leaks = {"base: entries in Robot._hoard", "base: items in notes hoard"}
    figures, grown = five_days()
    assert figures["messages shown"] and figures["meetings"] == 10 and not leaks & grown

    def leaky_answer(robot, requests, answer=Robot.answer):
        vars(robot).setdefault("_hoard", []).append(None)
        robot._store.set_note("hoard", [*(robot._store.note("hoard") or ()), 0])
        return answer(robot, requests)

    monkeypatch.setattr(Robot, "answer", leaky_answer)
    assert five_days()[1] >= leaks
