"""The codec against real message classes. The probe runs these, since they need rclpy."""

import random

from rclpy.serialization import deserialize_message, serialize_message
from rosidl_parser import definition as idl

from tines.client import TinesError
from tines.ros2.mapping import Route
from tines.ros2.values import Codec


def codec(type_name, encoding):
    return Codec(Route("/t", type_name, "t", encoding, None))


def failed_round_trips(package):
    """How many of a package's types were tried, and which came back changed, with random contents."""
    rng, failed = random.Random(1), []
    names = [name for name, kind in vars(package).items() if hasattr(kind, "SLOT_TYPES")]
    for name in names:
        kind = getattr(package, name)
        cdr = serialize_message(_random_message(kind, rng))
        for encoding in ("json", "cdr"):
            one = codec(f"{package.__name__.replace('.', '/')}/{name}", encoding)
            try:
                back = serialize_message(one.to_message(one.to_value(cdr)))
            except TinesError as error:
                if "a fact holds" not in str(error):
                    raise
            else:
                if deserialize_message(back, kind) != deserialize_message(cdr, kind):
                    failed.append((name, encoding))
    return len(names), failed


def outcome(type_name, encoding, value):
    """`value` after a trip through ROS, or why it was refused."""
    one = codec(type_name, encoding)
    try:
        return one.to_value(serialize_message(one.to_message(value))).decode()
    except TinesError as error:
        return f"refused: {error}"


def _random_message(kind, rng):
    fields = zip(kind.get_fields_and_field_types(), kind.SLOT_TYPES, strict=True)
    return kind(**{name: _random_field(slot, rng) for name, slot in fields})


def _random_field(slot, rng):
    if isinstance(slot, idl.AbstractNestedType):
        return [_random_field(slot.value_type, rng) for _ in range(getattr(slot, "size", 2))]
    if isinstance(slot, idl.NamespacedType):
        return _random_message(codec("/".join([*slot.namespaces, slot.name]), "cdr").message_type, rng)
    if isinstance(slot, idl.AbstractGenericString):
        return rng.choice(["", "map", 'é"\n'])
    if slot.typename in idl.FLOATING_POINT_TYPES:
        return rng.choice([0.0, 0.1, -1 / 3, 1e30, float("inf")])
    if slot.typename in ("boolean", "octet"):
        return rng.random() < 0.5 if slot.typename == "boolean" else rng.randbytes(1)
    bits = int(slot.typename.partition("int")[2])
    return rng.getrandbits(bits) - (0 if slot.typename.startswith("u") else 2 ** (bits - 1))
