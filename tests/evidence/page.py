"""Writes the auditor's page, in Markdown."""

import os
import re

from model.runner.values import to_tla
from tests.evidence.checks import MODEL_CHECKED, PROVED, SEARCHES, TESTED
from tests.evidence.running import ROOT

PREFACE = """\
**Proved** holds for all values, within the assumptions. **Model-checked** holds for every behaviour of a
model, within its bounds. **Tested** held on the runs that were tried. Proofs and models are about the
protocol, and tests tie them to the code. Each check is also run with a bug planted, and must catch it.
Nothing has been tried on hardware.

To repeat a command, first run `. .venv/bin/activate` at the top of this checkout. Each result links to what
its command printed. See also [what is not covered](proofs/README.md#not-covered), and
[what the models assume](model/README.md#what-the-models-assume).\
"""
CAMPAIGNS = """\
These take too long for `make evidence`, and do not decide its result. Run one, and then `make evidence`
again, to have its figures here. Their methods are with
[the mutants](tests/mutants/README.md) and [the tests of endurance](tests/endurance/README.md).\
"""


def has_held(checks, results):
    return all(
        results[check.command].has_passed and results[check.bug.command].has_passed for check in checks
    )


def page(*, words, promises, strength, campaigns, results, about, folder):
    """`words` are the README's. Links start at the top of the checkout, and are then moved to `folder`."""
    every = [check for one in promises.values() for check in one.checks] + strength
    failed = sum(not has_held([check], results) for check in every)
    verdict = (
        f"**{failed} of {len(every)} checks FAILED.**" if failed else f"**All {len(every)} checks passed.**"
    )
    parts = ["# The evidence for tines", f"{verdict} {about}", PREFACE, _summary(promises, results)]
    for title, (assumes, checks) in promises.items():
        parts += [f"## {title}", f"> {words[title]}", f"**It assumes:** {assumes}"]
        parts += [_check(check, results) for check in checks]
    parts += ["## How strong the checks are", *(_check(check, results) for check in strength)]
    parts += ["## Longer campaigns", CAMPAIGNS, campaigns, "## The bounds of each search", _bounds(every)]
    return re.sub(
        r"\]\((?!#|https?:)([^)]+)\)",
        lambda to: f"]({os.path.relpath(ROOT / to[1], folder)})",
        "\n\n".join(parts),
    )


def _summary(promises, results):
    rows = ["| Promise | Established | This run |", "|---|---|---|"]
    for title, (_, checks) in promises.items():
        hows = [how for how in (PROVED, MODEL_CHECKED, TESTED) if any(check.how == how for check in checks)]
        link = f"[{title}](#{title.lower().replace(' ', '-')})"
        result = "passed" if has_held(checks, results) else "**FAILED**"
        rows.append(f"| {link} | {', '.join(hows).capitalize()} | {result} |")
    return "\n".join(rows)


def _check(check, results):
    def run(command, success):
        result = results[command]
        said = (
            f"{success}]({result.log}): {result.figures}"
            if result.has_passed
            else f"**FAILED**]({result.log})"
        )
        return f"`{command.line}`  \n    [{said}, in {result.seconds:.0f} s"

    return (
        f"- **{check.how}.** {check.scope}.\n"
        f"  - Check: {run(check.command, 'Passed')}\n"
        f"  - Planted bug: {check.bug.what}. {run(check.bug.command, 'Caught')}"
    )


def _bounds(checks):
    """The constants that TLC was really given."""
    lines = [check.command.line for check in checks if check.how == MODEL_CHECKED]
    rows = []
    for name in dict.fromkeys(name for line in lines for name in line.partition(" only ")[2].split()):
        config = SEARCHES[name].config
        constants = "; ".join(
            f"{key} = {to_tla(value)}" for key, value in config.constants.items() if key != "Bug"
        )
        rows.append(
            f"- **{name}** checks {', '.join([*config.invariants, *config.properties])}"
            f" in [{config.module}](model/{config.module}.tla): `{' '.join(constants.split())}`"
        )
    return "\n".join(rows) + "\n"
