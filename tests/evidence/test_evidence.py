"""Each promise of the README has a check, and `make evidence` fails when it should."""

import json
import re
import shlex

import click
import pytest

from tests.evidence import campaigns, oracles
from tests.evidence.__main__ import build
from tests.evidence.checks import TESTED, Bug, Check, Command
from tests.evidence.checks import pytest as command_for
from tests.evidence.promises import PROMISES, STRENGTH, Evidence
from tests.evidence.readme import mismatches, promises_in
from tests.evidence.running import ROOT
from tests.mutants.catalog import MUTANTS

README = """
## Promises

- **It is safe.** Nothing
  is [lost](LICENSE).

## Stability

- **Wire.** It stays.
"""
PASSES, FAILS = Command("echo 3 held", r"\d held"), Command("echo 3 held; false", r"\d held")


def behind(command=PASSES, bug=PASSES):
    checks = [Check(TESTED, "In a storm", command, Bug("It forgets", bug))]
    return {"It is safe": Evidence("No fire.", checks), "Wire": Evidence("Nothing.", checks)}


def test_each_promise_of_the_readme_has_a_check():
    promised = promises_in((ROOT / "README.md").read_text())
    assert mismatches(promised, {title: one.checks for title, one in PROMISES.items()}) == []


def test_each_check_names_tests_and_bugs_that_exist():
    checks = STRENGTH + [check for one in PROMISES.values() for check in one.checks]
    for line in {command.line for check in checks for command in (check.command, check.bug.command)}:
        for path, name in re.findall(r"(tests/\S+\.py)(?:::(\w+))?", line):
            assert re.search(
                rf"^def {name or r'test_[a-z0-9_]+'}\(", (ROOT / path).read_text(), re.MULTILINE
            ), line
        if "mutants.plant" in line:
            assert shlex.split(line)[-1] in {mutant.bug for mutant in MUTANTS}


def test_the_page_has_the_promise_and_all_that_stands_behind_it(tmp_path):
    build(README, behind(), [], tmp_path)
    page = (tmp_path / "evidence.md").read_text()
    for part in [
        "All 2 checks passed",
        "Nothing is [lost]",
        "No fire",
        "In a storm",
        "`echo 3 held`",
        "It forgets",
        ": 3 held",
    ]:
        assert part in page
    links = [link.partition("#")[0] for link in re.findall(r"\]\((.+?)\)", page)]
    assert "logs/1.txt" in links and all((tmp_path / link).exists() for link in links)


@pytest.mark.parametrize(
    "promises",
    [behind(command=FAILS), behind(bug=FAILS), behind(command=Command("true", r"\d held"))],
    ids=["a check fails", "a bug is missed", "nothing ran"],
)
def test_a_failure_is_on_the_page_and_fails_the_build(tmp_path, promises):
    with pytest.raises(click.ClickException, match="These failed"):
        build(README, promises, [], tmp_path)
    assert "2 of 2 checks FAILED" in (tmp_path / "evidence.md").read_text()


@pytest.mark.parametrize(
    ("readme", "promises", "says"),
    [
        (README + "- **Speed.** It is fast.\n", behind(), "'Speed' has no check"),
        (README, behind() | {"Wire": Evidence("Nothing.", [])}, "'Wire' has no check"),
        (README + "- It is fast.\n", behind(), "bold title: It is fast"),
        (README.replace("Wire", "Air"), behind(), "'Wire' has checks, but is not in the README"),
        (README.replace("Promises", "Hopes"), behind(), "no promise under"),
    ],
)
def test_a_promise_with_no_check_fails_the_build(tmp_path, readme, promises, says):
    (tmp_path / "evidence.md").write_text("All passed")
    with pytest.raises(click.ClickException, match=says):
        build(readme, promises, [], tmp_path)
    assert not (tmp_path / "evidence.md").exists()


def test_a_long_campaign_is_reported_only_as_it_was_run(tmp_path):
    (tmp_path / "endurance").mkdir()
    result = {"commit": "abc", "passed": False, "figures": {"kills": 7}, "faults": ["lost"]}
    (tmp_path / "endurance/crashes.json").write_text(json.dumps(result))
    said = campaigns.accounts(tmp_path)
    assert "**FAILED** at commit `abc`. 1 faults. kills: 7" in said
    assert said.count("Not run in this checkout") == len(campaigns.CAMPAIGNS) - 1


def test_a_skipped_test_is_no_pass():
    command = command_for("stack/storms")
    assert command.figures("3 passed, 2 deselected in 1s") == "3 passed"
    assert not command.figures("3 passed, 1 skipped in 1s")


def test_too_little_of_the_core_fails(capsys):
    def report(taken):
        summary = {"covered_branches": taken, "num_branches": 1000}
        return {
            "files": {f"impl/tines/core/{name}.py": {"summary": summary} for name in ("node", "spread/room")}
        }

    oracles.judge(report(900))
    assert "1,800 of 2,000 branches, 90.0%" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="90% of the core"):
        oracles.judge(report(899))
