"""A session with a 1.0 robot, which acks no records: one frame in each, and the timers that it expects."""

from tines.links.base import REMIND_MS
from tines.links.flow.flow import Arrival
from tines.links.sealed.envelope import ALIVE, FRAME, PING, Rejected
from tines.links.sealed.identity import Proof
from tines.links.sealed.medium import Medium, Remote
from tines.links.sealed.session import Liveness, Session
from tines.links.sealed.timing import RETRY_MS

ALIVE_MS = 2200  # Just above the node's summary period, so that its frames usually stand in.
QUIET_MS = 3000  # Of silence, before we ping,
DOUBT_MS = 4500  # before we look for another way to the peer,
LOST_MS = 10_000  # and before the session ends.


class PlainSession(Session[Remote]):
    """The node resends what is lost, on the schedule of the basic profile."""

    def __init__(self, medium: Medium[Remote], proof: Proof, remote: Remote, addr: str, now: int) -> None:
        super().__init__(medium, proof, remote, addr)
        self._heard_at = now  # The latest record from the peer, or else the start.
        self._sent_at = now  # The latest record to the peer, or else the start.
        self._ping_at = now  # At once, and on until a record shows that the peer has begun too.
        self._remind_at = now + REMIND_MS  # Counted from the latest event that the node was given.

    @property
    def due(self) -> int:
        """Doubt and loss need no time of their own, as Pings are then being repeated."""
        return min(self._ping_at, self._sent_at + ALIVE_MS)

    def liveness(self, now: int) -> Liveness:
        """By how long it has been silent."""
        silence = now - self._heard_at
        if silence < DOUBT_MS:
            return Liveness.RESPONSIVE
        return Liveness.DOUBTED if silence < LOST_MS else Liveness.LOST

    def send(self, frame: bytes, made_at: int, now: int) -> None:
        """Seal and transmit it at once."""
        self._medium.send(self.remote, self.cipher.seal(FRAME, frame), is_control=False)
        self._sent_at = now

    def receive(self, packet: bytes, contents: bytes, arrived_at: int, now: int) -> list[Arrival] | None:
        """Take in a Frame, an Alive or a Ping."""
        kind = packet[1]
        if kind not in (FRAME, ALIVE, PING):
            raise Rejected("version")
        self._heard_at, self._ping_at = now, now + QUIET_MS
        if kind == FRAME:
            self._remind_at = now + REMIND_MS
            return [Arrival(contents, 0)]
        if kind == PING:
            self._send_control(ALIVE, now)
        return None

    def tick(self, now: int) -> None:
        """Ping a silent peer, and keep the session alive."""
        if now >= self._ping_at:
            self._ping_at = now + RETRY_MS
            self._send_control(PING, now)
        elif now >= self._sent_at + ALIVE_MS:
            self._send_control(ALIVE, now)

    def take_reminder(self, now: int) -> bool:
        """Whether it has brought no frame for so long that both nodes may have ended the contact."""
        if now < self._remind_at:
            return False
        self._remind_at = now + REMIND_MS
        return True

    def _send_control(self, kind: int, now: int) -> None:
        self._sent_at = now
        self._medium.send_control(self.remote, self.cipher.seal(kind))
