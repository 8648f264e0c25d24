"""`tines put`, `delete`, `get`, `history`, `export` and `vouch`."""

import os
import sys
from itertools import islice
from typing import BinaryIO

import click

from tines.cli.options import COUNT, home_option, json_option, prefix_argument
from tines.cli.output import fact_row, print_json, print_json_array, print_rows
from tines.cli.save import write_out
from tines.cli.values import TakesValue, file_option, read_facts, read_value
from tines.client import Client, Fact, TinesError
from tines.common.text import printable
from tines.robot.protocol import PAGE
from tines.service.home import Home


@click.command(cls=TakesValue)
@click.argument("topic", required=False)
@click.argument("value", required=False)
@file_option
@click.option("--jsonl", type=click.File("rb"), help='Put many: one {"topic": ..., "value": ...} a line.')
@home_option
def put(
    home: Home, topic: str | None, value: str | None, file: BinaryIO | None, jsonl: BinaryIO | None
) -> None:
    """Publish a fact, which spreads to every robot.

    Prints its id once it is on disk. A VALUE of - reads standard input.

    \b
    tines put door/3 open
    tines put map/tile/7 --file tile.bin
    tines put --jsonl survey.jsonl
    """
    with Client(home.path) as client:
        if jsonl is None and topic is not None:
            click.echo(client.put(os.fsencode(topic), read_value(value, file)))
        elif jsonl is not None and topic is None and file is None:
            from tqdm import tqdm

            facts = tqdm(read_facts(jsonl), unit=" facts", delay=1, leave=False, disable=None)
            count = len(client._replay(facts))
            click.echo(f"put {count:,} fact{'' if count == 1 else 's'}", err=True)
        else:
            raise click.UsageError("Give either TOPIC and a value, or --jsonl.")


@click.command()
@click.argument("topic", type=os.fsencode)
@home_option
def delete(home: Home, topic: bytes) -> None:
    """Delete exactly this topic, on every robot.

    Prints the delete's id once it is on disk. A later `put` brings the topic back.
    """
    with Client(home.path) as client:
        is_known = any(client.history(topic, limit=1))
        click.echo(client.delete(topic))
        if not is_known:
            longer = len(client.get(topic))
            click.echo(
                f"this robot has no fact on '{printable(topic)}', but the delete holds for any that has. "
                + (
                    f"It is no prefix: {longer:,} under it stay" if longer else "`tines get` lists the topics"
                ),
                err=True,
            )


@click.command()
@prefix_argument
@json_option
@click.option("--raw", is_flag=True, help="Write the value or file of exactly this topic, byte for byte.")
@home_option
def get(home: Home, prefix: bytes, as_json: bool, raw: bool) -> None:
    """Show the newest value of each topic that starts with PREFIX."""
    if raw and as_json:
        raise click.UsageError("Give --raw or --json, not both.")
    with Client(home.path) as client:
        facts = client.get(prefix)
        if raw:
            _write_value(client, prefix, facts)
            return
    if as_json:
        print_json([fact.to_json() for fact in facts])
    elif facts:
        print_rows([fact_row(fact, home) for fact in facts])
    else:
        click.echo(f"no topic starts with '{printable(prefix)}'" if prefix else "no facts yet", err=True)


@click.command()
@click.argument("topic", type=os.fsencode)
@click.option("--limit", "-n", type=COUNT, help="Show only this many of the newest.")
@json_option
@home_option
def history(home: Home, topic: bytes, limit: int | None, as_json: bool) -> None:
    """Show the stored values and deletes of exactly this topic, the newest first."""
    with Client(home.path) as client:
        facts = client.history(topic, limit)
        if as_json:
            print_json_array(fact.to_json() for fact in facts)
            return
        shown = 0
        while some := list(islice(facts, PAGE)):
            print_rows([fact_row(fact, home) for fact in some])
            shown += len(some)
    if not shown:
        click.echo(f"there is no fact on '{printable(topic)}': `tines get` lists the topics", err=True)


@click.command()
@prefix_argument
@click.option("--deletes", is_flag=True, help="Also print the deletes, and the topics that stand deleted.")
@click.option("--set-aside", is_flag=True, help="Print instead what was set aside at a removal, deletes too.")
@home_option
def export(home: Home, prefix: bytes, deletes: bool, set_aside: bool) -> None:
    """Print every stored fact as JSON Lines.

    Within a topic the oldest comes first, so `tines put --jsonl` of the result ends on the same values.
    """
    with Client(home.path) as client:
        for fact in client.set_aside() if set_aside else client.export(prefix, deletes=deletes):
            if fact.topic.encode(errors="surrogateescape").startswith(prefix):
                print_json(fact.to_json())


@click.command()
@click.argument("name")
@home_option
def vouch(home: Home, name: str) -> None:
    """Vouch for the set-aside facts of NAME, who was removed.

    They return to the store and spread, as vouched for by this robot. A thief may have written some, so look
    first with `tines export --set-aside`. This robot must have joined with an invite made since the removal.
    """
    with Client(home.path) as client:
        count = client.vouch(name)
    click.echo(printable(f"vouched for {count:,} fact{'' if count == 1 else 's'} of {name}"))


def _write_value(client: Client, topic: bytes, facts: list[Fact]) -> None:
    if not facts or facts[0].topic != topic.decode(errors="surrogateescape"):
        raise TinesError("not_found", f"there is no topic '{printable(topic)}': `tines get` lists them")
    if facts[0].file:
        write_out(client, facts[0].id)
    elif sys.stdout.isatty():
        click.echo(printable(facts[0].value))
    else:
        click.echo(facts[0].value, nl=False)
