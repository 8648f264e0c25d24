"""The Python campaign from end to end, on a little of the code: `make mutants-checks`."""

import ast
import json
from contextlib import closing

import pytest

from tests.mutants.mutant import Mutant
from tests.mutants.python.__main__ import main
from tests.mutants.python.places import PACKAGE
from tests.mutants.python.population import population
from tests.mutants.python.reach import Mapped
from tests.mutants.python.trial import Trials
from tests.mutants.sandbox import ROOT, copy_tree

pytestmark = pytest.mark.system
AGES = "core/ages.py"
TESTS = """
import socket, subprocess, sys
from pathlib import Path
from tines.core.ages import is_expired

def test_in_a_process():
    code = "from tines.core.ages import is_expired; assert not is_expired(1, 1)"
    subprocess.run([sys.executable, "-c", code], check=True)

def test_calls():
    is_expired(1, 1)

def test_fails_anyway():
    assert False

def test_fails_once():
    is_first = not Path("tried").exists()
    Path("tried").touch()
    assert not is_first

def test_is_shut_in():
    assert [name for _, name in socket.if_nameindex()] == ["lo"] and not list(Path.home().glob(".*"))
"""


@pytest.mark.parametrize(
    ("tests", "code"), [("tests/links/test_flow.py", 1), ("tests/units/test_flow_measures.py", 0)]
)
def test_a_campaign_fails_with_tests_that_reach_the_code_and_check_little_of_it(tests, code, tmp_path):
    path = tmp_path / "result.json"
    words = f"--only links/flow/crowd.py:Crowd.note --size 10 --cap 1 --tests {tests} --result {path}"
    assert main(words.split()) == code
    assert json.loads(path.read_text())["unreached"] == 0


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    copy = copy_tree(tmp_path_factory.mktemp("copy"))
    (copy / "tests/test_made_up.py").write_text(TESTS)
    with closing(Trials(copy)) as trials:
        yield trials


@pytest.mark.parametrize(
    ("new", "test", "cause"),
    [
        ("age_ms >= lifetime_ms", "in_a_process", "subprocess.CalledProcessError"),
        ("any(iter(int, 1))", "calls", "out of CPU time"),
        ("age_ms >= lifetime_ms", "calls", None),
        ("age_ms >= lifetime_ms", "fails_anyway", None),
        ("age_ms >= lifetime_ms", "fails_once", None),
        ("age_ms >= lifetime_ms", "is_shut_in", None),
    ],
)
def test_only_a_failure_that_the_mutant_causes_is_a_kill(trials, new, test, cause):
    source, old = (ROOT / PACKAGE / AGES).read_text(), "age_ms > lifetime_ms"
    edit = source.index(old), source.index(old) + len(old), new
    mapped = Mapped(f"tests/test_made_up.py::test_{test}", 0, is_real_time=True)
    verdict = trials.judge(Mutant("key", "core", AGES, "is_expired", 0, old, new, edit), [mapped], 1)
    assert (verdict.cause.partition(":")[0] if verdict.killer else None) == cause
    assert (trials.copy / PACKAGE / AGES).read_text() == source
    assert test != "is_shut_in" or trials.run([(mapped.name, 5, 60)]) == (1, None)


def test_each_mutant_is_another_program(tmp_path):
    file = "links/flow/round_trip.py"
    source, mutants = (ROOT / PACKAGE / file).read_text(), population(ROOT, [file], tmp_path)
    programs = {ast.dump(ast.parse(mutant.apply(source))) for mutant in mutants}
    assert len(programs) == len(mutants) > 100 and ast.dump(ast.parse(source)) not in programs
    assert {"", "RoundTrip.reply_ms"} <= {mutant.function for mutant in mutants}, "a constant, and a property"
