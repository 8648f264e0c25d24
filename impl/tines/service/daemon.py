"""`tines run`: one thread that sleeps until a link, a client or a timer has work for it."""

import logging
import selectors
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from tines.common.errors import TinesError
from tines.core.events import Delivered, Dropped, Refused, Stored
from tines.core.observation import ObservationId
from tines.core.store import MailState, StoreDamaged, StoreError, best_effort
from tines.links import LinkError, Links, LinkSettings, open_links
from tines.service import clock, systemd
from tines.service.activity import Activity
from tines.service.handlers import Handlers
from tines.service.home import Home, Lock
from tines.service.robot import Robot, open_robot
from tines.service.server import Server

log = logging.getLogger("tines")

_BURST_MS = 20
_CHECKPOINT_MS = 30_000
_SOONEST_CHECKPOINT_MS = 2000
_TRIM_MS = 120_000  # Well within the time for which a node tells its peers what it keeps.
_LINK_REVIEW_MS = 1000
_RECORD_REFRESH_MS = 3_600_000
_LOCK_PATIENCE_S = 60


def serve(home: Home, flags: Mapping[str, object]) -> None:
    """Run the service until SIGTERM or SIGINT."""
    home.require_joined()
    if (service_lock := home.try_lock_service()) is None:
        raise TinesError("running", f"a service is already running in {home.path}: see `tines status`")
    with (
        service_lock,
        _wait_for_store(home),
        _stop_signals() as stop,
        open_robot(home, flags, verify=True) as robot,
        selectors.DefaultSelector() as selector,
    ):
        systemd.log_to_stderr(robot.config.log_level)
        _Service(robot, selector).run(stop)
    log.info("stopped")


