"""The files of a fleet's folder, and how they change together.

A change is first written whole beside `fleet.json`, so that no invite ever holds a key that the folder lacks.
Then come the invites, and last `fleet.json` itself. The next command finishes a change that was cut short.
"""

import fcntl
import json
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tines.common.errors import TinesError
from tines.robot.identity.authority import Authority, public_keys
from tines.robot.identity.keys import Keys
from tines.robot.identity.records import Record
from tines.robot.invite import WITH_KEYS, Fleet, Invite, key_from_hex, load_versioned
from tines.service import board_identity
from tines.service.files import make_folder, sync_folder, write_private

FILE = "fleet.json"
_PENDING = FILE + ".next"

State = Fleet | Authority
"""A folder that 1.0 made has no authority until its upgrade."""


class Change(NamedTuple):
    """What a command did."""

    before: Fleet | None
    after: Fleet


def fleet_of(state: State) -> Fleet:
    """The part that every invite has too."""
    return state.fleet if isinstance(state, Authority) else state


def read(folder: Path) -> State | None:
    """What the last finished change left, if there is a fleet."""
    return found[0] if (found := _read(folder / FILE)) else None


def is_unused(folder: Path) -> bool:
    """Whether it holds nothing, or only a first change that never got to be written."""
    return all(path.name == f".{_PENDING}.new" for path in folder.iterdir())


def change(folder: Path, request: list[Any], make: Callable[[State | None], State]) -> Change:
    """Replace the state with what `make` makes of it. If this `request` was cut short, only finish that."""
    with _locked(folder):
        state = read(folder)
        if pending := _read(folder / _PENDING):
            _finish(folder, pending[0])
            if pending[1] == request:
                return Change(None if state is None else fleet_of(state), fleet_of(pending[0]))
            state = pending[0]
        made = make(state)
        write_private(folder / _PENDING, _to_json(made, request=request))
        _finish(folder, made)
        return Change(None if state is None else fleet_of(state), fleet_of(made))


def handouts(folder: Path, fleet: Fleet, name: str) -> list[Path]:
    """Where a robot's invite lies, or a board's identity."""
    if name in fleet.boards or name in fleet.keyed_boards:
        return [folder / name / file for file in board_identity.FILES]
    return [folder / f"{name}.invite"]


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _finish(folder: Path, state: State) -> None:
    fleet = fleet_of(state)
    for name in fleet.removed:
        _withdraw(folder, name)
    boards = {*fleet.boards, *fleet.keyed_boards}
    for name in fleet.members:
        has_keys = isinstance(state, Authority) and name in state.secrets
        invite = state.invite(name) if isinstance(state, Authority) and has_keys else Invite(name, fleet)
        if name in boards:
            make_folder(folder / name)
            for file, text in board_identity.sources(invite).items():
                write_private(folder / name / file, text)
        else:
            write_private(folder / f"{name}.invite", invite.to_text())
    write_private(folder / FILE, _to_json(state))
    (folder / _PENDING).unlink()
    sync_folder(folder)


def _withdraw(folder: Path, name: str) -> None:
    (folder / f"{name}.invite").unlink(missing_ok=True)
    with suppress(OSError):  # It was no board, or the user keeps files of their own there.
        for file in board_identity.FILES:
            (folder / name / file).unlink(missing_ok=True)
        (folder / name).rmdir()


def _to_json(state: State, **more: object) -> str:
    fleet = fleet_of(state)
    fields = {"format": fleet.format} | fleet.to_fields()
    if isinstance(state, Authority):
        fields |= {
            "secret": state.secret.hex(),
            "secrets": {name: secret.hex() for name, secret in state.secrets.items()},
            "heirs": [record.to_bytes().hex() for record in state.heirs.values()],
            "serial": state.serial,
        }
    return json.dumps(fields | more, indent=2) + "\n"


def _read(path: Path) -> tuple[State, object] | None:
    """The state in a file, and the request that made it if it is pending."""
    try:
        fields = load_versioned(path.read_bytes(), WITH_KEYS, path)
        return _from_fields(fields), fields.get("request")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        why = f"it has no {error}" if isinstance(error, KeyError) else error
        raise TinesError("damaged", f"{path} is damaged ({why}): restore it from a backup") from None


def _from_fields(fields: dict[str, Any]) -> State:
    fleet = Fleet.from_fields(fields)
    if fleet.authority is None:
        if "secret" in fields:
            raise ValueError("an authority without its public key")
        return fleet
    heirs = [Record.from_bytes(bytes.fromhex(text)) for text in fields["heirs"]]
    authority = Authority(
        fleet,
        key_from_hex(fields["secret"]),
        {name: key_from_hex(secret) for name, secret in fields["secrets"].items()},
        {record.name: record for record in heirs},
        operator.index(fields["serial"]),
    )
    if not _fits_together(authority):
        raise ValueError("its parts do not fit")
    return authority


def _fits_together(authority: Authority) -> bool:
    """One changed letter in a backup would otherwise give invites that every robot refuses."""
    fleet, roster = authority.fleet, authority.roster
    records = (*fleet.records, *authority.heirs.values())
    boards = fleet.keyed_boards
    named = {name: (own := roster.robot(fleet.node_id(name))) and own.keys for name in fleet.robots + boards}
    return (
        Keys(authority.secret).public.sign == fleet.authority
        and named == {name: public_keys(secret, name in boards) for name, secret in authority.secrets.items()}
        and all(record.serial <= authority.serial and roster.is_authentic(record) for record in records)
    )
