"""Links that differ by direction, lose half of all packets, or have next to no queue."""

from dataclasses import replace

import pytest

from tests.stack.network import Path
from tests.stack.test_bad_links import has_handed_over, pair
from tests.stack.transfer import Job

FAST = Path(rate=125_000, delay_ms=20)
HALF_LOST = replace(FAST, loss=0.5)
SHALLOW = replace(FAST, queue=1500)
WAYS = {
    "slow back": (FAST, Path(rate=300, delay_ms=20, queue=20_000), 30_000),
    "lossy back": (FAST, replace(FAST, loss=0.4), 2300),
    "narrow out": (replace(FAST, mtu=576), FAST, 3000),
    "half lost": (HALF_LOST, HALF_LOST, 20_000),
    "shallow": (SHALLOW, SHALLOW, 4000),
}


@pytest.mark.parametrize("ways", WAYS)
def test_mail_is_handed_over_in_one_contact(ways):
    with pair() as fleet:
        rover, _ = fleet
        Job("mail", 500, 150).load(rover, "base")
        fleet.line("rover", "base").path, fleet.line("base", "rover").path, within_ms = WAYS[ways]
        fleet.run_until(has_handed_over(rover), within_ms)
        assert sum("met" in line for line in rover.machine.journal.lines) == 1


@pytest.mark.parametrize("ways", WAYS)
def test_it_is_not_without_measurement(ways, plain):
    with pytest.raises(AssertionError, match="did not happen"):
        test_mail_is_handed_over_in_one_contact(ways)
