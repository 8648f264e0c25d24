"""Python values to TLA+ expressions, and what TLC prints back to Python."""

import re
from collections.abc import Mapping
from typing import Any

_TOKEN = re.compile(r'"[^"]*"|-?\d+\.\.-?\d+|-?\d+|\w+|<<|>>|\|->|:>|@@|\S')
_CLOSERS = {"<<": ">>", "{": "}", "[": "]", "(": ")"}


class Record(dict[Any, Any]):
    """A TLA+ record or function. It can be a member of a set, so leave it unchanged."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def to_tla(value: object) -> str:
    """The expression for a bool, int, str, range, set, sequence, or mapping from identifiers."""
    match value:
        case bool():
            return str(value).upper()
        case int():
            return str(value)
        case str():
            return f'"{value}"'
        case range():
            return f"{value.start}..{value.stop - 1}"
        case set() | frozenset():
            return "{" + ", ".join(sorted(map(to_tla, value))) + "}"
        case tuple() | list():
            # TLC's parser takes minutes over one very long line.
            return "<<" + ", ".join(map(to_tla, value)) + ">>\n"
        case Mapping():
            return "[" + ", ".join(f"{key} |-> {to_tla(item)}" for key, item in value.items()) + "]"
    raise TypeError(f"TLA+ has no value like {value!r}")


def from_tla(text: str) -> Any:
    """Parse one printed value. Sets become frozensets, sequences tuples, and functions Records."""
    return _parse(_TOKEN.findall(text)[::-1])


def _parse(tokens: list[str]) -> Any:
    token = tokens.pop()
    if token not in _CLOSERS:
        if token in ("TRUE", "FALSE"):
            return token == "TRUE"
        if interval := re.fullmatch(r"(-?\d+)\.\.(-?\d+)", token):
            return frozenset(range(int(interval[1]), int(interval[2]) + 1))
        return int(token) if token[-1].isdigit() and not token[0].isalpha() else token.strip('"')
    items = []
    while tokens[-1] != _CLOSERS[token]:
        items.append(_parse(tokens))
        if tokens[-1] in (",", "|->", ":>", "@@"):
            tokens.pop()
    tokens.pop()
    if token == "<<":
        return tuple(items)
    if token == "{":
        return frozenset(items)
    return Record(zip(items[::2], items[1::2], strict=True))
