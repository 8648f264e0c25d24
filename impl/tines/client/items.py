"""Facts and mail as an application sees them, and their forms on the socket."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from tines.client.files import File, file_of
from tines.common.errors import TinesError
from tines.common.units import parse_duration, parse_keep_rule
from tines.core.backports import Self
from tines.robot.post.letter import MAX_NAME
from tines.robot.protocol import Message, bytes_field, check_content, read_bytes

Data = str | bytes
Lifetime = str | float | timedelta
Rule = int | str | timedelta | None
Several = Literal["*"] | list[str] | tuple[str, ...] | set[str]
DEFAULT_LIFETIME = "24h"


@dataclass(frozen=True, slots=True)
class Fact:
    """Something that one robot observed."""

    id: str
    """32 hex digits, the same on every robot."""
    topic: str
    """What it is about. Bytes that are not UTF-8 appear as surrogate escapes, as they do in file names."""
    value: bytes
    """What it says."""
    observer: str
    """A robot's name, or its id in hex if the name has not reached us yet."""
    seq: int
    """Orders one observer's facts."""
    age_ms: int
    """It is at least this old."""
    stamp: int | None = None
    """Its place in the fleet's order: the higher, the newer. Mail has none, nor has a fact from tines 1.0."""
    deleted: bool = False
    """Whether it says that its topic was deleted. Then `value` is empty."""
    cursor: str | None = None
    """Only from `watch_all`: the `after` that carries on past this fact."""
    vouched_by: str | None = None
    """The robot whose signature it bears: its observer, a board's keeper or a removed robot's heir."""
    urgent: bool = False
    """Only of mail in the inbox: see `Mail.urgent`."""
    late: bool = False
    """Only of mail in the inbox: see `Mail.late`."""
    file: File | None = None
    """Only of mail in the inbox: see `Mail.file`."""
    untimed: bool = False
    """Only of mail in the inbox: see `Mail.untimed`."""

    @property
    def text(self) -> str:
        """The value, decoded as UTF-8."""
        return self.value.decode()

    def to_json(self) -> Message:
        """The object that `tines get --json` prints."""
        rest: Message = {"observer": self.observer, "age_ms": self.age_ms, "id": self.id, "seq": self.seq}
        rest |= {"stamp": self.stamp, "deleted": self.deleted, "vouched_by": self.vouched_by}
        unusual = {"cursor": self.cursor, "urgent": self.urgent, "late": self.late, "untimed": self.untimed}
        rest |= {name: one for name, one in unusual.items() if one}
        return _content(self.topic, self.value) | rest | _file_field(self.file)

    @classmethod
    def from_json(cls, item: Message) -> Self:
        """Undo `to_json`."""
        value = read_bytes(item, "value")
        later = item.get("stamp"), item.get("deleted", False), item.get("cursor"), item.get("vouched_by")
        first = item["id"], topic_of(item), value, item["observer"], item["seq"], item["age_ms"]
        return cls(*(first + later + _urgent_and_late(item)), file_of(item), item.get("untimed", False))


@dataclass(frozen=True, slots=True)
class Mail:
    """A message to this robot. It stays in the inbox until it is done or expires."""

    id: str
    """32 hex digits: what `send` returned to the sender."""
    sender: str
    """A robot's name, or its id in hex if the name has not reached us yet."""
    topic: str
    """What it is about."""
    value: bytes
    """What it says."""
    age_ms: int
    """It was sent at least this long ago."""
    remaining_ms: int
    """How long until it expires here."""
    vouched_by: str | None = None
    """The robot whose signature it bears: its sender, or a board's keeper."""
    urgent: bool = False
    """Whether it was sent as urgent, and so went ahead of other mail."""
    late: bool = False
    """Whether a later message from its sender on its topic has been put ahead of it."""
    file: File | None = None
    """Set if the message is a file. Then `value` is only its name, and `Client.save` gives its bytes."""
    untimed: bool = False
    """Whether it lay in a carried folder for a time that nothing measured, and so may be far older."""

    @property
    def text(self) -> str:
        """The value, decoded as UTF-8."""
        return self.value.decode()

    def to_json(self) -> Message:
        """The object that `tines inbox --json` prints."""
        rest = {"remaining_ms": self.remaining_ms, "age_ms": self.age_ms, "vouched_by": self.vouched_by}
        order = {"urgent": self.urgent, "late": self.late} | _file_field(self.file)
        order |= {"untimed": True} if self.untimed else {}
        return {"id": self.id, "sender": self.sender} | _content(self.topic, self.value) | rest | order

    @classmethod
    def from_json(cls, item: Message) -> Self:
        """Undo `to_json`."""
        rest = item["age_ms"], item["remaining_ms"], item.get("vouched_by"), *_urgent_and_late(item)
        first = item["id"], item["sender"], topic_of(item), read_bytes(item, "value")
        return cls(*(first + rest), file_of(item), item.get("untimed", False))


