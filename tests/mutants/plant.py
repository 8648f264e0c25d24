"""Plants each bug of the catalog in a copy of impl/, and runs its check on the copy: `make mutants`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.mutants.catalog import MUTANTS

ROOT = Path(__file__).parents[2]


def run_checks(checks, mutant=None):
    """Run these tests on a fresh copy: pytest's exit code and output, or None if the patch does not fit."""
    with TemporaryDirectory() as folder:
        copy = shutil.copytree(ROOT / "impl/tines", Path(folder, "tines"))
        if mutant:
            path = copy / mutant.file
            text = path.read_text() if path.exists() else ""
            if text.count(mutant.old) != 1:
                return None
            path.write_text(text.replace(mutant.old, mutant.new))
        options = [
            "-x",
            "-q",
            "--tb=line",
            "-m",
            "not system",
            "-p",
            "tests.mutants.plugin",
            "-p",
            "no:cacheprovider",
        ]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", *options, *checks],
            cwd=ROOT,
            env=os.environ | {"PYTHONPATH": os.pathsep.join((folder, "reference")), "EFFORT": "1"},
            capture_output=True,
            text=True,
            check=False,
        )
    return done.returncode, done.stdout + done.stderr


def verdict(mutant):
    """The verdict, and the output that led to it. Only an assertion kills: a crash may be the patch's."""
    result = run_checks([mutant.check], mutant)
    if result is None:
        return "STALE", f"impl/tines/{mutant.file} must hold this once; mend the catalog:\n{mutant.old}"
    code, output = result
    if code == 0:
        return "SURVIVED", output
    # pytest may leave the name out, and the radio's watcher has a kind of its own.
    is_assertion = any(sign in output for sign in ("AssertionError", "\nE   assert ", "watcher.Breach"))
    asserted = code == 1 and is_assertion and mutant.says in output
    return "killed" if asserted else "FAILED FOR ANOTHER REASON", output


def main(words):
    chosen = [mutant for mutant in MUTANTS if " ".join(words) in mutant.bug]
    if not chosen:
        sys.exit("No bug in tests/mutants/catalog.py has that name.")
    code, output = run_checks(sorted({mutant.check for mutant in chosen}))
    if code:
        sys.exit(f"{output}\nThe checks fail with no bug planted.")
    killed = 0
    for mutant in chosen:
        result, output = verdict(mutant)
        killed += result == "killed"
        print(f"{result}: {mutant.bug:48} {mutant.check.partition('::test_')[2]}", flush=True)
        if result != "killed":
            print(output[-2000:])
    print(f"{killed} of {len(chosen)} planted bugs were caught.")
    sys.exit(killed < len(chosen))


if __name__ == "__main__":
    main(sys.argv[1:])
