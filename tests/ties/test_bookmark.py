"""Two whole robots offer, keep and heed bookmarks only as `model/Bookmark.tla` allows."""

from dataclasses import replace
from itertools import count

import pytest

from model.runner.bounds import bookmark
from tests.stack.fleet import Fleet
from tests.stack.meetings import FailingStation
from tests.stack.network import Path
from tests.ties.bookmark_recorder import BookmarkRecorder
from tests.ties.explain import assert_explained, explained_by, kinds_in, stops, with_bug
from tests.ties.node_taps import listening
from tines.core.contact.sync.coverage import Coverage
from tines.core.retention import Retention
from tines.core.writer import Writer
from tines.robot import bookmarks
from tines.robot.logs import Logs
from tines.robot.settings import RobotSettings

pytestmark = pytest.mark.slow

# a writes three facts at a time on a new topic, so a peer that keeps one of each wants only the third.
UNWANTED = {number for number in range(1, 1000) if number % 3}
BRIEF, AMPLE = RobotSettings(keep_per_topic=1), RobotSettings()


class Day:
    """Each method is something that may happen."""

    def __init__(self, fleet, recorder):
        self.fleet, self.recorder, self.random = fleet, recorder, fleet.random("day")
        self.a, self.b = fleet
        self._topics, self._own, self._topic, self._backups = count(), count(1000), 0, {}

    def write(self):
        topics = [next(self._topics) for _ in range(self.random.choice([1, 1, 8]))]
        self._topic = topics[-1]
        self._put(self.a, [(topic, 3 * topic + n) for topic in topics for n in (1, 2, 3)])

    def overwrite(self):
        """b may then trim a's value."""
        number, topic, self._topic = next(self._own), self._topic, None
        self._put(self.b, [(number if topic is None else topic, number)])

    def fail_a_flush(self):
        one = self.random.choice([self.a, self.b, self.b])
        self.write()
        if one is self.a:  # It flushes its own at once, and b's lazily.
            self.overwrite()
        one.store.failures = 1

    def restart(self):
        one = self.random.choice([self.a, self.b])
        self.random.choice([one.stop, one.cut_power])()
        one.start()

    def wipe(self):
        one = self.random.choice([self.a, self.b])
        self._backups.pop(one, None)
        one.wipe()
        self._note_at_b(one, "WipeStore")
        one.start()

    def restore(self):
        """Take a backup, or go back to the last."""
        one = self.random.choice([self.a, self.b])
        if backup := self._backups.pop(one, None):
            one.restore(backup)
            self._note_at_b(one, "RestoreStore")
        else:
            one.stop()
            self._backups[one] = one.backup()
            if one is self.b:
                self.recorder.add("BackUp")
        one.start()

    def keep_everything(self):
        self.b.stop()
        self.b.settings = AMPLE
        self.b.start()
        self.b.store.failures = self.random.randrange(2)

    def _put(self, one, facts):
        one.ask(*({"op": "put", "topic": f"t/{topic}", "value": str(number)} for topic, number in facts))

    def _note_at_b(self, one, kind):
        if one is self.b:
            self.recorder.next_nonce()
            self.recorder.add(kind)


def record(seed, steps=24):
    recorder = BookmarkRecorder()
    options = {"signed": False, "synchronised": True, "station": FailingStation}
    with (
        listening(recorder),
        Fleet("a", "b", seed=seed, settings={"b": BRIEF}, watchers=[recorder.stores], **options) as fleet,
    ):
        recorder.fleet, day = fleet, Day(fleet, recorder)
        recorder.names |= {fleet.node_id(name): name for name in "ab"}
        fleet.connect(path=Path(rate=20_000, delay_ms=40, jitter_ms=80, loss=0.05))
        deeds = [day.write, day.write, day.overwrite, day.fail_a_flush, day.restart, day.restore] * 3
        for half in range(2):
            day.write()
            for deed in day.random.choices([*deeds, day.wipe], k=steps // 2):
                fleet.run(day.random.choice([100, 400, 3_000, 12_000]))
                deed()
            fleet.run(35_000)
            if half == 0:
                day.keep_everything()
    return recorder.transcript.finish()


def explain(runs):
    config = bookmark("", facts=1, faults=10**6, in_flight=1).config
    return explained_by(
        "BookmarkTrace", replace(config, constants=config.constants | {"Unwanted": UNWANTED}), runs
    )


@pytest.mark.oracle("Bookmark")
def test_the_model_explains_bookmarks_and_what_counts_as_shared(tie_seeds):
    runs = {seed: record(seed) for seed in tie_seeds}
    assert_explained(runs, explain(runs))
    assert kinds_in(*runs.values()) >= {
        *("Learn", "FlushLog", "LoseLog", "RestoreLog", "Digest", "HearDigest", "Answer", "HearAnswer"),
        *("Offered", "HearOffered", "Held", "HearHeld", "Shares", "Holds"),
        *("Store", "FlushStore", "TrimStore", "LoseStore", "Renew", "BackUp", "RestoreStore", "WantMore"),
    }
    assert {event[3][2] for run in runs.values() for event in run if event[0] == "Held"} == {True, False}


def held_before_flush(patch):
    patch.setattr(
        Writer, "flush_in_this_poll", lambda one: setattr(one, "dirty", one.dirty or one.lazy.is_due())
    )
    patch.setattr(Writer, "is_flushed", lambda _: True)


def passed_over_shares(patch):
    patch.setattr(Coverage, "_judge_peer", lambda _: None)


def log_outlives_restore(patch):
    patch.setattr(Logs, "begin", lambda logs, _: setattr(logs, "present", 7))


def lose_in_silence(patch):
    patch.setattr(Retention, "lost", lambda _: None)


def lost_flush_remembers(patch):
    patch.setattr(bookmarks._Forgetting, "forget", lambda _: None)


# Each with where TLC must stop.
BUGS = {
    held_before_flush: "Held",
    passed_over_shares: "Offered",
    log_outlives_restore: "Offered",
    lose_in_silence: "LoseStore",
    lost_flush_remembers: "Holds",
}


@pytest.mark.planted("Bookmark")
def test_the_model_stops_at_each_planted_bug():
    runs = {plant: with_bug(plant, record, 1) for plant in BUGS}
    assert stops(runs, explain(runs)) == BUGS
