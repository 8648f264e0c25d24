"""The command, both clients, and the metrics."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.cli.conftest import drone, fleet, mule, tines
from tests.glance.scenes import fill_disk
from tests.service.harness import wait_for
from tests.stack.fleet import Fleet
from tines.cli.glance import print_fleet
from tines.client import AsyncClient
from tines.common.version import VERSION
from tines.robot import status
from tines.robot.reports.listing import CODES
from tines.robot.reports.wire import Age, Report, Says, Word

__all__ = ["drone", "fleet", "mule", "tines"]

ROOT = Path(__file__).parents[2]
PROMTOOL = ROOT / "build/promtool/usr/bin/promtool"
MANUAL = (ROOT / "docs/monitoring.md").read_text()
ODD = b'2"\\\n\x1b[2J\xff'


@pytest.fixture(scope="module")
def busy():
    """The replies of a robot that has every metric, and a member with an odd version and a later warning."""
    with Fleet("base", "mule", "rover", "scout", signed=False) as barn:
        base = barn["base"]
        base.ask(*({"op": "put", "topic": f"secret/{n}", "value": "x" * 1000} for n in range(200)))
        base.send("scout", "secret", "hush")
        fill_disk(barn["mule"])
        barn.connect("base", "mule")
        base.receive("udp:nobody", bytes(80))
        barn.run(3000)
        odd = Report.unsigned(barn.node_id("rover"), 1, Says(ODD, 1 << 40, ()))
        base.robot._reports.unpack(Word(0, [], [(odd, Age(300_000, 36_000_000))]).to_bytes(), 0, 0, True)
        return base.call("fleet"), base.call("metrics")["text"]


def test_the_version_is_the_packages():
    assert f'\nversion = "{VERSION}"\n' in (ROOT / "pyproject.toml").read_text()


def test_the_table_says_what_is_known_and_keeps_text_as_text(busy, capsys):
    print_fleet(busy[0])
    assert [re.split(r"  +", line) for line in capsys.readouterr().out.splitlines()[1:]] == [
        ["base", "this robot", "-", VERSION, "it has no keys"],
        ["mule", "in contact", "direct", VERSION, "its disk is full; it has no keys"],
        [
            *("rover", "at least 5m ago, likely 10h5m", "a stick", r'2"\\n\x1b[2J\xff'),
            "a warning of a later release: run `tines status` there",
        ],
        ["scout", "never", "-", "unknown", "unknown"],
    ]


def test_the_metrics_are_those_of_the_manual_and_show_no_content(busy):
    text = busy[1]
    assert set(re.findall(r"# TYPE (\w+)", text)) == set(re.findall(r"`(tines_\w+)`", MANUAL))
    assert [code for code in CODES if f"`{code}`" not in MANUAL] == []
    assert not re.search("secret|hush|udp:", text)
    for line in (
        'tines_quota_used_items{quota="facts"} 200',
        'tines_member_warning{member="mule",warning="disk_full"} 1',
        'tines_member_heard_age_seconds{member="rover"} 300.0',
        r'tines_member_info{member="rover",kind="robot",version="2\"\\\\n\\x1b[2J\\xff"} 1',
    ):
        assert line in text.splitlines()
    assert 'age_seconds{member="scout"}' not in text


def test_a_new_quota_is_a_metric_and_a_warning(monkeypatch):
    known = status.quotas
    monkeypatch.setattr(status, "quotas", lambda *robot: known(*robot) | {"new": {"used": 7, "limit": 7}})
    with Fleet("base") as barn:
        lines = barn["base"].call("metrics")["text"].splitlines()
    assert {'tines_quota_used_bytes{quota="new"} 7', 'tines_warning{warning="quota_full"} 1'} <= set(lines)


@pytest.mark.slow
def test_the_command_and_both_clients_agree_with_the_service_up_and_after_a_kill(tines, drone, mule):
    async def from_async():
        async with AsyncClient(drone.home) as client:
            return await client.fleet(), await client.metrics()

    def ageless(said):
        return re.sub(r'(_ms": |_seconds\S* |_bytes\S* |_ratio\S* )[\d.]+', r"\1", json.dumps(said))

    def check(is_running):
        said = json.loads(tines("status", "--fleet", "--json").stdout), tines("metrics").stdout
        assert ageless(said) == ageless((drone.client.fleet(), drone.client.metrics()))
        assert ageless(said) == ageless(asyncio.run(from_async()))
        assert f"\ntines_running {is_running:d}\n" in said[1]
        assert (said[0]["members"][1]["version"], said[0]["members"][1]["in_contact"]) == (
            VERSION,
            is_running,
        )

    drone.start(mule.start())
    wait_for(lambda: drone.client.fleet()["members"][1]["version"])
    check(True)
    drone.stop()
    drone.start().kill()
    check(False)
    assert "not both" in tines("status", "--fleet", "abcd", status=2).output


def promtool(*arguments, text=None):
    assert PROMTOOL.exists(), "run `make metrics`, which fetches promtool"
    done = subprocess.run(
        [PROMTOOL, "check", *arguments], input=text, capture_output=True, text=True, timeout=60
    )
    return done.returncode, done.stdout + done.stderr


@pytest.mark.system
def test_promtool_accepts_the_metrics_and_the_manuals_rules(busy, drone, mule, tmp_path):
    down = drone.cli("metrics").stdout
    drone.start(mule.start())
    wait_for(drone.in_contact)
    for text in (busy[1], down, drone.cli("metrics").stdout):
        assert promtool("metrics", text=text) == (0, "")
    (rules := tmp_path / "rules.yml").write_text(re.search(r"(?s)```yaml\n(.*?)```", MANUAL)[1])
    assert promtool("rules", rules)[0] == 0


@pytest.mark.system
@pytest.mark.parametrize(
    ("true", "false", "complaint"),
    [('\\"', '"', "parsing error"), ("_total", "", "_total"), ("_seconds", "_milliseconds", "base unit")],
)
def test_promtool_rejects_a_planted_fault(busy, true, false, complaint):
    code, said = promtool("metrics", text=busy[1].replace(true, false))
    assert code != 0 and complaint in said
