"""Judges the pinned sample, on one small build. With a campaign's result as its argument, pins a new one."""

import json
import sys
from pathlib import Path
from uuid import uuid4

from tests.mutants import campaign, pinned
from tests.mutants.c import mapping, population, trial
from tests.mutants.c.__main__ import EXCLUSIONS, WORK
from tests.mutants.c.places import source_files

PINS = Path(__file__).with_name("pinned.json")
SIZE = 15
TEST = "tests/firmware/test_replay.py::test_every_file_replays[host-tiny]"


def pin(result):
    pinned.write(PINS, json.loads(Path(result).read_text()), SIZE, TEST.__eq__)


def check():
    seed, killers = pinned.read(PINS)
    files = [file for file in pinned.files(killers) if file in source_files()]
    mutants = pinned.still_there(killers, [m for file in files for m in population.candidates(file)])
    work = WORK.with_name("c-ci")
    cases = mapping.cases(TEST, work / "map")
    return campaign.run(
        mutants,
        mutants,
        lambda mutant: trial.judge(mutant, cases, work, cap=10),
        basis=uuid4().hex,
        exclusions=EXCLUSIONS,
        path=work.with_suffix(".json"),
        language="c",
        tool=population.tool_name(),
        seed=seed,
        is_pinned=True,
    )


if __name__ == "__main__":
    sys.exit(pin(sys.argv[1]) if sys.argv[1:] else check())
