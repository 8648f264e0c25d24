"""The example of mail in docs/board-keys.md, against a real robot."""

import re

import pytest

from tests.firmware.tools import ROOT
from tests.keyed_mail import builds
from tests.keyed_mail.board import Chip
from tests.keyed_mail.sensor import Farm

pytestmark = pytest.mark.system


def test_the_pump_obeys_and_says_so(tmp_path):
    blocks = re.findall(r"```c\n(.*?)```", (ROOT / "docs/board-keys.md").read_text(), re.S)
    (source := tmp_path / "pump.c").write_text(next(block for block in blocks if "void obey" in block))
    program = builds.program(builds.HOST, tmp_path, "-Wall", "-Wextra", "-Werror", source)
    with Chip(program) as chip, Farm(chip, "base") as farm:
        base, probe, switched = farm["base"], farm.probe, []
        base.reads_mail = False
        probe.program = lambda: switched.extend(probe.board.run("example"))
        for value in "on", "off":
            base.send("probe", "pump", value)
            probe.wake("base")
        assert switched == ["1", "0"] and [mail["value"] for mail in base.pages("inbox")] == ["is off"]
