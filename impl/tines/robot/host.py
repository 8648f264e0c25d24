"""The node, and the links and sequence numbers that it runs on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from tines.core.clocks import Timekeeper
from tines.core.custody import Forwarding
from tines.core.guard import Guard
from tines.core.limits import Limits
from tines.core.observation import NodeId, Observation
from tines.core.outflow import Outflow
from tines.core.post import Router, Sorter
from tines.core.robot_node import RobotNode
from tines.core.spread.clerk import Clerk
from tines.core.store import best_effort
from tines.core.transport import Addr, SendError
from tines.core.word import Reporter
from tines.links.base import Link, PassiveLink
from tines.links.sealed.gate import Gate
from tines.robot.bookmarks import Bookmarks
from tines.robot.files.door import Files
from tines.robot.likelihood import Likelihood
from tines.robot.machine import Machine
from tines.robot.sequence import Sequence
from tines.robot.settings import most_events
from tines.robot.store import RobotStore
from tines.robot.unsent import Unsent

OpenLinks = Callable[[bytes, Gate | None], Link]
"""Opens all of a robot's links, as one, for a fleet key and a gate. The last that it gave is closed."""


class NodeHost:
    """A node is tied to one transport and one epoch, so a change of either replaces it: keep no `node`."""

    def __init__(
        self,
        me: NodeId,
        store: RobotStore,
        machine: Machine,
        forwarding: Forwarding,
        limits: Limits,
        sync: bool,
        timekeeper: Timekeeper,
        clerk: Clerk,
        *,
        carries: bool,
    ) -> None:
        self._machine = machine
        self._sequence = Sequence(me, store, machine)
        self.arrivals, self.may_be_a_copy = self._sequence.arrivals, self._sequence.may_be_a_copy
        self.bookmarks = Bookmarks(store, self.arrivals, self._sequence.logs)
        self.limits = limits = replace(limits, events=most_events(limits))

        self.likelihood = Likelihood(store, machine)
        self._unsent = Unsent(store, machine, may_be_a_copy=self.may_be_a_copy)

        def make_node(first_seq: int, unsent_after: int | None) -> RobotNode:
            node = RobotNode(
                me, first_seq, store, self.links, forwarding=forwarding, limits=limits, sync=sync
            )
            self.likelihood.waits.part_from_all(machine.now())
            node._spread_by(clerk, self.likelihood.waits, carries=carries, unsent_after=unsent_after)
            node._keep_time_by(timekeeper)
            node._adopt_log(self.bookmarks)
            if self._guard:
                node._guard_by(self._guard)
            if self._post:
                node._post_by(*self._post)
            if self._files:
                node._ship(self._files, is_announced=self._files.is_announced)
            if self._outflow:
                node._heed(self._outflow)
            if self._reporter:
                node._report_by(self._reporter)
            return node

        self._make_node = make_node
        self._guard: Guard | None = None
        self._files: Files | None = None
        self._reporter: Reporter | None = None
        self._outflow: Outflow | None = None
        self._post: tuple[Sorter, Router] | None = None
        self.links: Link = _NoLinks()
        self.node = self._make_node(self._sequence.reserved, self._unsent.after)

    def guard_by(self, guard: Guard) -> None:
        """Have this node, and every later one, sign and check."""
        self._guard = guard
        self.node._guard_by(guard)

    def post_by(self, sorter: Sorter, router: Router) -> None:
        """Have this node, and every later one, open and route private mail."""
        self._post = sorter, router
        self.node._post_by(sorter, router)

    def ship(self, files: Files) -> None:
        """Have this node, and every later one, pass files on."""
        self._files = files
        self.node._ship(files, is_announced=files.is_announced)

    def report_by(self, reporter: Reporter) -> None:
        """Have this node, and every later one, swap the fleet's reports."""
        self._reporter = reporter
        self.node._report_by(reporter)

    def heed(self, outflow: Outflow) -> None:
        """Have this node, and every later one, send by it. Call it again whenever that has changed."""
        self._outflow = outflow
        self.node._heed(outflow)

    def signed(self, own: Observation) -> Observation:
        """One of this robot's facts that has been changed in place, as it is to be stored."""
        return self._guard.sign(own) if self._guard else own

    def connect(self, open_links: OpenLinks, fleet_key: bytes, gate: Gate | None) -> None:
        """Go on with new links. The present ones close first, since the new may need the same ports."""
        self._retire_node()
        self._sequence.open_log()
        self.links = open_links(fleet_key, gate)
        self.node = self._make_node(self.node.next_seq, self.node._unsent_after)
        self.links.tick(self._machine.now())

    def disconnect(self) -> None:
        """Close the links. The node is not to be polled again before `connect`."""
        links, self.links = self.links, _NoLinks()
        links.close()

    @property
    def seq_was_used_elsewhere(self) -> bool:
        """Whether a peer has brought an observation by this robot with a `seq` that it has yet to reach."""
        return self._sequence.was_used(self.node.next_seq)

    def begin_epoch(self) -> None:
        """Leave the present sequence numbers behind. The node is a new one, so `connect` again."""
        self._retire_node()
        self._sequence.begin_epoch()
        self.node = self._make_node(self._sequence.reserved, self.node._unsent_after)

    def note_stop(self) -> None:
        """The node is not to be polled again. Note which mail has never left, for the next flush."""
        self._unsent.save(self.node._unsent_after)

    def note_leaving(self) -> None:
        """Mail is about to leave other than by a link. Raises `StoreError`."""
        self._unsent.void(self.transaction)

    def reserve(self, observations: int) -> None:
        """Put on disk that this many sequence numbers may be used. It flushes, so call it between batches."""
        self._sequence.reserve(self.node.next_seq + observations, self.transaction)

    @property
    def has_reserved_seq(self) -> bool:
        """Whether one more sequence number may be used without `reserve`."""
        return self.node.next_seq < self._sequence.reserved

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Flush at the end of the block, also if it fails: only a flush clears a spoiled transaction."""
        try:
            yield
        finally:
            self.node.flush(self._machine.now())

    def _retire_node(self) -> None:
        """The next node would not know what this one has yet to flush."""
        self.disconnect()
        if self.node._flush_at is not None:
            with best_effort():
                self.node.flush(self._machine.now())


class _NoLinks(PassiveLink):
    def poll(self) -> None:
        return None

    def send(self, addr: Addr, frame: bytes) -> None:
        raise SendError("this robot has no links open")

    def mtu(self) -> int:
        return 0
