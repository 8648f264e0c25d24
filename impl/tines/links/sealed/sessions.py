"""The sessions. Each but a trial is one contact of the node's, and only this module reports events to it."""

from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Generic

from tines.core.recent import Recent
from tines.core.transport import Addr, Contact, Event, Lost, Received, SendError
from tines.links.base import require_reported
from tines.links.flow.flow import Lesson
from tines.links.sealed.envelope import BUNDLE, BYE
from tines.links.sealed.identity import Proof
from tines.links.sealed.medium import Medium, Remote
from tines.links.sealed.plain_session import PlainSession
from tines.links.sealed.session import Liveness, MeasuredSession, Session, Terms

_MOST_LESSONS = 512


class Sessions(Generic[Remote]):
    """At most one live session for each instance and at each address, and at most one trial beside each.

    `name` gives a remote's address. `changed` is told of a session that has begun, ended, come into doubt or
    come out of it, and `ticked` of every one that has had its turn.
    """

    def __init__(
        self,
        medium: Medium[Remote],
        name: Callable[[Remote], str],
        changed: Callable[[Session[Remote]], None],
        ticked: Callable[[Session[Remote]], None],
    ) -> None:
        self._medium, self._name, self._changed, self._ticked = medium, name, changed, ticked
        # For each session `Contact` comes first and `Lost` last, before any of the next at its address.
        self.events: deque[Event] = deque()
        self.by_label: dict[bytes, Session[Remote]] = {}  # All of them.
        self.by_addr: dict[Addr, Session[Remote]] = {}  # The live ones,
        self.by_instance: dict[int, Session[Remote]] = {}  # twice.
        self.trials: dict[int, MeasuredSession[Remote]] = {}  # By instance.
        self._lessons: Recent[Remote, Lesson] = Recent(_MOST_LESSONS)
        self._doubted: set[Session[Remote]] = set()
        # So that idle sessions cost nothing, each is either stirred or has a time in the heap.
        self._stirred: dict[Session[Remote], None] = {}
        self._planned: dict[Session[Remote], int] = {}
        self._heap: list[tuple[int, int, Session[Remote]]] = []
        self._ties = count()

    def responsive(self, instance: int, now: int) -> Session[Remote] | None:
        """The live session with an instance, unless it is in doubt."""
        session = self.by_instance.get(instance)
        return session if session and session.liveness(now) is Liveness.RESPONSIVE else None

    def begin(self, proof: Proof, remote: Remote, terms: Terms, now: int) -> Session[Remote]:
        """Start a session. Unless a trial, it replaces any other with its instance or at its address."""
        session: Session[Remote]
        if trial := self.trials.get(proof.instance):
            self.end(trial)
        if not terms.knows_bundles:
            session = PlainSession(self._medium, proof, remote, self._name(remote), now)
        else:
            session = MeasuredSession(self._medium, proof, remote, self._name(remote), terms, now)
            if lesson := self._lessons.get(remote):
                session.flow.resume(lesson, now)
            if terms.is_trial:
                self.trials[session.instance] = session
        self.by_label[session.cipher.label] = session
        self._stirred[session] = None
        if not session.is_trial:
            self._go_live(session)
        return session

    def promote(self, trial: MeasuredSession[Remote], now: int) -> None:
        """Move the contact to the way that this trial has measured."""
        del self.trials[trial.instance]
        trial.end_trial(now)
        self._stirred[trial] = None
        self._go_live(trial)

    def send(self, addr: Addr, frame: bytes, made_at: int, now: int) -> None:
        """Take a frame, or raise `SendError`."""
        if self.events:
            require_reported(self.events, addr)
        session = self.by_addr.get(addr)
        if session is None:
            raise SendError(f"not in contact with {addr}")
        session.send(frame, made_at, now)
        self._stirred[session] = None
        self._medium.count_frame_out()

    def receive(
        self, session: Session[Remote], packet: bytes, contents: bytes, arrived_at: int, now: int
    ) -> None:
        """Take in a record that has been opened, or raise `Rejected`."""
        if packet[1] == BYE:
            self._medium.count_in(packet, None)
            self.end(session)
            return
        frames = session.receive(packet, contents, arrived_at, now)
        self._medium.count_in(packet, None if frames is None else len(frames))
        self._stirred[session] = None
        if session.is_trial and packet[1] == BUNDLE:
            self.promote(self.trials[session.instance], now)
        if frames and not session.is_trial:
            proven = session.who.node if session.who else None
            for frame, held_ms in frames:
                self.events.append(Received(session.addr, frame, held_ms, proven))
        elif session.take_reminder(now):
            self.events.append(Contact(session.addr))

    def tick(self, now: int) -> None:
        """Give a turn to each session that is due, and end those that are lost."""
        if self._stirred:
            self._plan()
        heap, due = self._heap, []
        while heap and heap[0][0] <= now:
            at, _, session = heappop(heap)
            if self._planned.get(session) == at:
                del self._planned[session]
                due.append(session)
        for session in due:
            if self._has(session):
                self._take_turn(session, now)

    def flush(self, now: int) -> None:
        """Send what the sessions that have just been used were keeping back."""
        for session in self._stirred:
            if session.flow:
                session.flow.flush(now)

    def next_tick(self) -> int | None:
        """When a session is next due."""
        heap = self._heap
        while heap and self._planned.get(heap[0][2]) != heap[0][0]:
            heappop(heap)
        times = [session.due for session in self._stirred]
        return min((heap[0][0], *times) if heap else times, default=None)

    def end(self, session: Session[Remote]) -> None:
        """With no goodbye."""
        del self.by_label[session.cipher.label]
        if session.flow:
            self._lessons.put(session.remote, session.flow.end())
        self._doubted.discard(session)
        self._stirred.pop(session, None)
        self._planned.pop(session, None)
        if session.is_trial:
            del self.trials[session.instance]
        else:
            del self.by_addr[session.addr]
            del self.by_instance[session.instance]
            self.events.append(Lost(session.addr))
        self._changed(session)

    def ping(self, session: Session[Remote], now: int) -> None:
        """Have its peer show that it is still running."""
        if session.flow:
            session.flow.ping(now)
            self._stirred[session] = None

    def decline(self, proof: Proof, remote: Remote) -> None:
        """Begin no session, but send the record that proves us to the peer."""
        self._medium.send_control(remote, proof.cipher.seal(BYE))

    def dismiss(self, session: Session[Remote]) -> None:
        """End it with a Bye. No frame that still waits, in either direction, goes on."""
        session.say_goodbye()
        self.end(session)
        if not session.is_trial:
            for event in [one for one in self.events if type(one) is Received and one.addr == session.addr]:
                self.events.remove(event)

    def disconnect(self, remote: Remote) -> None:
        """End the sessions at `remote`, with no goodbye."""
        for session in list(self.by_label.values()):
            if session.remote == remote:
                self.end(session)

    def close(self, now: int) -> None:
        """End every session with a Bye."""
        self.flush(now)
        for session in list(self.by_label.values()):
            session.say_goodbye()
            self.end(session)

    def _has(self, session: Session[Remote]) -> bool:
        return self.by_label.get(session.cipher.label) is session

    def _go_live(self, session: Session[Remote]) -> None:
        replaced = self.by_instance.get(session.instance), self.by_addr.get(session.addr)
        # A trial that outlived the robot at this address could otherwise displace its successor.
        for other in (*replaced, *(trial for trial in self.trials.values() if trial.addr == session.addr)):
            if other and self._has(other):
                self.end(other)
        self.by_addr[session.addr] = self.by_instance[session.instance] = session
        self.events.append(Contact(session.addr))
        self._changed(session)

    def _take_turn(self, session: Session[Remote], now: int) -> None:
        liveness = session.liveness(now)
        if liveness is Liveness.LOST:
            self.end(session)
            return
        session.tick(now)
        self._stirred[session] = None
        if (liveness is Liveness.DOUBTED) != (session in self._doubted):
            self._doubted ^= {session}
            self._changed(session)
        self._ticked(session)

    def _plan(self) -> None:
        """A time that is now too early is kept: it costs one idle turn, and saves a push for each packet."""
        for session in self._stirred:
            due, planned = session.due, self._planned.get(session)
            if planned is None or due < planned:
                self._planned[session] = due
                heappush(self._heap, (due, next(self._ties), session))
        self._stirred = {one: None for one in self._stirred if one.flow and one.flow.awaits_flush}
