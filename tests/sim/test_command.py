"""`tines sim` as a user runs it, its report, and the examples in the manual."""

import json
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.sim.test_simulation import ack_any_duplicate
from tines.cli import main

MANUAL = Path(__file__).parents[2] / "docs" / "simulator.md"
MODES = ["spread", "custody", "epidemic"]
HOSTILE = "</script><img src=x onerror=alert(1)><!--$title"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("fork.csv").write_text(f"start,end,a,b\n0,10,a,b\n20,30,a,{HOSTILE}\n40,50,{HOSTILE},d\x1b[2J\n")
    Path("mail.csv").write_text("time,from,to\n0,a,d\x1b[2J\n0,a,b\n45,b,a\n")


def sim(arguments, status=0):
    result = CliRunner().invoke(main, ["sim", *shlex.split(arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_json_is_one_object_for_each_run():
    single = json.loads(sim("fork.csv --workload mail.csv --json --forwarding custody").stdout)
    assert single["mail"] == {"sent": 3, "reachable": 2, "delivered": 1, "lost": 0}
    assert {why: n for why, n in single["undelivered"].items() if n} == {"no_path": 1, "released": 1}

    output = sim("fork.csv --messages 5 --json -j 1 --forwarding both --seed 3-4 --loss 0 --loss 20%").stdout
    settings = [json.loads(line)["settings"] for line in output.splitlines()]
    assert len({(s["forwarding"], s["seed"], s["loss"]) for s in settings}) == len(settings) == 8
    assert {s["loss"] for s in settings} == {0, 0.2}
    assert {s["forwarding"] for s in settings} == {"custody", "epidemic"}
    output = sim("fork.csv --messages 5 --json -j 1 --forwarding all").stdout
    assert [json.loads(line)["settings"]["forwarding"] for line in output.splitlines()] == MODES


def test_every_option_reaches_the_run():
    options = (
        "--forwarding Mixed --seed 9 --sync off --loss 0,1 --duplicate 5% --delay 20ms --jitter 1s "
        "--mtu 244 --one-way 50% --reboots 2 --downtime 3s --max-mail 1k --max-facts 7 "
        "--rate 2kB/s --messages 3 --facts 1 --keep-per-topic none --network-time on --measured mixed "
        "--no-carry A,b"
    )
    run = json.loads(sim(f"fork.csv --json {options}").stdout)
    assert list(run["settings"].values()) == [
        9,
        "mixed",
        "off",
        0.1,
        0.05,
        20,
        1000,
        2000,
        244,
        0.5,
        2,
        3000,
        1000,
        7,
        None,
        True,
        "mixed",
        ["A", "b"],
    ]
    assert run["mail"]["sent"] == 3


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--loss 20", "such as 0.2 or 20%"),
        ("--lifetime 24", "with its unit"),
        ("--mtu 84", "from 85 to 1,500"),
        ("--rate 250kb/s", "B, not b"),
        ("--size 2kB", "from 0 to 1,024"),
        ("--seed 5-1", "not a seed"),
        ("--seed 1-999999999999", "up to 1000"),
        ("--seed 1-600 --forwarding both", "1,200 runs"),
        ("--messages 2M", "the most is"),
        ("fork.csv --workload mail.csv --messages 1", "either --workload"),
        ("--report nowhere/out.html", "no folder nowhere"),
        ("--report fork.csv", "would overwrite fork.csv"),
    ],
)
def test_a_bad_option_is_refused_before_the_run(arguments, complaint):
    assert complaint in sim(arguments, status=2).stderr


def test_names_in_an_error_cannot_drive_the_terminal():
    Path("mail.csv").write_text("time,from,to\n0,a,nobody\n")
    error = sim("fork.csv --workload mail.csv", status=1).stderr
    assert "mail.csv, line 2" in error
    assert "d\\x1b[2J" in error


def test_lost_mail_fails_the_command_and_names_the_seed(monkeypatch):
    ack_any_duplicate(monkeypatch)
    result = sim("--json --seed 4 --messages 30 --forwarding custody --sync off", status=1)
    assert json.loads(result.stdout)["mail"]["lost"] > 0
    assert "seed 4" in result.stderr


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), {}
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= dict(attrs).keys()

    def handle_data(self, data):
        self.texts.setdefault(self.tags[-1] if self.tags else "", []).append(data)


def write_report():
    shutil.copy("fork.csv", "<b>&.csv")
    output = sim("'<b>&.csv' --workload mail.csv --json -j 1 --report out.html").stdout
    assert json.loads(output)["settings"]["forwarding"] == "spread"
    return Path("out.html").read_text(encoding="utf-8")


def test_the_report_holds_all_modes_and_needs_nothing_else():
    page = Page(write_report())
    data = json.loads(page.texts["script"][0])
    assert [run["mail"]["delivered"] for run in data["cases"][0]["runs"]] == [2, 1, 2]
    assert HOSTILE in data["names"]
    assert page.texts["h1"][0] == "<b>&.csv"
    assert page.tags.count("script") == 2
    assert not page.attributes & {"src", "href", "onerror"}


@pytest.mark.system
def test_the_report_draws_in_a_browser_and_names_stay_text(tmp_path):
    open_all = "for (const row of document.querySelectorAll('details')) { row.open = true; row.ontoggle(); }"
    Path("out.html").write_text(f"{write_report()}<script>{open_all}</script>", encoding="utf-8")
    flags = (
        "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    )
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [(tmp_path / "out.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout)
    text = "".join(
        part for tag, parts in page.texts.items() if tag not in ("script", "style") for part in parts
    )
    assert page.tags.count("svg") == 3 + 3
    assert "The contacts allow 2 of 3 messages to arrive in time." in text
    assert f"needed a to hand it to {HOSTILE} at 20s, but a had passed custody" in text
    assert "No chain of contacts leads to a " in text
    assert f"Route: a → {HOSTILE} (spare) → d" in text
    assert "img" not in page.tags


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)


def without_airtime(output):
    """It and the spares move with every change to the scheduling, which the examples are not about."""
    return re.sub(r"[\d,]+ +[\d.]+ kB", "", output).split()


def test_the_manual_s_commands_print_what_it_says():
    sessions = [
        step.partition("\n") for block in blocks("console") for step in re.split(r"(?m)^\$ ", block)[1:]
    ]
    assert sessions
    for command, _, shown in sessions:
        if command.startswith("cat "):
            Path(command.removeprefix("cat ")).write_text(shown)
        else:
            assert without_airtime(sim(command.removeprefix("tines sim")).output) == without_airtime(shown)


def test_the_manual_s_python_runs(capsys):
    (example,) = blocks("python")
    exec(example, {})
    assert capsys.readouterr().out.strip() == example.rpartition("# ")[2].strip()
