"""TLC explains the frames by which a real robot gives a file with the actions of Blocks.tla."""

import pytest

from model.runner.file_catalogue import exchange
from tests.ties.blocks import BLOCKS, Handover
from tests.ties.explain import assert_each_bug_stops, assert_explained, explained_by, kinds_in
from tines.core.dock import Line
from tines.robot.files.fetching import Fetching
from tines.robot.files.offering import Offering
from tines.robot.files.serving import Serving

SAFETY = exchange("", blocks=len(BLOCKS), drops=0, as_tines=True).config


def cures_for(scene):
    lacks_room = scene.is_offered and not scene.has_room
    return [scene.regain] * (not scene.giver_has) + [scene.make_room] * lacks_room


def shuffled(seed, drops=5):
    """Frames arrive in any order. Most drops fall while blocks are under way."""
    with Handover(seed) as scene:
        random = scene.random("shuffle")
        while not scene.is_over:
            is_busy = any(scene.waiting(kind) for kind in ("Holds", "Want", "Piece"))
            faults = [scene.damage, scene.evict_at_giver] * scene.giver_has
            faults += [scene.evict_at_taker] * scene.is_taking
            cures = cures_for(scene)
            if drops and faults and random.random() < (0.2 if is_busy else 0.03):
                drops -= 1
                random.choice(faults)()
            elif cures and (not scene.pool or random.random() < 0.3):
                random.choice(cures)()
            elif random.random() < 0.1:
                scene.run(random.choice([150, 1_100, 5_500]))
            elif scene.pool:
                scene.deliver(random.choice(scene.pool))
            elif scene.falls_silent():
                break
    return scene.events


def go_on(scene, until=None):
    """In order, and with no more drops, until a frame of that kind is on its way or nothing more happens."""
    while not (scene.is_over or scene.waiting(until)):
        if scene.pool:
            scene.deliver(scene.pool[0])
        elif cures := cures_for(scene):
            cures[0]()
        elif scene.falls_silent():
            return


def recorded(story):
    with Handover() as scene:
        story(scene)
        go_on(scene)
    return scene.events


def the_giver_loses_what_is_wanted(scene):
    go_on(scene, until="Want")
    scene.damage()
    go_on(scene, until="Lacks")
    scene.regain()
    scene.run(1_500)


def the_giver_withdraws(scene):
    go_on(scene, until="Want")
    scene.evict_at_giver()
    scene.regain()


def the_taker_drops_what_is_coming(scene):
    go_on(scene, until="Piece")
    scene.evict_at_taker()


def an_old_progress_comes_late(scene):
    """And the blocks come children first."""
    go_on(scene, until="Progress")
    late = scene.pool.pop()
    go_on(scene, until="Want")
    scene.pool.insert(0, late)
    go_on(scene, until="Piece")
    scene.pool.reverse()


STORIES = [
    the_giver_loses_what_is_wanted,
    the_giver_withdraws,
    the_taker_drops_what_is_coming,
    an_old_progress_comes_late,
]


@pytest.mark.slow
@pytest.mark.oracle("Blocks")
def test_tlc_explains_the_frames_of_a_file_in_any_order(tie_seeds):
    stories = {story.__name__: recorded(story) for story in STORIES}
    runs = stories | {(seed, n): shuffled(f"{seed}.{n}") for seed in tie_seeds for n in range(4)}
    assert_explained(runs, explained_by("BlocksTrace", SAFETY, runs))
    assert {run[-1] for run in runs.values()} == {("Whole",)}
    assert kinds_in(*stories.values()) >= {"GiverDrops", "Regain", "TakerDrops", "Has"}
    heard = {event[1] for run in stories.values() for event in run if event[0] == "Hear"}
    assert heard == {"Waybill", "Withdrawal", "Progress", "Manifest", "Holds", "Want", "Piece", "Lacks"}


def ignore_serial(offering, progress, hear=Offering.hear):
    for offer in offering.offers.values():
        offer.serial = -1
    return hear(offering, progress)


def ask_only_once(fetching, source, number, put=Fetching._put):
    if fetching._shelf.blobs:
        put(fetching, source, number)


# The twins of the model's own bugs. Each takes the place of a rule, and TLC must stop at this kind of event.
PLANTED = {
    "lack_in_silence": ((Serving, "_lack", lambda *_: None), the_giver_loses_what_is_wanted, "Silent"),
    "relist_at_once": ((Serving, "list_after", lambda *_: None), the_giver_loses_what_is_wanted, "Send"),
    "offer_at_once": ((Line, "has_confirmed", lambda *_: True), the_giver_withdraws, "Send"),
    "ask_only_once": ((Fetching, "_put", ask_only_once), the_taker_drops_what_is_coming, "Silent"),
    "ignore_serial": ((Offering, "hear", ignore_serial), an_old_progress_comes_late, "Send"),
}


@pytest.mark.slow
@pytest.mark.planted("Blocks")
def test_tlc_stops_at_each_broken_rule():
    assert_each_bug_stops(PLANTED, recorded, lambda runs: explained_by("BlocksTrace", SAFETY, runs))
