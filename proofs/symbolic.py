"""Runs CrossHair. It exits with 0 on much that is no proof, so only its words count."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import NamedTuple

CONFIRMED = "Confirmed over all paths."
SEARCHED = "Not confirmed."
REFUTED = "false when calling"
_CPU_SECONDS_EACH = 60
_ROOT = Path(__file__).resolve().parent.parent


class Mutant(NamedTuple):
    """A bug in `tines`, and the contract that must refute it."""

    contract: str
    right: str
    wrong: str


def _check(target: str, environment: dict[str, str] | None = None) -> str:
    command = [sys.executable, "-m", "crosshair", "check", "--report_all", "--analysis_kind=PEP316"]
    limits = [f"--per_condition_timeout={_CPU_SECONDS_EACH}", f"--per_path_timeout={_CPU_SECONDS_EACH}"]
    done = subprocess.run(
        [*command, *limits, target], cwd=_ROOT, env=environment, capture_output=True, text=True
    )
    if done.returncode > 1 or not done.stdout:
        raise RuntimeError(f"CrossHair could not run:\n{done.stderr}")
    return done.stdout


def verdict_on(mutant: Mutant, contracts: ModuleType) -> str:
    """What CrossHair says of the mutant's contract, on a copy of `tines` that has the bug."""
    with TemporaryDirectory() as folder:
        package = Path(folder, "tines")
        shutil.copytree(_ROOT / "impl/tines", package, ignore=shutil.ignore_patterns("__pycache__"))
        sources = [path for path in package.glob("core/**/*.py") if mutant.right in path.read_text()]
        if len(sources) != 1:
            raise RuntimeError(f"{len(sources)} files of the core have {mutant.right!r}: plant it afresh")
        sources[0].write_text(sources[0].read_text().replace(mutant.right, mutant.wrong))
        said = _check(f"{contracts.__name__}.{mutant.contract}", {**os.environ, "PYTHONPATH": folder})
    return said.strip().split(": ", 2)[-1]


def verdicts(module: ModuleType) -> dict[str, str]:
    """What CrossHair says of each public function in the module."""
    output = _check(module.__name__)
    reports = re.findall(rf"^{re.escape(inspect.getfile(module))}:(\d+): \w+: (.*)$", output, re.MULTILINE)
    found = {}
    for name, function in vars(module).items():
        if inspect.isfunction(function) and function.__module__ == module.__name__ and name[0] != "_":
            lines, first = inspect.getsourcelines(function)
            said = [words for line, words in reports if first <= int(line) < first + len(lines)]
            found[name] = " ".join(said) or "CrossHair gave no verdict."
    return found
