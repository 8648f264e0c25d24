"""Contacts come and go all day, so one that has ended must leave nothing behind."""

import gc

import pytest

from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.stack.transfer import Job


@pytest.fixture
def garbage():
    """Names our objects that only the cycle collector would free. It may not get to them for hours."""

    def names():
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        return {type(one).__name__ for one in gc.garbage if type(one).__module__.startswith("tines.")}

    gc.collect()
    gc.disable()
    yield names
    gc.set_debug(0)
    gc.garbage.clear()
    gc.enable()


@pytest.mark.parametrize("is_measured", [True, False])
def test_a_contact_that_is_cut_in_mid_transfer_is_freed_at_once(is_measured, request):
    if not is_measured:
        request.getfixturevalue("plain")
    with Fleet("a", "b", "c") as fleet:
        garbage = request.getfixturevalue("garbage")
        for meeting in range(3):
            fleet.connect(path=Path(rate=20_000, loss=0.1))
            fleet.run(5000)
            for station in fleet:
                for number in range(30):
                    station.put(f"t/{meeting}/{number}", "v" * 200)
            Job("mail", 500, 20).load(fleet["a"], "b")
            fleet.run(200)
            fleet.part()
            fleet.run(60_000)
        assert [station.robot.node.peers() for station in fleet] == [[], [], []]
        assert garbage() == set()
