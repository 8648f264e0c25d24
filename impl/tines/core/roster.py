"""Which peers are being served, and which wait for a turn."""

from collections.abc import Iterator

from .ledger import Ledger
from .meeting import Meeting
from .observation import NodeId
from .transport import Addr


class Roster:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._limits = ledger.limits
        self._by_seniority: dict[Addr, Meeting] = {}
        self._rotation: dict[Addr, Meeting] = {}
        # Silence counts only while an address is served, so a long wait evicts nobody.
        self._waiting: dict[Addr, int] = {}

    def __iter__(self) -> Iterator[Meeting]:
        return iter(self._rotation.values())

    def meets(self, peer: NodeId) -> bool:
        return any(meeting.peer == peer for meeting in self)

    def serves(self, addr: Addr) -> bool:
        return addr in self._rotation

    def admit(self, addr: Addr) -> Meeting | None:
        """The contact for an address that was heard from; None while it waits."""
        if meeting := self._rotation.get(addr):
            return meeting
        if not self._waiting and len(self._rotation) < self._limits.peers:
            return self._open(addr, 0)
        if addr in self._waiting or len(self._waiting) < self._limits.table:
            self._waiting[addr] = 0
        return None

    def end(self, addr: Addr) -> None:
        if meeting := self._rotation.pop(addr, None):
            del self._by_seniority[addr]
            meeting.ended = True

    def lose(self, addr: Addr) -> None:
        self.end(addr)
        self._waiting.pop(addr, None)

    def move_to_back(self, meeting: Meeting) -> None:
        self._rotation[meeting.addr] = self._rotation.pop(meeting.addr)

    def take_turns(self) -> None:
        now = self._ledger.now
        for meeting in [meeting for meeting in self if now - meeting.heard > self._limits.idle_ms]:
            self.end(meeting.addr)
        while self._waiting:
            if len(self._rotation) >= self._limits.peers:
                senior = next(iter(self._by_seniority.values()))
                if senior.turn_end > now:
                    return
                self.end(senior.addr)
                self._waiting[senior.addr] = now - senior.heard
            addr = next(iter(self._waiting))
            self._open(addr, self._waiting.pop(addr))

    def timers(self) -> Iterator[int]:
        if self._waiting and self._by_seniority:
            yield next(iter(self._by_seniority.values())).turn_end
        for meeting in self:
            yield meeting.heard + self._limits.idle_ms + 1
            if meeting.peer is None:
                yield meeting.opened + self._limits.retry_ms
            yield from meeting.timers()

    def _open(self, addr: Addr, silence: int) -> Meeting:
        meeting = self._rotation[addr] = self._by_seniority[addr] = Meeting(self._ledger, addr, silence)
        return meeting
