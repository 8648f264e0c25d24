"""The socket protocol: one JSON object a line. docs/client.md specifies it."""

import base64
import json
import re
from typing import Any

from tines.common.errors import TinesError
from tines.core.consts import MAX_PAYLOAD, MAX_TOPIC

VERSION = 1
MAX_REQUEST_BYTES = 360_000
MAX_REPLY_BYTES = 4_000_000
CHUNK = 262_144
"""The most bytes of a file in one request or reply."""
PAGE = 256
"""The most items in one reply, and the most requests of one client that share a flush."""
BATCH = 64 * PAGE
"""The most items or requests for which a command opens the store once, while the service is down."""

RESERVED = b"$tines/"
"""Topics that start with this belong to tines itself."""

Message = dict[str, Any]
HELLO: Message = {"op": "hello", "protocol": VERSION}

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def encode(message: Message) -> bytes:
    """One line, in ASCII."""
    if "data_base64" in message and len(message) > 1 and isinstance(data := message["data_base64"], str):
        # It has nothing to escape, and looking for that would take longer than encrypting it does.
        rest = _to_json({key: value for key, value in message.items() if key != "data_base64"})
        return f'{rest[:-1]},"data_base64":"{data}"}}\n'.encode()
    return _to_json(message).encode() + b"\n"


def bytes_field(name: str, data: bytes) -> Message:
    """`data` as text under `name`, or if it is not UTF-8, under `name_base64`."""
    try:
        return {name: data.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(data).decode()}


def read_bytes(message: Message, name: str, default: bytes | None = None) -> bytes:
    """Undo `bytes_field`."""
    text, encoded = message.get(name), message.get(f"{name}_base64")
    try:
        if isinstance(text, str) and encoded is None:
            return text.encode()
        if isinstance(encoded, str) and text is None:
            return base64.b64decode(encoded, validate=True)
    except ValueError:
        pass
    if text is None and encoded is None and default is not None:
        return default
    raise TinesError("invalid", f'give either "{name}", as a string, or "{name}_base64"')


def read_flag(message: Message, name: str) -> bool:
    """An option that is off unless it is given."""
    if not isinstance(flag := message.get(name), bool | None):
        raise TinesError("invalid", f'"{name}" must be true or false')
    return bool(flag)


def read_count(message: Message, name: str, default: int | None = None) -> int:
    """A whole number, from 0 up."""
    value = message.get(name, default)
    if type(value) is not int or value < 0:
        raise TinesError("invalid", f'"{name}" must be a whole number, at least 0')
    return value


def read_text(message: Message, name: str, pattern: str, expected: str, default: str | None = None) -> str:
    """A string that must match `pattern`, which `expected` puts in words."""
    value = message.get(name)
    if value is None and default is not None:
        return default
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise TinesError("invalid", f'"{name}" must be {expected}')
    return value


def read_cursor(message: Message, pattern: str) -> str:
    """Empty for the first page."""
    return read_text(message, "after", pattern, 'the "after" of the page before', default="")


def read_id(message: Message, where_ids_are: str) -> str:
    """A message's id or the start of it, in lower case."""
    start = read_text(message, "id", r"(?s).*", "a message's id")
    if not re.fullmatch(r"[0-9a-fA-F]{4,32}", start):
        raise TinesError(
            "invalid",
            f"{start[:40]!r} is not a message's id, or 4 or more of its first digits: {where_ids_are}",
        )
    return start.lower()


def read_content(message: Message) -> tuple[bytes, bytes]:
    """A topic and a value that an application may publish or send."""
    topic, value = read_bytes(message, "topic"), read_bytes(message, "value")
    check_content(topic, value)
    return topic, value


def check_content(topic: bytes, value: bytes) -> None:
    """Raise unless an application may publish or send this."""
    if not 0 < len(topic) <= MAX_TOPIC:
        raise TinesError("invalid", f"a topic takes 1 to {MAX_TOPIC} bytes, and this one has {len(topic)}")
    if topic.startswith(RESERVED):
        raise TinesError("invalid", f"topics under {RESERVED.decode()} belong to tines: choose another")
    if len(value) > MAX_PAYLOAD:
        raise TinesError(
            "invalid",
            f"the value is over the limit of {MAX_PAYLOAD} bytes: send it as a file, with "
            "`tines send TO TOPIC --file PATH` (send_file in a client)",
        )


def failure(error: TinesError) -> Message:
    """The reply that reports `error`."""
    return {"error": error.code, "message": str(error)}


def ambiguous(start: str) -> TinesError:
    """For the start of an id that fits more than one message."""
    return TinesError("invalid", f"several messages start with {start}: give more of the id")


def not_sent(start: str) -> TinesError:
    """For an id, or its start, that has no outcome here."""
    advice = "`tines sent` lists the ids"
    return TinesError("not_found", f"this robot has sent no message {start}, or has forgotten it. {advice}")


def checked(reply: Message) -> Message:
    """`reply`, or the error that it reports."""
    if "error" in reply:
        raise TinesError(reply["error"], reply["message"])
    return reply
