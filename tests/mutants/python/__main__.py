"""A campaign of generated mutants over the core, stores, links and service. See tests/mutants/README.md."""

import argparse
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from queue import SimpleQueue

from tests.mutants import campaign
from tests.mutants.mutant import sample
from tests.mutants.python import mapping, order
from tests.mutants.python.places import source_files
from tests.mutants.python.population import population, tool_name
from tests.mutants.python.reach import Reach
from tests.mutants.python.trial import Trials
from tests.mutants.sandbox import ROOT, copy_tree, fingerprint

WORK = ROOT / "build/mutants/python"
EXCLUSIONS = Path(__file__).with_name("equivalent.txt")


def arguments(words):
    parser = argparse.ArgumentParser(prog="python -m tests.mutants.python", description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument(
        "--cap", type=float, default=30, help="seconds of tests for one mutant; `inf` for all"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=[""], metavar="KEY", help="mutants whose keys start so")
    parser.add_argument("--tests", nargs="+", default=[""], metavar="PATH", help="tests whose paths start so")
    parser.add_argument("--work", type=Path, default=WORK, help="for copies and caches")
    parser.add_argument("--result", type=Path, default=ROOT / "build/mutants/python.json")
    return parser.parse_args(words)


def main(words):
    options = arguments(words)
    work, only = options.work.absolute(), tuple(options.only)
    copies = [copy_tree(work / f"copy-{job}") for job in range(options.jobs)]
    tree = copies[0]
    test_files = [file for file in mapping.test_files(tree) if file.startswith(tuple(options.tests))]
    mapping.update(work / "map", work / "probed", test_files)
    reach, killers = Reach(work / "map", tree, test_files), order.Killers(work / "killers.json")
    files = [file for file in source_files(tree) if any(file.startswith(key.split(":")[0]) for key in only)]
    mutants = [mutant for mutant in population(tree, files, work / "edits") if mutant.key.startswith(only)]
    idle = SimpleQueue()

    def judge(mutant):
        tests = order.likeliest_first(reach.nearness(mutant), killers.boosts(mutant))
        trials = idle.get()
        try:
            verdict = trials.judge(mutant, list(order.within(options.cap, tests)), len(tests))
        finally:
            idle.put(trials)
        if verdict.killer:
            killers.add(mutant, verdict.killer)
        return verdict

    with ExitStack() as stack:
        for copy in copies:
            idle.put(stack.enter_context(closing(Trials(copy))))
        return campaign.run(
            mutants,
            sample(mutants, options.seed, options.size),
            judge,
            basis=[fingerprint(tree.rglob("*.py")), options.cap, options.tests],
            exclusions=EXCLUSIONS,
            path=options.result,
            jobs=options.jobs,
            language="python",
            tool=tool_name(),
            seed=options.seed,
            is_partial=any(only) or any(options.tests),
            cap_seconds=options.cap if options.cap < float("inf") else None,
            tests=len(reach.tests),
            tests_left_out=reach.left_out,
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
