from random import Random

import pytest

from tests.traces import reference_driver
from tests.traces.driver import line, octets, read, replay
from tests.traces.reports import impl_vectors
from tests.traces.reports.driver import FOLDER, run_vector
from tines.robot.reports import wire
from tines_reference import doubt, reports

VECTORS = sorted(FOLDER.glob("*.vectors"))


def frames():
    """Each with whether it is well formed."""
    steps = [step for path in VECTORS for step in read(path) if step[1].startswith("decode")]
    return [(octets(command.split(" ")[1]), output != ["malformed"]) for _, command, output in steps]


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.name)
def test_reference_replays_vectors(path):
    replay(path, run_vector)


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.name)
@pytest.mark.oracle("reference")
def test_impl_replays_vectors(path):
    replay(path, impl_vectors.run_vector)


def test_the_frames_are_malformed_to_a_node_without_the_features():
    assert {reference_driver.run_vector(line("decode", data))[0] for data, _ in frames()} == {"malformed"}


def compare_changed_frames(count):
    random, seeds = Random(0), [data for data, is_read in frames() if is_read and len(data) < 200]
    for _ in range(count):
        data = random.choice(seeds)
        place = random.randrange(18, len(data))
        patch = random.choices(b"\0\1\2\3\4\x12\x13\x20\x21\x7f\x80\xff", k=random.randrange(3))
        command = line("decode", data[:place] + bytes(patch) + data[place + random.randrange(3) :])
        assert impl_vectors.run_vector(command) == run_vector(command), command


@pytest.mark.oracle("reference")
def test_both_read_a_changed_frame_alike():
    compare_changed_frames(1000)


def test_the_comparison_catches_a_limit_that_is_too_low(monkeypatch):
    monkeypatch.setattr(wire, "MOST_DISPUTED", 2)
    with pytest.raises(AssertionError):
        compare_changed_frames(1000)


PLANTED = {
    "an age has no limit": ("words", reports, "MAX_AGE", 2**64),
    "a doubt has a second flag": ("doubts", doubt, "UNTIMED", 3),
    "any signature will do": ("keeping", reports, "verifies", lambda *_: True),
    "the last report wins": ("keeping", reports, "highest", lambda heard: heard[-1:]),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_the_vectors_catch(bug, monkeypatch):
    name, *patch = PLANTED[bug]
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match=f"{name}.vectors"):
        replay(FOLDER / f"{name}.vectors", run_vector)
