"""Where files meet the node. It hands their frames to the robot, and the robot's to the scheduler."""

from collections.abc import Collection
from typing import Protocol

from .codec import WireError
from .consts import MAX_FRAME
from .contact.state import ContactState
from .contact.table import ContactTable
from .context import Context
from .features import Feature
from .guard import Source
from .observation import NodeId, ObservationId
from .transport import MeasuredPath, Received, Transport


class Line:
    """A contact that could carry files: its path is measured, and its peer is proved."""

    def __init__(self, contact: ContactState, peer: NodeId, path: MeasuredPath, mtu: int) -> None:
        self.contact, self.peer, self.path, self.mtu = contact, peer, path, mtu

    @property
    def peer_carries(self) -> bool:
        return self.contact.takes_others_mail

    def is_worth(self, size: int, within_ms: int) -> bool:
        """Whether to send so many bytes. On a radio, what cannot cross in time only takes others' air."""
        path = self.path
        return (
            not self.contact.timing.is_on_radio or size * path.round_trip_ms <= within_ms * path.window_bytes
        )

    def has_confirmed(self, sent_at: int) -> bool:
        """Whether all that was sent by then has arrived."""
        since = self.path.unconfirmed_since
        return since is None or since > sent_at


class Freight(Protocol):
    """What a node needs of the robot's files. It is called within a poll, and may not flush."""

    @property
    def has_any(self) -> bool:
        """Whether it is worth finding out which peers take files."""

    @property
    def busy(self) -> Collection[Line]:
        """Those for which `next_frame` may give one."""

    def meet(self, line: Line) -> None:
        """Its peer is known to take files."""

    def part(self, line: Line) -> None: ...

    def part_from_all(self) -> None:
        """A new node takes over, and the last one did not end its contacts."""

    def hear(self, line: Line, frame: bytes, held_ms: int) -> None:
        """Raises `WireError`."""

    def next_frame(self, line: Line) -> bytes | None:
        """It counts as sent."""

    def note_closed(self, mail: ObservationId) -> None: ...


class Dock:
    def __init__(
        self, context: Context, contacts: ContactTable, transport: Transport, freight: Freight
    ) -> None:
        self._context, self._contacts, self._transport, self._freight = context, contacts, transport, freight
        self._lines: dict[ContactState, Line] = {}
        self._unmet: dict[ContactState, Line] = {}
        self._held_over: dict[Line, bytes] = {}
        freight.part_from_all()

    def identify(self, contact: ContactState, source: Source) -> None:
        if source.is_proven and (path := contact.timing.path) and Feature.FILES in self._context.features:
            line = Line(contact, source.peer, path, min(self._transport.mtu_for(contact.addr), MAX_FRAME))
            self._lines[contact] = self._unmet[contact] = line

    def end(self, contact: ContactState) -> None:
        if line := self._lines.pop(contact, None):
            self._unmet.pop(contact, None)
            self._held_over.pop(line, None)
            self._freight.part(line)

    def hear(self, contact: ContactState, event: Received) -> None:
        """Raises `WireError`."""
        if (line := self._lines.get(contact)) is None:
            raise WireError("files cannot come this way")
        self._freight.hear(line, event.frame, event.held_ms)

    def refresh(self) -> None:
        """Ask the peers whether they take files, once there are any here."""
        if not (self._unmet and self._freight.has_any):
            return
        for contact, line in list(self._unmet.items()):
            if contact.negotiation.notices.has_heard:
                del self._unmet[contact]
                if contact.negotiation.speaks(Feature.FILES):
                    self._freight.meet(line)
            elif _is_unasked(contact):
                contact.negotiation.notices.want(Feature.FILES)
                self._contacts.sleepers.wake(contact.addr)

    def wants_to_ask(self) -> bool:
        return bool(self._unmet) and self._freight.has_any and any(map(_is_unasked, self._unmet))

    def ready(self) -> list[Line]:
        """Those that may have a frame to send, and have room for it."""
        return [line for line in self._freight.busy if line.path.has_room]

    def next_frame(self, line: Line) -> bytes | None:
        return self._held_over.pop(line, None) or self._freight.next_frame(line)

    def hold_over(self, line: Line, frame: bytes) -> None:
        """The link did not take it."""
        self._held_over[line] = frame


def _is_unasked(contact: ContactState) -> bool:
    return contact.negotiation.notices.ask_at is None
