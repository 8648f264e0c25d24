"""ROS messages of any type as the values of facts.

ROS's own conversions coerce what does not fit ("false" becomes True), and its C layer trusts whatever Python
hands it. Values come from other robots, so every field is checked here against the message's definition.
"""

import importlib
import json
import math
import struct
from typing import Any

from rclpy.serialization import deserialize_message
from rosidl_parser import definition as idl  # type: ignore[import-not-found]

from tines.common.errors import TinesError
from tines.core.consts import MAX_PAYLOAD
from tines.ros2.mapping import Route

# JSON has no such numbers, and ROS often uses them for "not measured".
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_INTEGERS = {f"uint{bits}": range(2**bits) for bits in (8, 16, 32, 64)} | {
    f"int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)
}
_MOST_CDR_PER_JSON_BYTE = 8


class Codec:
    """Converts for one route. Its methods raise `TinesError`."""

    def __init__(self, route: Route) -> None:
        self._route = route
        try:
            self.message_type = _message_class(route.type.split("/"))
        except (ImportError, AttributeError):
            raise TinesError(
                "setup", f"ROS has no type {route.type}: check the name, and source the workspace that has it"
            ) from None

    def to_value(self, cdr: bytes) -> bytes:
        """The value that stands for a serialised message."""
        value = cdr
        # An image is refused without being decoded.
        if self._route.encoding != "cdr" and len(cdr) <= MAX_PAYLOAD * _MOST_CDR_PER_JSON_BYTE:
            message = self._deserialise(cdr)
            value = (message.data if self._route.encoding == "text" else to_json(_plain(message))).encode()
        if len(value) > MAX_PAYLOAD:
            would_fit = self._route.encoding == "json" and len(cdr) <= MAX_PAYLOAD
            advice = f'with encoding = "cdr" it is {len(cdr)}' if would_fit else "map a smaller message"
            raise TinesError("invalid", f"it is {len(value)} bytes, and a fact holds {MAX_PAYLOAD}: {advice}")
        return value

    def to_message(self, value: bytes) -> Any:
        """The message that a value stands for."""
        if self._route.encoding == "cdr":
            return self._deserialise(value)
        try:
            fields = {"data": value.decode()} if self._route.encoding == "text" else json.loads(value)
            return _message(self.message_type, fields, "the value")
        except (ValueError, RecursionError) as error:
            raise TinesError(
                "invalid", f"it is not {self._route.type} as {self._route.encoding}: {error}"
            ) from None

    def _deserialise(self, cdr: bytes) -> Any:
        try:
            return deserialize_message(cdr, self.message_type)
        except (RuntimeError, ValueError, MemoryError):
            raise TinesError("invalid", f"it is not {self._route.type} as cdr") from None


def to_json(value: object) -> str:
    """JSON with no spaces."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _message_class(name: list[str]) -> Any:
    return getattr(importlib.import_module(".".join(name[:-1])), name[-1])


def _slots(message: Any) -> dict[str, Any]:
    return dict(zip(message.get_fields_and_field_types(), message.SLOT_TYPES, strict=True))


def _plain(message: Any) -> dict[str, Any]:
    return {name: _plain_field(getattr(message, name), kind) for name, kind in _slots(message).items()}


def _plain_field(value: Any, kind: Any) -> Any:
    if isinstance(kind, idl.AbstractNestedType):
        return [_plain_field(item, kind.value_type) for item in value]
    if isinstance(kind, idl.NamespacedType):
        return _plain(value)
    if isinstance(value, str | bool):
        return value
    if kind.typename not in idl.FLOATING_POINT_TYPES:
        return value[0] if isinstance(value, bytes) else int(value)
    number = float(value)
    if not math.isfinite(number):
        return _NOT_FINITE[str(number)]
    return _shortest_float32(number) if kind.typename == "float" else number


def _shortest_float32(number: float) -> float:
    """0.1, where widening to a double gives 0.10000000149011612."""
    shorter = (float(f"{number:.{digits}g}") for digits in range(6, 10))
    return next((short for short in shorter if struct.pack("f", short) == struct.pack("f", number)), number)


def _message(message_type: Any, fields: object, path: str) -> Any:
    slots = _slots(message_type)
    if not isinstance(fields, dict):
        if list(slots) != ["data"]:
            raise ValueError(f"{path} must be an object")
        fields = {"data": fields}  # So that `tines put door/open true` makes a Bool.
    if unknown := fields.keys() - slots.keys():
        raise ValueError(f"{path} has no field {min(unknown)!r}")
    return message_type(**{name: _field(value, slots[name], name) for name, value in fields.items()})


def _field(value: Any, kind: Any, path: str) -> Any:
    if isinstance(kind, idl.NamespacedType):
        return _message(_message_class([*kind.namespaces, kind.name]), value, path)
    if isinstance(kind, idl.AbstractNestedType):
        if isinstance(value, list) and _has_right_length(value, kind):
            return [_field(item, kind.value_type, path) for item in value]
    elif isinstance(kind, idl.AbstractGenericString):
        if isinstance(value, str) and "\0" not in value and _has_right_length(value.encode(), kind):
            return value
    elif (scalar := _scalar(value, kind.typename)) is not None:
        return scalar
    raise ValueError(f"{path} cannot be {json.dumps(value)[:40]}")


def _has_right_length(value: list[Any] | bytes, kind: Any) -> bool:
    if isinstance(kind, idl.Array):
        return bool(len(value) == kind.size)
    return not kind.has_maximum_size() or len(value) <= kind.maximum_size


def _scalar(value: Any, typename: str) -> object:
    """`value` as ROS holds that type, or None if it is not one."""
    if typename == "boolean":
        return value if isinstance(value, bool) else None
    if typename in idl.CHARACTER_TYPES:
        return value if isinstance(value, str) and len(value) == 1 and value.isascii() else None
    if typename in idl.FLOATING_POINT_TYPES:
        if type(value) not in (int, float) and value not in _NOT_FINITE.values():
            return None
        try:
            struct.pack("<f" if typename == "float" else "<d", float(value))
        except OverflowError:
            return None
        return float(value)
    if type(value) is not int or value not in _INTEGERS["uint8" if typename == "octet" else typename]:
        return None
    return bytes([value]) if typename == "octet" else value
