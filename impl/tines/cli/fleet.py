"""`tines fleet`."""

from collections.abc import Iterable
from pathlib import Path

import click

from tines.robot.invite import Fleet
from tines.service import fleet as folders

_folder = click.argument("folder", type=click.Path(path_type=Path))


@click.group()
def fleet() -> None:
    """Make a fleet, add to it, or replace its key.

    A fleet is run from a folder on your own computer. Keep that folder off the robots.
    """


@fleet.command()
@_folder
@click.argument("robots", nargs=-1, required=True)
@click.option("--board", "boards", multiple=True, metavar="NAME", help="A microcontroller. May be repeated.")
def new(folder: Path, robots: tuple[str, ...], boards: tuple[str, ...]) -> None:
    """Make a fleet in FOLDER, with an invite for each of ROBOTS.

    \b
    tines fleet new barn drone mule rover
    """
    made = folders.create(folder, robots, boards)
    _list_handouts(folder, made, made.members)
    _advise("Copy each invite to its robot, and there run `tines join NAME.invite`.")


@fleet.command()
@_folder
@click.argument("names", nargs=-1, required=True)
@click.option("--board", is_flag=True, help="For microcontrollers: write an identity for C and MicroPython.")
def add(folder: Path, names: tuple[str, ...], board: bool) -> None:
    """Add members to the fleet in FOLDER.

    The other robots learn the new names through the fleet itself.
    """
    _list_handouts(folder, folders.add(folder, names, as_boards=board), names)
    if board:
        _advise("On the robot it is wired to, run `tines join` with that robot's invite, which now names it.")
    else:
        _advise("Copy the invite to its robot, and there run `tines join NAME.invite`.")


@fleet.command()
@_folder
@click.option("--remove", multiple=True, metavar="NAME", help="A member to shut out. May be repeated.")
def rekey(folder: Path, remove: tuple[str, ...]) -> None:
    """Replace the key of the fleet in FOLDER, as when a robot is stolen.

    Every other robot must then join again with its new invite. It keeps all that it has stored.
    """
    renewed = folders.rekey(folder, remove)
    _list_handouts(folder, renewed, (name for name in renewed.members if name not in renewed.boards))
    _advise("Run `tines join NAME.invite` again on each robot. Until then it still trusts the old key.")


def _list_handouts(folder: Path, fleet: Fleet, names: Iterable[str]) -> None:
    for name in names:
        path = folders.handout(folder, fleet, name)
        for file in sorted(path.glob("tines_identity.*")) if path.is_dir() else [path]:
            click.echo(click.format_filename(file))


def _advise(advice: str) -> None:
    click.echo(advice, err=True)
