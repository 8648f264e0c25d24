"""Runs CrossHair. It exits with 0 on much that is no proof, so only its words count."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

CONFIRMED = "Confirmed over all paths."
SEARCHED = "Not confirmed."
_CPU_SECONDS_EACH = 60


def verdicts(module: ModuleType) -> dict[str, str]:
    """What CrossHair says of each public function in the module."""
    command = [sys.executable, "-m", "crosshair", "check", "--report_all", "--analysis_kind=PEP316"]
    limits = [f"--per_condition_timeout={_CPU_SECONDS_EACH}", f"--per_path_timeout={_CPU_SECONDS_EACH}"]
    root = Path(__file__).resolve().parent.parent
    done = subprocess.run([*command, *limits, module.__name__], cwd=root, capture_output=True, text=True)
    if done.returncode > 1:
        raise RuntimeError(f"CrossHair could not run:\n{done.stderr}")
    reports = re.findall(
        rf"^{re.escape(inspect.getfile(module))}:(\d+): \w+: (.*)$", done.stdout, re.MULTILINE
    )
    found = {}
    for name, function in vars(module).items():
        if inspect.isfunction(function) and function.__module__ == module.__name__ and name[0] != "_":
            lines, first = inspect.getsourcelines(function)
            said = [words for line, words in reports if first <= int(line) < first + len(lines)]
            found[name] = " ".join(said) or "CrossHair gave no verdict."
    return found
