"""`tines sent` and `cancel`."""

from collections.abc import Iterator
from itertools import islice
from typing import get_args

import click

from tines.cli.completion import complete_names, complete_sent_id
from tines.cli.options import COUNT, home_option, json_option
from tines.cli.output import outcome_row, print_json, print_rows
from tines.cli.waiting import (
    LEAVES_LATER,
    REFUSED,
    TIMED_OUT,
    await_outcomes,
    exit_status,
    goal_of,
    say,
    say_limits,
    timeout_option,
    wait_options,
)
from tines.client import Client, Outcome, TinesError
from tines.client.outcomes import Goal, Kind
from tines.service.home import Home

_SHOWN = 50


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_sent_id)
@click.option("--to", metavar="NAMES", shell_complete=complete_names, help="Show only mail to these robots.")
@click.option("--outcome", type=click.Choice(get_args(Kind), case_sensitive=False), help="Show only these.")
@click.option("--limit", "-n", type=COUNT, default=_SHOWN, show_default=True, help="Show only this many.")
@click.option("--all", "everything", is_flag=True, help="Show all that is remembered.")
@wait_options
@json_option
@home_option
@click.pass_context
def sent(
    ctx: click.Context,
    home: Home,
    ids: tuple[str, ...],
    to: str | None,
    outcome: Kind | None,
    limit: int,
    everything: bool,
    wait: bool,
    until: Goal | None,
    timeout: int | None,
    as_json: bool,
) -> None:
    """Show what became of this robot's mail, the newest first.

    With IDs, or their starts, show those messages. It can then wait for them, as `tines send` does.

    \b
    tines sent --to rover --outcome pending
    tines sent 9d3e6b --until done --timeout 10m
    """
    goal, status = goal_of(wait, until, timeout), 0
    if goal and not ids:
        raise click.UsageError("Give the ID of each message to wait for.")
    if ids and (to or outcome):
        raise click.UsageError("Give either IDs, or --to and --outcome.")
    if limit < 1:
        raise click.BadParameter("must be at least 1", param_hint="--limit")
    with Client(home.path) as client:
        found: Iterator[Outcome] = map(client.outcome, ids) if ids else client.sent(to=to, outcome=outcome)
        shown = list(islice(found, None if ids or everything else limit))
        has_more = next(found, None) is not None
        say_limits(one.cannot_learn for one in shown if ids or not as_json)
        if goal:
            ids, shown = tuple(one.id for one in shown), []
            status = await_outcomes(client, ids, goal, timeout, shown.append)
    if as_json:
        print_json([one.to_json() for one in shown])
    elif shown or goal:
        print_rows([outcome_row(one) for one in shown])
    else:
        say("no such mail" if to or outcome else "no mail has been sent")
    if has_more:
        say(f"These are the newest {limit:,}. --all shows the rest")
    ctx.exit(status)


@click.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=complete_sent_id)
@click.option("--wait", is_flag=True, help="Wait to hear whether it was in time.")
@timeout_option
@json_option
@home_option
@click.pass_context
def cancel(
    ctx: click.Context, home: Home, ids: tuple[str, ...], wait: bool, timeout: int | None, as_json: bool
) -> None:
    """Call back mail that this robot sent.

    The cancel chases the message, and is in time if no program has been handed it. The start of an ID is
    enough. It exits with 7 if it was too late, 6 if that cannot be learnt, and 3 at a wait's timeout.
    """
    with Client(home.path) as client:
        outcomes = [outcome for mail_id in ids if (outcome := _cancel(client, mail_id))]
        is_whole = len(outcomes) == len(ids)
        say_limits(one.cannot_learn for one in outcomes if one.cancel != "in_time")
        if outcomes and (wait or timeout is not None):
            ids, outcomes = tuple(one.id for one in outcomes), []
            status = await_outcomes(client, ids, "cancel", timeout, outcomes.append)
        else:
            statuses = {exit_status(one, "cancel", has_settled=False) for one in outcomes}
            if TIMED_OUT in statuses and not client.running():
                say(LEAVES_LATER)
            status = max(statuses - {TIMED_OUT}, default=0)
    if as_json:
        print_json([one.to_json() for one in outcomes])
    else:
        print_rows([(one.id, one.to, (one.cancel or "").replace("_", " "), one.why) for one in outcomes])
    ctx.exit(status if is_whole else REFUSED)


def _cancel(client: Client, mail_id: str) -> Outcome | None:
    """One mistyped id must not let the other messages go on."""
    try:
        return client.cancel(mail_id)
    except TinesError as error:
        if error.code not in ("invalid", "not_found"):
            raise
        say(f"Error: {error}")
        return None
