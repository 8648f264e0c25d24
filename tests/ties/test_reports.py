"""TLC explains how whole robots swap reports with the actions of Reports.tla, and no broken exchange."""

from contextlib import contextmanager
from itertools import combinations

import pytest

from model.runner.report_catalogue import reports
from tests.glance.scenes import fill_disk
from tests.stack.fleet import Fleet
from tests.stack.network import Path
from tests.ties.explain import assert_each_bug_stops, assert_explained, explained_by, kinds_in
from tests.ties.reports import Recorder
from tines.robot.reports import talk
from tines.robot.reports.own import OwnReport
from tines.robot.reports.talk import Talk

SAFETY = reports("", "", "report loss link restart wipe liberty", 1_000_000).config
NAMES = "base", "mule", "rover"
QUIET_MS = 70_000  # Longer than an idle contact waits for its next Digest, which routine reports go with.


class Site(Fleet):
    def __init__(self, seed):
        super().__init__(*NAMES, seed=seed)
        self.recorder = Recorder(self)

    def make_report(self, name):
        """A routine one, as when its period ends."""
        self[name].robot._reports.own.renew(0)
        self[name].wake()

    def restart(self, name, how):
        """What is on its way to or from it is lost."""
        lines = [self.line(*ends) for other in NAMES for ends in ((name, other), (other, name))]
        paths = [line.path for line in lines]
        for line in lines:
            line.path = None
        getattr(self[name], how)()
        self.run(500)
        for line, path in zip(lines, paths, strict=True):
            line.path = path
        self[name].start()

    def settle(self):
        """Until each member's reports have had a quiet spell."""
        since, busy = self.now, list(self.recorder.runs)

        def have_all_been_quiet():
            for run in [run for run in busy if self.now - max(since, run.noted_at) >= QUIET_MS]:
                run.note("Quiet")
                busy.remove(run)
            return not busy

        self.run_until(have_all_been_quiet, 900_000, every_ms=1_000)


@contextmanager
def site(seed=0, crowd=talk._CROWD):
    """With a small `crowd`, three robots ask before they pass a report on, as five would."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(talk, "_CROWD", crowd)
        with Site(seed) as fleet:
            yield fleet


def storm(seed):
    with site(seed, crowd=1 if seed % 2 else talk._CROWD) as fleet:
        random = fleet.random("storm")
        for _ in range(3):
            for kind in random.choices(["meet", "part", "report", "restart"], [5, 2, 4, 2], k=6):
                name, link = random.choice(NAMES), random.choice(list(combinations(NAMES, 2)))
                if kind == "meet":
                    fleet.connect(
                        *link, path=Path(delay_ms=random.choice([2, 300]), loss=random.choice([0, 0.1]))
                    )
                elif kind == "part":
                    fleet.part(*link)
                elif kind == "report":
                    fleet.make_report(name)
                else:
                    fleet.restart(name, random.choice(["stop", "kill", "cut_power", "wipe"]))
                fleet.run(random.choice([0, 100, 2_000, 8_000]))
            fleet.settle()
    return [run.events for run in fleet.recorder.runs]


def recorded(story, crowd=talk._CROWD):
    """The run in which the base is the author."""
    with site(crowd=crowd) as fleet:
        story(fleet)
        fleet.settle()
    return fleet.recorder.runs[0].events


def the_author_is_wiped(fleet):
    fleet.run(20_000)
    fleet.connect("base", "mule")
    fleet.run(10_000)
    fleet.restart("base", "wipe")


def a_peer_is_wiped(fleet):
    fleet.connect("base", "mule")
    fleet.run(2_000)
    fleet.restart("mule", "wipe")


def a_word_is_lost(fleet):
    fleet.connect("base", "mule")
    fleet.run(2_000)
    fleet.part()
    fill_disk(fleet["base"])  # That is news, which goes at once.
    fleet.run(60_000)
    fleet.connect("base", "mule")


def a_peer_stops_meeting_the_author(fleet):
    fleet.connect()
    fleet.run(10_000)
    fleet.make_report("base")
    fleet.settle()
    fleet.part("base", "rover")
    fleet.make_report("base")


@pytest.mark.slow
@pytest.mark.oracle("Reports")
def test_tlc_explains_how_whole_robots_swap_reports(tie_seeds):
    stories = {
        story.__name__: recorded(story) for story in (the_author_is_wiped, a_peer_is_wiped, a_word_is_lost)
    }
    stories["crowd"] = recorded(a_peer_stops_meeting_the_author, crowd=1)
    runs = stories | {(seed, n): run for seed in tie_seeds for n, run in enumerate(storm(seed))}
    assert_explained(runs, explained_by("ReportsTrace", SAFETY, runs))
    assert kinds_in(*stories.values()) == {"Start", "Toggle", "Send", "Hear", "Lose", "Holds", "Quiet"}
    assert {event[5] for event in stories["crowd"] if event[0] == "Send"} == {0, 1, 2, 3}


def list_only_adds(talk, *, asks, hear_list=Talk._hear_list):
    holds = dict(talk.account.holds)
    hear_list(talk, asks=asks)
    talk.account.holds |= holds


# The twins of the model's own bugs. Each takes the place of a rule, and TLC must stop at this kind of event.
PLANTED = {
    "never_outbid": ((OwnReport, "outbid", lambda *_: False), the_author_is_wiped, "Holds"),
    "list_only_adds": ((Talk, "_hear_list", list_only_adds), a_peer_is_wiped, "Quiet"),
    "trust_the_link": ((Talk, "_is_unsure", lambda _: False), a_word_is_lost, "Quiet"),
    "never_take_back": ((Talk, "_changes", lambda _: []), a_peer_stops_meeting_the_author, "Quiet"),
}


@pytest.mark.slow
@pytest.mark.planted("Reports")
def test_tlc_stops_at_each_broken_rule():
    assert_each_bug_stops(PLANTED, recorded, lambda runs: explained_by("ReportsTrace", SAFETY, runs))