@contextmanager
def _stop_signals() -> Iterator[socket.socket]:
    """A socket that becomes readable when the process is asked to stop."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        try:
            yield reader
        finally:
            signal.set_wakeup_fd(-1)


def _wait_for_store(home: Home) -> Lock:
    deadline = time.monotonic() + _LOCK_PATIENCE_S
    while (lock := home.try_lock_store()) is None:
        if time.monotonic() > deadline:
            raise TinesError("running", f"another command is holding {home.lock}: end it, and try again")
        time.sleep(0.01)
    return lock


class _Service:
    def __init__(self, robot: Robot, selector: selectors.BaseSelector) -> None:
        self._robot = robot
        self._selector = selector
        self._activity = Activity(robot, running=True)
        self._stopping = False
        self._failure: TinesError | None = None
        self._checkpointed_at = self._checkpoint_at = self._trim_at = self._review_at = clock.now()
        self._review_pending = False
        self._facts_after_trim = 0
        self._watchdog_ms = systemd.watchdog_interval_ms()
        self._watchdog_at = None if self._watchdog_ms is None else 0

    def run(self, stop: socket.socket) -> None:
        robot = self._robot
        self._selector.register(stop, selectors.EVENT_READ, self._stop)
        self._open_links()
        log.info("%s of %s is running in %s", robot.invite.name, robot.invite.fleet.name, robot.home.path)
        if not robot.links.status():
            log.warning("no links, so this robot meets nobody: give --interface, --peer or --listen")
        self._keep_house(clock.now())
        handlers = Handlers(robot, self._activity, self._reload)
        with closing(Server(robot.home, handlers, self._selector)) as server:
            systemd.notify("READY=1")
            while not self._stopping:
                self._turn(server)
            systemd.notify("STOPPING=1")
        self._checkpoint(clock.now())
        if self._failure:
            raise self._failure

    def _stop(self) -> None:
        self._stopping = True

    def _turn(self, server: Server) -> None:
        now = self._exchange(server)
        self._keep_house(now)
        server.serve()
        for key, _ in self._selector.select(0 if server.has_work else self._idle_seconds()):
            key.data()

    def _idle_seconds(self) -> float:
        now = clock.now()
        review_at = self._review_at if self._review_pending else None
        timers = self._checkpoint_at, self._trim_at, self._watchdog_at, review_at, self._wake_at(now)
        return max(0, min(at for at in timers if at is not None) - now) / 1000

    def _wake_at(self, now: int) -> int | None:
        return self._robot.links.wake_at(self._robot.node.next_poll(now))

    def _exchange(self, server: Server) -> int:
        """Poll the node until it has no more to do, or the clients have waited long enough."""
        start = now = clock.now()
        self._robot.links.tick(now)
        while True:
            self._robot.node.poll(now)
            self._take_events(server, now)
            wake = self._wake_at(now)
            due, now = wake is not None and wake <= now, clock.now()
            if not due or now - start >= _BURST_MS:
                return now

    def _take_events(self, server: Server, now: int) -> None:
        robot, refused = self._robot, False
        facts: list[ObservationId] = []
        mail: list[ObservationId] = []
        for event in robot.node.drain_events():
            if isinstance(event, Stored):
                (mail if event.mail else facts).append(event.id)
            elif isinstance(event, Delivered) and event.mail:
                log.debug("%s took %s", robot.members.name_of(event.peer), event.id.hex())
                if robot.store.mail_state(event.id) in (MailState.CARRIED, MailState.RELEASED):
                    with best_effort():
                        robot.postbook.note_carrier(event.id, event.peer)
                    self._checkpoint_soon()
            elif isinstance(event, Dropped):
                self._activity.count_dropped(event)
            elif isinstance(event, Refused):
                self._activity.count("refused")
                self._activity.warn("refusing", now, f"refusing what peers offer: {event.error}")
                refused = True
        if facts:
            robot.facts_arrived = True
            server.facts_changed(facts)
            self._trim_if_due(now)
        if mail:
            server.mail_arrived(mail)
        if refused:
            with best_effort():
                robot.make_room_for_mail()

    def _keep_house(self, now: int) -> None:
        if self._robot.outrun:
            self._begin_epoch(now)
        if self._activity.look_at_peers():
            self._checkpoint_soon()
            self._attempt(self._announce_members, now)
        self._trim_if_due(now)
        if now >= self._checkpoint_at:
            self._checkpoint(now)
        self._review_pending = now < self._review_at
        if not self._review_pending:
            self._review_at = now + _LINK_REVIEW_MS
            self._activity.look_at_links(now)
        if self._watchdog_ms is not None and now >= (self._watchdog_at or 0):
            self._watchdog_at = now + self._watchdog_ms
            systemd.notify("WATCHDOG=1")

    def _trim_if_due(self, now: int) -> None:
        robot = self._robot
        # Trimming after growth by a tenth keeps its cost for each fact constant, and the store under its cap.
        growth = robot.store.fact_count() - self._facts_after_trim
        if now >= self._trim_at or growth > robot.config.max_facts // 10:
            self._trim_at = now + _TRIM_MS
            self._attempt(self._trim, now)
            self._facts_after_trim = robot.store.fact_count()

    def _trim(self) -> None:
        with self._robot.transaction():
            self._robot.trim()
        self._announce_members()

    def _announce_members(self) -> None:
        # A peer that keeps few facts takes only young ones, so in company the records are kept young.
        self._robot.announce_members(_RECORD_REFRESH_MS if self._activity.in_contact else None)

    def _checkpoint_soon(self) -> None:
        self._checkpoint_at = min(self._checkpoint_at, self._checkpointed_at + _SOONEST_CHECKPOINT_MS)

    def _checkpoint(self, now: int) -> None:
        self._checkpointed_at, self._checkpoint_at = now, now + _CHECKPOINT_MS
        with best_effort():
            self._activity.save()
        if self._attempt(self._robot.checkpoint, now) and self._activity.storage_error:
            self._activity.storage_error = None
            log.info("the store can be written again")

    def _attempt(self, chore: Callable[[], None], now: int) -> bool:
        """Do what can wait for a full or failing disk to recover."""
        try:
            chore()
        except StoreDamaged:
            raise
        except StoreError as error:
            self._activity.storage_error = str(error)
            self._activity.warn("storage", now, str(error))
            return False
        return True

    def _open_links(self) -> None:
        config = self._robot.config
        settings = LinkSettings(config.listen, config.peers, config.interfaces, config.serial, config.ble)
        try:
            self._robot.attach(open_links(settings, self._robot.invite.fleet.key))
        except LinkError as error:
            raise TinesError("link", str(error)) from error
        self._selector.register(self._robot.links, selectors.EVENT_READ, lambda: None)
        self._robot.links.tick(clock.now())

    def _close_links(self) -> None:
        self._selector.unregister(self._robot.links)
        self._robot.attach(Links([]))

    def _begin_epoch(self, now: int) -> None:
        log.warning(
            "a peer holds something of this robot's that it has yet to make: it was restored from a disk "
            "image, or shares one with another robot. It goes on with new sequence numbers"
        )
        self._close_links()
        self._robot.begin_epoch()
        self._attempt(lambda: self._robot.reserve(1), now)
        self._open_links()
        self._trim_at = now  # That tells the new node what it keeps.

    def _reload(self) -> None:
        robot = self._robot
        old_key = robot.invite.fleet.key
        robot.reload_identity()
        self._trim_at = clock.now()  # That announces new members, and tells a new node what it keeps.
        if robot.invite.fleet.key == old_key:
            return
        log.info("changing to key %d", robot.invite.fleet.generation)
        self._close_links()  # The new links need the same ports.
        try:
            self._open_links()
        except TinesError as error:
            self._stopping, self._failure = True, error
            raise
