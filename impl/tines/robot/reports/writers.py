"""The youngest fact that has come of each member. Of a board or a 1.0 robot, that may be the only word."""

from collections.abc import Sequence
from typing import NamedTuple

from tines.core.events import NodeEvent, Stored
from tines.core.observation import NodeId, Observation
from tines.core.stamps import stamp_in
from tines.robot.members import Members
from tines.robot.reports.latest import Latest
from tines.robot.reports.moments import Moment, Moments
from tines.robot.reports.wire import Age, tag_of
from tines.robot.store import RobotStore

_NOTE = "writers"


class Written(NamedTuple):
    made: Moment
    through: str | None
    stamp: int | None


class Writers:
    def __init__(self, store: RobotStore, members: Members, latest: Latest, moments: Moments) -> None:
        self._store, self._members, self._latest, self._moments = store, members, latest, moments
        self.by_member = {
            bytes.fromhex(member): Written(Moment(*made), through, stamp)
            for member, (made, through, stamp) in (store.note(_NOTE) or {}).items()
        }
        self.looked_for: set[NodeId] = set()
        """The members whose earlier facts the store has been searched for."""
        store.youngest_come = {}

    def catch_up(self, events: Sequence[NodeEvent] = (), through: str | None = None) -> None:
        """Take what the store has been given since the last call. `events` say who brought it."""
        come, self._store.youngest_come = self._store.youngest_come or {}, {}
        facts = [fact for fact in come.values() if fact.observer != self._members.me]
        peers = {one.id: one.peer for one in events if type(one) is Stored} if facts else {}
        for fact in facts:
            if (peer := peers.get(fact.id)) != fact.observer:  # A meeting says more.
                self.note(fact, self._members.name_of(peer) if peer else through)

    def note(self, fact: Observation, through: str | None) -> None:
        member = fact.observer
        if self._latest.member(tag_of(member)) != member:
            return
        if fact.sig is None and self._members.upgrade.has_keys(member):
            return
        # Nothing says whether those who carried a fact counted all of its age.
        last, age = self.by_member.get(member), Age(fact.age_ms, 0)
        if last is None or age.ms < self._moments.age_of(last.made).ms:
            self.by_member[member] = Written(self._moments.ago(age), through, stamp_in(fact.observed_at))

    def save(self) -> None:
        """Note them, for the next flush."""
        wanted = {
            member.hex(): [list(made), through, stamp]
            for member, (made, through, stamp) in self.by_member.items()
            if self._latest.member(tag_of(member))
        }
        if wanted != (self._store.note(_NOTE) or {}):
            self._store.set_note(_NOTE, wanted)
