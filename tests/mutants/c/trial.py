"""Judges one mutant: on the recorded runs, which need no Python, and with pytest where they leave doubt."""

import shutil
from collections import Counter
from functools import cache
from pathlib import Path

from tests.mutants.c import limited
from tests.mutants.c.places import source
from tests.mutants.campaign import Verdict

COMPILING_CPU = {"gcc": 0.06, "clang-14": 0.15}
LINKING_CPU, PYTEST_CPU = 0.05, 5
SLACK = 10  # a mutant that takes this many times as long is in a loop
SAME, DIFFERS, FAILS = "same", "differs", "fails"


def cheapest_first(cases):
    """Tests of one file are alike, so what their file has had already counts towards their cost."""
    built, spent = set(), Counter()

    def cost(entry):
        case, file, build, name = entry
        return (
            spent[file]
            + case.cpu
            + COMPILING_CPU[case.program.compiler] * (build not in built)
            + LINKING_CPU * (name not in built)
        )

    left = [(case, case.test.partition("::")[0], case.program.build, case.program.name) for case in cases]
    while left:
        case, file, *names = left.pop(min(range(len(left)), key=lambda index: cost(left[index])))
        built.update(names)
        spent[file] += case.cpu
        yield case


def replay(case, folder):
    """A program that says the same as before would pass its test again. One that does not might too.

    If it ends badly having said nothing new, the test would have given it this input, and seen that end.
    """
    run = Path(case.folder)
    command = [case.program.linked(folder), *case.arguments]
    status, output, _ = limited.run(command, 0.15 + SLACK * case.cpu, case.cwd, run / "input")
    expected = (run / "output").read_bytes()
    if status and (expected.startswith(output) or not (run / "input").stat().st_size):
        return FAILS, status
    return SAME if output == expected else DIFFERS, status


def first_failure(tests, folder):
    """`tests` gives the CPU time of each."""
    seconds = PYTEST_CPU + SLACK * sum(tests.values())
    (running := folder / "running").unlink(missing_ok=True)
    status, output, _ = limited.pytest(seconds, "-x", f"--core={folder}", f"--basetemp={folder}/tmp", *tests)
    if status and not running.exists():
        raise RuntimeError(f"pytest did not get as far as a test:\n{output.decode()[-3000:]}")
    return running.read_text() if status else None


def _emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


@cache
def passes_unchanged(test, cpu, work):
    return not first_failure({test: cpu}, _emptied(work / "unchanged"))


def judge(mutant, cases, work, cap):
    """It gets up to `cap` seconds of recorded runs, and as many of pytest."""
    began, folder = limited.cpu_used(), _emptied(work / "mutant")
    (folder / mutant.file).write_text(mutant.apply(source(mutant.file).text))
    cases = [case for case in cases if case.reaches(mutant)]
    reaching, tried, cut_short = len({case.test for case in cases}), set(), set()

    def verdict(killer, cause=""):
        return Verdict(killer, cause, reaching, len(tried - cut_short), round(limited.cpu_used() - began, 2))

    doubted, seconds = {}, 0
    for case in cheapest_first(case for case in cases if case.folder):
        if case.test in doubted:
            continue
        if seconds + case.cpu > cap:
            cut_short.add(case.test)
            continue
        seconds += case.cpu
        tried.add(case.test)
        outcome, status = replay(case, folder)
        if outcome == FAILS:
            return verdict(case.test, f"its program ended with status {status}")
        if outcome == DIFFERS:
            doubted[case.test] = case.test_cpu + case.cpu

    asked = {}
    for tests in doubted, {case.test: case.cpu for case in cases if not case.folder}:
        for test in sorted(tests, key=tests.get):
            if sum(asked.values()) + tests[test] <= cap:
                asked[test] = tests[test]
            else:
                cut_short.add(test)
    tried.update(asked)
    killer = first_failure(asked, folder) if asked else None
    if killer and not passes_unchanged(killer, asked[killer], work):
        raise RuntimeError(f"{killer} fails with no mutant. Mend that first.")
    return verdict(killer, "it failed" if killer else "")
