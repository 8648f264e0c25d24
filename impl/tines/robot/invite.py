"""What a robot must be told to join a fleet, as text that survives being pasted and mailed."""

import base64
import hashlib
import json
import operator
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tines.common.errors import TinesError
from tines.core.backports import Self
from tines.robot.identity.keys import KEY_BYTES
from tines.robot.identity.records import NAME, Kind, Record

WITHOUT_KEYS, WITH_KEYS = 1, 2
"""The formats of an invite, an identity and a fleet's file. A fleet stays in the first until its upgrade."""
MAX_MEMBERS = 4096
MAX_INVITE_BYTES = 4_000_000
_GROUPS = ("founders", "added", "removed", "boards")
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
    authority: bytes | None = None
    """The public key that signs its records. A fleet that 1.0 made has none until its upgrade."""
    records: tuple[Record, ...] = field(default=(), hash=False, repr=False)
    settled: int = 0
    """The records up to this serial are in every invite, and so need not spread."""
    awaited: tuple[str, ...] = ()
    """The robots that were members before it had an authority."""

    @classmethod
    def found(
        cls,
        name: str,
        robots: Sequence[str],
        random_bytes: Callable[[int], bytes],
        boards: Sequence[str] = (),
    ) -> Self:
        """A fleet that has no authority yet. Its key is as secret as `random_bytes` is hard to guess."""
        return cls(name, random_bytes(16), random_bytes(32), 1, (*robots, *boards), boards=tuple(boards))

    @property
    def members(self) -> tuple[str, ...]:
        """Everyone in the fleet."""
        return self.founders + self.added

    @property
    def robots(self) -> tuple[str, ...]:
        """The members that are no boards, with keys or without."""
        boards = {*self.boards, *self.keyed_boards}
        return tuple(name for name in self.members if name not in boards)

    @property
    def keyed_boards(self) -> tuple[str, ...]:
        """The microcontrollers that have keys of their own."""
        return tuple(record.name for record in self.records if record.is_keyed_board)

    @property
    def format(self) -> int:
        """That of the files which hold it."""
        return WITH_KEYS if self.authority else WITHOUT_KEYS

    def with_added(self, names: Sequence[str], *, as_boards: bool = False) -> Self:
        """With more members, under the present key."""
        returning = {name.lower() for name in names}
        return replace(
            self,
            added=(*self.added, *names),
            removed=tuple(name for name in self.removed if name.lower() not in returning),
            boards=(*self.boards, *names) if as_boards else self.boards,
        )

    def without(self, names: Sequence[str]) -> Self:
        """With these members among the removed."""
        founders, added, boards = (
            tuple(name for name in group if name not in names)
            for group in (self.founders, self.added, self.boards)
        )
        return replace(self, founders=founders, added=added, removed=(*self.removed, *names), boards=boards)

    def node_id(self, name: str) -> bytes:
        """A member's id. It follows from the name, so no record can point a name at another robot."""
        return hashlib.blake2s(name.lower().encode(), key=self.id, person=b"tines id").digest()[:16]

    def to_fields(self) -> dict[str, Any]:
        """The fleet as JSON values."""
        fields = {
            "name": self.name,
            "id": self.id.hex(),
            "key": self.key.hex(),
            "generation": self.generation,
        }
        fields |= {group: getattr(self, group) for group in _GROUPS}
        if self.authority is None:
            return fields
        return fields | {
            "authority": self.authority.hex(),
            "records": [record.to_bytes().hex() for record in self.records],
            "settled": self.settled,
            "awaited": self.awaited,
        }

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Undo `to_fields`. Raises KeyError, TypeError or ValueError on anything else."""
        groups: dict[str, Any] = {group: tuple(fields[group]) for group in _GROUPS}
        fleet = cls(
            fields["name"],
            bytes.fromhex(fields["id"]),
            bytes.fromhex(fields["key"]),
            operator.index(fields["generation"]),
            **groups,
        )
        if "authority" in fields:
            fleet = replace(
                fleet,
                authority=key_from_hex(fields["authority"]),
                records=tuple(Record.from_bytes(bytes.fromhex(text)) for text in fields["records"]),
                settled=operator.index(fields["settled"]),
                awaited=tuple(fields["awaited"]),
            )
        names_ok = all(NAME.fullmatch(name) for name in fleet.members + fleet.removed + fleet.awaited)
        title_ok = isinstance(fleet.name, str) and fleet.name.isprintable()
        if not (names_ok and title_ok and len(fleet.id) == 16 and len(fleet.key) == 32):
            raise ValueError("not a fleet")
        return fleet


@dataclass(frozen=True)
class Invite:
    """One member's place in a fleet. Once accepted, it is that robot's identity."""

    name: str
    fleet: Fleet
    secret: bytes | None = field(default=None, repr=False)
    """From which its own keys follow, if the fleet has an authority."""
    heir: Record | None = None
    """Lets it vouch for the facts of removed members."""

    @cached_property
    def record(self) -> Record | None:
        """The record of its own keys."""
        return next((r for r in self.fleet.records if (r.kind, r.name) == (Kind.ROBOT, self.name)), None)

    @property
    def node_id(self) -> bytes:
        """This member's id."""
        return self.fleet.node_id(self.name)

    def to_json(self) -> str:
        """The form kept in a home."""
        fields = {"format": self.fleet.format, "name": self.name, "fleet": self.fleet.to_fields()}
        if self.secret:
            fields |= {"secret": self.secret.hex(), "heir": self.heir and self.heir.to_bytes().hex()}
        return json.dumps(fields)

    @classmethod
    def from_json(cls, data: bytes, source: object) -> Self:
        """Undo `to_json`. Raises ValueError on anything else."""
        try:
            fields = load_versioned(data, WITH_KEYS, source)
            invite = cls(fields["name"], Fleet.from_fields(fields["fleet"]))
            if invite.fleet.authority:
                heir = None if fields["heir"] is None else Record.from_bytes(bytes.fromhex(fields["heir"]))
                invite = replace(invite, secret=key_from_hex(fields["secret"]), heir=heir)
        except (KeyError, TypeError, RecursionError) as error:
            raise ValueError("not an invite") from error
        if invite.name not in invite.fleet.members or (invite.secret and invite.record is None):
            raise ValueError("not a member")
        return invite

    def to_text(self) -> str:
        """The form that is handed out. Base 32, so that case, wrapping and quoting carry no meaning."""
        data = self.to_json().encode()
        code = base64.b32encode(zlib.compress(data) + self._checksum(data)).decode().rstrip("=")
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
            invite = cls.from_json(data, source)
            if not inflater.unused_data.startswith(invite._checksum(data)):
                raise ValueError("altered")
            return invite
        except (ValueError, zlib.error):
            raise TinesError(
                "invalid", f"the invite in {source} was cut short or altered on the way: copy it again"
            ) from None

    def _checksum(self, data: bytes) -> bytes:
        """Now and then zlib's own misses a changed letter. An invite for 1.0 has only that."""
        return hashlib.blake2s(data, digest_size=8).digest() if self.fleet.authority else b""


def key_from_hex(text: str) -> bytes:
    """Raises ValueError unless it has a key's length."""
    if len(key := bytes.fromhex(text)) != KEY_BYTES:
        raise ValueError("not a key")
    return key


def load_versioned(data: bytes, newest: int, source: object) -> dict[str, Any]:
    """Decode a JSON object whose `format` is `newest` at most. Raises ValueError if it is no such thing."""
    fields = json.loads(data)
    if not isinstance(fields, dict) or not isinstance(fields.get("format"), int):
        raise ValueError("no format version")
    if (found := fields.pop("format")) not in range(1, newest + 1):
        raise TinesError(
            "setup", f"{source} is in format {found!r}, and this tines reads up to {newest}: upgrade tines"
        )
    return fields
