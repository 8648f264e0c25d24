"""Arguments are checked here, so that the C half gets only numbers in range and bytes that cannot change."""

U32_MAX = 2**32 - 1
U64_MAX = 2**64 - 1
NOW_MAX = 2**63 - 1


class ObserveError(ValueError):
    """A value does not fit an observation. Nothing is ever cut to fit."""


def number(name: str, value: int, most: int = U64_MAX, least: int = 0, error: type = ValueError) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise error(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return value


def optional(name: str, value: int | None, error: type = ValueError) -> int | None:
    return None if value is None else number(name, value, error=error)


def tick(now: int) -> int:
    if not isinstance(now, int):
        raise TypeError(f"now must be a whole number of milliseconds, not {type(now).__name__}")
    return number("now", now, NOW_MAX)


def data(name: str, value: bytes, most: int | None = None) -> bytes:
    if not isinstance(value, bytes):
        raise TypeError(f"the {name} must be bytes, not {type(value).__name__}")
    if most is not None and len(value) > most:
        raise ObserveError(f"the {name} is {len(value)} bytes and the limit is {most}")
    return value


def an_id(name: str, value: bytes) -> bytes:
    if not isinstance(value, bytes) or len(value) != 16:
        raise ObserveError(f"{name} must be 16 bytes, not {value!r}")
    return value


def instance(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
