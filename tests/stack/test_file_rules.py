"""The checks on files notice a planted bug. test_storms.py holds robots to them."""

from random import Random

import pytest

from tests.stack.file_rules import FileRules
from tests.stack.fleet import Fleet
from tests.stack.privacy import Privacy
from tests.stack.station import Station
from tests.stack.taps import TappedDisk
from tests.stack.test_wire_rules import sending
from tines.core.dock import Line
from tines.core.files.wire import in_frames
from tines.core.spread.manifests import Manifests
from tines.robot.files import fetching, upload, views
from tines.robot.files.door import Files
from tines.robot.files.fates import Fates
from tines.robot.settings import RobotSettings
from tines_reference import wire
from tines_reference.file_wire import FILES, Holds, Lacks, Manifest, Piece, Progress, Standing, Want, Waybill
from tines_reference.sync_features import notice, read_notice
from tines_reference.sync_wire import Time
from tines_reference.wire import Ack

DATA = Random(0).randbytes(20_000)
pytestmark = pytest.mark.slow


def delivery(station=Station, faulty="base mule rover", watchers=(), carry=True):
    """A file goes by a mule. The receipt comes back that way, and finds a part of it at the drone."""

    def make(fleet, machine, *rest):
        return (station if machine.invite.name in faulty else Station)(fleet, machine, *rest)

    def meet(*names, until=None):
        fleet.connect(*names)
        fleet.run_until(until, 10_000, every_ms=1) if until else fleet.run(3_000)
        fleet.part(*names)
        for name in names:
            fleet[name].stop()
            fleet[name].start()

    rules, settings = (
        FileRules(),
        {"base": RobotSettings(max_file_disk=50_000), "drone": RobotSettings(carry=carry)},
    )
    names = "base", "mule", "drone", "rover"
    with Fleet(*names, settings=settings, station=make, watchers=[rules, *watchers]) as fleet:
        base = fleet["base"]
        base.send_file("rover", "private/map", DATA, "the north field.bin")
        meet("base", "drone", until=fleet["drone"].machine.disk.names if carry else None)
        meet("base", "mule")
        base.call("cancel", id=base.send_file("rover", "other", DATA[::-1]))  # It takes the first one's room.
        for pair in ("mule", "rover"), ("mule", "drone"), ("mule", "base"):
            meet(*pair)
        rules.check_parts_have_gone(fleet)
        assert fleet.file_promises.files_read
    return rules.census


def saying(truth, lie):
    return sending(Progress, lambda _, it: it._replace(standing=lie) if it.standing == truth else it)


def changing(kind, **fields):
    return sending(kind, lambda _, frame: frame._replace(**fields))


def unannounced(_, frame):
    if isinstance(frame, Time):
        return Want(bytes(16), [(0, 1)])
    return notice(it.asks, it.features & ~(2**FILES)) if (it := read_notice(frame)) else frame


def eager(_, frame):
    if isinstance(frame, Progress):
        return frame._replace(standing=Standing.TAKING)
    return notice(it.asks, it.features) if (it := read_notice(frame)) else frame


def aged(_, piece):
    mail = wire.decode_observation(piece.data)._replace(age_ms=60_000)
    return piece._replace(length=len(data := mail.head() + mail.rest()), data=data)


class NeverSyncs(TappedDisk):
    def sync(self, name):
        pass


UNSYNCED = type("Faulty", (Station,), {"disk_type": NeverSyncs})
WRONG_FRAMES = [
    ("used feature 5 before", sending(Ack | Time, unannounced), "base drone"),
    ("before its manifest was flushed", changing(Waybill, id=bytes(16))),
    ("though it does not carry", sending(Ack | Progress, eager), "drone", (), False),
    ("misdescribed a file", changing(Waybill, size=1)),
    ("a Waybill that it was not sent", changing(Progress, id=bytes(16))),
    ("did not raise its `serial`", changing(Progress, serial=1)),
    ("before it had flushed every block", saying(Standing.TAKING, Standing.WHOLE), "mule"),
    ("before it had arrived", saying(Standing.TAKING, Standing.WHOLE), "rover"),
    ("sent a manifest unasked", sending(Waybill, lambda _, it: Manifest(it.id, 1, 0, b"x"))),
    ("changed a manifest", sending(Manifest, lambda _, it: it._replace(data=it.data[:-8] + bytes(8)))),
    ("overstated a file's age", sending(Manifest, aged)),
    ("not taking them", sending(Waybill, lambda _, it: Holds(it.file, 0, [(0, 1)]))),
    ("listed blocks that it lacks", changing(Holds, runs=[(0, 5)])),
    ("blocks that were not listed", changing(Want, runs=[(0, 5)])),
    ("lacks what it was not asked for", sending(Holds, lambda _, it: Lacks(it.file, it.runs))),
    ("block that it was not asked for", sending(Holds, lambda _, it: Piece(it.file, 0, 0, b"x"))),
    ("sent a false piece", sending(Piece, lambda _, it: it._replace(data=it.data[::-1]))),
    ("stored a manifest, and not flushed", UNSYNCED, "base"),
    ("before it had flushed every block", UNSYNCED, "mule"),
    ("stored a manifest, and not flushed", UNSYNCED, "rover"),
]


def unshed(fates, parcels):
    for parcel in parcels:
        fates._remove(parcel)


def done_with_all(fates, parcel, honest=Fates._is_spent):
    return honest(fates, parcel) or bool(parcel.settled_with)


WRONG_CODE = {
    "had not said `whole`": [(Files, "is_whole_at", lambda *_: True)],
    "asked for a block twice": [(fetching, "in_frames", lambda *them: [*in_frames(*them)] * 2)],
    "on its disk as open mail": [(Fates, "drop", unshed), (Fates, "_is_spent", done_with_all)],
    "blocks that nobody needs": [(Manifests, "is_covered", lambda *_: False)],
    "reads back changed": [(views, "crypt", lambda key, offset, data: data)],
    "in a frame in the clear": [
        (module, "crypt", lambda key, offset, data: data) for module in (upload, views)
    ],
}


def test_the_scene_is_sound_with_no_bug():
    census = delivery(sending(Piece, lambda _, piece: piece), watchers=[Privacy()])
    kinds = "Waybill", "Manifest", "Holds", "Want", "Piece", "whole", "as mail", "dropped"
    assert [kind for kind in kinds if not census[kind]] == []


@pytest.mark.parametrize("bug", WRONG_FRAMES, ids=lambda bug: bug[0])
def test_a_wrong_frame_or_disk_is_caught(bug):
    complaint, *how = bug
    with pytest.raises(AssertionError, match=complaint):
        delivery(*how)


@pytest.mark.parametrize("complaint", WRONG_CODE)
def test_wrong_code_is_caught(complaint, monkeypatch):
    for patch in WRONG_CODE[complaint]:
        monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match=complaint):
        delivery(watchers=[Privacy()])


def test_an_offer_to_one_that_does_not_carry_is_caught(monkeypatch):
    delivery(carry=False)
    monkeypatch.setattr(Line, "peer_carries", True)
    with pytest.raises(AssertionError, match="to one that does not carry"):
        delivery(carry=False)
