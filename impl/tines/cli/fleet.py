"""`tines fleet`."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from tines.common.text import printable
from tines.robot.invite import Fleet
from tines.service import fleet as folders
from tines.service.fleet_folder import Change, handouts

_folder = click.argument("folder", type=click.Path(path_type=Path))
_LOCKS_OUT = "a robot that has no keys yet is shut out until it joins with its new invite."
_BUILD_IN = (
    "Build each keyed board's identity into that one board. It holds keys: keep it out of version control."
)


@click.group()
def fleet() -> None:
    """Make a fleet, and change who is in it.

    A fleet is run from a folder on your own computer. Keep that folder off the robots, and keep a backup.
    """


@fleet.command()
@_folder
@click.argument("robots", nargs=-1, required=True)
@click.option(
    "--board",
    "boards",
    multiple=True,
    metavar="NAME[@ROBOT]",
    help="A microcontroller, and the robot that it is wired to, by default the first. May be repeated.",
)
@click.option(
    "--keyed-board",
    "keyed_boards",
    multiple=True,
    metavar="NAME",
    help="A microcontroller with keys of its own, as one on a radio needs. May be repeated.",
)
def new(
    folder: Path, robots: tuple[str, ...], boards: tuple[str, ...], keyed_boards: tuple[str, ...]
) -> None:
    """Make a fleet in FOLDER, with an invite for each of ROBOTS.

    \b
    tines fleet new barn drone mule rover
    """
    made = folders.create(folder, robots, boards, keyed_boards).after
    _list_handouts(folder, made, made.members)
    _tell_default_keeper(folder, made, boards)
    _advise("Copy each invite to its robot, and there run `tines join NAME.invite`.")
    if keyed_boards:
        _advise(_BUILD_IN)


@fleet.command()
@_folder
@click.argument("names", nargs=-1, required=True)
@click.option(
    "--board",
    is_flag=True,
    help="For microcontrollers: write an identity for C and MicroPython. "
    "NAME@ROBOT says which robot one is wired to, by default the first.",
)
@click.option(
    "--keyed-board",
    is_flag=True,
    help="For microcontrollers with keys of their own, as those on a radio need. Their identity is secret.",
)
def add(folder: Path, names: tuple[str, ...], board: bool, keyed_board: bool) -> None:
    """Add members to the fleet in FOLDER.

    The other robots learn the new names through the fleet itself.
    """
    if board and keyed_board:
        raise click.UsageError(
            "a board has either a keeper or keys of its own: give --board or --keyed-board"
        )
    if keyed_board:
        _list_handouts(folder, folders.add_keyed_boards(folder, names).after, names)
        _advise(_BUILD_IN)
        _advise("On a radio it introduces itself. For a wire, first run `tines join` again on that robot.")
        return
    extended = folders.add(folder, names, as_boards=board).after
    _list_handouts(folder, extended, folders.board_names(names))
    if board:
        _tell_default_keeper(folder, extended, names)
        _advise("On the robot it is wired to, run `tines join` with that robot's invite, which now names it.")
    else:
        _advise("Copy the invite to its robot, and there run `tines join NAME.invite`.")


@fleet.command()
@_folder
@click.argument("board")
@click.argument("robot")
def wire(folder: Path, board: str, robot: str) -> None:
    """Say that BOARD is wired to ROBOT.

    That robot is then its keeper: it vouches for what the board writes, and opens the board's mail.
    """
    changed = folders.wire(folder, board, robot).after
    (keeper,) = (name for name in changed.robots if name.lower() == robot.lower())
    _list_handouts(folder, changed, [keeper])
    _advise(f"On {keeper}, run `tines join {keeper}.invite`. The other robots learn it from there.")


@fleet.command()
@_folder
@click.argument("names", nargs=-1, required=True)
def remove(folder: Path, names: tuple[str, ...]) -> None:
    """Remove members from the fleet in FOLDER, as when a robot is stolen.

    Then join again on any one robot. The word spreads from there.
    """
    change = folders.remove(folder, names)
    _list_handouts(folder, change.after, change.after.robots)
    _tell_side_effects(folder, change, names)
    _advise(
        "Run `tines join NAME.invite` on any one robot, and the word spreads from there. That robot will "
        f"vouch for the facts of {', '.join(names)}, so choose one that holds most, and none from a thief."
    )


@fleet.command()
@_folder
@click.option("--remove", multiple=True, metavar="NAME", help="A member to shut out. May be repeated.")
def rekey(folder: Path, remove: tuple[str, ...]) -> None:
    """Replace the key that all of the fleet in FOLDER share.

    Every robot must then join again with its new invite. It keeps all that it has stored.
    """
    change = folders.rekey(folder, remove)
    boards = change.after.keyed_boards
    _list_handouts(folder, change.after, change.after.robots + boards)
    _tell_side_effects(folder, change, remove)
    _advise("Run `tines join NAME.invite` again on each robot. Until then it still trusts the old key.")
    if boards:
        _advise(
            f"Flash {', '.join(boards)} with the new identity. Until then no such robot hears it by radio."
        )


@fleet.command()
@_folder
@click.option("--finish", is_flag=True, help="End the upgrade without waiting for every robot.")
def upgrade(folder: Path, finish: bool) -> None:
    """Give keys to each robot of a fleet that 1.0 made.

    For a fleet that has its keys, this only writes the invites again.
    """
    before, after = folders.upgrade(folder, finish=finish)
    _list_handouts(folder, after, after.robots)
    if before and before.authority is None:
        _tell_default_keeper(folder, after, after.boards)
        _advise("Back up this folder again: an older copy lacks the keys.")
        _advise("On each robot, in any order, install this tines and then run `tines join NAME.invite`.")
    elif before == after:
        _advise("The fleet has its keys already. The invites are written again, with nothing changed.")
    if finish and before != after:
        _advise(f"The upgrade ends when you run `tines join NAME.invite` on any one robot. Then {_LOCKS_OUT}")


def _list_handouts(folder: Path, fleet: Fleet, names: Iterable[str]) -> None:
    for name in names:
        for file in handouts(folder, fleet, name):
            click.echo(click.format_filename(file))


def _tell_default_keeper(folder: Path, fleet: Fleet, boards: Sequence[str]) -> None:
    if fleet.authority and (plain := [board for board in boards if "@" not in board]):
        _advise(
            f"{fleet.robots[0]} keeps {', '.join(plain)}. A board is believed only on its keeper's wire. "
            f"If one is wired to another robot, run `tines fleet wire {_quoted(folder)} BOARD ROBOT` first."
        )


def _tell_side_effects(folder: Path, change: Change, removed: Sequence[str]) -> None:
    before, after = change
    if before is None:
        return
    named = {name.lower() for name in removed}
    if boards := [name for name in before.boards if name not in after.boards and name.lower() not in named]:
        _advise(
            f"A board goes with its keeper, so this also removes {', '.join(boards)}. To bring one back, "
            f"run `tines fleet add {_quoted(folder)} BOARD@ROBOT --board`."
        )
    if folders.is_upgrading(before) and not folders.is_upgrading(after):
        _advise(f"This also ends the upgrade from 1.0, if that is still under way: {_LOCKS_OUT}")


def _quoted(folder: Path) -> str:
    return shlex.quote(str(folder))


def _advise(advice: str) -> None:
    click.echo(printable(advice), err=True)
