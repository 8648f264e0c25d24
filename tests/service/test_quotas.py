"""A robot that fills up refuses, loses nothing, and recovers unaided."""

import os

import pytest

from tests.service.expect import refused
from tests.service.harness import wait_for
from tines.client import TinesError
from tines.service.config import JOURNAL_BYTES


def test_facts_never_push_out_mail_and_the_oldest_go(drone, rover):
    for robot in (drone, rover):
        robot.configure(max_facts=50, max_mail=2)
    rover.start(drone.start())
    drone.client.send("rover", "task", "kept")
    carried = drone.client.send("mule", "task", "kept")
    drone.client.put_many((f"n/{n % 10}", str(n)) for n in range(1000))
    assert drone.values("n/") == {f"n/{n % 10}": str(n) for n in range(990, 1000)}
    wait_for(lambda: all(50 <= robot.used("facts") <= 55 for robot in (drone, rover)))
    wait_for(lambda: rover.inbox() == ["kept"] and rover.states().get(carried) == "carried")


def test_a_busy_topic_does_not_push_out_a_quiet_one(drone):
    drone.start(args=["--max-facts", "300"]).client.put("door", "open")
    drone.client.put_many(("pose", str(n)) for n in range(2000))
    assert drone.values() == {"door": "open", "pose": "1999"}


def test_put_keeps_to_the_quota_of_the_last_run_while_the_service_is_down(drone):
    drone.start(args=["--max-facts", "10"]).stop()
    drone.client.put_many(("n", str(n)) for n in range(3200))
    facts = drone.client.status()["quotas"]["facts"]
    assert facts["limit"] == 10 and facts["used"] < 200 and drone.values() == {"n": "3199"}
    with refused("full", "tines delete"):
        drone.client.put_many((f"n/{n}", "x") for n in range(10))
    assert "of history, for room" in drone.cli("status").stdout


def test_a_full_sender_refuses_until_mail_expires(drone):
    drone.start(args=["--max-mail", "2"])
    kept = drone.client.send("rover", "task", "kept")
    _, refusal = drone.client.send_many([("rover", "task", "brief")] * 2, lifetime="1s")
    assert refusal.code == "full" and "quota of 2 messages, so this one was not sent" in str(refusal)
    (later,) = wait_for(
        lambda: [id for id in drone.client.send_many([("rover", "a", "b")]) if isinstance(id, str)]
    )
    assert drone.states() == {kept: "carried", later: "carried"}
    with refused("full"):
        drone.client.send("rover", "task", "x")


def test_a_full_recipient_does_not_ack_and_takes_the_rest_when_it_has_room(drone, rover):
    sent = drone.client.send_many(("rover", "task", str(n)) for n in range(5))
    rover.start(drone.start(), args=["--max-mail", "3"])
    wait_for(lambda: rover.drops().get("refused"))
    wait_for(lambda: sorted(drone.states().values()) == ["carried"] * 2 + ["closed"] * 3)
    assert "it may be full" in drone.cli("status").stdout
    first = rover.client.inbox()
    rover.client.done(*first)
    wait_for(lambda: len(rover.inbox()) == 2, 60)
    assert {mail.id for mail in first + rover.client.inbox()} == set(sent)


@pytest.mark.slow
def test_two_robots_that_are_full_of_mail_for_each_other_deliver_it(drone, rover):
    for robot, other in ((drone, rover), (rover, drone)):
        robot.configure(max_mail=3, max_mail_records=10)
        robot.client.send_many([(other.name, "task", "x")] * 3)
        with refused("full"):
            robot.client.send(other.name, "task", "x")
    rover.start(drone.start())
    for robot in (drone, rover):
        robot.client.done(next(robot.client.mail(timeout=30)))
    wait_for(lambda: len(drone.inbox()) == len(rover.inbox()) == 2, 60)


def test_copies_that_another_has_custody_of_make_way_for_new_mail(drone, mule):
    mule.start(drone.start(args=["--max-mail", "2"]))
    sent = []
    for n in range(5):
        sent.append(drone.client.send("rover", "task", str(n)))
        wait_for(lambda: drone.states()[sent[-1]] == "released")
    assert mule.states() == dict.fromkeys(sent, "carried")
    given_up = [mail for mail in map(drone.client.message, sent) if mail["state"] == "closed"]
    assert len(given_up) == 3 and drone.used("mail") == 2
    assert all("room was needed" in mail["why"] and mail["outcome"] == "pending" for mail in given_up)


@pytest.mark.system
def test_the_store_stays_within_max_disk_with_every_quota_full_of_the_largest(drone, rover):
    drone.configure(max_disk="45 MB", max_mail=2000, max_mail_records=12_000)
    rover.start(drone.start())
    limit = drone.client.status()["quotas"]["facts"]["limit"]
    assert 1000 < limit < 10_000

    def largest():
        return os.urandom(32).hex(), os.urandom(1024)

    for _ in range(10):  # Each is a long message, and so takes two places.
        drone.client.send_many(("rover", *largest()) for _ in range(500))
        wait_for(lambda: drone.used("mail") == 0, 60)
    rover.kill()
    fit = drone.client.status()["quotas"]["mail"]["limit"] // 2
    results = drone.client.send_many(("rover", *largest()) for _ in range(fit + 1))
    assert fit > 900 and [isinstance(result, TinesError) for result in results] == [False] * fit + [True]
    drone.kill()  # Commands trim later than the service does, so they fill the store furthest.
    topics = [largest()[0] for _ in range(limit)]  # Each then has a floor as well.
    drone.client.put_many((topics[n % limit], largest()[1]) for n in range(3 * (limit + 4096)))
    # With the store closed there is no journal, which could at worst be as large again.
    assert 10_000_000 < drone.used("disk") < (45_000_000 - JOURNAL_BYTES) / 2 + 500_000
