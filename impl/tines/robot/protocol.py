"""The socket protocol: one JSON object a line. docs/client.md specifies it."""

import base64
import json
from typing import Any

from tines.common.errors import TinesError
from tines.core.consts import MAX_PAYLOAD, MAX_TOPIC

VERSION = 1
MAX_REQUEST_BYTES = 16_384
MAX_REPLY_BYTES = 4_000_000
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


def check_content(topic: bytes, value: bytes) -> None:
    """Raise unless an application may publish or send this."""
    if not 0 < len(topic) <= MAX_TOPIC:
        raise TinesError("invalid", f"a topic takes 1 to {MAX_TOPIC} bytes, and this one has {len(topic)}")
    if topic.startswith(RESERVED):
        raise TinesError("invalid", f"topics under {RESERVED.decode()} belong to tines: choose another")
    if len(value) > MAX_PAYLOAD:
        raise TinesError(
            "invalid",
            f"the value is over the limit of {MAX_PAYLOAD} bytes: split it, or say where to fetch it",
        )


def failure(error: TinesError) -> Message:
    """The reply that reports `error`."""
    return {"error": error.code, "message": str(error)}


def checked(reply: Message) -> Message:
    """`reply`, or the error that it reports."""
    if "error" in reply:
        raise TinesError(reply["error"], reply["message"])
    return reply
