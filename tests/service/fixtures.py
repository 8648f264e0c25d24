"""A fleet of three that have joined and are not yet running."""

import pytest

from tests.service.harness import Fleet


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path, "drone", "mule", "rover") as fleet:
        yield fleet


@pytest.fixture
def drone(fleet):
    return fleet["drone"]


@pytest.fixture
def mule(fleet):
    return fleet["mule"]


@pytest.fixture
def rover(fleet):
    return fleet["rover"]
