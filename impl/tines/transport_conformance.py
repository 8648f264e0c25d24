"""Checks that a `Transport` keeps its contract. It needs no test framework:

from tines import transport_conformance
transport_conformance.check_transport(MyRig())
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tines.core.consts import MAX_FRAME, MAX_PAYLOAD, MIN_MTU
from tines.core.node import Node
from tines.core.transport import Addr, Busy, Contact, Event, Lost, Received, SendError, Transport
from tines.links.base import Link
from tines.stores.memory import MemStore

__all__ = ["CHECKS", "Rig", "check_transport"]

_RESEND_S = 0.1
_BURST = 300


def _now() -> int:
    return time.monotonic_ns() // 1_000_000


@dataclass(eq=False)
class _End:
    """A transport, and all that it has reported."""

    transport: Transport
    events: list[Event] = field(default_factory=list)
    node: Node | None = None
    hub_addr: Addr = None  # The hub, as this spoke knows it.
    addr: Addr = None  # This spoke, as the hub knows it.
    before_poll: Callable[[], None] | None = None

    def drain(self) -> None:
        while True:
            if self.before_poll:
                self.before_poll()
            if (event := self.transport.poll()) is None:
                return
            self.events.append(event)

    def frames(self) -> set[bytes]:
        return {event.frame for event in self.events if isinstance(event, Received)}

    def contacts(self) -> list[Addr]:
        return [event.addr for event in self.events if isinstance(event, Contact)]

    def sender_of(self, frame: bytes) -> Addr:
        return next(
            event.addr for event in self.events if isinstance(event, Received) and event.frame == frame
        )


class Rig(ABC):
    """Makes the transports to be checked: a hub, and spokes in range of it.

    The medium may lose, duplicate and reorder frames. A `Link` is ticked for you.

    To have restarts checked too, add a method `restart_spoke(transport)`. It stops a spoke as a crash would,
    and returns a new one in its place, at the same address if the medium allows.
    """

    patience_s = 30.0
    """How long anything may take, noticing a lost peer included."""

    @abstractmethod
    def hub(self) -> Transport:
        """A new transport, with nobody in range yet. Each check calls it once."""

    @abstractmethod
    def spoke(self) -> Transport:
        """A new transport in range of the hub; if one has left, in its place. At most two exist at once."""

    def remove(self, transport: Transport) -> None:
        """Take a transport out of range for good. By default, call its `close` if it has one."""
        getattr(transport, "close", lambda: None)()


def _nothing_is_reported_with_nobody_in_range(rig: Rig) -> None:
    """`poll` returns None at once."""
    with _Star.around(rig) as star:
        star.step()
        _expect(not star.hub.events, f"reported {star.hub.events} with nobody in range")


def _each_peer_has_an_address_of_its_own_and_room_for_a_fragment(rig: Rig) -> None:
    """Both ends report `Contact`, and the MTU is at least the protocol's smallest."""
    with _Star.around(rig) as star:
        left, right = star.join(), star.join()
        _expect(left.addr != right.addr, "two peers share one address")
        for spoke in (left, right):
            mtus = star.hub.transport.mtu_for(spoke.addr), spoke.transport.mtu_for(spoke.hub_addr)
            _expect(min(mtus) >= MIN_MTU, f"an MTU of {min(mtus)} is below {MIN_MTU}")


