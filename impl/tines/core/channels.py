"""Hands what concerns a radio channel to that channel's part. A node that meets none loads none of it."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from .clocks import Clocks
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .observation import ObservationId
from .transport import Channel

if TYPE_CHECKING:
    from .channel.broadcasts import Broadcasts


class Channels:
    def __init__(
        self,
        context: Context,
        contacts: ContactTable,
        clocks: Clocks,
        uncovered: Callable[[ContactState], None],
    ) -> None:
        self._context, self._contacts, self._clocks, self._uncovered = context, contacts, clocks, uncovered
        self.each: dict[Channel, Broadcasts] = {}

    def of(self, contact: ContactState) -> "Broadcasts | None":
        """The part for the channel that its peer listens to."""
        return next((one for one in self.each.values() if contact in one.audience), None)

    def identify(self, contact: ContactState) -> None:
        if (path := contact.timing.path) and (channel := path.channel):
            from .channel.broadcasts import Broadcasts

            if channel not in self.each:
                parts = self._context, self._contacts, self._clocks
                self.each[channel] = Broadcasts(*parts, channel, path, self._uncovered)
            self.each[channel].begin(contact)

    def end(self, contact: ContactState) -> None:
        for channel, broadcasts in list(self.each.items()):
            broadcasts.end(contact)
            if not broadcasts.audience.listeners:
                del self.each[channel]

    def take(
        self,
        ids: list[ObservationId],
        source: ContactState | None,
        spared: Collection[bytes],
        *,
        is_own: bool,
    ) -> set[ContactState]:
        """As `Broadcasts.take`. A listener that has yet to say a word will show what it lacks."""
        unheard = {
            one for one in self._contacts if one.peer is None and (path := one.timing.path) and path.channel
        }
        return unheard.union(*(one.take(ids, source, spared, is_own) for one in self.each.values()))
