"""The reference's rules of spread judge each frame of whole robots that have more mail than room."""

from collections import Counter

import pytest

from tests.stack.fleet import Fleet
from tests.stack.mail_rules import MailRules
from tests.stack.meetings import FailingStation
from tests.stack.storm import DAY, FAULTS, RECALLS, Storm
from tines.core.features import Feature
from tines.robot.settings import RobotSettings

SETTINGS = {
    "drone": RobotSettings(max_mail=4, max_mail_records=12),
    "mule": RobotSettings(max_mail=24, max_mail_records=60),
    "post": RobotSettings(carry=False, max_mail=8),
}
WEIGHTS = FAULTS | RECALLS | {"send": 6, "send_a_backlog": 2, "fail_a_flush": 1, "wipe": 0.2, "restore": 0}


class Crowding(Storm):
    def send_a_backlog(self, one, other):
        for _ in range(self.random.choice([6, 20])):
            self._send(one, other.name, "private/bulk", self.random.choice([20_000, DAY]))

    def fail_a_flush(self, one, _):
        if one.store:
            one.store.failures = 1


class Lacking(MailRules):
    """One robot is without the feature in each of its lives, as a 1.0 carrier is."""

    def started(self, who):
        if who.name == "old":
            who.robot.node._context.features -= {Feature.SPREAD}


@pytest.mark.slow
@pytest.mark.oracle("reference")
def test_each_frame_is_one_that_the_reference_allows(tie_seeds):
    census = Counter()
    for seed in tie_seeds:
        rules, names = Lacking(), ["base", *SETTINGS, "old" if seed % 2 else "rover"]
        with Fleet(*names, seed=seed, settings=SETTINGS, watchers=[rules], station=FailingStation) as fleet:
            fleet.connect()
            Crowding(fleet, WEIGHTS).blow(60_000, mean_gap_ms=600)
        census += rules.census
    assert census.keys() >= {"ack", "send", "spare", "later", "no", "Room", "released", "receipts"}
