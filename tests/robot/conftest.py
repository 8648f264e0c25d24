import pytest

from tests.robot.rig import new_rig


@pytest.fixture
def make(tmp_path):
    rigs = []

    def make(name, **settings):
        rigs.append(new_rig(tmp_path, name, **settings))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.kill()


@pytest.fixture
def drone(make):
    return make("drone")


@pytest.fixture
def rover(make):
    return make("rover")
