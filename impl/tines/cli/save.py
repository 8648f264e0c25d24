"""`tines save`."""

import os
import sys
from contextlib import suppress

import click

from tines.cli.bars import copy_bar
from tines.cli.completion import complete_inbox_id
from tines.cli.options import home_option
from tines.cli.stopping import stops_cleanly
from tines.client import Client, TinesError
from tines.service.home import Home


@click.command()
@click.argument("mail_id", metavar="ID", shell_complete=complete_inbox_id)
@click.argument("path", type=click.Path(readable=False, allow_dash=True))
@click.option("--force", is_flag=True, help="Replace PATH if it exists.")
@home_option
def save(home: Home, mail_id: str, path: str, force: bool) -> None:
    """Write a file in the inbox to PATH, or with -, to standard output.

    PATH gets all of it or none. The start of an ID is enough, and a message that is no file gives its value.
    The message stays, and takes room, until `tines done ID`.

    \b
    tines save 9d3e6b map.bin && tines done 9d3e6b
    tines save 9d3e6b - | tar -x
    """
    with Client(home.path) as client, stops_cleanly("Interrupted. The message is still in the inbox"):
        if path == "-" or _is_standard_output(path):
            write_out(client, mail_id)
            return
        with copy_bar("saving") as on_progress:
            client.save(mail_id, path, overwrite=force, on_progress=on_progress)


def write_out(client: Client, mail_id: str) -> None:
    """To standard output, unless another robot's bytes would then drive a terminal."""
    if sys.stdout is None:
        raise TinesError("invalid", "standard output is closed")
    if sys.stdout.isatty():
        raise TinesError(
            "invalid", f"a file is not written to a terminal: pipe it, or run `tines save {mail_id} PATH`"
        )
    # Without the buffer, which would fail on a full disk once more as Python exits.
    client.save(mail_id, getattr(sys.stdout.buffer, "raw", sys.stdout.buffer))


def _is_standard_output(path: str) -> bool:
    """As /dev/stdout is, whatever the shell has made of that."""
    with suppress(OSError):
        return path.startswith(("/dev/", "/proc/")) and os.path.samestat(os.stat(path), os.fstat(1))
    return False
