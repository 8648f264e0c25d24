"""The manual's examples do what it says."""

import os
import re
from pathlib import Path

import pytest

from tests.cli.examples import run_page
from tines.cli import main
from tines.cli.fleet import fleet
from tines.robot.invite import Fleet, Invite
from tines.service import fleet_folder, setup
from tines.service.config import TEMPLATE
from tines.service.home import Home

ROOT = Path(__file__).parents[2]
PAGES = [
    pytest.param("docs/command.md", marks=pytest.mark.slow),
    "docs/configuration.md",
    pytest.param("docs/mail.md", marks=pytest.mark.slow),
    pytest.param("docs/files.md", marks=pytest.mark.slow),
    pytest.param("docs/tutorial.md", marks=pytest.mark.slow),
    "docs/retention.md",
    pytest.param("docs/carry.md", marks=pytest.mark.slow),
    "docs/client.md",
    "docs/operating.md",
    pytest.param("docs/monitoring.md", marks=pytest.mark.slow),
    pytest.param("docs/radio.md", marks=pytest.mark.slow),
    pytest.param("docs/audit.md", marks=pytest.mark.slow),
    "docs/library.md",
    "README.md",
]


@pytest.mark.parametrize("page", PAGES)
def test_examples(page, tmp_path, monkeypatch):
    assert run_page(ROOT / page, tmp_path, monkeypatch) > 0


@pytest.mark.slow
def test_the_examples_of_the_fleets_manual(tmp_path, monkeypatch):
    (tmp_path / "orchard").mkdir()
    from_1_0 = Fleet.found("orchard", ["picker", "sprayer"], os.urandom)
    fleet_folder.change(tmp_path / "orchard", [], lambda _: from_1_0)
    setup.join(Home(tmp_path / "picker"), Invite("picker", from_1_0))
    assert run_page(ROOT / "docs/fleet.md", tmp_path, monkeypatch) > 0


@pytest.mark.parametrize(
    "block",
    [
        "console\n$ echo closed\nopen",
        "console\n$ false",
        "console\n$ echo --interface wlan0",
        "python\nassert 1 == 2",
    ],
)
def test_a_wrong_example_fails(block, tmp_path, monkeypatch):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_page(tmp_path / "page.md", tmp_path, monkeypatch)


def test_every_command_and_setting_is_in_the_manual():
    commands, settings = ((ROOT / page).read_text() for page in ("docs/command.md", "docs/configuration.md"))
    assert [name for name in main.commands if f"`tines {name}" not in commands] == []
    assert [name for name in fleet.commands if f"`tines fleet {name}" not in commands] == []
    assert [key for key in re.findall(r"(?m)^# (\w+) = ", TEMPLATE) if f"`{key}`" not in settings] == []


def test_the_architecture_page_names_only_what_exists():
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text()))
    assert len(paths) > 30
    assert [
        path for path in paths if not (ROOT / "impl/tines" / path).exists() and not (ROOT / path).exists()
    ] == []
