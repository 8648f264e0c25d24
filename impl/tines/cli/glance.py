"""`tines metrics`, and what `tines status --fleet` prints."""

import click

from tines.cli.options import home_option
from tines.cli.output import print_rows
from tines.client import Client
from tines.common.units import format_duration
from tines.robot.protocol import Message
from tines.service.home import Home

_HEADINGS = "NAME", "LAST HEARD OF", "THROUGH", "VERSION", "WARNINGS"


@click.command()
@home_option
def metrics(home: Home) -> None:
    """Print this robot's figures, and the fleet's, for Prometheus.

    It works while the service is down.
    """
    with Client(home.path) as client:
        click.echo(client.metrics().encode(), nl=False)


def print_fleet(fleet: Message) -> None:
    """One row for each member."""
    print_rows([_HEADINGS, *(_row(member, fleet["report_every_ms"]) for member in fleet["members"])])


def _row(member: Message, period_ms: int) -> tuple[str, ...]:
    heard, report = member["heard"], member["report"]
    board = f"a board on {member['keeper']}" if member["keeper"] else "a board with keys"
    version = member["version"] or (board if member["kind"] == "board" else "unknown")
    warnings = "; ".join(warning["text"] for warning in member["warnings"]) or (
        "none" if report else "unknown"
    )
    if report and report["ago_ms"] - heard["ago_ms"] > 2 * period_ms:
        warnings += f" (as of {_ago(report)})"
    return member["name"], _when(member), _through(heard), version, warnings


def _when(member: Message) -> str:
    if (heard := member["heard"]) is None:
        return "never"
    if heard["by"] == "self":
        return "this robot"
    return "in contact" if member["in_contact"] and not heard["ago_ms"] else _ago(heard)


def _ago(when: Message) -> str:
    ago = f"{'at least ' * when['at_least']}{format_duration(max(1000, when['ago_ms']) // 1000 * 1000)} ago"
    is_likely_more = when["likely_ago_ms"] - when["ago_ms"] >= 60_000
    return f"{ago}, likely {format_duration(when['likely_ago_ms'])}" if is_likely_more else ago


def _through(heard: Message | None) -> str:
    if heard is None or heard["by"] == "self":
        return "-"
    through = "a stick" if heard["through"] == "$stick" else heard["through"]
    if heard["by"] == "fact":
        return f"{through}, by a fact" if through else "a fact"
    return through or "direct"
