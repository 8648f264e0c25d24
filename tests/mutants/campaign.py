"""Judges a sample of mutants, resumes where it stopped, and scores it. It knows nothing of their language."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from tests.endurance.report import commit

FORMAT = 1
PASS_PERCENT = 90
_LINE = (
    "{name:8} {killed} of {sample} killed, {survived} survived ({unreached} unreached, {capped} capped), "
    "{excluded} excluded: {score}%, or {score_with_none_excluded}% with none excluded"
)


class Verdict(NamedTuple):
    killer: str | None  # the test that failed
    cause: str = ""
    reaching: int = 0  # tests that reach the mutant
    tried: int = 0  # fewer, for a survivor, if the cap applied
    cpu: float = 0


def read_exclusions(path):
    """Each entry is a mutant's key, and then indented lines that say why it changes nothing."""
    reasons, key = {}, None
    for line in path.read_text().splitlines():
        if line.startswith(" ") and key:
            reasons[key] = f"{reasons[key]} {line.strip()}".strip()
        elif line and not line.startswith("#"):
            reasons[key := line.strip()] = ""
    if bare := [key for key, reason in reasons.items() if not reason]:
        raise ValueError(f"{path} gives no reason for leaving out {bare[0]}")
    return reasons


class Journal:
    """The verdicts so far. They hold for one `basis`, which stands for the code, tests and settings."""

    def __init__(self, path, basis):
        self.path, self.basis = path, basis
        path.parent.mkdir(parents=True, exist_ok=True)
        whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
        path.write_text("".join(f"{line}\n" for line in whole_lines))
        entries = map(json.loads, whole_lines)
        self.verdicts = {key: Verdict(*verdict) for key, of, verdict in entries if of == basis}

    def add(self, key, verdict):
        self.verdicts[key] = verdict
        with self.path.open("a") as file:
            print(json.dumps([key, self.basis, verdict]), file=file)


def judge_all(mutants, judge, journal, jobs=1):
    """`judge(mutant)` gives a Verdict. It is called from `jobs` threads."""
    pool = ThreadPoolExecutor(jobs)
    try:
        asked = {
            pool.submit(judge, mutant): mutant for mutant in mutants if mutant.key not in journal.verdicts
        }
        for count, answer in enumerate(as_completed(asked), len(mutants) - len(asked) + 1):
            mutant, verdict = asked[answer], answer.result()
            journal.add(mutant.key, verdict)
            fate = f"killed by {verdict.killer}" if verdict.killer else "SURVIVED"
            print(f"{count}/{len(mutants)} {mutant.key} {fate}", flush=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _row(mutant, verdict, reason):
    """A kill refutes an exclusion."""
    status = "killed" if verdict and verdict.killer else "excluded" if reason else "survived"
    described = {name: value for name, value in mutant._asdict().items() if name != "edit"}
    return described | {"status": status, "reason": reason} | (verdict._asdict() if verdict else {})


def _percent(part, whole):
    """Rounded down, so that a score which fails never reads as one that passes."""
    return part * 1000 // whole / 10 if whole else 0.0


def _tally(population, rows):
    killed, survived, excluded = (
        [r for r in rows if r["status"] == s] for s in ("killed", "survived", "excluded")
    )
    return {
        "population": len(population),
        "sample": len(rows),
        "killed": len(killed),
        "survived": len(survived),
        "excluded": len(excluded),
        "unreached": sum(not row["reaching"] for row in survived),
        "capped": sum(row["tried"] < row["reaching"] for row in survived),
        "score": _percent(len(killed), len(killed) + len(survived)),
        "score_with_none_excluded": _percent(len(killed), len(rows)),
    }


def score(population, chosen, verdicts, reasons, **about):
    """The result, as it is written. `about` says how the sample was drawn and judged."""
    rows = [_row(mutant, verdicts.get(mutant.key), reasons.get(mutant.key)) for mutant in chosen]
    packages = {
        name: _tally([m for m in population if m.package == name], [r for r in rows if r["package"] == name])
        for name in sorted({mutant.package for mutant in population})
    }
    total = _tally(population, rows)
    passed = total["score"] >= PASS_PERCENT
    return {
        "format": FORMAT,
        **about,
        "commit": commit(),
        **total,
        "passed": passed,
        "packages": packages,
        "mutants": rows,
    }


def report(result, path):
    """Write and print the result. Returns the exit code."""
    path.write_text(json.dumps(result, indent=1))
    for row in result["mutants"]:
        if row["status"] == "survived":
            print(f"\n{row['key']} (line {row['line']}) survived {row['tried']} of {row['reaching']} tests")
            print(f"  - {row['before']}\n  + {row['after']}")
    print()
    for name, tally in (*result["packages"].items(), ("all", result)):
        print(_LINE.format(name=name, **tally))
    print(f"{'Passed' if result['passed'] else 'FAILED'}: {PASS_PERCENT}% must be killed. See {path}.")
    return int(not result["passed"])


def run(population, chosen, judge, *, basis, exclusions, path, jobs=1, **about):
    """A whole campaign, whose result goes to `path`. Returns the exit code."""
    reasons = read_exclusions(exclusions)
    journal = Journal(path.with_suffix(".journal"), basis)
    path.unlink(missing_ok=True)
    judge_all([mutant for mutant in chosen if mutant.key not in reasons], judge, journal, jobs)
    return report(score(population, chosen, journal.verdicts, reasons, **about), path)
