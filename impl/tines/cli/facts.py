"""`tines put`, `get`, `watch` and `export`."""

import os
import sys
from contextlib import suppress
from typing import BinaryIO

import click

from tines.cli.options import home_option, json_option
from tines.cli.output import print_json, print_rows
from tines.cli.values import TakesValue, file_option, read_facts, read_value
from tines.client import Client, Fact, TinesError
from tines.common.text import printable
from tines.common.units import format_duration
from tines.service.home import Home

_prefix = click.argument("prefix", default="", type=os.fsencode)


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
            count = len(client.put_many(facts))
            click.echo(f"put {count:,} fact{'' if count == 1 else 's'}", err=True)
        else:
            raise click.UsageError("Give either TOPIC and a value, or --jsonl.")


@click.command()
@_prefix
@json_option
@click.option("--raw", is_flag=True, help="Write the value of exactly this topic, byte for byte.")
@home_option
def get(home: Home, prefix: bytes, as_json: bool, raw: bool) -> None:
    """Show the newest value of each topic that starts with PREFIX."""
    if raw and as_json:
        raise click.UsageError("Give --raw or --json, not both.")
    with Client(home.path) as client:
        facts = client.get(prefix)
    if raw:
        _write_value(prefix, facts)
    elif as_json:
        print_json([fact.to_json() for fact in facts])
    elif facts:
        print_rows([_row(fact) for fact in facts])
    else:
        click.echo(f"no topic starts with '{printable(prefix)}'" if prefix else "no facts yet", err=True)


@click.command()
@_prefix
@json_option
@home_option
def watch(home: Home, prefix: bytes, as_json: bool) -> None:
    """Show what `get` shows, and then each change.

    Runs until it is interrupted, and waits through restarts of the service.
    """
    with Client(home.path) as client, suppress(KeyboardInterrupt):
        if not client.running():
            click.echo("waiting for `tines run` to start", err=True)
        for fact in client.watch(prefix):
            if as_json:
                print_json(fact.to_json())
            else:
                print_rows([_row(fact)])


@click.command()
@_prefix
@home_option
def export(home: Home, prefix: bytes) -> None:
    """Print every stored fact as JSON Lines.

    Within a topic the oldest comes first, so `tines put --jsonl` of the result ends on the same values.
    """
    with Client(home.path) as client:
        for fact in client.export(prefix):
            print_json(fact.to_json())


def _row(fact: Fact) -> tuple[str, bytes, str]:
    return fact.topic, fact.value, f"({fact.observer}, {format_duration(fact.age_ms)} ago)"


def _write_value(topic: bytes, facts: list[Fact]) -> None:
    if not facts or facts[0].topic != topic.decode(errors="surrogateescape"):
        raise TinesError("not_found", f"there is no topic '{printable(topic)}': `tines get` lists them")
    if sys.stdout.isatty():
        click.echo(printable(facts[0].value))
    else:
        click.echo(facts[0].value, nl=False)
