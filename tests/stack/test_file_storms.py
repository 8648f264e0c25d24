"""Files crowd each other out on bad links, and all arrive afterwards with no restart to end a stall.

`make file-storms` runs more seeds.
"""

import os
from collections import defaultdict
from random import Random

import pytest

from tests.stack.file_rules import FileRules
from tests.stack.fleet import Fleet
from tests.stack.station import Station
from tests.stack.storm import FAULTS, Storm
from tests.stack.test_wire_rules import sending
from tines.robot.settings import RobotSettings
from tines_reference import file_wire
from tines_reference.blocks import BLOCK, MAX_BLOCKS, MAX_SIZE

FIRST, LAST = map(int, os.environ.get("TINES_FILE_SEEDS", "1-1").split("-"))
NAMES = "base", "drone", "mule", "rover"
CROWDING = {"send_file": 12, "meet": 8, "part": 1, "cancel": 1, "fill_disk": 1, "ignore_mail": 1}
MISHAPS = {name: FAULTS[name] for name in ("kill", "cut_power", "cut_power_at_a_flush", "wipe", "restore")}


pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", range(FIRST, LAST + 1))]


def read_from_now_on(fleet):
    for station in fleet:
        station.reads_mail = True
        station.fuse.clear()
        station.start()
        station.read_mail()


def test_files_that_contend_for_room_all_arrive(seed):
    rules, random = FileRules(), Random(seed)
    settings = {
        name: RobotSettings(
            max_file_disk=random.choice([250_000, 400_000, 1_000_000]),
            forwarding=random.choice(["spread", "spread", "custody", "epidemic"]),
            carry=random.random() < 0.9,
        )
        for name in NAMES
    }
    with Fleet(*NAMES, seed=seed, settings=settings, watchers=[rules]) as fleet:
        Storm(fleet, CROWDING | MISHAPS if seed % 2 else CROWDING).blow(90_000)
        read_from_now_on(fleet)
        fleet.heal()
        fleet.run(30_000)
        rules.check_parts_have_gone(fleet)
        assert rules.census["dropped"] and fleet.file_promises.files_read


def garbled(random, frame, seen):
    """With one field changed, perhaps to what an earlier frame had there. Most are still well formed."""
    name = random.choice(frame._fields)
    value = getattr(frame, name)
    seen[name].append(value)
    if name in ("flags", "standing", "wait"):
        others = [0, 1, 2, 3, 5]
    elif isinstance(value, int):
        others = [0, 1, value + 1, BLOCK - 1, MAX_BLOCKS, MAX_SIZE]
    elif name == "runs":
        others = [[(0, MAX_BLOCKS)], [(MAX_BLOCKS - 1, 1)], [(1, 1)], [(2, 600)]]
    else:
        others = [random.randbytes(len(value)), value[:1] if name == "data" else value]
    frame = frame._replace(**{name: random.choice([*others, random.choice(seen[name])])})
    return frame._replace(data=frame.data[:400]) if len(file_wire.encode(bytes(16), frame)) > 500 else frame


def test_a_member_that_garbles_the_frames_of_files_breaks_no_promise(seed):
    random, seen, is_garbling = Random(seed), defaultdict(list), True

    def garble(_, frame):
        return garbled(random, frame, seen) if is_garbling and random.random() < 0.15 else frame

    def make(fleet, machine, *rest):
        kind = sending(file_wire.Frame, garble) if machine.invite.name == "mule" else Station
        return kind(fleet, machine, *rest)

    with Fleet(*NAMES, seed=seed, settings=RobotSettings(max_file_disk=1_000_000), station=make) as fleet:
        fleet.connect()
        Storm(fleet, CROWDING).blow(30_000)
        assert seen
        is_garbling = False
        fleet["mule"].stop()
        read_from_now_on(fleet)
        fleet.heal()
