"""`tines carry`."""

from collections.abc import Iterator
from typing import Any

import click

from tines.cli.options import home_option, json_option
from tines.cli.output import print_json
from tines.client import Client
from tines.common.text import printable
from tines.common.units import format_size
from tines.service.home import Home

INCOMPLETE = 3
_AMISS = "damaged", "distrusted", "locked", "refused", "no_room", "overdue", "full", "read_only"
_NOTES = {
    "damaged": "Files that were changed, missing or cut short: {}. It was tampered with, is failing, or was "
    "pulled out during a carry. All that is sound was taken, and the rest comes again from whoever has it.",
    "distrusted": "Some of it was last written by a robot that is not in the fleet now, and was not taken.",
    "locked": "Some of it is not for this robot's keys, as when it was written before this robot joined. "
    "It opens once an earlier member has carried it again. If none will, delete tines-carry.",
    "refused": "Facts and messages that were refused, as they would be from a peer: {}.",
    "no_room": "Facts and messages for which this robot has no room: {}. They stay in the folder.",
    "overdue": "Messages that seem to have expired in the folder, and were not taken: {}. If that is wrong, "
    "check the clocks at both ends.",
    "untimed": "Messages whose time in the folder nothing measured: {}. They may be older than they seem.",
    "withheld": "Messages that are withheld here, and were not given: {}. See `tines status`.",
    "full": "The folder is full, so not everything was given. Carry it again after the other end has.",
    "read_only": "The folder cannot be written, so nothing was given.",
}


@click.command()
@click.argument("folder", type=click.Path(readable=False))
@json_option
@home_option
def carry(home: Home, folder: str, as_json: bool) -> None:
    """Swap facts, mail and files with FOLDER, such as a USB stick.

    Run it at each site in turn. Only this fleet's robots can read what it writes. It exits with 3 if
    something could not be taken or given, and says why.
    """
    with Client(home.path) as client:
        report = client.carry(folder)
    if as_json:
        print_json(report)
    else:
        blank = f": {printable(folder)} held nothing of this fleet's" * report["was_blank"]
        click.echo(f"took {_list(report['taken'])}{blank}")
        click.echo(f"gave {_list(report['given'])}")
        for name, note in _NOTES.items():
            if report[name]:
                click.echo(note.format(f"{report[name]:,}"), err=True)
    if any(report[name] for name in _AMISS):
        raise click.exceptions.Exit(INCOMPLETE)


def _list(tally: dict[str, Any]) -> str:
    return ", ".join(_amounts(tally)) or "nothing"


def _amounts(tally: dict[str, Any]) -> Iterator[str]:
    for name, noun in (("facts", "fact"), ("mail", "message"), ("receipts", "receipt"), ("files", "file")):
        if count := tally[name]:
            size = f" ({format_size(tally['file_bytes'])})" * (name == "files")
            yield f"{count:,} {noun}{'s' * (count > 1)}{size}"
    if tally["file_bytes"] and not tally["files"]:
        yield f"part of a file ({format_size(tally['file_bytes'])})"
