"""Whether a write would push out a current value of this robot's, or a delete that has yet to spread."""

from collections.abc import Callable
from dataclasses import astuple

from tines.common.errors import TinesError
from tines.core.observation import NodeId, Observation
from tines.robot.protocol import RESERVED
from tines.robot.retention import shares
from tines.robot.retention.census import Census, OwnHeads
from tines.robot.retention.usage import Usage
from tines.robot.store import RobotStore

_NOTE = "retention/own"
_HEADS_NOTE = "retention/heads"


class Room:
    """It follows each write from the last census on, but only once the store is half full.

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
        self.follows_from = max_facts // 2
        """Early enough for the first census to end before a flood has filled the store."""
        self._census: Census | None = None  # One that is under way.
        self._may_have_note = True
        self._writes = 0
        self._share, self._share_as_of = 0, (-1, -1)

    def counted_ms_ago(self) -> int | None:
        """The age of the last census, if every write since has been followed."""
        note = self._store.note(_NOTE)
        return None if note is None else int(self._store.time_at(self._now()) - note[0])

    def follow(self, census: Census | None) -> None:
        """Tell this census of the writes to topics that it has passed."""
        self._census = census

    def adopt(self, census: Census) -> None:
        """Go by a census that has ended."""
        self._store.set_note(_NOTE, [self._store.time_at(self._now()), *astuple(census.own)])
        self._store.set_note(_HEADS_NOTE, {who.hex(): one.heads for who, one in census.accounts.items()})
        self._census, self._may_have_note = None, True
        self._share, self._share_as_of = 0, (-1, -1)

    def lose_track(self) -> None:
        """A write is not being followed."""
        self._writes += 1
        if self._may_have_note:
            self._store.set_note(_NOTE, None)
        self._census, self._may_have_note = None, False

    def is_in_doubt(self, topic: bytes, winner: Observation | None, is_delete: bool) -> bool:
        """A value can always be replaced, or deleted by its writer. While there is room, all is taken."""
        is_new = winner is None or winner.is_tombstone or (is_delete and winner.observer != self._me)
        return is_new and self._store.fact_count() >= self._max_facts and not topic.startswith(RESERVED)

    def refusal(self, is_delete: bool) -> TinesError | None:
        """Why a write that is in doubt cannot be taken, if it cannot."""
        if (note := self._store.note(_NOTE)) is None:
            return None
        own = OwnHeads(*note[1:])
        share = self._fair_share(own.values + own.tombstones)
        has_no_slack = own.values + own.tombstones >= share + shares.slack_for_heads(self._max_facts)
        if not has_no_slack and (is_delete or own.values < share):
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

    def _change_by(self, topic: bytes, winner: Observation | None, is_delete: bool) -> OwnHeads:
        is_mine = winner is not None and winner.observer == self._me
        if topic.startswith(RESERVED):
            return OwnHeads(values=not is_mine)
        had_tombstone = is_mine and winner is not None and winner.is_tombstone
        return OwnHeads((not is_delete) - (is_mine and not had_tombstone), is_delete - had_tombstone)

    def note_write(self, topic: bytes, replaced: Observation | None, is_delete: bool) -> None:
        self._writes += 1
        self._apply(topic, self._change_by(topic, replaced, is_delete))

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

    def _fair_share(self, wanted: int) -> int:
        """What this robot would be left with if it wrote without end, or a lower bound above `wanted`.

        Its own writes do not change the share, and each fact of another's takes at most one from it.
        """
        store = self._store
        heard, others = store.last_fact_serial - self._writes, store.fact_count() - self._writes
        if (least := self._share - abs(heard - self._share_as_of[0])) > wanted:
            return least
        if (heard, others) != self._share_as_of:
            quota = shares.quota_for_heads(self._max_facts)
            sizes, counted = {**self._usage.by_observer(), self._me: quota}, store.note(_HEADS_NOTE) or {}
            heads = {who: min(size, counted.get(who.hex(), size)) for who, size in sizes.items()}
            share = shares.shares_of(sizes, heads | {self._me: quota}, quota)[self._me]
            self._share, self._share_as_of = max(1, min(share, self._max_facts)), (heard, others)
        return self._share
