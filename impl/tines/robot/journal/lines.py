"""A journal's lines: each is a JSON object in ASCII, which ends in the checksum of what comes before."""

import json
from collections.abc import Mapping
from typing import Any
from zlib import crc32

VERSION = 1
FILE, OLDER_FILE = "journal.jsonl", "journal.1.jsonl"
_END = b',"crc":"%08x"}'
_END_BYTES = len(_END % 0)
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(fields: Mapping[str, object]) -> bytes:
    """With its line end."""
    text = _to_json(fields)[:-1].encode()
    return text + _END % crc32(text) + b"\n"


def decode(line: bytes) -> dict[str, Any] | None:
    """The fields of a line without its end, or None if it fails its checksum."""
    if line[-_END_BYTES:] != _END % crc32(line[:-_END_BYTES]):
        return None
    try:
        fields: dict[str, Any] = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return fields
