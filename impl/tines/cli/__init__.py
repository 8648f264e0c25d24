"""The `tines` command. Each subcommand is imported only when it is needed."""

import importlib
from typing import Any

import click

from tines.common.errors import TinesError
from tines.common.text import printable

EX_CONFIG = 78
"""The exit status when trying again cannot help, so that a supervisor need not."""

_MODULES = {
    "demo": "demo",
    "fleet": "fleet",
    "join": "home",
    "run": "run",
    "put": "facts",
    "delete": "facts",
    "get": "facts",
    "history": "facts",
    "watch": "watch",
    "export": "facts",
    "vouch": "facts",
    "keep": "keep",
    "send": "mail",
    "sent": "sent",
    "cancel": "sent",
    "inbox": "mail",
    "save": "save",
    "done": "mail",
    "carry": "carry",
    "status": "status",
    "metrics": "glance",
    "audit": "audit",
    "salvage": "home",
    "decode": "decode",
    "sim": "sim",
    "channel": "channel",
    "ros2": "ros2",
}


class _Commands(click.Group):
    def __init__(self, **settings: Any) -> None:
        # Click suggests a command for a mistyped one from these names. `get_command` gives the real thing.
        super().__init__(commands={name: click.Command(name) for name in _MODULES}, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"tines.cli.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TinesError as error:
            failure = click.ClickException(printable(str(error)))
            if error.code in ("setup", "damaged"):
                failure.exit_code = EX_CONFIG  # type: ignore[misc]
            raise failure from error
        except OSError as error:
            if error.strerror is None or isinstance(error, BrokenPipeError):
                raise  # Click ends quietly when the reader of a pipe has left.
            where = "" if error.filename is None else f"{error.filename}: "
            raise click.ClickException(printable(where + error.strerror)) from error


@click.group(cls=_Commands, name="tines", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tines", prog_name="tines")
@click.option("--home", metavar="DIR", help="As the --home of each command.")
def main(home: str | None) -> None:
    """Shared memory and mail for robots that are mostly offline.

    \b
    tines demo                             see it work
    tines fleet new barn drone mule rover  make an invite for each robot
    tines join barn/drone.invite           on each robot, once
    tines run --interface wlan0            on each robot, from then on

    For shell completion, add this to ~/.bashrc (or use zsh_source or fish_source):

    \b
    eval "$(_TINES_COMPLETE=bash_source tines)"
    """