def _frames_arrive_whole_and_apart(rig: Rig) -> None:
    """Frames of any bytes up to the MTU, sent back to back, are neither cut, joined nor changed."""
    with _Star.around(rig) as star:
        spoke = star.join()
        for source, addr, target in ((star.hub, spoke.addr, spoke), (spoke, spoke.hub_addr, star.hub)):
            mtu, before = min(source.transport.mtu_for(addr), MAX_FRAME), target.frames()
            ramp = bytes(range(256)) * (1 + mtu // 256)
            frames = {
                fill[:size] for fill in (bytes(mtu), b"\xff" * mtu, ramp) for size in (1, 2, mtu - 1, mtu)
            }
            star.carry(source, addr, target, frames)
            _expect(target.frames() <= frames | before, "a frame arrived that was never sent")


def _a_frame_reaches_only_its_addressee(rig: Rig) -> None:
    """An ack names no addressee, so one that is overheard can lose mail."""
    with _Star.around(rig) as star:
        left, right = star.join(), star.join()
        for turn in range(3):
            star.carry(star.hub, left.addr, left, {b"for left %d" % turn})
            star.carry(star.hub, right.addr, right, {b"for right %d" % turn})
            star.carry(left, left.hub_addr, star.hub, {b"for hub %d" % turn})
        for name, end in ((b"left", left), (b"right", right), (b"hub", star.hub)):
            strays = [frame for frame in end.frames() if frame.startswith(b"for ") and name not in frame]
            _expect(not strays, f"{name.decode()} overheard {strays}")


def _a_busy_send_sends_nothing_and_the_link_recovers(rig: Rig) -> None:
    """A peer that reads nothing blocks neither the caller nor the frames of another peer."""
    with _Star.around(rig) as star:
        deaf, other = star.join(), star.join()
        mtu, refused = min(star.hub.transport.mtu_for(deaf.addr), MAX_FRAME), set()
        for number in range(_BURST):
            frame = (b"%d" % number).ljust(mtu, b".")
            try:
                star.hub.transport.send(deaf.addr, frame)
            except Busy:
                refused.add(frame)
            except SendError:
                pass
        star.ends.remove(deaf)
        try:
            star.carry(star.hub, other.addr, other, {b"meanwhile"})
        finally:
            star.ends.append(deaf)
        star.carry(star.hub, deaf.addr, deaf, {b"afterwards"})
        _expect(not refused & deaf.frames(), "a frame arrived although its send raised Busy")


def _a_peer_that_leaves_is_lost_and_its_frames_reach_no_successor(rig: Rig) -> None:
    """`Lost` comes for the one, `Contact` for the next, and nothing meant for the one goes to the next."""
    with _Star.around(rig) as star:
        gone = star.join()
        star.hub.events.clear()
        star.leave(gone)
        with suppress(SendError):
            star.hub.transport.send(gone.addr, b"too late")
        star.wait(lambda: Lost(gone.addr) in star.hub.events, "Lost for the peer that left")
        with suppress(SendError):
            star.hub.transport.send(gone.addr, b"too late")
        successor = star.join()
        star.carry(star.hub, successor.addr, successor, {b"welcome"})
        _expect(b"too late" not in successor.frames(), "a frame reached its addressee's successor")


def _no_contact_spans_a_restart_if_the_rig_can_restart_a_spoke(rig: Rig) -> None:
    """Frames to and from a spoke's old life stay out of the contact with its new one."""
    restart = getattr(rig, "restart_spoke", None)
    if restart is None:
        return  # A transport may do without this, if a wiped node gets a new id.
    with _Star.around(rig) as star:
        hub, old = star.hub, star.join()
        hub.events.clear()

        def send_until_told() -> None:
            if Lost(old.addr) not in hub.events and Contact(old.addr) not in hub.events:
                _offer(hub, [old.addr], {b"for the old life"})

        send_until_told()
        _offer(old, [old.hub_addr], {b"from the old life"})
        new = star.replace(old, restart(old.transport))
        hub.before_poll = send_until_told
        star.wait(
            lambda: b"from the new life" in hub.frames(),
            "a frame from the restarted spoke",
            lambda: _offer(new, new.contacts(), {b"from the new life"}),
        )
        addr = hub.sender_of(b"from the new life")
        earlier = hub.events[: hub.events.index(Received(addr, b"from the new life"))]
        _expect(Contact(addr) in earlier, "a restarted peer's frame came with no new Contact")
        began = len(earlier) - earlier[::-1].index(Contact(addr))
        star.carry(hub, addr, new, {b"for the new life"})
        _expect(b"for the old life" not in new.frames(), "a frame for a peer's old life reached its new")
        _expect(
            Received(addr, b"from the old life") not in hub.events[began:],
            "a frame from a peer's old life came in the contact with its new",
        )


def _nodes_exchange_the_largest_fact_and_mail(rig: Rig) -> None:
    """The whole protocol runs over it, through the hub as a carrier."""
    with _Star.around(rig) as star:
        ends = star.hub, star.add(), star.add()
        nodes = [Node(bytes([n]) * 16, 1, MemStore(), end.transport) for n, end in enumerate(ends, 1)]
        for end, node in zip(ends, nodes, strict=True):
            end.node = node
        _, sender, recipient = nodes
        fact = sender.observe(b"map", bytes(MAX_PAYLOAD), now=_now())
        sender.observe_to(recipient.id, b"task", bytes(MAX_PAYLOAD), lifetime_ms=3_600_000, now=_now())
        star.wait(lambda: recipient.store.contains(fact), "the fact")
        star.wait(lambda: bool(recipient.inbox(now=_now())), "the mail")


CHECKS: dict[str, Callable[[Rig], None]] = {
    check.__name__.lstrip("_"): check
    for check in (
        _nothing_is_reported_with_nobody_in_range,
        _each_peer_has_an_address_of_its_own_and_room_for_a_fragment,
        _frames_arrive_whole_and_apart,
        _a_frame_reaches_only_its_addressee,
        _a_busy_send_sends_nothing_and_the_link_recovers,
        _a_peer_that_leaves_is_lost_and_its_frames_reach_no_successor,
        _no_contact_spans_a_restart_if_the_rig_can_restart_a_spoke,
        _nodes_exchange_the_largest_fact_and_mail,
    )
}
"""Each check by name, for a test framework to list."""


def check_transport(rig: Rig) -> None:
    """Run every check, and raise an `AssertionError` that names the first to fail."""
    for name, check in CHECKS.items():
        try:
            check(rig)
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from error


def _expect(holds: object, complaint: str) -> None:
    if not holds:  # Not `assert`, which `python -O` would strip.
        raise AssertionError(complaint)


class _Star:
    """A hub and its spokes, run together."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.hub = _End(rig.hub())
        self.ends = [self.hub]
        self._joined = 0

    @classmethod
    @contextmanager
    def around(cls, rig: Rig) -> Iterator["_Star"]:
        star = cls(rig)
        try:
            yield star
        finally:
            for end in star.ends[::-1]:
                star.leave(end)

    def add(self) -> _End:
        self.ends.append(_End(self._rig.spoke()))
        return self.ends[-1]

    def join(self) -> _End:
        """Add a spoke, and learn by which addresses it and the hub know each other."""
        spoke, known = self.add(), len(self.hub.contacts())
        self._joined += 1
        greeting, reply = b"hello %d" % self._joined, b"hello back %d" % self._joined
        self.wait(lambda: len(self.hub.contacts()) > known and bool(spoke.contacts()), "Contact at both ends")
        self.wait(
            lambda: greeting in self.hub.frames(),
            "a frame from the spoke",
            lambda: _offer(spoke, spoke.contacts(), {greeting}),
        )
        spoke.addr = self.hub.sender_of(greeting)
        _expect(spoke.addr in self.hub.contacts(), "a frame came from an address that had no Contact")
        self.carry(self.hub, spoke.addr, spoke, {reply})
        spoke.hub_addr = spoke.sender_of(reply)
        return spoke

    def replace(self, end: _End, transport: Transport) -> _End:
        self.ends.remove(end)
        self.ends.append(_End(transport))
        return self.ends[-1]

    def leave(self, end: _End) -> None:
        self.ends.remove(end)
        self._rig.remove(end.transport)

    def step(self) -> None:
        for end in self.ends:
            if isinstance(end.transport, Link):
                end.transport.tick(_now())
            if end.node:
                end.node.poll(now=_now())
            else:
                end.drain()
        time.sleep(0.002)

    def carry(self, source: _End, addr: Addr, target: _End, frames: set[bytes]) -> None:
        self.wait(
            lambda: frames <= target.frames(),
            "the frames to arrive intact",
            lambda: _offer(source, [addr], frames - target.frames()),
        )

    def wait(self, done: Callable[[], bool], what: str, resend: Callable[[], None] = lambda: None) -> None:
        deadline, resend_at = time.monotonic() + self._rig.patience_s, 0.0
        while not done():
            _expect(time.monotonic() < deadline, f"waited {self._rig.patience_s} s for {what}")
            if time.monotonic() >= resend_at:
                resend()
                resend_at = time.monotonic() + _RESEND_S
            self.step()


def _offer(source: _End, addrs: list[Addr], frames: set[bytes]) -> None:
    for addr in addrs:
        for frame in frames:
            with suppress(SendError):
                source.transport.send(addr, frame)
