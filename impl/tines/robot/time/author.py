"""Writing this robot's facts, each with its stamp."""

from collections.abc import Iterator
from contextlib import contextmanager

from tines.core.belief import epoch_of
from tines.core.observation import ObservationId
from tines.core.stamps import LAST_STAMP, marked
from tines.core.store import StoreDamaged, StoreError, best_effort
from tines.robot.host import NodeHost
from tines.robot.machine import Machine
from tines.robot.store import RobotStore
from tines.robot.time.fleet_time import CEILING_MS
from tines.robot.time.provisional import Provisional
from tines.robot.time.rewritten import Rewritten
from tines.robot.time.timeline import Timeline

_RUNS_ON_UNTIL = (CEILING_MS + LAST_STAMP) // 2  # An age can be anything, and must not use up the headroom.


class Author:
    """The only code that makes a stamped fact."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        machine: Machine,
        timeline: Timeline,
        provisional: Provisional,
        rewritten: Rewritten,
    ) -> None:
        self._store = store
        self._host = host
        self._machine = machine
        self._timeline = timeline
        self._provisional = provisional
        self._rewritten = rewritten
        self._has_failed = False

    @property
    def due_at(self) -> int | None:
        """When `settle` next has work of its own."""
        return self._rewritten.due_at

    @property
    def has_copies(self) -> bool:
        """Whether `settle` will write facts again, as their store was restored or copied."""
        return self._provisional.is_open and self._provisional.epoch != epoch_of(self._host.node.next_seq)

    def write(self, topic: bytes, value: bytes | None) -> ObservationId:
        """Publish a value, or with None a tombstone. The caller reserves a sequence number, and flushes."""
        node, provisional, now = self._host.node, self._provisional, self._machine.now()
        if self._has_failed:
            provisional.save()
        if self._timeline.fleet.is_behind and not provisional.is_open and not node._is_in_company():
            provisional.open(epoch_of(node.next_seq))
        stamp = self._above_rivals(topic, self._timeline.fleet_ms(now), now)
        id = node.observe(topic, value or b"", now, observed_at=marked(stamp, tombstone=value is None))
        if provisional.is_open:
            provisional.note_written(topic, now)
        return id

    def settle(self) -> bool:
        """Correct the provisional stamps, and freeze them in company. Returns whether they now may leave."""
        provisional, node = self._provisional, self._host.node
        has_waited = self._rewritten.is_pending and self._await_originals()
        if not provisional.is_open:
            return has_waited
        if self.has_copies or provisional.is_due or node._is_in_company():
            with self._or_given_up():
                if self.has_copies:
                    self._write_again()
                else:
                    self._correct()
        return has_waited or not provisional.is_open

    def settle_for_good(self) -> None:
        """Correct and freeze the stamps with no peer to wait for, as before facts are carried off."""
        self.settle()
        if self._provisional.is_open:
            with self._or_given_up():
                self._correct(is_final=True)

    def drop_twins(self) -> None:
        """End the wait for the originals of the facts that were written again."""
        if self._rewritten.is_pending:
            with best_effort(), self._host.transaction():
                self._rewritten.begin_waiting(now := self._machine.now())
                self._host.node._remove_facts(self._rewritten.take_twins(), now)

    def _correct(self, *, is_final: bool = False) -> None:
        with self._host.transaction():
            self._timeline.save()
            if self._provisional.is_due:
                self._provisional.correct(self._host.signed, self._machine.now())
            if is_final or self._host.node._is_in_company():
                self._provisional.freeze()

    def _above_rivals(self, topic: bytes, fleet_ms: int, now: int) -> int:
        """A topic whose value is stamped ahead of the fleet time goes on from there, by that value's age."""
        node, stamp = self._host.node, fleet_ms
        for rival in self._store._contenders(topic, now):
            if rival.stamp is not None and rival.stamp >= fleet_ms:
                is_ours = (rival.observer, epoch_of(rival.seq)) == (node.id, epoch_of(node.next_seq))
                later = min(rival.stamp + rival.age_ms, _RUNS_ON_UNTIL)
                stamp = max(stamp, later, rival.stamp + (not is_ours))
        return min(stamp, LAST_STAMP)

    def _write_again(self) -> None:
        """The store that this one was copied from may have corrected them and passed them on.

        The new ones are never corrected: that could lift them above a later write that saw the originals.
        """
        provisional, host, now = self._provisional, self._host, self._machine.now()
        facts = [fact for _, fact in provisional.facts(now)]
        host.reserve(len(facts))
        with host.transaction():
            host.node._remove_facts([fact.id for fact in facts], now)
            pairs = []
            for fact in facts:
                stamp = self._above_rivals(fact.topic, fact.stamp or 0, now)
                copy = host.node._observe_again(fact, marked(stamp, tombstone=fact.is_tombstone), now)
                pairs.append((fact.id, copy))
            provisional.freeze()
            self._rewritten.note(pairs)

    def _await_originals(self) -> bool:
        """Returns whether the wait has just ended."""
        rewritten, now = self._rewritten, self._machine.now()
        if rewritten.due_at is None and self._host.node._is_in_company():
            with best_effort(), self._host.transaction():
                rewritten.begin_waiting(now)
        elif rewritten.due_at is not None and now >= rewritten.due_at:
            with best_effort(), self._host.transaction():
                self._host.node._remove_facts(rewritten.take_twins(), now)
        return not rewritten.is_pending

    @contextmanager
    def _or_given_up(self) -> Iterator[None]:
        """A full disk must not keep facts in. They go as they are, and a restart takes them for copied."""
        try:
            yield
        except StoreDamaged:
            raise
        except StoreError:
            self._has_failed = True
            with best_effort():
                self._machine.renew_copy_stamp()
            self._provisional.give_up()
