"""Sampling, keys, resuming, exclusions and scoring, with a made-up language."""

import json

import pytest

from tests.mutants import campaign, pinned
from tests.mutants.campaign import Verdict
from tests.mutants.mutant import mutants_of, sample

SOURCE = "".join(f"v{number % 50} = 1\n" for number in range(100))


def population(source=SOURCE):
    edits = [(at, at + 1, "2") for at in range(len(source)) if source.startswith("= 1", at - 2)]
    return list(mutants_of("core", "core/a.txt", source, edits, lambda line: "f"))


@pytest.fixture
def run(tmp_path):
    def run(judge, basis="one", exclusions=""):
        (tmp_path / "equivalent.txt").write_text(exclusions)
        files = {"exclusions": tmp_path / "equivalent.txt", "path": tmp_path / "result.json"}
        code = campaign.run(population(), sample(population(), 1, 20), judge, basis=basis, seed=1, **files)
        return code, json.loads(files["path"].read_text())

    return run


def sparing(count):
    spared = sample(population(), 1, count)
    return lambda mutant: Verdict(None, "", 5, 3) if mutant in spared else Verdict("a test")


def test_keys_are_distinct_and_outlast_edits_elsewhere():
    keys = [mutant.key for mutant in population()]
    assert len(set(keys)) == 100
    assert [mutant.key for mutant in population(f"new = 1\n\n{SOURCE}")][1:] == keys
    assert population()[1].apply(SOURCE).startswith("v0 = 1\nv1 = 2\nv2 = 1\n")


def test_a_sample_depends_on_its_seed_alone_and_a_larger_one_extends_it():
    assert sample(population(), 1, 10) == sample(population()[::-1], 1, 30)[:10]
    assert sample(population(), 1, 10) != sample(population(), 2, 10)


@pytest.mark.parametrize(("survivors", "code", "score"), [(2, 0, 90), (3, 1, 85)])
def test_a_campaign_fails_under_ninety_percent(run, survivors, code, score):
    found, result = run(sparing(survivors))
    assert (found, result["score"], result["passed"]) == (code, score, not code)
    assert (result["population"], result["sample"], result["capped"]) == (100, 20, survivors)
    assert result["packages"]["core"]["survived"] == survivors


def test_an_exclusion_needs_a_reason_and_both_scores_are_given(run):
    key = sample(population(), 1, 1)[0].key
    with pytest.raises(ValueError, match="gives no reason"):
        run(sparing(2), exclusions=f"{key}\n")
    _, result = run(sparing(2), exclusions=f"# A comment\n{key}\n  Nothing\n  reads it.\n")
    assert (result["excluded"], result["score"], result["score_with_none_excluded"]) == (1, 94.7, 90)
    assert result["mutants"][0]["reason"] == "Nothing reads it."


def test_a_kill_refutes_an_exclusion(run):
    run(sparing(0))
    _, result = run(None, exclusions=f"{sample(population(), 1, 1)[0].key}\n  Untrue.\n")
    assert (result["killed"], result["excluded"]) == (20, 0)


def test_a_campaign_resumes_unless_the_code_has_changed(run, tmp_path):
    def interrupted(mutant):
        if mutant not in sample(population(), 1, 8):
            raise KeyboardInterrupt
        return Verdict("before")

    with pytest.raises(KeyboardInterrupt):
        run(interrupted)
    journal = tmp_path / "result.journal"
    kept = journal.read_text().count("\n")
    journal.write_text(journal.read_text() + '["a torn li')
    killers = [row["killer"] for row in run(lambda _: Verdict("after"))[1]["mutants"]]
    assert (killers.count("before"), killers.count("after")) == (kept, 20 - kept)
    assert run(None)[1]["killed"] == 20
    assert run(sparing(20), basis="another")[1]["killed"] == 0


def test_pinned_mutants_may_go_until_half_have(run, tmp_path):
    pinned.write(tmp_path / "pins.json", run(sparing(3))[1], 4, lambda test: True)
    _, killers = pinned.read(tmp_path / "pins.json")
    dead = sample(population(), 1, 7)[3:]
    assert list(killers) == [mutant.key for mutant in dead]
    assert pinned.still_there(killers, dead[2:]) == dead[2:]
    with pytest.raises(SystemExit, match="Too few"):
        pinned.still_there(killers, dead[3:])
