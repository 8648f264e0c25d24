"""The simulator and real `tines run` processes play one scenario, and must agree after each meeting."""

import time
from collections import Counter
from contextlib import suppress

import pytest

from tests.service.harness import Fleet, wait_for
from tines.client import TinesError
from tines.sim import Encounter, Fact, Message, Settings, Simulation, Trace, Workload

NAMES = ("drone", "mule", "rover", "scout")
DRONE, MULE, ROVER, SCOUT = range(4)
MAX_MAIL, FACTS = 3, 150
# Each act is the mail that is sent, as sender and recipient, and then the two robots that meet.
ACTS = [
    # Both are full, so nothing moves but through the inbox reserve.
    ([(ROVER, SCOUT), (SCOUT, ROVER)] * 3, (ROVER, SCOUT)),
    # The drone's fourth is refused. The mule takes custody of two of the rest, and a spare of the third.
    ([(DRONE, ROVER)] * 4 + [(MULE, DRONE)], (DRONE, MULE)),
    # A released copy makes way for this one, and the scout too gets custody of two, and a spare.
    ([(DRONE, ROVER)], (DRONE, SCOUT)),
    ([], (MULE, ROVER)),
]
ACT_MS = 600_000


def simulated():
    starts = [ACT_MS * act for act in range(len(ACTS))]
    meetings, messages = [], []
    for start, (mail, pair) in zip(starts, ACTS, strict=True):
        messages += [Message(start, *ends) for ends in mail]
        meetings.append(Encounter(start + ACT_MS // 2, start + ACT_MS - 1000, *(NAMES[n] for n in pair)))
    workload = Workload(tuple(messages), (Fact(0, ROVER),) * FACTS)
    simulation = Simulation(Trace.of(meetings), workload, Settings(max_mail=MAX_MAIL))
    states = []
    for start in starts:
        simulation.run_until(start + ACT_MS - 1)
        stores = [(robot.node.store, robot.now) for robot in simulation.robots]
        states.append(
            [
                (store.fact_count(), Counter(record.state.name.lower() for record in store.mail_records(now)))
                for store, now in stores
            ]
        )
    fates = [(verdict.journey.sent, verdict.arrived is not None) for verdict in simulation.finish().verdicts]
    return states, fates


@pytest.mark.slow
def test_the_simulator_and_the_service_agree(tmp_path):
    states, fates = simulated()
    assert states[-1] == [
        (FACTS, {"released": 3, "closed": 2}),
        (FACTS, {"closed": 4}),
        (FACTS, {"closed": 9}),
        (FACTS, {"carried": 2, "spare": 1, "closed": 6}),
    ]

    def state():
        for robot in fleet:
            for mail in robot.client.inbox():
                read.append(mail.id)
                robot.client.done(mail)
        return [(robot.used("facts"), Counter(robot.states().values())) for robot in fleet]

    with Fleet(tmp_path, *NAMES) as fleet:
        sent, read = [], []
        for robot in fleet:
            robot.configure(max_mail=MAX_MAIL)
        fleet["rover"].client.put_many([("soil", str(n)) for n in range(FACTS)])
        for (mail, pair), expected in zip(ACTS, states, strict=True):
            for sender, recipient in mail:
                sent += fleet[NAMES[sender]].client.send_many([(NAMES[recipient], "mail", "x")])
            one, other = (fleet[NAMES[n]] for n in pair)
            one.start(other.start())
            with suppress(AssertionError):  # The one below shows the difference.
                wait_for(lambda expected=expected: state() == expected, 60)
            time.sleep(1)  # It must come to rest there, and not only pass through.
            assert state() == expected
            one.stop()
            other.stop()
    assert [(not isinstance(id, TinesError), read.count(id) == 1) for id in sent] == fates
