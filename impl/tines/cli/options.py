"""Options and argument types that several commands share."""

import os
from collections.abc import Callable
from typing import Any

import click

from tines.common.errors import TinesError
from tines.common.units import parse_count, parse_duration, parse_size
from tines.service.home import Home


def _quantity(name: str, parse: Callable[[str], int]) -> Any:
    def convert(value: str | int) -> int:
        try:
            return value if isinstance(value, int) else parse(value)
        except TinesError as error:
            raise click.BadParameter(str(error)) from error

    convert.__name__ = name  # Click shows this in the help.
    return click.types.convert_type(convert)


DURATION = _quantity("duration", parse_duration)
"""Converts to milliseconds."""
SIZE = _quantity("size", parse_size)
"""Converts to bytes."""
COUNT = _quantity("count", parse_count)


def chosen_home(ctx: click.Context, path: str | None) -> Home:
    """The home named after the subcommand, else before it, else the usual one."""
    return Home(path or ctx.find_root().params.get("home"))


home_option = click.option(
    "--home",
    metavar="DIR",
    type=click.Path(file_okay=False, readable=False),
    callback=lambda ctx, _, path: chosen_home(ctx, path),
    help="This robot's folder.  [default: $TINES_HOME, else ~/.local/share/tines]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
prefix_argument = click.argument("prefix", default="", type=os.fsencode)
