"""A campaign of generated mutants over the C core. See tests/mutants/c/README.md."""

import argparse
import sys
from pathlib import Path

from tests.mutants import campaign
from tests.mutants.c import mapping, population, trial
from tests.mutants.c.places import source_files
from tests.mutants.sandbox import ROOT

WORK = ROOT / "build/mutants/c"
EXCLUSIONS = Path(__file__).with_name("equivalent.txt")


def arguments(words):
    parser = argparse.ArgumentParser(prog="python -m tests.mutants.c", description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument("--cap", type=float, default=10, help="seconds of tests for a mutant, or `inf`")
    parser.add_argument("--only", nargs="+", default=[""], metavar="KEY", help="mutants whose keys start so")
    parser.add_argument("--tests", nargs="+", default=mapping.TESTS, metavar="TEST", help="as for pytest")
    parser.add_argument("--work", type=Path, default=WORK, help="for the map and the mutants")
    parser.add_argument("--result", type=Path, default=ROOT / "build/mutants/c.json")
    return parser.parse_args(words)


def likely_valid(candidates, fates):
    """As many of each part's candidates as would pass the screen, to judge by those that were drawn."""
    for part in {part for part, _ in fates}:
        drawn = sum(count for (of, _), count in fates.items() if of == part)
        of_part = [mutant for mutant in candidates if mutant.package == part]
        yield from of_part[: round(len(of_part) * fates[part, population.VALID] / drawn)]


def main(words):
    options = arguments(words)
    work, only = options.work.absolute(), tuple(options.only)
    work.mkdir(parents=True, exist_ok=True)
    cases = [case for test in options.tests for case in mapping.cases(test, work / "map")]
    files = [file for file in source_files() if any(file.startswith(key.split(":")[0]) for key in only)]
    candidates = [m for file in files for m in population.candidates(file) if m.key.startswith(only)]
    chosen, fates = population.draw(candidates, options.seed, options.size, work / "screened")
    drawn = {
        fate: sum(count for (_, of), count in fates.items() if of == fate)
        for fate in (population.NOT_COMPILING, population.SAME_CODE, population.VALID)
    }
    print(f"Drew {fates.total()} of {len(candidates)} candidates: {drawn}", flush=True)
    return campaign.run(
        list(likely_valid(candidates, fates)),
        chosen,
        lambda mutant: trial.judge(mutant, cases, work, options.cap),
        basis=[*map(mapping.basis, options.tests), options.tests, options.cap],
        exclusions=EXCLUSIONS,
        path=options.result,
        language="c",
        tool=population.tool_name(),
        seed=options.seed,
        cap_seconds=options.cap if options.cap < float("inf") else None,
        tests=len({case.test for case in cases}),
        candidates=len(candidates),
        drawn=drawn,
        population_is_estimated=fates.total() < len(candidates),
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
