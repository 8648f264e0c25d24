"""One robot: everything that `tines run` decides, with nothing that it reads, writes or waits for.

A driver hands it a store, links and a machine, and then calls `step` when a link has something to report,
after `answer`, and when `next_deadline` comes. It works the same under a real clock and a simulated one.
"""

from collections.abc import Callable, Mapping, Sequence

from tines.common.errors import TinesError
from tines.core.events import Delivered, Distrusted, Dropped, Expired, NodeEvent, Refused, Stored
from tines.core.limits import Limits
from tines.core.node import Node
from tines.core.store import MailState, StoreDamaged, StoreError, best_effort
from tines.links.base import earliest
from tines.robot.checkpoints import Checkpoints
from tines.robot.handlers import Handlers, is_write, needs_outcomes
from tines.robot.host import OpenLinks
from tines.robot.invite import Invite
from tines.robot.machine import Machine
from tines.robot.parts import Parts
from tines.robot.protocol import Message
from tines.robot.reports.warnings import troubles
from tines.robot.settings import LIMITS, RobotSettings
from tines.robot.store import RobotStore
from tines.robot.upkeep import Upkeep
from tines.robot.views import Views

STEP_MS = 20
_NO_DEADLINES = (None,) * 6
_STEP_POLLS = 256  # A simulated clock stands still within a step.


