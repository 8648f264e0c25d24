"""Runs the sweeps a step at a time, and stands between a write and a full store."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.store import StoreDamaged, StoreError, best_effort
from tines.robot.bookmarks import Bookmarks
from tines.robot.host import NodeHost
from tines.robot.keep_rules import KeepRules
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.retention.census import Census
from tines.robot.retention.drops import Drops
from tines.robot.retention.floors import Floors
from tines.robot.retention.limits import Limits
from tines.robot.retention.losses import Losses
from tines.robot.retention.pace import Pace
from tines.robot.retention.quota_sweep import QuotaSweep
from tines.robot.retention.room import Room
from tines.robot.retention.rule_sweep import RuleSweep
from tines.robot.retention.survey import PIECE_COST, IsVital, Work, all_series, current, topics
from tines.robot.retention.usage import Usage
from tines.robot.settings import RobotSettings
from tines.robot.store import RobotStore

_STEP_MS = 15
_STEP_COST = 25_000  # A simulated clock stands still within a step.
_LIMITS_NOTE = "retention/limits"
_RECORDS_PER_SWEEP = 64
_WRITES_PER_STEP = 64
_STEPS_FOR_A_WRITE = 3
_PAUSE_BETWEEN_WAITS_MS = 1000
_LOGGER_MS = 100
_COUNT_LASTS_MS = 3_600_000
_QUICKLY_COUNTED = 4096


class Keeper:
    """A robot that is under its quota and has no limits only surveys its store once, for the headlines."""

    def __init__(
        self,
        settings: RobotSettings,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        rules: KeepRules,
        bookmarks: Bookmarks,
        fleet_time: Callable[[], int],
        is_vital: IsVital,
        machine: Machine,
        *,
        running: bool,
    ) -> None:
        self._settings = settings
        self._store = store
        self._host = host
        self._members = members
        self._rules = rules
        self._bookmarks = bookmarks
        self._now = now = machine.now
        self._is_running = running
        self._is_vital = is_vital
        self.usage = Usage(store, host.node.id, lambda: bookmarks.shared_through)
        self.losses = Losses(store, members, machine.log, now())
        self._limits = self._limits_in_force()
        self._floors = floors = Floors(store, host, lambda: self._limits, fleet_time, is_vital, now)
        self._room = room = Room(store, self.usage, host.node.id, settings.max_facts, now)
        self._drops = Drops(store, host, floors, self.losses, self.usage, room, bookmarks, now)
        self.pace = Pace(now())
        self._sweep: Work | None = None
        self._work_ms = 0
        self._has_headlines = not running
        self._wants_census = self._logger_waits = self._has_let_logger_read = False
        self._waited_at: int | None = None
        self._pressed_writes = 0
        # As of the last sweep:
        self._settled_facts = self._settled_sharing = self._settled_records = self._records_seen = 0
        self._is_limited = False
        max_facts = settings.max_facts
        self._burst = max(1, min(max_facts // 10, max_facts // 40 + 2048))
        self._quota_for_writes = replace(settings.quota, facts=None)
        self._pressed = settings.facts_held - max_facts // 50 - 1024

    def notice(self) -> None:
        """Facts may have come, or been shared."""
        store, pace, facts = self._store, self.pace, self._store.fact_count()
        if self._sweep is not None:
            return
        if store.reserved_facts != self._records_seen:
            self._records_seen = store.reserved_facts
            if self._limits_in_force() != self._limits:
                pace.note_new_limits(self._now())
            elif self._records_seen - self._settled_records >= _RECORDS_PER_SWEEP:
                pace.in_time(self._now())
        if self.usage.is_behind():
            pace.soon(self._now())
        is_over = facts > self._settings.max_facts
        if is_over or self._is_limited:
            base = (
                self._settled_facts
                if self._is_limited
                else max(self._settled_facts, self._settings.max_facts)
            )
            if facts - base >= self._burst:
                pace.note_growth(facts - base, self._now(), is_urgent=is_over)
            elif facts != self._settled_facts or (
                is_over and self._bookmarks.shared_through != self._settled_sharing
            ):
                pace.in_time(self._now())

    def advertise(self) -> None:
        """Tell the node what to say to its peers. A new node needs it too."""
        self._host.node._declare(self._limits.for_peers(self.losses.any), self._now())

    def note_logger(self) -> None:
        """A logger waits for facts that are not yet flushed."""
        self._logger_waits = True

    def step(self) -> None:
        """Do a bounded piece of a sweep, durably. Raises `StoreError`, and then starts again later."""
        try:
            if self._lets_logger_read_first() or self._advance():
                self._host.node.flush(self._now())
        except StoreDamaged:
            raise
        except StoreError:
            self._give_up()
            self._host.node.flush(self._now())  # Only a flush clears a spoiled transaction.
            raise

    def write(self, topic: bytes, is_delete: bool, write: Callable[[], ObservationId]) -> ObservationId:
        """Make room for a fact and call `write`, or raise `TinesError`. The caller flushes."""
        room = self._room
        if self._store.fact_count() < room.follows_from:
            room.lose_track()
            return write()
        try:
            self._make_room()
            winner = current(self._store, topic, self._now())
            is_in_doubt = room.is_in_doubt(topic, winner, is_delete)
            if room.counted_ms_ago() is None or (
                is_in_doubt and room.refusal(is_delete) and self._count_may_be_stale()
            ):
                self._recount(wait=is_in_doubt)
        except StoreError:
            self._give_up()
            raise
        if is_in_doubt and (refusal := room.refusal(is_delete)):
            raise refusal
        # The store's own limit holds peers back. A write must not fail, or wait, because a sweep is long.
        with self._store._widened_quota(self._quota_for_writes):
            id = write()
        room.note_write(topic, winner, is_delete)
        return id

    def make_room_to_take(self) -> bool:
        """Do a step of the sweep, if a carried folder outruns it. Returns whether more must come first."""
        if self._store.fact_count() < self._pressed:
            return False
        self.step()
        return self._sweep is not None

    def note_set_aside(self, facts: Sequence[tuple[int, Observation]]) -> None:
        """Facts have gone that it did not drop, each with its serial. Its counts are void."""
        self.usage.subtract([(fact.observer, serial) for serial, fact in facts])
        for topic in {fact.topic for _, fact in facts}:
            self._floors.lift(topic)
        self._room.lose_track()
        self._sweep = None

    def pardon(self, observers: Collection[NodeId]) -> None:
        """Take again whatever these members' facts have pushed out, and their heirs' copies."""
        self._floors.pardon(observers)

    def users(self) -> Counter[NodeId]:
        """How many facts each observer has here."""
        with best_effort():
            while not self._is_running and self.usage.is_behind():
                self.usage.catch_up()
        return self.usage.by_observer()

    def _lets_logger_read_first(self) -> bool:
        """It is given only what is flushed, so a sweep would take the last few seconds before it saw them."""
        if self._sweep or self._has_let_logger_read or not self._logger_waits:
            return False
        self._logger_waits, self._has_let_logger_read = False, True
        self.pace.put_off(self._now() + _LOGGER_MS)
        return True

    def _make_room(self) -> None:
        """Writers that outrun the sweep help it along. With the service down, nothing else sweeps."""
        if self._store.fact_count() < self._pressed:
            return
        self._pressed_writes += 1
        if not self._is_running or self._pressed_writes % _WRITES_PER_STEP == 0:
            self._advance()
        while self._sweep and not self._is_running:
            self._advance()

    def _count_may_be_stale(self) -> bool:
        if (age_ms := self._room.counted_ms_ago() or 0) > _COUNT_LASTS_MS:
            return True
        # A program that goes on trying must not keep a large store counting. A count lasts 1 ms a fact.
        if age_ms < self._store.fact_count() - _QUICKLY_COUNTED:
            return False
        settled = self._settled_facts, self._settled_sharing
        return self._is_running and (self._store.fact_count(), self._bookmarks.shared_through) != settled

    def _recount(self, wait: bool) -> None:
        """A small store is counted at once. A large one is counted meanwhile, unless no service will."""
        now = self._now()
        if not self._is_running:
            self._wants_census = wait
            while self._wants_census or self._sweep:
                self._advance()
            return
        self._wants_census = True
        self.pace.soon(now)
        if (
            wait
            and self.pace.is_due(now)
            and (self._waited_at is None or now >= self._waited_at + _PAUSE_BETWEEN_WAITS_MS)
        ):
            for _ in range(_STEPS_FOR_A_WRITE):
                self._advance()
                if not (self._sweep or self._wants_census):
                    return
            self._waited_at = now

    def _advance(self) -> bool:
        """Returns whether facts went."""
        start, cost = self._now(), 0
        self._members.learn()  # Their records may be among the facts that go.
        if self._sweep is None or self._limits_in_force() != self._limits:
            self._sweep, self._work_ms = self._whole_sweep(), 0
            self._has_let_logger_read = False
            self.pace.at_once(start)
        try:
            for piece in self._sweep:
                cost += piece
                if cost >= _STEP_COST or self._now() - start >= _STEP_MS:
                    break
            else:
                self._sweep = None
        finally:
            had_dropped, has_removed = self.losses.any, self._drops.save()
        if self.losses.any != had_dropped:
            self.advertise()
        self._work_ms += (now := self._now()) - start
        if self._sweep is None:
            self.pace.note_end(now, self._work_ms, self._limits.shortest_age())
            self.notice()
        return has_removed

    def _is_in_use(self, topic: bytes) -> bool:
        """Of one of tines' own. Until everything is signed, a robot cannot tell junk from a record."""
        return not self._members.upgrade.has_ended or self._rules.has_rule_on(topic)

    def _give_up(self) -> None:
        self._sweep = None
        self.pace.note_failure(self._now())

    def _whole_sweep(self) -> Work:
        store, drops, max_facts = self._store, self._drops, self._settings.max_facts
        self._adopt_limits()
        while self.usage.is_behind():
            self.usage.catch_up()
            yield 2 * PIECE_COST
        facts, removed = store.fact_count(), drops.removed
        self._settled_records = self._records_seen = store.reserved_facts
        if facts:
            yield from RuleSweep(store, drops, self._limits, self._now).run()
        if facts and not self._has_headlines:
            yield from self._find_headlines()
        self._has_headlines = True
        self._settled_sharing = self._bookmarks.shared_through
        while self._wants_census or store.fact_count() > max_facts:
            census = Census(
                store,
                self._host.node.id,
                self._bookmarks.shared_through,
                self._is_vital,
                self._is_in_use,
                self._now,
            )
            self._room.follow(census)
            yield from census.run()
            self._room.adopt(census)
            self._wants_census, before = False, drops.removed
            sweep = QuotaSweep(store, drops, census, max_facts, self._now)
            yield from sweep.run()
            if not sweep.is_partial or drops.removed == before:
                break
        self._settled_facts = facts - (drops.removed - removed)

    def _find_headlines(self) -> Work:
        for some in topics(self._store, b"", 0):
            for topic, observer, seq, *_ in all_series(some):
                self._store.note_headline(topic, observer, seq)
            yield PIECE_COST

    def _limits_in_force(self) -> Limits:
        settings = self._settings
        rules = {prefix: (rule.count, rule.duration_ms) for prefix, rule in self._rules.rules.items()}
        return Limits(settings.max_facts, settings.keep_per_topic, settings.max_fact_age, rules)

    def _adopt_limits(self) -> None:
        self._rules.reread()  # A failed flush may have taken one back.
        self._limits = limits = self._limits_in_force()
        self._is_limited = bool(limits.limited_prefixes())
        if (note := self._store.note(_LIMITS_NOTE)) != limits.to_note():
            if note and limits.keeps_more_topics_than(Limits.from_note(note)):
                self._floors.forget_graves()
            if note and limits.keeps_more_than(Limits.from_note(note)):
                self._bookmarks.forget()
            self._store.set_note(_LIMITS_NOTE, limits.to_note())
        self.advertise()
