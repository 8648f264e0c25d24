"""Whether a write would push out a current value of this robot's, or a delete that has yet to spread."""

from collections.abc import Callable
from dataclasses import astuple

from tines.common.errors import TinesError
from tines.core.observation import NodeId, Observation
from tines.robot.protocol import RESERVED
from tines.robot.retention import shares
from tines.robot.retention.census import Census, OwnHeads
from tines.robot.retention.survey import current
from tines.robot.retention.usage import Usage
from tines.robot.store import RobotStore

_NOTE = "retention/own"


class Room:
    """It follows each write from the last census on, but only while the store is nearly full.

    Its count is a note, so that a command which finds the service down needs no census of its own.
    """

    def __init__(
        self, store: RobotStore, usage: Usage, me: NodeId, max_facts: int, now: Callable[[], int]
    ) -> None:
        self._store = store
        self._usage = usage
        self._me = me
        self._max_facts = max_facts
        self._now = now
        self.nearly_full = max_facts - max_facts // 10
        self._census: Census | None = None  # One that is under way.
        self._may_have_note = True
        self._writes = 0
        self._share, self._share_as_of = 0, (-1, -1)

    def counted_ms_ago(self) -> int | None:
        """The age of the last census, if every write since has been followed."""
        note = self._store.note(_NOTE)
        return None if note is None else int(self._store.stamp(self._now()) - note[0])

    def follow(self, census: Census | None) -> None:
        """Tell this census of the writes to topics that it has passed."""
        self._census = census

    def adopt(self, census: Census) -> None:
        """Go by a census that has ended."""
        self._store.set_note(_NOTE, [self._store.stamp(self._now()), *astuple(census.own)])
        self._census, self._may_have_note = None, True

    def lose_track(self) -> None:
        """A write is not being followed."""
        self._writes += 1
        if self._may_have_note:
            self._store.set_note(_NOTE, None)
        self._census, self._may_have_note = None, False

    def refusal(self, topic: bytes, is_delete: bool) -> TinesError | None:
        """Why this write cannot be taken, if it cannot. A topic that has a value can always be written."""
        if self._store.fact_count() < self._max_facts or topic.startswith(RESERVED):
            return None
        if (note := self._store.note(_NOTE)) is None:
            return None
        own, share = OwnHeads(*note[1:]), self._fair_share()
        has_no_slack = own.values + own.tombstones >= share + shares.slack_for_heads(self._max_facts)
        if not has_no_slack and (is_delete or own.values < share):
            return None
        if (winner := current(self._store, topic, self._now())) and not winner.is_tombstone:
            return None
        if own.values >= share and not is_delete:
            return TinesError(
                "full",
                f"this robot's share of the store is {share:,} facts, and all are current values, so a new "
                "topic was not stored: `tines delete` topics that are done with, write to fewer topics, or "
                "raise max_facts in config.toml on every robot",
            )
        return TinesError(
            "full",
            f"this robot's share of the store is taken up by its current values and {own.tombstones:,} "
            "deletes that no other robot has had, so this was not stored. Room returns when it meets another "
            "robot, or a week after each delete; or raise max_facts in config.toml",
        )

    def change_by(self, topic: bytes, is_delete: bool) -> OwnHeads:
        """What this write will do to the count."""
        winner = current(self._store, topic, self._now())
        is_mine = winner is not None and winner.observer == self._me
        if topic.startswith(RESERVED):
            return OwnHeads(values=not is_mine)
        had_tombstone = is_mine and winner is not None and winner.is_tombstone
        return OwnHeads((not is_delete) - (is_mine and not had_tombstone), is_delete - had_tombstone)

    def note_write(self, topic: bytes, change: OwnHeads) -> None:
        self._writes += 1
        self._apply(topic, change)

    def note_drop(self, winner: Observation) -> None:
        if winner.observer == self._me and not winner.is_tombstone:
            self._apply(winner.topic, OwnHeads(values=-1))

    def _apply(self, topic: bytes, change: OwnHeads) -> None:
        if change == OwnHeads():
            return
        if (census := self._census) and census.through is not None and topic <= census.through:
            census.own.values += change.values
            census.own.tombstones += change.tombstones
        if note := self._store.note(_NOTE):
            at, values, tombstones = note
            self._store.set_note(_NOTE, [at, values + change.values, max(0, tombstones + change.tombstones)])

    def _fair_share(self) -> int:
        """What this robot would be left with if it wrote without end. Its own writes do not change that."""
        store = self._store
        if (
            as_of := (store.last_fact_serial - self._writes, store.fact_count() - self._writes)
        ) != self._share_as_of:
            quota = shares.quota_for_heads(self._max_facts)
            share = shares.fair_shares({**self._usage.by_observer(), self._me: quota}, quota)[self._me]
            self._share, self._share_as_of = max(1, min(share, self._max_facts)), as_of
        return self._share
