"""The source files that tell a board its own id, those of the other members, and any keys that it has."""

import re
import struct

from tines.robot.identity.records import Kind, Record
from tines.robot.identity.roster import Roster
from tines.robot.invite import Invite

FILES = ("tines_identity.h", "tines_identity.py")
MOST_NAMES = 1900
"""A board keeps a bit for each in one note."""
_FORMAT = 1
_BYTES_IN_A_LINE = 16


def sources(invite: Invite) -> dict[str, str]:
    """The text of each of `FILES`. A board without keys has an invite without a secret."""
    return dict(zip(FILES, (_c_identity(invite), _micropython_identity(invite)), strict=True))


def macro(name: str) -> str:
    """How C spells a name. No two members may share that."""
    return re.sub(r"\W", "_", name.upper())


def keyed_identity(invite: Invite) -> bytes:
    """What `tines_keys_start` takes. docs/identity.md has the format."""
    fleet, own = invite.fleet, invite.record
    assert own and invite.secret and fleet.authority
    roster = Roster(fleet, fleet.records)
    spreading = [record.fact(roster.authority).id[:4] for record in roster if record.serial > fleet.settled]
    heirs = {fleet.node_id(record.name): record for record in roster if record.kind is Kind.HEIR}

    def member(id: bytes, entry: Record) -> bytes:
        serials = (record.serial if record else 0 for record in (roster.removal(id), heirs.get(id)))
        fields = id + struct.pack("<II?", *serials, roster.was_expelled(id)) + entry.payload
        return bytes((len(fields),)) + fields

    entries = {invite.node_id: own} | roster.entries()
    return b"".join(
        (
            bytes((_FORMAT, own.serial <= fleet.settled)),
            *(invite.secret, fleet.id, fleet.key, fleet.authority, own.signature),
            struct.pack("<IH", max(record.serial for record in roster), len(spreading)),
            *spreading,
            *(member(id, entry) for id, entry in entries.items()),
        )
    )


def _secrecy(invite: Invite) -> str:
    held = f"the keys of {invite.name}: keep it secret" if invite.secret else "no secret"
    return f"Written by `tines fleet`. It holds {held}."


def _lines(invite: Invite) -> list[bytes]:
    identity = keyed_identity(invite)
    return [identity[at : at + _BYTES_IN_A_LINE] for at in range(0, len(identity), _BYTES_IN_A_LINE)]


def _c_identity(invite: Invite) -> str:
    def numbers(data: bytes) -> str:
        return ", ".join(f"0x{byte:02x}" for byte in data)

    fleet = invite.fleet
    text = f"/* {_secrecy(invite)} */\n#ifndef TINES_IDENTITY_H\n#define TINES_IDENTITY_H\n\n"
    text += (
        f'#define TINES_NODE_NAME "{invite.name}"\n#define TINES_NODE_ID {{{numbers(invite.node_id)}}}\n\n'
    )
    for name in fleet.members:
        text += f"#define TINES_MEMBER_{macro(name)} {{{numbers(fleet.node_id(name))}}}\n"
    if invite.secret:
        lines = "".join(f"    {numbers(line)}, \\\n" for line in _lines(invite))
        text += f"\n#define TINES_IDENTITY {{ \\\n{lines}}}\n"
    return text + "\n#endif\n"


def _micropython_identity(invite: Invite) -> str:
    def literal(data: bytes) -> str:
        return 'b"' + "".join(f"\\x{byte:02x}" for byte in data) + '"'

    fleet = invite.fleet
    members = "".join(f'    "{name}": {literal(fleet.node_id(name))},\n' for name in fleet.members)
    text = f'# {_secrecy(invite)}\nNAME = "{invite.name}"\nNODE_ID = {literal(invite.node_id)}\n'
    text += f"MEMBERS = {{\n{members}}}\n"
    if invite.secret:
        text += "IDENTITY = (\n" + "".join(f"    {literal(line)}\n" for line in _lines(invite)) + ")\n"
    return text
