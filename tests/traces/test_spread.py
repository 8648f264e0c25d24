import pytest

from tests.traces import reference_driver
from tests.traces.driver import read, replay
from tests.traces.spread import impl_vectors
from tests.traces.spread.driver import FOLDER, ScenarioDriver, run_vector
from tines_reference import recipient, slips, spread_rules, sync_wire
from tines_reference.recipient import Recipient

VECTORS, SCENARIOS = sorted(FOLDER.glob("*.vectors")), FOLDER / "order.scenarios"


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.name)
def test_reference_replays_vectors(path):
    replay(path, run_vector)


@pytest.mark.parametrize(
    "path", [FOLDER / "frames.vectors", FOLDER / "slips.vectors"], ids=lambda path: path.name
)
@pytest.mark.oracle("reference")
def test_impl_replays_vectors(path):
    """What rules.vectors allows is checked in storms, and the scenarios in tests/differential."""
    replay(path, impl_vectors.run_vector)


def test_reference_replays_scenarios():
    replay(SCENARIOS, ScenarioDriver().run)


def test_the_frames_are_malformed_to_a_node_without_the_feature():
    commands = [command for _, command, _ in read(FOLDER / "frames.vectors") if command.startswith("decode")]
    outputs = {reference_driver.run_vector(it, sync_wire.fields_with_every_feature)[0] for it in commands}
    assert outputs == {"malformed"}


PLANTED = {
    "nothing waits": (SCENARIOS, Recipient, "_may_pass", lambda *_: True),
    "nothing is late": (SCENARIOS, Recipient, "_is_late", lambda *_: False),
    "nothing is replaced": (SCENARIOS, recipient, "calls_back", lambda *_: False),
    "pages have no end": (SCENARIOS, recipient, "PAGE", 2**64),
    "any signature will do": (FOLDER / "slips.vectors", slips, "is_signed_by", lambda *_: True),
    "all slips are one series": (FOLDER / "slips.vectors", slips, "series", lambda _: ()),
    "every carrier acks": (FOLDER / "rules.vectors", spread_rules, "may_ack", lambda *_: True),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_the_files_catch(bug, monkeypatch):
    path, *patch = PLANTED[bug]
    monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match=path.name):
        replay(path, ScenarioDriver().run if path is SCENARIOS else run_vector)
