"""What a sender hears, through both clients and on real processes."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.expect import refused
from tests.service.harness import wait_for
from tines.client import AsyncClient, Outcome, TinesError


def test_the_form_of_the_recipients_decides_what_send_returns(drone):
    drone.configure(max_mail=4)
    client = drone.client
    one = client.send("rover", "task", "x")
    assert client.outcome(one[:8]).id == one
    assert list(client.send(["Rover"], "task", "x")) == ["rover"]
    with refused("invalid", "one name in each"):
        client.send_many([("rover", "task", "x"), ("rover,mule", "task", "x")])
    (urgent,) = client.send_many([("rover", "task", "x")], urgent=True)
    partly = client.send("*", "stop", "now")
    assert isinstance(partly["rover"], TinesError) and partly["rover"].code == "full"
    assert [(one.id, one.urgent) for one in client.sent()][:2] == [(partly["mule"], False), (urgent, True)]
    outcome = client.outcome(one)
    assert Outcome.from_json(outcome.to_json()) == outcome
    with refused("not_found"):
        client.wait("f" * 32)


def test_the_asyncio_client_misses_no_outcome_after_it_asks_for_them(drone):
    async def main():
        async with AsyncClient(drone.home) as client:
            changes = client.outcomes(timeout=30)
            early = await client.send("rover", "task", "x")
            await client.cancel(early)
            assert (await anext(changes)).outcome == "cancelled"
            brief = await client.send("rover", "task", "x", lifetime="100ms", urgent=True)
            assert (await client.wait(brief)).outcome == "expired"
            (late,) = await client.send_many([("mule", "task", "x")], replace=True)
            assert (await client.wait(late, timeout=0.05)).outcome == "pending"
            assert [one.id async for one in client.sent(to="rover")] == [brief, early]

    drone.start()
    asyncio.run(main())


@pytest.mark.slow
def test_an_outcome_comes_back_by_a_mule_though_each_party_is_killed(drone, mule, rover):
    def meet(robot):
        mule.kill()
        mule.start(robot.start())

    mule.start(drone.start())
    changes = drone.client.outcomes(timeout=60)
    task, unwanted = drone.client.send_many([("rover", "task", "inspect"), ("rover", "other", "x")])
    with ThreadPoolExecutor() as pool:
        waited = pool.submit(drone.client.wait, task, "done", timeout=90)
        wait_for(lambda: {task, unwanted} <= mule.states().keys())
        assert drone.client.cancel(unwanted).cancel == "chasing"
        wait_for(lambda: mule.states().get(unwanted, "closed") == "closed")
        mule.client.put("flush", "")  # A cancel that a carrier has only heard may wait for a flush.
        drone.kill()

        meet(rover)
        assert wait_for(rover.inbox) == ["inspect"]
        mule.kill()
        rover.client.done(task)
        rover.kill()
        meet(rover)
        wait_for(mule.in_contact)
        wait_for(mule.is_asleep)  # Just after a request it may not have gone back to sleep.
        mule.client.put("flush", "")
        rover.kill()
        assert not waited.done() and drone.client.outcome(task).outcome == "pending"

        meet(drone)
        assert waited.result().outcome == "done"
    assert drone.client.wait(unwanted, "cancel").cancel == "in_time"
    assert next(one for one in changes if one.outcome == "done").id == task
    drone.kill()
    assert [one.outcome for one in drone.client.sent()] == ["cancelled", "done"]


@pytest.mark.slow
def test_a_robot_that_does_not_carry_is_handed_only_its_own_mail(drone, mule):
    drone.start(mule.start(args=["--no-carry"]))
    far, near = drone.client.send(["rover", "mule"], "task", "x").values()
    assert drone.client.wait(near).arrived
    wait_for(drone.is_asleep)
    assert drone.states()[far] == "carried" and list(mule.states()) == [near]
    assert "takes no mail for other robots" in mule.cli("status").stdout

    mule.stop()
    mule.start()
    wait_for(lambda: far in mule.states())
