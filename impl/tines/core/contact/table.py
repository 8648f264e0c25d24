"""Which peers are being served, and which wait for a turn."""

from collections.abc import Callable, Iterator

from ..context import Context
from ..observation import NodeId
from ..transport import Addr
from .sleep import Sleepers
from .state import ContactState


class ContactTable:
    """`make` gives a new contact for an address that has been silent for so many milliseconds, and may
    have waited for its turn.

    `ended` is told of each contact that has left the table. Iterating gives them all, the oldest first, so
    what happens at every poll goes through `sleepers.awake` instead.
    """

    def __init__(
        self,
        context: Context,
        make: Callable[[Addr, int, bool], ContactState],
        ended: Callable[[ContactState], None],
    ) -> None:
        self._context = context
        self._limits = context.limits
        self._make = make
        self._ended = ended
        self.sleepers = Sleepers(context)
        self._served: dict[Addr, ContactState] = {}
        self._by_peer: dict[NodeId | None, list[ContactState]] = {}
        self._places: dict[Addr, int] = {}  # In the rotation, where the lowest is first.
        self._last_place = 0
        # Silence counts only while an address is served, so a long wait evicts nobody.
        self._waiting: dict[Addr, int] = {}

    def __iter__(self) -> Iterator[ContactState]:
        return iter(self._served.values())

    def __len__(self) -> int:
        return len(self._served)

    def with_peer(self, peer: NodeId | None) -> list[ContactState]:
        """The contacts that are known to be with this peer: one for each link to it."""
        return self._by_peer.get(peer, [])

    def serves(self, addr: Addr) -> bool:
        return addr in self._served

    def admit(self, addr: Addr) -> ContactState | None:
        """The contact for an address that was heard from, awake; None while it waits."""
        if contact := self._served.get(addr):
            self.sleepers.wake(addr)
            return contact
        if not self._waiting and len(self._served) < self._limits.peers:
            return self._open(addr, 0, has_waited=False)
        if addr in self._waiting or len(self._waiting) < self._limits.table:
            self._waiting[addr] = 0
        return None

    def identify(self, contact: ContactState, peer: NodeId) -> None:
        contact.identify(peer)
        self._by_peer.setdefault(peer, []).append(contact)

    def end(self, addr: Addr) -> None:
        if contact := self._served.pop(addr, None):
            del self._places[addr]
            self.sleepers.remove(addr)
            if links := self._by_peer.get(contact.peer):
                links.remove(contact)
                if not links:
                    del self._by_peer[contact.peer]
            self._ended(contact)

    def lose(self, addr: Addr) -> None:
        self.end(addr)
        self._waiting.pop(addr, None)

    def rotation(self) -> list[ContactState]:
        """The contacts that are awake, in the order in which to serve them."""
        awake = self.sleepers.awake
        if len(awake) < 2:
            return [*awake.values()]
        return [awake[addr] for addr in sorted(awake, key=self._places.__getitem__)]

    def move_to_back(self, contact: ContactState) -> None:
        self._places[contact.addr] = self._last_place = self._last_place + 1

    def take_turns(self) -> None:
        now = self._context.now
        self.sleepers.wake_due(now)
        for contact in [*self.sleepers.awake.values()]:
            if contact.timing.is_idle():
                self.end(contact.addr)
        while self._waiting:
            if len(self._served) >= self._limits.peers:
                senior = next(iter(self))
                if senior.timing.turn_end > now:
                    return
                self.end(senior.addr)
                self._waiting[senior.addr] = now - senior.timing.heard_at
            addr = next(iter(self._waiting))
            self._open(addr, self._waiting.pop(addr), has_waited=True)

    def timers(self) -> list[int]:
        timers: list[int] = []
        if self._waiting and self._served:
            timers.append(next(iter(self)).timing.turn_end)
        self.sleepers.add_timers(timers)
        return timers

    def _open(self, addr: Addr, silence_ms: int, has_waited: bool) -> ContactState:
        contact = self._served[addr] = self._make(addr, silence_ms, has_waited)
        self.move_to_back(contact)
        self.sleepers.add(contact)
        return contact
