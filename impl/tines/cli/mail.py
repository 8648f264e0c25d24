"""`tines send`, `inbox` and `done`."""

import os
from glob import glob

import click

from tines.cli.completion import complete_inbox_id, complete_names
from tines.cli.file_words import incoming_row, refused_rows
from tines.cli.options import DURATION, home_option, json_option
from tines.cli.output import mail_row, print_json, print_rows
from tines.cli.send_file import send_file
from tines.cli.values import ONE_VALUE, TakesValue, read_value
from tines.cli.waiting import (
    LEAVES_LATER,
    REFUSED,
    await_outcomes,
    goal_of,
    say,
    say_limits,
    say_outcomes,
    wait_options,
)
from tines.client import Client, TinesError
from tines.client.items import DEFAULT_LIFETIME, names_several, send_request
from tines.client.outcomes import Goal
from tines.service.home import Home

_QUOTE_THE_STAR = "The shell puts file names in place of a bare *. For every robot, write '*' in quotes"


@click.command(cls=TakesValue, context_settings={"allow_extra_args": True})
@click.argument("to", shell_complete=complete_names)
@click.argument("topic")
@click.argument("value", required=False)
@click.option(
    "--file",
    "-f",
    metavar="PATH",
    type=click.Path(readable=False, allow_dash=True),
    help="Send this file, of up to 4 GiB, or with -, standard input.",
)
@click.option("--name", metavar="NAME", help="With --file: the name that the recipient is shown.")
@click.option(
    "--lifetime", type=DURATION, default=DEFAULT_LIFETIME, show_default=True, help="When to give up on it."
)
@click.option("--urgent", is_flag=True, help="Go ahead of all other mail and facts, and wait for none.")
@click.option("--replace", is_flag=True, help="Call back this robot's earlier mail to TO on TOPIC.")
@wait_options
@home_option
@click.pass_context
def send(
    ctx: click.Context,
    home: Home,
    to: str,
    topic: str,
    value: str | None,
    file: str | None,
    name: str | None,
    lifetime: int,
    urgent: bool,
    replace: bool,
    wait: bool,
    until: Goal | None,
    timeout: int | None,
) -> None:
    """Send mail to other robots, by way of any others.

    TO is a name, names with commas, or '*' for all the others. Prints each message's id once it is on disk.
    A VALUE of - reads standard input. The recipient of a --file runs `tines save`. One of up to 1,024 bytes
    goes as a plain value, unless it has a --name.

    \b
    tines send rover task "inspect door/3" --lifetime 2h --wait
    tines send rover,scout stop now --urgent
    tines send rover goal "row 7" --replace
    tines send base map --file map.bin --wait

    A wait exits with 3 at its timeout, 4 if the message expired, 5 if it was cancelled, and 6 if the answer
    cannot be learnt.
    """
    words = [word for word in (to, topic, value, *ctx.args) if word is not None]
    to, topic, value = _arguments(words, has_file=file is not None)
    if (value is None) == (file is None):
        raise click.UsageError(ONE_VALUE)
    if name is not None and file is None:
        raise click.UsageError("--name goes with --file.")
    about, life, options = os.fsencode(topic), f"{lifetime}ms", {"urgent": urgent, "replace": replace}
    goal = goal_of(wait, until, timeout)
    with Client(home.path) as client:
        if goal:
            client._require_outcomes()
        try:
            if file is None:
                sent = client._send(send_request(to, about, read_value(value), life, **options))
            else:
                sent = send_file(client, to, about, file, name, life, **options)
        except TinesError as error:
            if error.code == "unknown_name" and _may_be_a_star(words):
                raise TinesError(error.code, f"{error}. {_QUOTE_THE_STAR}") from None
            raise
        accepted = [one for one in sent if "id" in one]
        print_rows([(one["id"], one["to"] if names_several(to) else "") for one in accepted])
        for one in sent:
            if "error" in one:
                say(f"Error: not sent to {one['to']}: {one['message']}")
        if _may_be_a_star(words):
            say(f"It went only to {to}, which is also the one file here. {_QUOTE_THE_STAR}")
        if goal or urgent or replace:
            say_limits(one["cannot_learn"] for one in accepted)
        status = 0
        if goal:
            status = await_outcomes(client, [one["id"] for one in accepted], goal, timeout)
            say_outcomes(client, (earlier for one in accepted for earlier in one.get("replaces", ())))
        elif (urgent or replace) and not client.running():
            say(LEAVES_LATER)
    ctx.exit(REFUSED if len(accepted) < len(sent) else status)


def _arguments(words: list[str], *, has_file: bool) -> tuple[str, str, str | None]:
    """TO, TOPIC and VALUE. A space beside a comma has had the shell cut TO into several words."""
    to, *rest = words
    wanted = 1 if has_file else 2
    while rest and (to.rstrip().endswith(",") or (rest[0].startswith(",") and len(rest) > wanted)):
        to += rest.pop(0)
    if len(rest) > wanted and _may_be_a_star(words):
        raise click.UsageError(f"{_QUOTE_THE_STAR}.")
    if len(rest) < wanted and to != words[0]:
        raise click.UsageError(f"Give TO, TOPIC and VALUE. Because of a comma, {to!r} was read as TO.")
    if not 0 < len(rest) <= 2:
        raise click.UsageError(
            "Give TO, TOPIC and VALUE. Join names with commas, and quote a value with spaces."
        )
    return to, rest[0], rest[1] if len(rest) == 2 else None


def _may_be_a_star(words: list[str]) -> bool:
    """Whether they begin with the names of all the files here."""
    files = glob("*") if os.path.lexists(words[0]) else []
    return bool(files) and set(files) == set(words[: len(files)])


@click.command()
@json_option
@home_option
def inbox(home: Home, as_json: bool) -> None:
    """Show the mail to this robot.

    A message stays until `tines done ID`, until it expires, or until its sender calls it back. `tines save`
    writes out a file. Files that have not all come are listed on standard error.
    """
    with Client(home.path) as client:
        mail = client.inbox()
        report = {} if as_json else client._ask({"op": "status"})
        incoming = client.incoming() if "files_refused" in report else []
    held_back, refused = report.get("held_back", 0), refused_rows(report)
    if as_json:
        print_json([one.to_json() for one in mail])
    elif mail:
        print_rows([mail_row(one, home) for one in mail])
    elif not (held_back or incoming or refused):
        say("the inbox is empty")
    if held_back:
        say(f"{held_back:,} held back until earlier mail comes: see `tines status`")
    for one in incoming:
        say("on its way: " + "  ".join(incoming_row(one)))
    for row in refused:
        say("waiting for room: " + "  ".join(row))


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=complete_inbox_id)
@home_option
def done(home: Home, ids: tuple[str, ...]) -> None:
    """Close messages, so that they are never shown again.

    The start of an ID is enough for mail in the inbox. The whole ID of mail to another robot makes this one
    stop carrying it, though other copies travel on. `tines cancel` chases those.
    """
    with Client(home.path) as client:
        client.done(*ids)
