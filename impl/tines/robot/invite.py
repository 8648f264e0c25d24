"""What a robot must be told to join a fleet, as text that survives being pasted and mailed."""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from tines.common.errors import TinesError
from tines.core.backports import Self

FORMAT = 1
MAX_MEMBERS = 4096
MAX_INVITE_BYTES = 1_000_000
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,31}")
_BLOCK = re.compile(rb"BEGINTINESINVITE(.*?)(ENDTINESINVITE|$)")


@dataclass(frozen=True, slots=True)
class Fleet:
    """A fleet's key and members, at one moment."""

    name: str
    id: bytes
    key: bytes = field(repr=False)
    generation: int
    """How many keys the fleet has had."""
    founders: tuple[str, ...]
    """The members when this key was made. Every invite with this key names them."""
    added: tuple[str, ...] = ()
    """The members since, of whom older invites know nothing."""
    removed: tuple[str, ...] = ()
    boards: tuple[str, ...] = ()
    """The members that are wired to a robot, and hold no key."""

    @classmethod
    def found(
        cls,
        name: str,
        robots: Sequence[str],
        random_bytes: Callable[[int], bytes],
        boards: Sequence[str] = (),
    ) -> Self:
        """A new fleet. Its key is as secret as `random_bytes` is hard to guess."""
        return cls(name, random_bytes(16), random_bytes(32), 1, (*robots, *boards), boards=tuple(boards))

    @property
    def members(self) -> tuple[str, ...]:
        """Everyone in the fleet."""
        return self.founders + self.added

    def node_id(self, name: str) -> bytes:
        """A member's id. It follows from the name, so no record can point a name at another robot."""
        return hashlib.blake2s(name.lower().encode(), key=self.id, person=b"tines id").digest()[:16]

    def to_fields(self) -> dict[str, Any]:
        """The fleet as JSON values."""
        return asdict(self) | {"id": self.id.hex(), "key": self.key.hex()}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Undo `to_fields`. Raises KeyError, TypeError or ValueError on anything else."""
        fleet = cls(
            str(fields["name"]),
            bytes.fromhex(fields["id"]),
            bytes.fromhex(fields["key"]),
            int(fields["generation"]),
            *(tuple(fields[group]) for group in ("founders", "added", "removed", "boards")),
        )
        names_ok = all(NAME.fullmatch(name) for name in fleet.members + fleet.removed)
        if not (names_ok and fleet.name.isprintable() and len(fleet.id) == 16 and len(fleet.key) == 32):
            raise ValueError("not a fleet")
        return fleet


@dataclass(frozen=True, slots=True)
class Invite:
    """One member's place in a fleet. Once accepted, it is that robot's identity."""

    name: str
    fleet: Fleet

    @property
    def node_id(self) -> bytes:
        """This member's id."""
        return self.fleet.node_id(self.name)

    def to_json(self) -> str:
        """The form kept in a home."""
        return json.dumps({"format": FORMAT, "name": self.name, "fleet": self.fleet.to_fields()})

    @classmethod
    def from_json(cls, data: bytes, source: object) -> Self:
        """Undo `to_json`. Raises ValueError on anything else."""
        try:
            fields = load_versioned(data, FORMAT, source)
            invite = cls(fields["name"], Fleet.from_fields(fields["fleet"]))
        except (KeyError, TypeError, RecursionError) as error:
            raise ValueError("not an invite") from error
        if invite.name not in invite.fleet.members:
            raise ValueError("not a member")
        return invite

    def to_text(self) -> str:
        """The form that is handed out. Base 32, so that case, wrapping and quoting carry no meaning."""
        code = base64.b32encode(zlib.compress(self.to_json().encode())).decode().rstrip("=")
        return "\n".join(
            [
                f"This lets {self.name} into the fleet {self.fleet.name}. It holds the key: keep it secret.",
                f"On that robot, run: tines join {self.name}.invite",
                "-----BEGIN TINES INVITE-----",
                *(code[start : start + 64] for start in range(0, len(code), 64)),
                "-----END TINES INVITE-----\n",
            ]
        )

    @classmethod
    def from_text(cls, text: bytes, source: object) -> Self:
        """Find the invite in `text`, whatever surrounds it."""
        letters = re.sub(rb"[^A-Z0-9]", b"", text[:MAX_INVITE_BYTES].upper())
        codes = {code for code, _ in _BLOCK.findall(letters)}
        if not codes:
            raise TinesError(
                "invalid",
                f"{source} holds no invite: give a NAME.invite file from `tines fleet new`, "
                "with its BEGIN TINES INVITE line",
            )
        if len(codes) > 1:
            raise TinesError("invalid", f"{source} holds {len(codes)} invites: keep only this robot's")
        code = codes.pop()
        try:
            inflater = zlib.decompressobj()
            data = inflater.decompress(base64.b32decode(code + b"=" * (-len(code) % 8)), MAX_INVITE_BYTES)
            if not inflater.eof:  # The checksum comes last.
                raise ValueError("cut short")
            return cls.from_json(data, source)
        except (ValueError, zlib.error):
            raise TinesError(
                "invalid", f"the invite in {source} was cut short or altered on the way: copy it again"
            ) from None


def load_versioned(data: bytes, version: int, source: object) -> dict[str, Any]:
    """Decode a JSON object whose `format` must be `version`. Raises ValueError if it is no such thing."""
    fields = json.loads(data)
    if not isinstance(fields, dict) or "format" not in fields:
        raise ValueError("no format version")
    if (found := fields.pop("format")) != version:
        raise TinesError(
            "setup", f"{source} is in format {found!r}, and this tines reads format {version}: upgrade tines"
        )
    return fields
