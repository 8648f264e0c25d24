"""The kinds of check. Each is a command that must pass, and one that must catch a planted bug."""

import re
import shlex
from typing import NamedTuple

from model.runner.catalogue import DEEP, LONG, QUICK
from tests.mutants.catalog import MUTANTS

PROVED, MODEL_CHECKED, TESTED = "Proved", "Model-checked", "Tested"
PASSED = r"^(\d+ passed)(?!.*skipped)"
SEARCHES = {check.name: check for check in [*QUICK, *DEEP, *LONG]}


class Command(NamedTuple):
    line: str
    """As typed at the top of the checkout, with its venv active."""
    sign: str
    """A pattern for its figures. Output without it fails, so a command that ran nothing cannot pass."""

    def figures(self, output):
        return "; ".join(" ".join(found.split()) for found in re.findall(self.sign, output, re.MULTILINE))


class Bug(NamedTuple):
    what: str
    command: Command


class Check(NamedTuple):
    how: str
    scope: str
    """What it shows, and within which bounds."""
    command: Command
    bug: Bug


def pytest(*tests, marks="not system", within=""):
    """`file::name` stands for `tests/file.py::test_name`, where the file's name begins with `test_`."""
    ids = [re.sub(r"(\w+)(?:::(.*))?$", _node_id, f"tests/{test}") for test in tests]
    return Command(within + shlex.join(["pytest", "-q", "-m", marks, *ids]), PASSED)


def _node_id(parts):
    return f"test_{parts[1]}.py" + (f"::test_{parts[2]}" if parts[2] else "")


def system(*tests):
    return pytest(*tests, marks="system")


def own_disks(*tests):
    return pytest(*tests, marks="system", within="unshare --map-root-user --mount ")


def mutant(name):
    """A bug of tests/mutants/catalog.py."""
    line = f"python -m tests.mutants.plant {shlex.quote(name)}"
    return Bug(name[0].upper() + name[1:], Command(line, r"^(\d+ of \d+) planted bugs were caught"))


def tested(scope, command, bug):
    return Check(TESTED, scope, command, bug)


def catching(scope, name):
    """The file of tests that has the one which catches this bug of the catalog."""
    (test,) = (one.check for one in MUTANTS if one.bug == name)
    return tested(scope, pytest(re.sub(r"^tests/|test_|\.py::.*", "", test)), mutant(name))


def proved(scope, subject, bug):
    """One run proves the claims, and then has each planted bug spoil a proof."""
    line = f"python -m proofs {subject}"
    return Check(PROVED, scope, Command(line, r"^(\d+ proved)"), Bug(bug, Command(line, r"(\d+ caught)$")))


def model_checked(scope, searches, refuted, bug):
    """The searches and the refuted one are named as in model/README.md."""
    assert not any(SEARCHES[name].breaks for name in searches.split()) and SEARCHES[refuted].breaks
    only = "python -m model.runner only"
    holding = Command(f"{only} {searches}", r"^(\S+ +[\d,]+ states).* holds$")
    return Check(MODEL_CHECKED, scope, holding, Bug(bug, Command(f"{only} {refuted}", r"(refutes \w+)$")))


def tied(models, bug, *files):
    """TLC judges runs of the real code."""
    scope = f"TLC holds seeded runs of the real code to {models}"
    return tested(scope, pytest(*files, marks="oracle"), Bug(bug, pytest(*files, marks="planted")))
