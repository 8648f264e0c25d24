"""Mail that expired in the inbox before it was done."""

from collections.abc import Sequence
from typing import NamedTuple

from tines.core.observation import NodeId, ObservationId
from tines.robot.notes import Notes

LATEST = 10


class Unread(NamedTuple):
    """One such message. Its value is not kept, as it is out of date."""

    id: ObservationId
    sender: NodeId
    topic: bytes
    expired_at: int
    """On the store's own clock."""


class UnreadMail:
    """A count, the latest few, and a mark beside each stub. All of it is in notes, and none in memory."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    @property
    def count(self) -> int:
        """How many there have been in this store."""
        return int(self._summary()[0])

    def latest(self) -> list[Unread]:
        """The last few to expire, in that order."""
        unhex = bytes.fromhex
        return [Unread(unhex(id), unhex(by), unhex(topic), at) for id, by, topic, at in self._summary()[1]]

    def includes(self, mail: ObservationId) -> bool:
        """Whether this mail, of which the store has a stub, is one."""
        return self._notes.note(_mark(mail)) is not None

    def add(self, expired: Sequence[Unread]) -> None:
        """Count these."""
        count, rows = self._summary()
        newest = sorted(expired, key=lambda mail: mail.expired_at)[-LATEST:]
        rows = [*rows, *((m.id.hex(), m.sender.hex(), m.topic.hex(), m.expired_at) for m in newest)]
        self._notes.set_note("unread", (count + len(expired), rows[-LATEST:]))
        for mail in expired:
            self._notes.set_note(_mark(mail.id), True)

    def drop_mark(self, mail: ObservationId) -> None:
        """Its stub is going. It stays counted."""
        self._notes.set_note(_mark(mail), None)

    def _summary(self) -> tuple[int, Sequence[tuple[str, str, str, int]]]:
        count, rows = self._notes.note("unread") or (0, ())
        return count, rows


def _mark(mail: ObservationId) -> str:
    return f"unread/{mail.hex()}"
