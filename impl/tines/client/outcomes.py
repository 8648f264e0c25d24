"""What became of the mail that this robot sent, as an application sees it."""

from dataclasses import dataclass, fields
from typing import Literal, get_args

from tines.client.files import SentFile
from tines.client.items import topic_of
from tines.common.errors import TinesError
from tines.core.backports import Self
from tines.robot.protocol import Message, bytes_field

Kind = Literal["pending", "delivered", "done", "cancelled", "expired"]
Goal = Literal["delivered", "done", "cancel"]
"""What can be waited for. The last is the answer to a cancel."""
_NOT_PLAIN = ("topic", "file")


@dataclass(frozen=True, slots=True)
class Outcome:
    """What is known of one message that this robot sent."""

    id: str
    """32 hex digits: what `send` returned."""
    to: str
    """The recipient's name."""
    topic: str
    """What it is about."""
    outcome: Kind
    """How far it is known to have got."""
    may_have_arrived: bool
    """With "expired": no word came back, so a late receipt may yet correct it."""
    expired_unread: bool
    """It reached the inbox, and expired there."""
    cancel: Literal["chasing", "in_time", "too_late", "unknown"] | None
    """How a cancel or a replacement has fared, if there was one."""
    replaced_by: str | None
    """The id of the message that replaced it."""
    urgent: bool
    """Whether it was sent as urgent."""
    age_ms: int
    """It was sent at least this long ago."""
    remaining_ms: int
    """How much of its lifetime is left."""
    cannot_learn: str | None
    """For people: what this recipient cannot report or keep to, if anything."""
    why: str
    """For people: the outcome in words."""
    file: SentFile | None = None
    """Set if the message is a file, with how far its bytes have got."""

    @property
    def arrived(self) -> bool:
        """Whether it is known to have reached the inbox."""
        return self.outcome in ("delivered", "done") or self.expired_unread

    def to_json(self) -> Message:
        """The object that `tines sent --json` prints."""
        rest = {
            field.name: getattr(self, field.name) for field in fields(self) if field.name not in _NOT_PLAIN
        }
        topic = bytes_field("topic", self.topic.encode(errors="surrogateescape"))
        return (
            {"id": self.id, "to": self.to}
            | topic
            | rest
            | ({"file": self.file.to_json()} if self.file else {})
        )

    @classmethod
    def from_json(cls, item: Message) -> Self:
        """Undo `to_json`."""
        rest = {field.name: item[field.name] for field in fields(cls) if field.name not in _NOT_PLAIN}
        file = SentFile.from_json(item["file"]) if item.get("file") else None
        return cls(topic=topic_of(item), file=file, **rest)


def id_of(mail: Outcome | str) -> str:
    """Of a message that is named either way."""
    return mail.id if isinstance(mail, Outcome) else mail


def wait_request(mail_id: str, until: Goal) -> Message:
    """The request that is answered once a message has got that far, or never can."""
    if until not in get_args(Goal):
        raise TinesError("invalid", f"until is one of {', '.join(get_args(Goal))}, not {until!r}")
    return {"op": "outcome", "id": mail_id, "until": until}
