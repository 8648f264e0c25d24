"""`tines run`: one thread that sleeps until a link, a client or a timer has work for it."""

import gc
import logging
import selectors
import signal
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from tines.common.errors import TinesError
from tines.links import LinkError, Links, LinkSettings, open_links
from tines.links.base import earliest
from tines.links.sealed.gate import Gate
from tines.robot.robot import STEP_MS, Robot
from tines.service import clock, config, systemd
from tines.service.home import Home, Lock
from tines.service.machine import HomeMachine
from tines.service.memory import Slack
from tines.service.server import Server
from tines.service.setup import keep_private, read_identity
from tines.service.store import errors_explained, open_store

log = logging.getLogger("tines")

_LOCK_PATIENCE_S = 60
_OBJECTS_PER_COLLECTION = 3000  # More than a busy poll makes and frees again, so that it seldom starts one.


def serve(home: Home, flags: Mapping[str, object]) -> None:
    """Run the service until SIGTERM or SIGINT."""
    systemd.never_wait_for_readers()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    home.require_joined()
    if (service_lock := home.try_lock_service()) is None:
        raise TinesError("running", f"a service is already running in {home.path}: see `tines status`")
    with service_lock, _wait_for_store(home), _stop_signals() as stop, errors_explained():
        keep_private(home)
        with open_store(home, verify=True) as store, selectors.DefaultSelector() as selector:
            invite, settings = read_identity(home), config.load(home.config, flags)
            systemd.log_to_stderr(settings.log_level)
            links = _LinkOpener(settings, selector)
            robot = Robot(
                invite, settings, store, links, HomeMachine(home, log), driver_notes={"flags": dict(flags)}
            )
            with _stopping(robot):
                log.info("%s of %s is running in %s", invite.name, invite.fleet.name, home.path)
                if links.settings == LinkSettings():
                    log.warning(
                        "no links, so this robot meets nobody: give --interface, --peer, --listen or --radio"
                    )
                _Loop(robot, selector, Slack(store.drop_cache)).run(home, stop)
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


@contextmanager
def _stopping(robot: Robot) -> Iterator[None]:
    """After a store's error, or a bug, nothing more is written."""
    with closing(robot):
        try:
            yield
        except TinesError:
            robot.stop()
            raise
        robot.stop()


class _LinkOpener:
    """Opens the configured links, and has the selector watch them in place of the last."""

    def __init__(self, given: config.Config, selector: selectors.BaseSelector) -> None:
        self.settings = LinkSettings(
            given.listen, given.peers, given.interfaces, given.serial, given.ble, given.radio
        )
        self._selector = selector
        self._watched: int | None = None

    def __call__(self, fleet_key: bytes, gate: Gate | None) -> Links:
        if self._watched is not None:
            self._selector.unregister(self._watched)
            self._watched = None
        try:
            links = open_links(self.settings, fleet_key, gate)
        except LinkError as error:
            raise TinesError("link", str(error)) from error
        self._watched = links.fileno()
        self._selector.register(self._watched, selectors.EVENT_READ, lambda: None)
        return links


class _Loop:
    """Gives the robot and the clients turns, and sleeps when neither has work."""

    def __init__(self, robot: Robot, selector: selectors.BaseSelector, slack: Slack) -> None:
        self._robot, self._slack = robot, slack
        self._selector = selector
        self._stopping = False
        self._watchdog_ms = systemd.watchdog_interval_ms()
        self._watchdog_at = None if self._watchdog_ms is None else 0

    def run(self, home: Home, stop: socket.socket) -> None:
        self._selector.register(stop, selectors.EVENT_READ, self._stop)
        self._robot.step()  # A small store is swept before any client sees it.
        with closing(Server(home, self._robot, self._selector)) as server:
            systemd.notify("READY=1")
            served_ms = 0
            while not self._stopping:
                self._run_robot(server, max(STEP_MS, served_ms))
                self._notify_watchdog()
                self._attend(0)  # Or a request that came during that turn would sit out the next too.
                start = clock.now()
                server.serve()
                served_ms = clock.now() - start
                seconds = 0 if server.has_work else self._idle_seconds()
                self._slack.before_sleeping(seconds)
                self._attend(seconds)
            systemd.notify("STOPPING=1")

    def _attend(self, timeout: float | None) -> None:
        for key, _ in self._selector.select(timeout):
            key.data()

    def _stop(self) -> None:
        self._stopping = True

    def _run_robot(self, server: Server, most_ms: int) -> None:
        """Step it until it has no more to do, or has had as long as the clients just did.

        With less, a program that writes without pause would leave the links idle.
        """
        until = clock.now() + most_ms
        while True:
            server.stepped(self._robot.step())
            due_at, now = self._robot.next_deadline(), clock.now()
            if due_at is None or due_at > now or now >= until:
                return

    def _notify_watchdog(self) -> None:
        if self._watchdog_ms is not None and (now := clock.now()) >= (self._watchdog_at or 0):
            self._watchdog_at = now + self._watchdog_ms
            systemd.notify("WATCHDOG=1")

    def _idle_seconds(self) -> float | None:
        wake_at = earliest((self._robot.next_deadline(), self._watchdog_at))
        return None if wake_at is None else max(0, wake_at - clock.now()) / 1000
