"""`tines demo`, here and installed elsewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.harness import TINES

ROOT = Path(__file__).parents[2]


def check_demo(command, folder):
    env = os.environ | {"TMPDIR": str(folder)}
    if command is not TINES:  # An installed copy must do without the checkout.
        env.pop("PYTHONPATH", None)
    shown = subprocess.run(
        [*command, "demo"], cwd=folder, env=env, capture_output=True, text=True, check=True
    )
    story = (
        r'drone  sends (\w+) "inspect door/3" and (\w+) "gust coming".*'
        r"drone  sends (\w+), a map of 2 MB.*"
        r"mule   holds \1 \(cannot read it\).*mule   holds \2 \(cannot read it\).*SIGKILL.*"
        r"rover  knows door/3 = open, seen by drone [^\n]* signed by drone.*"
        r'rover  inbox: \1 "inspect door/3" from drone, \3 file "map.bin" of 2 MB from drone\n'
        r"  rover  saves \3: all 2,000,000 bytes are as they were sent.*"
        r"drone  knows \1 as done.*drone  knows \3 as done.*drone  knows \2 as expired.*rover  inbox: empty"
    )
    told = re.search(story, shown.stdout, re.DOTALL)
    assert told and shown.stdout.partition("SIGKILL")[2].count(told[2]) == 1
    pids = re.findall(r"is process (\d+)", shown.stdout)
    assert len(set(pids)) == 5 and not any(Path("/proc", pid).exists() for pid in pids)
    assert not list(folder.glob("tines-demo-*")) and not shown.stderr


def test_the_demo_tells_its_story_and_leaves_nothing_behind(tmp_path):
    check_demo(TINES, tmp_path)


@pytest.mark.system
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(tmp_path, source):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", tmp_path, ROOT], check=True)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    programs = tmp_path / "venv/bin"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", programs.parent], check=True)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    subprocess.run([*pip, "install", "-q", "--no-compile", package], check=True)

    check_demo([programs / "tines"], tmp_path)
    subprocess.run([programs / "tines", "--help"], cwd=tmp_path, check=True)
    assert list(programs.parent.glob("lib/*/site-packages/tines/py.typed"))