class Robot:
    """The store must be claimed for the invite's member, just opened, and used by nothing else.

    With no `open_links` it is the robot of a command that finds the service down: it only answers.
    `driver_notes` are saved at each checkpoint. Without `reports` it swaps none with its peers.
    To kill a robot, drop it and close its store.
    """

    def __init__(
        self,
        invite: Invite,
        settings: RobotSettings,
        store: RobotStore,
        open_links: OpenLinks | None,
        machine: Machine,
        *,
        limits: Limits = LIMITS,
        sync: bool = True,
        reports: bool = True,
        driver_notes: Mapping[str, object] | None = None,
    ) -> None:
        if not store.is_claimed_by(invite.node_id):
            where = machine.usage().home
            raise StoreDamaged(f"the store in {where} is not the one that was made for {invite.name}")
        self._store = store
        self._machine = machine
        self._open_links = open_links
        self._driver_notes = driver_notes or {}
        self._failure: TinesError | None = None
        # Asking the node costs a third of a poll, so its last answer stands until something else uses it.
        self._exchange_at: int | None = None
        self._is_exchange_at_stale = True
        running = open_links is not None
        parts = Parts(invite, settings, store, machine, limits, sync=sync, running=running, troubles=troubles)
        self._reports, self._swaps_reports = parts.reports, reports and running
        self._storage_error_reported: str | None = None
        if self._swaps_reports:
            parts.host.report_by(parts.reports)
        self._host, self._time, self._activity = parts.host, parts.time, parts.activity
        self._members, self._membership, self._review = parts.members, parts.membership, parts.review
        self._credentials, self._twins = parts.credentials, parts.credentials.twins
        self._keeper, self._pace, self._losses = parts.keeper, parts.keeper.pace, parts.keeper.losses
        self._sorter, self._handovers = parts.sorter, parts.handovers
        self._expiries, self._inbox, self._sent = parts.expiries, parts.inbox, parts.sent
        self._files = parts.files
        self._checkpoints = Checkpoints(parts.host, (parts.save, self._save_driver_notes), machine.now())
        self._upkeep = Upkeep(store, parts.host, machine)
        self.views = Views(parts)
        """Reads that are no request's answer, for a driver that serves watchers."""
        self._handlers = Handlers(parts, self.views, self._reload, self._heed_new_members)
        self._members_heeded: int | None = None
        self._has_begun = False
        self._connect()
        self._activity.recall_peers()

    @property
    def node(self) -> Node:
        """The present node, for reading. A new key or epoch replaces it."""
        return self._host.node

    @property
    def outcomes_version(self) -> object:
        """It changes whenever the reply to `outcome` or `next_outcomes` may have."""
        return self._sent.version

    def step(self, *, routine: bool = True) -> list[NodeEvent]:
        """Do a bounded share of what is due, and return what the node reported meanwhile.

        Without `routine` it only sweeps and exchanges: checkpoints, the log and the status wait.
        Raises `StoreDamaged`, and `TinesError` if links that had to be opened again could not be.
        """
        if self._failure:
            raise self._failure
        if not self._has_begun:
            self._begin()
        if not self._upkeep.is_warm:
            self._upkeep.warm_up()
        now = self._machine.now()
        # Before the exchange, so that peers hear what is kept, and watchers of what last arrived.
        if self._pace.is_due(now) and self._upkeep.is_warm:
            self._attempt(self._keeper.step, now)
            now = self._machine.now()
        if self._members_heeded != self._members.changes:
            self._heed_members(now)
        if (sent_at := self._sent.due_at) is not None and now >= sent_at:
            self._attempt(self._sent.catch_up, now)
        if (files_at := self._files.due_at) is not None and now >= files_at:
            self._attempt(self._files.step, now)
            now = self._machine.now()
        events = self._exchange_with_keys(now) if self._members.keys else self._exchange(now)
        if self._upkeep.is_warm and (inbox_at := self._inbox.due_at) is not None and inbox_at <= now:
            self._attempt(self._inbox.step, now)
            events += self._inbox.take_events()
        if events or routine:
            if self._host.seq_was_used_elsewhere:
                self._begin_epoch(self._machine.now())
            if routine:
                self._keep_records(self._machine.now())
            self._keeper.notice()
        return events

    def next_deadline(self, *, routine: bool = True) -> int | None:
        """When `step` next has work, on the machine's clock: at once if that is now or earlier.

        Without `routine` it leaves out checkpoints, lazy flushes, sweeps for age and logs, and may be None.
        The next step makes up for those, so an idle robot can sleep until something happens to it. The cost
        is that a power cut takes all of that sleep off its ages, and that old facts go only on waking.
        """
        if self._failure or self._members_heeded != self._members.changes or not self._upkeep.is_warm:
            return self._machine.now()
        if self._is_exchange_at_stale:
            self._plan_exchange(self._machine.now())
        members_at = self._membership.due_at if self._members.keys else None
        others = (
            self._pace.due_at,
            self._time.due_at,
            members_at,
            (inbox_at := self._inbox.due_at),
            self._sent.owed_at,
            (files_at := self._files.due_at),
        )
        if not routine:
            return earliest((self._exchange_at, *others)) if others != _NO_DEADLINES else self._exchange_at
        logs = self._activity.look_at, self._expiries.log_at, self._losses.log_at, self._time.due_at
        return earliest(
            (
                self._exchange_at,
                members_at,
                inbox_at,
                files_at,
                self._sent.due_at,
                self._checkpoints.due_at,
                self._pace.routine_at,
                self._upkeep.tidy_at,
                self._host.node._flush_at,
                *logs,
            )
        )

    def answer(self, requests: Sequence[Message]) -> list[Message]:
        """The replies to requests of the socket protocol, in order. Raises only `StoreDamaged`."""
        if not self._has_begun:
            self._begin()
        self._is_exchange_at_stale = True
        self._time.look(will_write=any(map(is_write, requests)))
        if not all(map(is_write, requests)):
            self._attempt(
                lambda: self._inbox.catch_up(is_running=self._activity.running), self._machine.now()
            )
        if any(map(needs_outcomes, requests)):
            self._attempt(self._sent.catch_up, self._machine.now())
        replies = self._handlers.answer(requests)
        self._attempt(self._inbox.save_lateness, self._machine.now())
        self._keeper.notice()
        return replies

    def hasten_flush(self) -> None:
        """Flush the facts that were only heard soon, because a logger waits for them."""
        self._host.node._hasten_flush(self._machine.now())
        self._keeper.note_logger()

    def stop(self) -> None:
        """Save what a restart should find, and close the links. The driver closes the store."""
        try:
            self._files.stop()
            now = self._machine.now()
            self._reports.hasten_save()
            with best_effort():
                self._host.note_stop()
            if self._activity.running:
                self._checkpoint(now)
                self._attempt(self._upkeep.finish, now)
            else:
                with best_effort():  # What was seen to have expired must stay so, whatever the next clock.
                    self._checkpoints.save(now)
            self._expiries.log(now)
            self._losses.log(now)
            if self._store.scribe:
                self._store.scribe.stop()
        finally:
            self.close()

    def close(self) -> None:
        """Close the links and write nothing, as is right for a damaged store."""
        self._host.disconnect()
        self._files.close()

    def _begin(self) -> None:
        self._has_begun = True
        with best_effort():
            self._review.save()  # Or what is written from now on would pass for facts from before the keys.
        self._attempt(self._sent.adopt, self._machine.now())
        if self._activity.running or self._host.may_be_a_copy:
            # This puts a new epoch on disk, and leaves every earlier backup with a stale copy stamp.
            self._attempt(lambda: self._host.reserve(1), self._machine.now())
        if self._activity.running:
            self._attempt(self._files.wake, self._machine.now())

    def _keep_records(self, now: int) -> None:
        if self._activity.look_at_peers(now):
            self._checkpoints.hasten()
            self._pace.hasten(now)
            self._attempt(self._membership.announce, now)
        if is_checkpoint := now >= self._checkpoints.due_at:
            self._attempt(self._membership.announce, now)
            self._attempt(self._twins.publish, now)
            self._checkpoint(now)
            self._upkeep.tidy_soon()
        if self._upkeep.is_due(self._machine.now()):
            self._attempt(self._upkeep.tidy, now)
        self._activity.look_at_links(now)
        if is_checkpoint or self._activity.storage_error != self._storage_error_reported:
            self._report()
        if self._expiries.log_at is not None and now >= self._expiries.log_at:
            self._expiries.log(now)
        if self._losses.log_at is not None and now >= self._losses.log_at:
            self._losses.log(now)

    def _report(self) -> None:
        self._storage_error_reported = self._activity.storage_error
        if self._swaps_reports and self._reports.look():
            self._host.node._heed_reporter()
            self._is_exchange_at_stale = True

    def _exchange_with_keys(self, now: int) -> list[NodeEvent]:
        """The review goes first, since it holds facts back. The exchange may give news to publish."""
        if (review_at := self._review.due_at) is not None and now >= review_at and self._upkeep.is_warm:
            self._attempt(self._membership.advance, now)
            now = self._machine.now()
        events = self._exchange(now)
        if self._membership.has_to_speak():
            self._attempt(self._membership.speak, now)
        if self._twins.has_news and self._upkeep.is_warm:
            self._attempt(self._twins.publish, now)
            self._attempt(self._twins.log, now)
        return events

    def _exchange(self, now: int) -> list[NodeEvent]:
        """Poll until the node has no more to do, something has arrived, or others have waited long enough."""
        node, links, events = self._host.node, self._host.links, []
        if not self._upkeep.is_warm:
            self._take(own := node.drain_events(), now)
            return own
        start = now
        links.tick(now)
        for _ in range(_STEP_POLLS):
            node.poll(now)
            latest = self._time.follow(now) + self._sorter.with_joined(node.drain_events())
            if latest:
                events += latest
                self._take(latest, now)
                if self._store.youngest_come:
                    self._reports.writers.catch_up(latest)
            due_at = self._plan_exchange(now, has_polled=True)
            if due_at is None or due_at > now or any(isinstance(event, Stored) for event in latest):
                break
            if (now := self._machine.now()) - start >= STEP_MS:
                break
            links.tick(now)
        return events

    def _plan_exchange(self, now: int, has_polled: bool = False) -> int | None:
        links, poll_at = self._host.links, self._host.node.next_poll(now)
        if has_polled and (poll_at is None or poll_at > now):
            links.flush(self._machine.now())
        tick_at = links.next_tick()
        self._exchange_at = poll_at if tick_at is None else earliest((poll_at, tick_at))
        self._is_exchange_at_stale = False
        return self._exchange_at

    def _take(self, events: Sequence[NodeEvent], now: int) -> None:
        for event in events:
            if isinstance(event, Delivered) and event.mail:
                self._machine.log.debug("%s took %s", self._members.name_of(event.peer), event.id.hex())
                if self._store.mail_state(event.id) in (MailState.CARRIED, MailState.RELEASED):
                    with best_effort():
                        self._handovers.note_carrier(event.id, event.peer)
                    self._checkpoints.hasten()
            elif isinstance(event, Expired):
                self._expiries.notice()
            elif isinstance(event, Dropped):
                self._activity.count_dropped(event)
            elif isinstance(event, Distrusted):
                self._activity.count_distrusted(event)
            elif isinstance(event, Refused):
                self._activity.count_refused(event, now)

    def _heed_new_members(self) -> None:
        """For a request that brings or takes what a contact would. With the service down, no step does it."""
        if self._members_heeded != self._members.changes:
            self._heed_members(self._machine.now())

    def _heed_members(self, now: int) -> None:
        """The robot has started, or its invite, its roster or the upgrade has changed."""
        is_change, self._members_heeded = self._members_heeded is not None, self._members.changes
        self._membership.heed()
        if self._members.keys:
            self._attempt(self._review.save, now)  # No fact that a new signer brings is on disk before this.
            if is_change:
                self._checkpoints.hasten()
                self._attempt(self._host.bookmarks.forget, now)  # It may now take facts that it has refused.
            self._attempt(lambda: self._sorter.open_held(self._host), now)
            self._host.node._reroute()
        self._attempt(self._membership.announce, now)
        if is_change:
            self._report()

    def _checkpoint(self, now: int) -> None:
        if self._attempt(lambda: self._checkpoints.save(now), now) and self._activity.storage_error:
            self._activity.note_storage(None)
            self._machine.log.info("the store can be written again")

    def _save_driver_notes(self) -> None:
        for key, value in self._driver_notes.items():
            self._store.set_note(key, value)

    def _attempt(self, task: Callable[[], None], now: int) -> bool:
        """Do what can wait for a full or failing disk to recover."""
        self._is_exchange_at_stale = True
        try:
            task()
        except StoreDamaged:
            raise
        except StoreError as error:
            self._activity.note_storage(error)
            self._activity.warn("storage", now, str(error))
            return False
        return True

    def _connect(self) -> None:
        if self._open_links:
            self._host.connect(self._open_links, self._members.invite.fleet.key, self._credentials.gate())
            self._keeper.advertise()

    def _begin_epoch(self, now: int) -> None:
        self._machine.log.warning(
            "a peer holds something of this robot's that it has yet to make: it was restored from a disk "
            "image, or shares one with another robot. It goes on with new sequence numbers"
        )
        self._host.begin_epoch()
        self._attempt(lambda: self._host.reserve(1), now)
        self._connect()

    def _reload(self) -> None:
        """Take up an invite that `tines join` has accepted meanwhile."""
        old, new = self._members.invite, self._machine.read_invite()
        self._members.accept(new)
        self._credentials.take_up_keys()
        if (new.fleet.key, new.secret) != (old.fleet.key, old.secret) and self._open_links:
            has_new_key = new.fleet.key != old.fleet.key
            self._machine.log.info(
                "changing to %s", f"key {new.fleet.generation}" if has_new_key else "new keys"
            )
            try:
                self._connect()
            except TinesError as error:
                self._failure = error
                raise
            if not has_new_key:  # A peer that missed our goodbye would be slow to call again.
                for address in self._activity.in_contact.values():
                    self._host.links.recall(str(address))
        self._membership.take_up_invite()
