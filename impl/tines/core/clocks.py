"""Swapping Time frames with peers, for whoever keeps the clocks. The node itself has none."""

from .contact.clock import ContactClock, Timekeeper
from .contact.state import ContactState
from .contact.table import ContactTable
from .wire import Frag, Obs, Pack, Time

__all__ = ["Clocks", "Timekeeper"]

_CARRY_FACTS = frozenset((Obs.TAG, Frag.TAG, Pack.TAG))


class Clocks:
    """Without a timekeeper it does nothing, and holds nothing back."""

    def __init__(self, contacts: ContactTable) -> None:
        self._contacts = contacts
        self.keeper: Timekeeper | None = None
        self._unsettled: dict[ContactState, ContactClock] = {}  # Of those whose peer is known.
        self._settled: set[ContactState] = set()

    @property
    def is_in_company(self) -> bool:
        """Whether any peer has told the time, or need not be waited for."""
        return bool(self._settled)

    def attach(self, keeper: Timekeeper) -> None:
        self.keeper = keeper

    def identify(self, contact: ContactState) -> None:
        if clock := contact.clock:
            clock.identify(contact.peer)
            self._unsettled[contact] = clock

    def end(self, contact: ContactState) -> None:
        self._unsettled.pop(contact, None)
        self._settled.discard(contact)

    def hear(self, contact: ContactState, time: Time, held_ms: int) -> None:
        if contact.clock:
            contact.clock.hear(time, held_ms)

    def refresh(self) -> None:
        if self._unsettled:
            for contact in [contact for contact, clock in self._unsettled.items() if clock.is_settled()]:
                del self._unsettled[contact]
                self._settled.add(contact)

    def ask_again(self) -> None:
        """Ask whichever peers the timekeeper now wants to hear."""
        for contact in self._contacts:
            if contact.clock and contact.peer is not None and contact.clock.ask_if_wanted(contact.peer):
                self._contacts.sleepers.wake(contact.addr)

    def holds_mail(self, contact: ContactState) -> bool:
        """The peer's time may show that some has expired."""
        return self.keeper is not None and contact not in self._settled and self.keeper.holds_mail()

    def holds(self, frame: bytes) -> bool:
        """Of a frame about facts. Their ids may go while their stamps are in doubt."""
        return self.keeper is not None and frame[1] in _CARRY_FACTS and self.keeper.holds_facts()
