"""Judges the pinned sample, which needs no map. With a campaign's result as its argument, pins a new one."""

import json
import sys
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from tests.mutants import campaign, pinned
from tests.mutants.python import mapping
from tests.mutants.python.__main__ import EXCLUSIONS, WORK
from tests.mutants.python.places import source_files
from tests.mutants.python.population import population, tool_name
from tests.mutants.python.reach import Mapped, Reach
from tests.mutants.python.trial import Trials
from tests.mutants.sandbox import ROOT, copy_tree

PINS = Path(__file__).with_name("pinned.json")
SIZE = 20
QUICK_CPU = 0.2


def pin(result):
    tests = Reach(WORK / "map", ROOT, mapping.test_files(ROOT)).tests
    quick = {test.name for test in tests if test.cpu <= QUICK_CPU and not test.is_real_time}
    pinned.write(PINS, json.loads(Path(result).read_text()), SIZE, quick.__contains__)


def check():
    seed, killers = pinned.read(PINS)
    tree = copy_tree(WORK / "copy-ci")
    files = [file for file in pinned.files(killers) if file in source_files(tree)]
    mutants = pinned.still_there(killers, population(tree, files, WORK / "edits"))

    def judge(mutant):
        """If its test was renamed, or has ceased to notice, the others of that file have their turn."""
        killer = killers[mutant.key]
        verdict = trials.judge(mutant, [Mapped(killer, QUICK_CPU)], 1)
        if verdict.killer:
            return verdict
        listed, _ = trials.ask(list=killer.partition("::")[0])
        others = [Mapped(test["test"], 2, True) for test in listed if "system" not in test["marks"]]
        return trials.judge(mutant, others, len(others))

    about = {"language": "python", "tool": tool_name(), "seed": seed, "is_pinned": True}
    with closing(Trials(tree)) as trials:
        path = ROOT / "build/mutants/python-ci.json"
        return campaign.run(
            mutants, mutants, judge, basis=uuid4().hex, exclusions=EXCLUSIONS, path=path, **about
        )


if __name__ == "__main__":
    sys.exit(pin(sys.argv[1]) if sys.argv[1:] else check())
