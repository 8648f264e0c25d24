"""Takes in what has arrived. Everything is stored and flushed before any of it is acked or announced."""

from collections.abc import Iterable
from typing import NamedTuple

from .codec import WireError
from .custody import Custody
from .events import Dropped, DropReason, IdentityChanged, Malformed, Refused, Stored, VersionMismatch
from .gossip import Gossip
from .ledger import Ledger
from .meeting import Meeting
from .observation import NodeId, Observation, ObservationId
from .recent import Recent
from .roster import Roster
from .store import StoreDamaged, StoreError
from .sync import Sync
from .transport import Addr, Contact, Lost, Received, Transport
from .wire import Ack, Frag, Frame, Obs, Pack, Summary, WrongVersion, decode

# Missing this many summaries in a row means that the peer was away, not just unlucky.
_ABSENT_ROUNDS = 3


class _Arrival(NamedTuple):
    meeting: Meeting
    peer: NodeId
    id: ObservationId
    is_mail: bool
    is_new: bool
    packed: bool = False


class Intake:
    def __init__(self, ledger: Ledger, roster: Roster, custody: Custody, gossip: Gossip, sync: Sync) -> None:
        self._ledger = ledger
        self._limits = ledger.limits
        self._roster = roster
        self._custody = custody
        self._gossip = gossip
        self._sync = sync
        self._reported: Recent[Addr, int] = Recent(ledger.limits.peers)
        self._unflushed: list[_Arrival] = []
        self.backlog = False

    def take_in(self, transport: Transport) -> int:
        """Returns how many observations were stored."""
        try:
            for _ in range(self._limits.intake):
                event = transport.poll()
                self.backlog = event is not None
                if event is None:
                    break
                if isinstance(event, Received):
                    self._frame(event.addr, event.frame)
                elif isinstance(event, Contact):
                    self._roster.end(event.addr)
                    self._roster.admit(event.addr)
                elif isinstance(event, Lost):
                    self._roster.lose(event.addr)
        finally:
            # Even if the transport raises, the inbox must not be left holding unflushed mail.
            stored = self._commit()
        return stored

    def announce(self, id: ObservationId, source: Meeting | None = None) -> None:
        """Pass a new fact to every contact but the one it came from."""
        for meeting in self._roster:
            if meeting is not source and not self._sync.announce(meeting, id, own=source is None):
                self._gossip.announce(meeting, id)

    def flush(self, new_facts: Iterable[ObservationId] = ()) -> None:
        try:
            self._ledger.flush(new_facts)
        except StoreError:
            self._custody.expire()
            self.forget_missing()
            raise

    def forget_missing(self) -> None:
        """Stop sending whatever a trim or a failed flush took from the store."""
        self._custody.trim()
        for meeting in self._roster:
            self._gossip.trim(meeting)

    def _frame(self, addr: Addr, data: bytes) -> None:
        try:
            frame = decode(data, self._sync.enabled)
            if meeting := self._meeting_for(addr, frame.sender):
                self._handle(meeting, frame)
        except WrongVersion as error:
            self._report(addr, VersionMismatch(error.version))
        except WireError:
            self._report(addr, Malformed())

    def _meeting_for(self, addr: Addr, sender: NodeId) -> Meeting | None:
        if sender == self._ledger.me:
            self._report(addr, IdentityChanged())
            return None
        meeting = self._roster.admit(addr)
        if meeting is None:
            return None
        if meeting.peer is None:
            meeting.peer = sender
            meeting.mail_exhausted = False
        elif meeting.peer != sender:
            self._report(addr, IdentityChanged())
            return None
        if self._ledger.now - meeting.heard > _ABSENT_ROUNDS * self._limits.summary_ms:
            self._wake(meeting)
        meeting.heard = self._ledger.now
        return meeting

    def _wake(self, meeting: Meeting) -> None:
        self._custody.wake(meeting)
        self._sync.wake(meeting)

    def _handle(self, meeting: Meeting, frame: Frame) -> None:
        if self._sync.hear(meeting, frame):
            self._wake(meeting)
        peer = frame.sender
        if isinstance(frame, Obs):
            self._observation(meeting, peer, frame.observation)
        elif isinstance(frame, Pack):
            for fact in frame.facts:
                self._observation(meeting, peer, fact, packed=True)
        elif isinstance(frame, Frag):
            self._fragment(meeting, frame)
        elif isinstance(frame, Ack):
            for id in frame.ids:
                self._custody.release(meeting, peer, id)
                self._gossip.acked(meeting, peer, id)
        elif isinstance(frame, Summary) and not self._sync.replaces(meeting, frame):
            self._gossip.compare(meeting, frame)

    def _fragment(self, meeting: Meeting, frag: Frag) -> None:
        store = self._ledger.store
        if store.knows(frag.id):
            meeting.reassembler.forget(frag.id)
            is_mail = store.mail_state(frag.id) is not None
            self._unflushed.append(_Arrival(meeting, frag.sender, frag.id, is_mail, is_new=False))
        elif obs := meeting.reassembler.add(frag, self._ledger.now):
            self._observation(meeting, frag.sender, obs)

    def _observation(self, meeting: Meeting, peer: NodeId, obs: Observation, packed: bool = False) -> None:
        if obs.expired:
            return
        is_mail = obs.dest is not None
        try:
            is_new = self._ledger.insert(obs)
        except StoreDamaged:
            raise
        except StoreError as error:
            self._refuse(obs.id, is_mail, error)
        else:
            self._unflushed.append(_Arrival(meeting, peer, obs.id, is_mail, is_new, packed))

    def _commit(self) -> int:
        arrivals, self._unflushed = self._unflushed, []
        new = [arrival for arrival in arrivals if arrival.is_new]
        try:
            if self._ledger.dirty:
                self.flush(arrival.id for arrival in new)
        except StoreDamaged:
            raise
        except StoreError as error:
            for arrival in new:
                self._refuse(arrival.id, arrival.is_mail, error)
            new = []
            arrivals = [old for old in arrivals if not old.is_new and self._ledger.store.knows(old.id)]
        for arrival in arrivals:
            self._accept(arrival)
        self._sync.answer({arrival.id for arrival in arrivals})
        return len(new)

    def _accept(self, arrival: _Arrival) -> None:
        """The only place that acks, and only `_commit` leads here."""
        meeting, peer, id, is_mail, is_new, packed = arrival
        if is_new:
            self._ledger.events.append(Stored(id, peer, is_mail))
        if is_mail:
            if is_new:
                self._custody.receive(meeting, id)
            if not self._custody.ack(meeting, id) and id not in self._ledger.unflushed_mail:
                self._sync.hold(meeting, id)
            return
        if is_new:
            self.announce(id, meeting)
        if not packed:
            meeting.fact_acks.add(id)
            self._sync.note_heard(meeting, id)

    def _refuse(self, id: ObservationId, is_mail: bool, error: StoreError) -> None:
        self._ledger.events.append(Refused(id, error))
        if not is_mail:
            self._sync.retention.refused()

    def _report(self, addr: Addr, reason: DropReason) -> None:
        last = self._reported.get(addr)
        if last is None or self._ledger.now - last >= self._limits.drop_report_ms:
            self._reported.put(addr, self._ledger.now)
            self._ledger.events.append(Dropped(reason, addr))
