"""The results that the long campaigns have left in this checkout, which `make evidence` does not rerun."""

import json

from tests.evidence.running import ROOT


def _endurance(result):
    figures = "; ".join(f"{name}: {value}" for name, value in result["figures"].items())
    return f"{len(result['faults'])} faults. {figures}"


def _mutants(result):
    part = "It was only of some files or tests, and so is no score. " if result.get("is_partial") else ""
    return (
        f"{part}With seed {result['seed']}, {result['killed']} of {result['sample']} were killed, and"
        f" {result['excluded']} were left out as changing nothing. That is {result['score']}%, or"
        f" {result['score_with_none_excluded']}% with none left out"
    )


CAMPAIGNS = [
    ("Generated mutants of the Python code", "mutants-python", "mutants/python.json", _mutants),
    ("Generated mutants of the C core", "mutants-c", "mutants/c.json", _mutants),
    ("Kills and power cuts in virtual time", "endurance-crashes", "endurance/crashes.json", _endurance),
    ("Kills and power cuts of real services", "endurance-processes", "endurance/processes.json", _endurance),
    ("Days of a busy fleet", "endurance-days", "endurance/days.json", _endurance),
]


def accounts(build=ROOT / "build"):
    """A line of Markdown for each. It names the commit, which may be an earlier one."""
    lines = []
    for title, target, file, figures in CAMPAIGNS:
        said = "Not run in this checkout"
        if (build / file).exists():
            result = json.loads((build / file).read_text())
            verdict = "Passed" if result["passed"] else "**FAILED**"
            said = f"{verdict} at commit `{result['commit']}`. {figures(result)}"
        lines.append(f"- **{title}** (`make {target}`). {said}.")
    return "\n".join(lines)
