"""The C campaign from end to end, on a little of the code: `make mutants-c-checks`."""

import json

import pytest

from tests.mutants.c import mapping, population, trial
from tests.mutants.c.__main__ import WORK, main
from tests.mutants.c.places import source
from tests.mutants.mutant import mutants_of

pytestmark = pytest.mark.system
CHECKS = WORK.with_name("c-checks")
WEAK = "tests/firmware/test_builds.py::test_api[host-tiny]"
STRONG = "tests/firmware/test_replay.py::test_every_file_replays[host-tiny]"
DRIVEN = "tests/firmware/test_differential.py::test_c_gives_the_answers_of_the_reference"


def mutant(file, right, wrong):
    code = source(file)
    start = code.text.index(right)
    (made,) = mutants_of("basic", file, code.text, [(start, start + len(right), wrong)], code.function_at)
    return made


def judge(test, *change):
    return trial.judge(mutant(*change), mapping.cases(test, CHECKS / "map"), CHECKS, cap=10)


@pytest.mark.parametrize(("test", "code"), [(WEAK, 1), (STRONG, 0)])
def test_a_campaign_fails_with_tests_that_reach_the_code_and_check_little_of_it(test, code, tmp_path):
    path = tmp_path / "result.json"
    words = f"--only blake2s.c:compress --size 8 --tests {test} --work {CHECKS} --result {path}"
    assert main(words.split()) == code
    result = json.loads(path.read_text())
    assert (result["sample"], result["unreached"], result["passed"]) == (8, 0, not code)


@pytest.mark.parametrize(
    ("change", "fate"),
    [
        (("basics.c", "time <= node->now", "time < node->now"), population.VALID),
        (("basics.c", "time <= node->now", "node->now >= time"), population.SAME_CODE),
        (("basics.c", "time <= node->now", "time <= *node->now"), population.NOT_COMPILING),
        (
            ("basics.c", "void tn_copy_id(tines_id *to, const tines_id *from) { *to = *from; }", ""),
            population.NOT_COMPILING,
        ),
        (("session.c", "DIGESTS 120", "DIGESTS 121"), population.VALID),
        (("records.c", "(node, record) false", "(node, record) true"), population.VALID),
    ],
)
def test_the_screen_builds_a_line_with_the_options_that_it_is_under(change, fate):
    assert population.screen(mutant(*change)) == fate


def test_a_loop_is_killed_by_its_cpu_time():
    assert judge(STRONG, "tables.c", "id)) i++;", "id)) i += 0;").cause.endswith("status -9")


def test_a_mutant_that_no_test_reaches_survives():
    assert judge(STRONG, "sleep.c", "return survey(node, due_ms);", "return 0;")[:4] == (None, "", 0, 0)


def test_other_output_is_a_kill_only_if_the_test_then_fails():
    other_nonce = "sync.c", "nonce = (uint32_t)fresh;", "nonce = (uint32_t)fresh + 1;"
    assert judge(DRIVEN, *other_nonce)[:4] == (None, "", 1, 1)
    run = next(case for case in mapping.cases(DRIVEN, CHECKS / "map") if case.folder)
    assert trial.replay(run, CHECKS / "mutant") == (trial.DIFFERS, 0)
    assert judge(DRIVEN, "sync.c", "digest->count++;", "digest->count += 2;")[:2] == (DRIVEN, "it failed")
