"""Which peers are being served, and which wait for a turn."""

from collections.abc import Callable, Iterator

from ..context import Context
from ..observation import NodeId
from ..transport import Addr
from .state import ContactState


class ContactTable:
    """`make` gives a new contact for an address that has been silent for so many milliseconds.

    `ended` is told of each contact that has left the table.
    """

    def __init__(
        self,
        context: Context,
        make: Callable[[Addr, int], ContactState],
        ended: Callable[[ContactState], None],
    ) -> None:
        self._context = context
        self._limits = context.limits
        self._make = make
        self._ended = ended
        self._by_seniority: dict[Addr, ContactState] = {}
        self._rotation: dict[Addr, ContactState] = {}
        # Silence counts only while an address is served, so a long wait evicts nobody.
        self._waiting: dict[Addr, int] = {}

    def __iter__(self) -> Iterator[ContactState]:
        return iter(self._rotation.values())

    def __len__(self) -> int:
        return len(self._rotation)

    def with_peer(self, peer: NodeId | None) -> list[ContactState]:
        """The contacts that are known to be with this peer: one for each link to it."""
        return [] if peer is None else [contact for contact in self if contact.peer == peer]

    def serves(self, addr: Addr) -> bool:
        return addr in self._rotation

    def admit(self, addr: Addr) -> ContactState | None:
        """The contact for an address that was heard from; None while it waits."""
        if contact := self._rotation.get(addr):
            return contact
        if not self._waiting and len(self._rotation) < self._limits.peers:
            return self._open(addr, 0)
        if addr in self._waiting or len(self._waiting) < self._limits.table:
            self._waiting[addr] = 0
        return None

    def end(self, addr: Addr) -> None:
        if contact := self._rotation.pop(addr, None):
            del self._by_seniority[addr]
            self._ended(contact)

    def lose(self, addr: Addr) -> None:
        self.end(addr)
        self._waiting.pop(addr, None)

    def move_to_back(self, contact: ContactState) -> None:
        self._rotation[contact.addr] = self._rotation.pop(contact.addr)

    def take_turns(self) -> None:
        now = self._context.now
        for contact in list(self._rotation.values()):
            if (idle_at := contact.timing.idle_at) is not None and now >= idle_at:
                self.end(contact.addr)
        while self._waiting:
            if len(self._rotation) >= self._limits.peers:
                senior = next(iter(self._by_seniority.values()))
                if senior.timing.turn_end > now:
                    return
                self.end(senior.addr)
                self._waiting[senior.addr] = now - senior.timing.heard_at
            addr = next(iter(self._waiting))
            self._open(addr, self._waiting.pop(addr))

    def timers(self) -> list[int]:
        timers: list[int] = []
        if self._waiting and self._by_seniority:
            timers.append(next(iter(self._by_seniority.values())).timing.turn_end)
        for contact in self._rotation.values():
            contact.add_timers(timers)
        return timers

    def _open(self, addr: Addr, silence_ms: int) -> ContactState:
        contact = self._rotation[addr] = self._by_seniority[addr] = self._make(addr, silence_ms)
        return contact
