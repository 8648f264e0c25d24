"""TLC explains how whole robots pass files with the actions of Files.tla, and nothing that broken ones do."""

from contextlib import contextmanager, suppress

import pytest

from model.runner.file_catalogue import files
from tests.stack.fleet import Fleet
from tests.stack.storm import FAULTS, Storm
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.files import Recorder, WatchedStation
from tines.client import TinesError
from tines.core.files.wire import Standing
from tines.core.spread.manifests import Manifests
from tines.robot.files.answering import Answering
from tines.robot.files.door import Files
from tines.robot.files.shelf import Shelf, cost_of
from tines.robot.settings import RobotSettings

HOPS = " ".join(n + p for n in "abcd" for p in "abcd" if n != p)
SAFETY = files("", 4, HOPS, "part crash evict receipt done linger", blocks=4).config
SIZE = 17_000  # The top, an index, and two blocks of data.
MOST_FILES = 6
WEIGHTS = {"send_file": 5, "meet": 12, "part": 5, "fill_disk": 1, "ignore_mail": 1} | {
    name: FAULTS[name] / 2 for name in ("kill", "stop", "cut_power", "cut_power_at_a_flush")
}


@contextmanager
def scene(seed=0, **settings):
    with Fleet(*"abcd", seed=seed, settings=settings, station=WatchedStation) as fleet:
        fleet.watchers[:] = [recorder := Recorder()]  # Here TLC is the judge.
        yield fleet, recorder


def send(fleet):
    data = fleet["a"].machine.random.randbytes(SIZE)
    fleet["a"].send_file("d", f"map/{data[:4].hex()}", data)


class FileStorm(Storm):
    """The sender seldom meets the recipient, so that files need carriers."""

    def send_file(self, *_):
        if self.happened["send_file"] < MOST_FILES:
            with suppress(TinesError):  # Its disk may be full.
                send(self.fleet)

    def meet(self, one, other):
        if {one.name, other.name} != {"a", "d"} or self.random.random() < 0.2:
            super().meet(one, other)


def storm(seed):
    """b has room for few files. c carries them in its own way, or takes none."""
    ways = {"max_file_disk": 4 * cost_of(SIZE)}, {"forwarding": "epidemic"}, {}, {"max_file_disk": 0}
    b, c = RobotSettings(max_file_disk=2 * cost_of(SIZE)), RobotSettings(**ways[seed % 4])
    with scene(seed, b=b, c=c) as (fleet, recorder):
        FileStorm(fleet, WEIGHTS).blow(50_000, mean_gap_ms=700)
    return recorder.runs


def meet(fleet, *names, ms=2_000):
    """They start afresh, and so find each other at once."""
    for name in names:
        fleet[name].kill()
        fleet[name].start()
    fleet.connect(*names)
    fleet.run(ms)
    fleet.part(*names)


def errand():
    """b takes custody, and c a spare that it has to let go. Then b delivers, and the receipt comes back."""
    with scene() as (fleet, recorder):
        meet(fleet, "b", "d")
        fleet["b"].stop()  # It saves that it is the likelier carrier.
        send(fleet)
        meet(fleet, "a", "b")
        meet(fleet, "b", "c")
        disk = fleet["c"].machine.disk
        disk.taken = disk.total
        fleet.run(11_000)
        meet(fleet, "b", "d")
        meet(fleet, "a", "b")
    (run,) = recorder.runs
    return run


@pytest.mark.slow
@pytest.mark.oracle("Files")
def test_tlc_explains_how_whole_robots_pass_files(tie_seeds):
    runs = {"errand": errand()} | {(seed, n): run for seed in tie_seeds for n, run in enumerate(storm(seed))}
    assert_explained(runs, explained_by("FilesTrace", SAFETY, runs))
    assert kinds_in(runs["errand"]) >= {
        *("Give", "TakeBlock", "FlushBlocks", "DropBlocks", "Whole", "Offer", "Ack"),
        *("Become", "Flush", "Receipt", "Show", "Part", "Crash", "Holds"),
    }
    assert {event[1:3] for event in runs["errand"] if event[0] == "Become"} == {
        *(("b", "CARRIED"), ("a", "RELEASED"), ("c", "SPARE"), ("c", "NONE")),
        *(("d", "INBOX"), ("d", "CLOSED"), ("b", "CLOSED"), ("a", "CLOSED")),
    }


def whole_before_inbox(answering, one, parcel, standing=Answering._with_parcel):
    is_ours = parcel.to == answering._shared.me
    return Standing.WHOLE if is_ours else standing(answering, one, parcel)


# The twins of the model's own bugs. Each takes the place of a rule, and TLC must stop at this kind of event.
PLANTED = {
    "offer_to_anyone": ((Files, "is_whole_at", lambda *_: True), "Offer"),
    "whole_before_flush": ((Shelf, "_sync", lambda *_: None), "Whole"),
    "drop_under_spare": ((Manifests, "shed", lambda *_: None), "DropBlocks"),
    "whole_before_inbox": ((Answering, "_with_parcel", whole_before_inbox), "Whole"),
}


@pytest.mark.slow
@pytest.mark.planted("Files")
def test_tlc_stops_at_each_broken_rule():
    runs = {name: with_bug(bug, errand) for name, (bug, _) in PLANTED.items()}
    reached = explained_by("FilesTrace", SAFETY, runs)
    assert stops(runs, reached) == {name: kind for name, (_, kind) in PLANTED.items()}
