"""What the reference leaves open or lacks, such as sleep and the timing of sync: the suites in c/."""

import re
from functools import cache
from pathlib import Path

import pytest

from tests.firmware.tools import BUILD, HOST, HOST_KEYED, PROGRAMS, planted, run

pytestmark = pytest.mark.system

SOURCES = Path(__file__).with_name("c")
SUITES = ["calls", "faults", "room", "sleeping", "greeting", "asking", "answering"]


def program(folder, target, *extra):
    """The suites are compiled once, and not optimised, which would take seconds."""
    objects = [BUILD / target.name / f"rules_{source.stem}.o" for source in sorted(SOURCES.glob("*.c"))]
    newest = max(path.stat().st_mtime for path in [*SOURCES.iterdir(), target.library()])
    for source, output in zip(sorted(SOURCES.glob("*.c")), objects, strict=True):
        if not output.exists() or output.stat().st_mtime <= newest:
            options = "-O0", "-fno-sanitize=undefined", "-Wall", "-Wextra", "-Werror", f"-I{PROGRAMS}"
            target.compile(*options, "-c", source, "-o", output)
    return target.program(folder / f"rules-{target.name}", ["faulty_store.c"], *objects, *extra)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    targets = {target.name: target for target in (HOST, HOST_KEYED)}
    return cache(lambda name: program(tmp_path_factory.mktemp("rules"), targets[name]))


@pytest.mark.parametrize(
    ("build", "suite"),
    [*((HOST.name, s) for s in SUITES), *((HOST_KEYED.name, s) for s in [*SUITES, "sessions"])],
)
def test_every_rule_holds(built, build, suite):
    rules = re.findall(r"^static void (\w+)\(void\) \{$", (SOURCES / f"{suite}.c").read_text(), re.M)
    passed = run(built(build), suite).stdout.split()
    assert passed == [rule for rule in rules if rule not in ("fill", "open_in_step")]


def test_a_planted_bug_breaks_a_rule(tmp_path):
    bug = planted(tmp_path, "sync.c", "#define DIGEST_TRIES 3", "#define DIGEST_TRIES 4")
    result = run(program(tmp_path, HOST, bug), "greeting", check=False)
    assert result.returncode == 1 and "greeting.c:" in result.stdout
