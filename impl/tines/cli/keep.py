"""`tines keep`."""

import os

import click

from tines.cli.options import home_option, json_option
from tines.cli.output import print_json, print_rows
from tines.cli.values import TakesValue
from tines.client import Client, TinesError
from tines.common.text import printable
from tines.common.units import format_duration, parse_keep_rule
from tines.robot.protocol import Message, read_bytes
from tines.service.home import Home


@click.command(cls=TakesValue)
@click.argument("prefix", required=False)
@click.argument("rule", required=False)
@click.option("--clear", is_flag=True, help="Remove the rule for PREFIX.")
@json_option
@home_option
def keep(home: Home, prefix: str | None, rule: str | None, clear: bool, as_json: bool) -> None:
    """Set how much history the whole fleet keeps of each topic under PREFIX.

    RULE is a count, a duration or `all`. The longest prefix that fits a topic wins, and a topic's current
    value always stays. With no arguments it lists the rules.

    \b
    tines keep pose/ 1
    tines keep soil/ "30 days"
    tines keep soil/ --clear
    """
    if (prefix is not None) != (rule is not None) + clear:
        raise click.UsageError("Give PREFIX with either a RULE or --clear, or nothing to list the rules.")
    if rule is not None:
        try:
            parse_keep_rule(rule)
        except TinesError as error:
            raise click.BadParameter(str(error), param_hint="RULE") from error
    with Client(home.path) as client:
        rules = client.keep_rules() if prefix is None else _change(client, os.fsencode(prefix), rule)
    if as_json:
        print_json(rules)
    elif rules:
        print_rows([_row(one) for one in rules])
    elif prefix is None:
        click.echo("no rules: history is kept while there is room", err=True)


def _change(client: Client, prefix: bytes, rule: str | None) -> list[Message]:
    """Returns the rule as it now stands, which shows how RULE was read."""

    def standing() -> list[Message]:
        return [one for one in client.keep_rules() if read_bytes(one, "prefix") == prefix]

    is_unknown = rule is None and not standing()
    client.keep(prefix, rule)
    if is_unknown:
        click.echo(f"this robot knew of no rule for '{printable(prefix)}': `tines keep` lists them", err=True)
    return standing()


def _row(rule: Message) -> tuple[bytes, str, str]:
    if rule["count"]:
        kept = f"the newest {rule['count']:,}"
    else:
        kept = f"the last {format_duration(rule['duration_ms'])}" if rule["duration_ms"] else "all"
    return read_bytes(rule, "prefix") or b"''", kept, f"(set by {rule['observer']})"
