"""What can be done to a fleet from its folder, and what is refused."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tines.common.errors import TinesError
from tines.robot.identity.authority import Authority
from tines.robot.identity.records import NAME
from tines.robot.invite import MAX_MEMBERS, Fleet
from tines.service import fleet_folder
from tines.service.board_identity import MOST_NAMES, macro
from tines.service.files import make_folder
from tines.service.fleet_folder import Change, State, fleet_of

_START_OF_2020 = 1_577_836_800
_LATEST_CLOCK = 2**31
"""Half of a serial's range, so that a computer whose date is far ahead cannot use it up."""


def create(
    folder: Path, robots: Sequence[str], boards: Sequence[str], keyed_boards: Sequence[str] = ()
) -> Change:
    """Found a fleet, named after its folder. A board is `NAME` or `NAME@ROBOT`."""
    names = board_names(boards)
    _check_new_names((), robots, (*names, *keyed_boards))
    _check_size(len(robots) + len(names) + len(keyed_boards), keyed_boards)
    title = "".join(filter(str.isprintable, folder.resolve().name))
    fleet = Fleet.found(title, (*robots, *keyed_boards), secrets.token_bytes, names)
    keepers = _keepers(fleet, boards, keyed_boards)
    taken = TinesError(
        "invalid", f"{folder} already exists: choose a new folder, or extend a fleet with `tines fleet add`"
    )
    if folder.exists() and not folder.is_dir():
        raise taken

    def found(_: State | None) -> State:
        if not fleet_folder.is_unused(folder):
            raise taken
        folder.chmod(0o700)
        return Authority.over(fleet, secrets.token_bytes, keepers, is_new=True, keyed_boards=keyed_boards)

    make_folder(folder)
    return fleet_folder.change(folder, ["new", [*robots], [*boards], *keyed_boards], found)


def add(folder: Path, names: Sequence[str], *, as_boards: bool) -> Change:
    """Take in more members, under the present key."""

    def extend(state: State) -> State:
        fleet = fleet_of(state)
        if not as_boards:
            robots = {name.lower() for name in fleet.robots}
            if again := next((name for name in names if name.lower() in robots), None):
                raise TinesError(
                    "invalid",
                    f"{again} is a member already: choose another name. "
                    "A robot that was wiped joins again with its invite",
                )
            _check_new_names(fleet.members, names, ())
            if isinstance(state, Authority):
                return state.with_robots(names, secrets.token_bytes, _clock())
            return fleet.with_added(names)
        _check_new_names(fleet.members, (), boards := board_names(names))
        if isinstance(state, Fleet) and boards == [*names]:
            return fleet.with_added(boards, as_boards=True)
        authority = _require_keys(folder, state, "give the board's name alone")
        return authority.with_boards(_keepers(fleet.with_added(boards, as_boards=True), names), _clock())

    return _change(folder, ["add", [*names], as_boards], extend)


def add_keyed_boards(folder: Path, names: Sequence[str]) -> Change:
    """Take in microcontrollers that have keys of their own."""

    def extend(state: State) -> State:
        authority = _require_keys(folder, state, "wire the board to a robot, and add it with --board")
        fleet = authority.fleet
        _check_new_names(fleet.members, (), names)
        _check_size(len(fleet.members) + len(fleet.removed) + len(names), names)
        return authority.with_robots(names, secrets.token_bytes, _clock(), as_boards=True)

    return _change(folder, ["add_keyed_boards", [*names]], extend)


def wire(folder: Path, board: str, robot: str) -> Change:
    """Give a board another keeper."""

    def rewire(state: State) -> State:
        authority = _require_keys(folder, state, "leave it: until then any robot can be wired to a board")
        fleet = authority.fleet
        name, keeper = _member(fleet, board), _keeper(fleet, robot, fleet.keyed_boards)
        if name in fleet.keyed_boards:
            raise TinesError(
                "invalid", f"{name} has keys of its own, so it needs no keeper: wire it to any robot"
            )
        if name not in fleet.boards:
            raise TinesError("invalid", f"{name} is a robot, not a board: name the board first")
        if name in authority.boards_of([keeper]):
            return authority  # A new record would void the mail that is on its way to the board.
        return authority.with_boards({name: keeper}, _clock())

    return _change(folder, ["wire", board, robot], rewire)


def remove(folder: Path, names: Sequence[str]) -> Change:
    """Shut members out, by records that spread."""

    def shut_out(state: State) -> State:
        otherwise = f"run `tines fleet rekey {folder} --remove NAME`, and join again on every robot"
        return _without(_require_keys(folder, state, otherwise), names)

    return _change(folder, ["remove", [*names]], shut_out)


def rekey(folder: Path, remove: Sequence[str]) -> Change:
    """Make a new key, and invites for all but `remove`. It travels in those alone, never over a link."""

    def renew(state: State) -> State:
        state = _without(state, remove) if remove else state
        old, key = fleet_of(state), secrets.token_bytes(32)
        fleet = replace(old, key=key, generation=old.generation + 1, founders=old.members, added=())
        return replace(state, fleet=fleet) if isinstance(state, Authority) else fleet

    return _change(folder, ["rekey", [*remove]], renew)


