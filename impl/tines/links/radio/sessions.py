"""The live sessions, and what the node is told of them: contacts that come and go, and their frames."""

from collections import deque

from tines.core.codec import WireError
from tines.core.consts import ID_BYTES
from tines.core.transport import Addr, Contact, Event, Lost, Received
from tines.core.wire import HEADER
from tines.links.base import Traffic
from tines.links.radio.broadcast import KEY_ITEM, Broadcast
from tines.links.radio.packets import LISTENS
from tines.links.radio.session import Session, body_of, frame_of

MOST_SESSIONS = 64
_FIRST_LINK_ITEM, _ID_ITEM = 0x80, 0x81


class Sessions:
    """A peer's address is the link's `name` and the peer's instance."""

    def __init__(self, name: str, broadcast: Broadcast, traffic: Traffic) -> None:
        self._name, self._broadcast, self._traffic = name, broadcast, traffic
        self.by_instance: dict[int, Session] = {}
        self.by_addr: dict[Addr, Session] = {}
        self.events: deque[Event] = deque()

    def addr_of(self, session: Session) -> str:
        """As in its `Contact`."""
        return f"{self._name}#{session.instance:08x}"

    def displaced_by(self, session: Session) -> list[Session]:
        """Those that must end before it begins. In a full table, the longest silent does."""
        live = self.by_instance.values()
        same = [
            one for one in live if one.instance == session.instance or (one.who and one.node == session.node)
        ]
        return same if same or len(live) < MOST_SESSIONS else [min(live, key=lambda one: one.heard_at)]

    def begin(self, session: Session) -> None:
        """Report it."""
        self.by_instance[session.instance] = self.by_addr[self.addr_of(session)] = session
        self.events.append(Contact(self.addr_of(session)))
        if session.flags & LISTENS:
            self._broadcast.join(session)

    def end(self, session: Session) -> None:
        """Report it."""
        del self.by_instance[session.instance], self.by_addr[self.addr_of(session)]
        self._broadcast.leave(session)
        self.events.append(Lost(self.addr_of(session)))

    def send(self, session: Session, frame: bytes, now: int) -> None:
        """Queue a frame."""
        if not session.has_said_who:
            session.has_said_who = True
            session.outflow.add(bytes((_ID_ITEM,)) + frame[2:HEADER], now)
            self._broadcast.give_key(session)
        session.outflow.add(body_of(frame), now)
        self._traffic.frames_out += 1

    def deliver(self, session: Session, items: list[tuple[bytes, int]], *, overheard: bool) -> None:
        """Hand the node what a stream has brought. Raises `WireError`."""
        for body, held_ms in items:
            if body[0] < _FIRST_LINK_ITEM:
                if session.node is None:
                    raise WireError("a frame came before its sender's id")
                frame, proven = frame_of(body, session.node), session.node if session.who else None
                self.events.append(
                    Received(self.addr_of(session), frame, held_ms, proven, overheard=overheard)
                )
                self._traffic.frames_in += 1
            elif overheard:
                continue  # Any listener could have made it.
            elif body[0] == KEY_ITEM:
                self._broadcast.take_key(session, body)
            elif body[0] == _ID_ITEM and session.node is None and len(body) == 1 + ID_BYTES:
                session.node = body[1:]
