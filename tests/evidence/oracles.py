"""How much of the code an oracle judges: `make oracle-coverage`.

It measures the tests marked `oracle`. In those the code is unchanged, and TLC or the reference gives the
verdict. Runs that are only held to invariants in Python, such as most storms, do not count.
"""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
WORK = ROOT / "build/evidence"
PACKAGES = "core", "stores", "links", "robot", "audit", "carry", "service", "client", "cli", "ros2", "sim"
CORE_TARGET = 0.9


def shares(report):
    """The branches that were taken, and all branches, of each package in a JSON report of coverage.py."""
    taken, total = Counter(), Counter()
    for path, file in report["files"].items():
        package = Path(path).parts[2]
        taken[package] += file["summary"]["covered_branches"]
        total[package] += file["summary"]["num_branches"]
    return {package: (taken[package], total[package]) for package in PACKAGES if total[package]}


def judge(report):
    """Print each share, and exit if that of the core is too low."""
    by_package = shares(report)
    for package, (taken, total) in by_package.items():
        print(f"{package:8}{taken:6,} of {total:5,} branches, {1000 * taken // total / 10:4.1f}%")
    taken, total = by_package["core"]
    if taken < CORE_TARGET * total:
        sys.exit(
            f"An oracle must reach {CORE_TARGET:.0%} of the core. {WORK}/oracles.json has what is missed."
        )


def measure():
    WORK.mkdir(parents=True, exist_ok=True)
    data, report = f"--data-file={WORK}/oracles.coverage", WORK / "oracles.json"
    tests = ["-m", "pytest", "-q", "-m", "oracle and not system"]
    for step in (["run", data, "--branch", "--source=impl/tines", *tests], ["json", data, "-qo", report]):
        if code := subprocess.run([sys.executable, "-m", "coverage", *step], cwd=ROOT).returncode:
            sys.exit(code)
    return json.loads(report.read_text())


if __name__ == "__main__":
    judge(measure())