def upgrade(folder: Path, *, finish: bool = False) -> Change:
    """Give keys to a fleet that 1.0 made. For any other, write the invites again."""

    def give_keys(state: State) -> State:
        if isinstance(state, Fleet):
            keepers = _keepers(state, state.boards)
            state = Authority.over(state, secrets.token_bytes, keepers, is_new=False)
        return state.with_upgrade_ended(_clock()) if finish and is_upgrading(state.fleet) else state

    return _change(folder, ["upgrade", finish], give_keys)


def load(folder: Path) -> Fleet:
    """Read the fleet kept in `folder`."""
    return fleet_of(_require_fleet(folder, fleet_folder.read(folder)))


def is_upgrading(fleet: Fleet) -> bool:
    """Whether its invites leave the end of an upgrade to the robots. The folder never hears of that end."""
    return bool(fleet.awaited) and not any(record.ends_upgrade for record in fleet.records)


def board_names(boards: Sequence[str]) -> list[str]:
    """Each `NAME@ROBOT` without its robot."""
    return [board.partition("@")[0] for board in boards]


def _change(folder: Path, request: list[Any], make: Callable[[State], State]) -> Change:
    if not folder.is_dir():
        _require_fleet(folder, None)
    return fleet_folder.change(folder, request, lambda state: make(_require_fleet(folder, state)))


def _require_fleet(folder: Path, state: State | None) -> State:
    if state is None:
        raise TinesError("invalid", f"{folder} holds no fleet: name the folder of `tines fleet new`")
    return state


def _require_keys(folder: Path, state: State, otherwise: str) -> Authority:
    if isinstance(state, Fleet):
        raise TinesError(
            "invalid",
            f"this needs keys for each robot, which a fleet from 1.0 gets by `tines fleet upgrade {folder}`. "
            f"Run that first, or {otherwise}",
        )
    return state


def _without(state: State, names: Sequence[str]) -> State:
    fleet = fleet_of(state)
    leaving = sorted({_member(fleet, name) for name in names})
    if set(fleet.robots) <= set(leaving):
        raise TinesError("invalid", "that would leave no robot: add another first, or make a new fleet")
    return state.without(leaving, _clock()) if isinstance(state, Authority) else fleet.without(leaving)


def _member(fleet: Fleet, name: str) -> str:
    """As the fleet spells it."""
    if found := next((member for member in fleet.members if member.lower() == name.lower()), None):
        return found
    is_gone = name.lower() in map(str.lower, fleet.removed)
    problem = f"{name} has been removed already" if is_gone else f"no member is called {name!r}"
    raise TinesError("unknown_name", f"{problem}. The members are {', '.join(fleet.members)}")


def _keeper(fleet: Fleet, name: str, keyed_boards: Sequence[str]) -> str:
    if (keeper := _member(fleet, name)) in (*fleet.boards, *keyed_boards):
        raise TinesError("invalid", f"{keeper} is a board, and cannot keep another: name a robot")
    return keeper


def _keepers(fleet: Fleet, boards: Sequence[str], keyed_boards: Sequence[str] = ()) -> dict[str, str]:
    """By board. One that names no robot goes to the first."""
    if not (robots := fleet.robots):
        raise TinesError("invalid", "a fleet needs a robot, since boards have no keys: add one first")
    parts = (board.partition("@") for board in boards)
    return {
        name: _keeper(fleet, robot, (*keyed_boards, *fleet.keyed_boards)) if at else robots[0]
        for name, at, robot in parts
    }


def _check_new_names(members: Sequence[str], robots: Sequence[str], boards: Sequence[str]) -> None:
    names = (*members, *robots, *boards)
    if len(names) > MAX_MEMBERS:
        raise TinesError("invalid", f"a fleet has at most {MAX_MEMBERS} members")
    seen: dict[str, str] = {}
    for name in names:
        if not NAME.fullmatch(name):
            raise TinesError(
                "invalid",
                f"{name!r} cannot be a name: use up to 32 of a-z, A-Z, 0-9, '.', '_' and '-', "
                "starting with a letter or digit, and put spaces between names"
                + (". Only a --board is written NAME@ROBOT" if "@" in name else ""),
            )
        if (spelling := macro(name)) in seen:
            raise TinesError("invalid", f"the name {name!r} is taken by {seen[spelling]!r}: choose another")
        seen[spelling] = name
    for name in boards:
        if name.lower().startswith(fleet_folder.FILE) or name.lower().endswith(".invite"):
            raise TinesError("invalid", f"a board's folder cannot have the name {name!r}: choose another")


def _check_size(names: int, keyed_boards: Sequence[str]) -> None:
    if keyed_boards and names > MOST_NAMES:
        raise TinesError("invalid", f"a board with keys holds at most {MOST_NAMES} names, past and present")


def _clock() -> int:
    return min(max(int(time.time()) - _START_OF_2020, 0), _LATEST_CLOCK)
