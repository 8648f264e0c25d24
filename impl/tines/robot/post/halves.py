"""Which mail is half of a long message, and which is its other half. A stub no longer says so itself."""

from collections.abc import Iterable
from typing import NamedTuple

from tines.core.consts import ID_BYTES
from tines.core.envelope import Envelope, Part
from tines.core.observation import Observation, ObservationId
from tines.core.store import MailRecord
from tines.robot.notes import Notes


class Pair(NamedTuple):
    """The halves of one message that the store has a record of."""

    head: ObservationId | None
    tail: ObservationId | None


class Halves:
    """All of it is in notes, which last as long as the records do.

    Two halves belong together if they have one key: their sender and the tail's id. So no member's head can
    lay claim to another's tail.
    """

    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def add(self, half: Observation, envelope: Envelope) -> None:
        """It has just been stored."""
        key = _key(half, envelope)
        self._notes.set_note(_half(half.id), key)
        if envelope.part == Part.HEAD:
            self._notes.set_note(_head(key), half.id.hex())

    def forget(self, mail: ObservationId) -> None:
        """Its record has gone. It need not have been a half."""
        if key := self._notes.note(_half(mail)):
            self._notes.set_note(_half(mail), None)
            if self._notes.note(_head(key)) == mail.hex():
                self._notes.set_note(_head(key), None)

    def other_half(self, half: Observation, envelope: Envelope) -> ObservationId | None:
        """Of one that need not be stored yet."""
        pair = self._with(_key(half, envelope))
        return pair.tail if envelope.part == Part.HEAD else pair.head

    def pair_of(self, mail: ObservationId) -> Pair | None:
        """None unless it is a half."""
        if (key := self._notes.note(_half(mail))) is None:
            return None
        pair = self._with(key)
        return pair if mail == pair.tail else Pair(mail, pair.tail)

    def parts_of(self, mail: ObservationId) -> list[ObservationId]:
        """It and any other half that is here. The first is the id that people know the message by."""
        return [part for part in self.pair_of(mail) or (mail,) if part]

    def messages_among(self, records: Iterable[MailRecord]) -> int:
        """How many there are, if two halves count as one."""
        return len({self.parts_of(record.id)[0] for record in records})

    def _with(self, key: str) -> Pair:
        head, tail = self._notes.note(_head(key)), bytes.fromhex(key)[ID_BYTES:]
        return Pair(head and bytes.fromhex(head), tail if self._notes.note(_half(tail)) == key else None)


def _key(half: Observation, envelope: Envelope) -> str:
    return (half.observer + (envelope.tail_id if envelope.part == Part.HEAD else half.id)).hex()


def _half(mail: ObservationId) -> str:
    return f"half/{mail.hex()}"


def _head(key: str) -> str:
    return f"head/{key}"
