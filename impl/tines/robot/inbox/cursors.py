"""A reader's place in the inbox, as text that it keeps."""

from typing import NamedTuple

from tines.core.consts import ID_BYTES
from tines.core.observation import ObservationId
from tines.robot.inbox.queue import Place
from tines.robot.store import RobotStore

PAGE_CURSOR = r"[0-9]{1,18}(?:\.[0-9]{1,18})?"
_NONE = bytes(ID_BYTES)
_RETURNS_BYTES = 6


def page_cursor(place: Place) -> str:
    """For `inbox`."""
    return f"{place.ordinary}.{place.urgent}" if place.urgent > place.ordinary else str(place.ordinary)


def place_of_page(cursor: str) -> Place:
    """It is empty, or matches `PAGE_CURSOR`."""
    return Place(*map(int, cursor.split("."))) if cursor else Place()


class MailCursor(NamedTuple):
    """For `next_mail`. It has ids, because a serial may be used again after a restart.

    Mail that was withheld comes back behind it, so it also counts the returns that the reader has seen.
    """

    ordinary: ObservationId
    returns: int
    urgent: ObservationId

    @classmethod
    def from_bytes(cls, data: bytes) -> "MailCursor":
        end = ID_BYTES + _RETURNS_BYTES
        return cls(data[:ID_BYTES] or _NONE, int.from_bytes(data[ID_BYTES:end], "big"), data[end:])

    def to_text(self) -> str:
        rest = (
            self.returns.to_bytes(_RETURNS_BYTES, "big") + self.urgent if self.returns or self.urgent else b""
        )
        return (self.ordinary + rest).hex()

    def past(self, id: ObservationId, is_urgent: bool, returns: int) -> "MailCursor":
        return MailCursor(self.ordinary, returns, id) if is_urgent else MailCursor(id, returns, self.urgent)

    def place(self, store: RobotStore, now: int) -> Place:
        records = (store.mail_record(id, now) if any(id) else None for id in (self.ordinary, self.urgent))
        return Place(*(record.serial if record else 0 for record in records))
