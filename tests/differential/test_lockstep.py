"""With tags 0 to 3, the implementation gives the reference's frames, events and stores, on both stores."""

from functools import partial

import pytest

from tests.differential.lockstep import Lockstep
from tests.differential.machine import run_lockstep
from tests.differential.watch import WatchedFleet
from tests.differential.weather import wander
from tests.traces.impl_driver import STORES, ImplDriver
from tests.traces.reference_driver import ReferenceDriver
from tests.traces.script import LIMITS, QUOTAS


@pytest.mark.parametrize(
    "size", ["tiny", *(pytest.param(size, marks=pytest.mark.slow) for size in ("real", "odd"))]
)
@pytest.mark.oracle("reference")
def test_impl_keeps_step_with_the_reference(size):
    run_lockstep([partial(ImplDriver, store) for store in STORES], size, examples=14)


@pytest.mark.planted("reference")
def test_a_node_that_forwards_in_the_other_mode_is_caught():
    class Stubborn(ReferenceDriver):
        def do_boot(self, *words):
            super().do_boot(*words[:-1], "epidemic")

    drivers = [Lockstep(ReferenceDriver(), Stubborn()) for _ in range(4)]
    with pytest.raises(AssertionError, match="driver 1"):
        wander(WatchedFleet(drivers, LIMITS["tiny"], QUOTAS["tiny"], ["custody"] * 4, honest=False), 0, 500)
