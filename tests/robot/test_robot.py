"""What a driver may rely on: bounded steps, deadlines, and links that are opened again when they must be."""

import os
import shutil
from dataclasses import replace

import pytest

from tests.robot.rig import HOUR, meet, run, settle
from tests.service.expect import refused
from tines import Received, Stored
from tines.client import TinesError
from tines.robot.handovers import Handovers
from tines.robot.members import Members


def rekeyed(invite):
    return replace(invite, fleet=replace(invite.fleet, key=bytes(32), generation=2))


def test_mail_and_facts_cross_and_the_step_says_so(drone, rover):
    made = {drone.start().put("door", "open"), drone.send("rover", "task")}
    drone.wire.plug(rover.start().wire)
    events = []
    for _ in range(10):
        drone.robot.step()
        events += rover.robot.step()
    assert {event.id.hex() for event in events if isinstance(event, Stored)} == made
    assert rover.values() == {"door": "open", "task": "task"} and rover.inbox() == ["task"]


def test_a_step_ends_under_a_frozen_clock_however_much_there_is_to_do(rover):
    rover.start().wire.poll = lambda: Received("stranger", b"junk")
    rover.robot.step()
    assert rover.robot.next_deadline() <= rover.now()


def test_an_idle_robot_has_only_routine_deadlines(drone, rover):
    meet(drone.start(), rover.start())
    assert rover.robot.next_deadline(routine=False) is not None
    drone.kill()
    run(HOUR, rover)
    assert rover.robot.next_deadline(routine=False) is None
    assert 0 < rover.robot.next_deadline() - rover.now() <= 30_000


def test_a_robot_that_slept_trims_before_it_offers(make, rover):
    drone = make("drone", keep_per_topic=100)
    for n in range(150):
        (drone if n else drone.start()).put("soil", str(n))
    drone.skip(HOUR)
    meet(drone, rover.start())
    assert rover.ask("status")["quotas"]["facts"]["used"] == 100


def test_a_new_key_opens_the_links_again(rover):
    old = rover.start().wire
    rover.ask("reload")
    assert rover.wire is old and not old.closed
    rover.invite = rekeyed(rover.invite)
    rover.ask("reload")
    assert old.closed and rover.wire.key == bytes(32) and rover.ask("status")["key_generation"] == 2


def test_links_that_will_not_open_again_end_the_robot(rover):
    def open_once(key, gate):
        if rover.wire:
            raise TinesError("link", "the port is taken")
        return open_links(key, gate)

    open_links, rover.open_links = rover.open_links, open_once
    rover.start().invite = rekeyed(rover.invite)
    with refused("link"):
        rover.ask("reload")
    with pytest.raises(TinesError, match="the port is taken"):
        settle(rover)


def test_a_robot_put_back_from_a_disk_image_begins_a_new_epoch(drone, rover, tmp_path):
    drone.put("door", "first")
    image, stamp = shutil.copy(drone.path, tmp_path / "image"), drone.copy_stamp()
    drone.start().put("door", "second")
    meet(drone, rover.start())
    drone.stop()
    shutil.copy(image, drone.path)
    drone.copy_stamp = lambda: stamp
    first = drone.start().wire
    meet(drone, rover)
    assert first.closed and not drone.wire.closed
    drone.put("door", "restored")
    meet(drone, rover)
    assert rover.values() == {"door": "restored"}


def test_no_member_can_be_made_up_without_the_present_key(drone):
    node, invite = drone.start().robot.node, drone.invite
    for index, (key, name) in enumerate([(bytes(32), "ghost"), (invite.fleet.key, "scout")]):
        other = replace(invite, fleet=replace(invite.fleet, key=key, added=(name,)))
        ((topic, payload),) = Members(other, drone.store, drone).unlisted_names(None)
        node.observe(topic + b"%d" % index, payload, drone.now())
    node.observe(topic + b"2", payload.replace(b"scout", b"spook"), drone.now())
    assert drone.ask("status")["members"] == ["drone", "mule", "rover", "scout"]
    assert drone.values() == {}


def test_member_records_that_do_not_fit_the_quota_leave_the_robot_at_rest(make):
    drone = make("drone", max_facts=1)
    boards = tuple(f"probe{n}" for n in range(70))
    drone.invite = replace(drone.invite, fleet=replace(drone.invite.fleet, added=boards))
    assert drone.start().ask("status")["quotas"]["facts"]["used"] == 3


@pytest.mark.parametrize("size", [0, 200, 1000, 1024])
def test_pages_of_beliefs_hold_each_topic_once_whatever_the_size_of_the_values(drone, size):
    topics = [f"t/{n:03}" for n in range(600)]
    drone.start().robot.answer([{"op": "put", "topic": topic, "value": "x" * size} for topic in topics])
    pages = [drone.ask("get")]
    while pages[-1]["after"]:
        pages.append(drone.ask("get", after=pages[-1]["after"]))
    assert [fact["topic"] for page in pages for fact in page["items"]] == topics


def test_notes_of_handovers_go_with_their_mail(drone):
    live = bytes.fromhex(drone.start().send("rover", "task"))
    handovers = Handovers(drone.store)
    handovers.note_carrier(live, b"m" * 16)
    for _ in range(2_000):
        handovers.note_carrier(os.urandom(16), bytes(16))
    assert len(drone.store.note_keys("took/")) < 20
    assert handovers.taker(drone.store.mail_record(live, 0)) == b"m" * 16