def put_request(topic: Data, value: Data) -> Message:
    """The request that publishes a fact."""
    return {"op": "put"} | _checked_content(topic, value)


def topic_request(op: str, topic: Data) -> Message:
    """A request about exactly this topic."""
    check_content(_to_bytes(topic), b"")
    return {"op": op} | bytes_field("topic", _to_bytes(topic))


def keep_request(prefix: Data, rule: Rule) -> Message:
    """The request that sets a rule, or with None clears it."""
    if rule is None:
        return prefix_request("keep", prefix) | {"clear": True}
    if isinstance(rule, timedelta):
        rule = f"{rule // timedelta(milliseconds=1)}ms"
    count, duration_ms = parse_keep_rule(str(rule))
    amounts = {"count": count, "duration_ms": duration_ms}
    return prefix_request("keep", prefix) | (amounts if count or duration_ms else {"all": True})


def names_several(to: str | Iterable[str]) -> bool:
    """This goes by its form, so that what `send` returns does not depend on the size of the fleet."""
    return "," in to or "*" in to if isinstance(to, str) else isinstance(to, Iterable)


def send_request(
    to: str | Iterable[str],
    topic: Data,
    value: Data,
    lifetime: Lifetime,
    *,
    urgent: bool = False,
    replace: bool = False,
) -> Message:
    """The request that sends mail. Its token lets it be repeated without making a second message."""
    names = list(to) if names_several(to) and not isinstance(to, str) else to
    request = {"op": "send", "to": names, "lifetime_ms": _to_ms(lifetime), "token": secrets.token_hex(12)}
    options = {name: True for name, is_set in (("urgent", urgent), ("replace", replace)) if is_set}
    return request | options | _checked_content(topic, value)


def send_file_request(
    to: str | Iterable[str], topic: Data, name: Data, lifetime: Lifetime, *, urgent: bool, replace: bool
) -> Message:
    """The request that sends a file, but for its upload. What can be checked before the bytes move is."""
    if (length := len(_to_bytes(name))) > MAX_NAME:
        raise TinesError("invalid", f"a file's name takes up to {MAX_NAME} bytes, and this one has {length}")
    request = send_request(to, topic, b"", lifetime, urgent=urgent, replace=replace)
    del request["value"]
    return request | bytes_field("name", _to_bytes(name))


def sent_ids(to: str | Several, sent: list[Message]) -> str | dict[str, str | TinesError]:
    """What a send returns."""
    return {one["to"]: id_or_refusal(one) for one in sent} if names_several(to) else str(sent[0]["id"])


def id_or_refusal(reply: Message) -> str | TinesError:
    """Of the reply to a send, or of one recipient's part in it."""
    return reply.get("id") or TinesError(reply["error"], reply["message"])


def prefix_request(op: str, prefix: Data) -> Message:
    """A request about the topics that start with `prefix`."""
    return {"op": op} | bytes_field("prefix", _to_bytes(prefix))


def _file_field(file: File | None) -> Message:
    return {"file": file.to_json()} if file else {}


def _urgent_and_late(item: Message) -> tuple[bool, bool]:
    return item.get("urgent", False), item.get("late", False)


def _checked_content(topic: Data, value: Data) -> Message:
    # The service checks too, but a value far over the limit would not fit in a request.
    check_content(_to_bytes(topic), _to_bytes(value))
    return _content(topic, value)


def _content(topic: Data, value: Data) -> Message:
    return bytes_field("topic", _to_bytes(topic)) | bytes_field("value", _to_bytes(value))


def _to_ms(lifetime: Lifetime) -> int:
    seconds = lifetime.total_seconds() if isinstance(lifetime, timedelta) else lifetime
    with suppress(TypeError, ValueError, OverflowError):
        if (ms := parse_duration(seconds) if isinstance(seconds, str) else round(seconds * 1000)) > 0:
            return ms
    raise TinesError("invalid", 'all mail expires: give a lifetime of 1ms or more, such as "2h" or "30 days"')


def _to_bytes(data: Data) -> bytes:
    if isinstance(data, str):
        return data.encode(errors="surrogateescape")
    try:
        return bytes(memoryview(data))
    except TypeError:
        kind = type(data).__name__
        raise TypeError(f"topics and values are str or bytes, not {kind}: try json.dumps()") from None


def topic_of(item: Message) -> str:
    """Its topic, as an application sees it. It is empty where that is no longer known."""
    return read_bytes(item, "topic", b"").decode(errors="surrogateescape")
