"""`--wait`: waiting for outcomes, and the exit status that tells a script how it ended."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeVar

import click

from tines.cli.bars import bars_hidden, journey_bar
from tines.cli.options import DURATION
from tines.client import Client, Outcome
from tines.client.feeds import WaitFeed
from tines.client.outcomes import Goal
from tines.common.text import printable

REFUSED = 1
TIMED_OUT = 3
EXPIRED = 4
CANCELLED = 5
CANNOT_LEARN = 6
TOO_LATE = 7
INTERRUPTED = 130

LEAVES_LATER = "The service is down, so this leaves once `tines run` starts"

Command = TypeVar("Command", bound=Callable[..., None])

timeout_option = click.option("--timeout", type=DURATION, help="Wait, but no longer than this.")


def wait_options(command: Command) -> Command:
    goals = click.Choice(["delivered", "done"], case_sensitive=False)
    until = click.option("--until", type=goals, help="Wait until it has got this far.")
    wait = click.option("--wait", is_flag=True, help="Wait until it is delivered.")
    return wait(until(timeout_option(command)))


def goal_of(wait: bool, until: Goal | None, timeout_ms: int | None) -> Goal | None:
    """What `wait_options` ask to wait for. Each of them implies a wait."""
    return until or ("delivered" if wait or timeout_ms is not None else None)


def say(text: str) -> None:
    """For the person, and not for a script that reads the output."""
    with bars_hidden():
        click.echo(printable(text), err=True)


def say_limits(sentences: Iterable[str | None]) -> None:
    """What cannot be learnt, each thing once."""
    for sentence in dict.fromkeys(filter(None, sentences)):
        say(f"Note: {sentence}")


def _say_outcome(outcome: Outcome) -> None:
    say(f"{outcome.id} to {outcome.to}: {outcome.outcome} ({outcome.why})")


def say_outcomes(client: Client, ids: Iterable[str]) -> None:
    """What is known of them now."""
    for mail in client._ask_many({"op": "message", "id": mail_id} for mail_id in ids):
        if "outcome" in mail:
            _say_outcome(Outcome.from_json(mail))


def await_outcomes(
    client: Client,
    ids: Sequence[str],
    goal: Goal,
    timeout_ms: int | None,
    show: Callable[[Outcome], None] = _say_outcome,
) -> int:
    """Show each outcome as its wait ends, and return the highest of their exit statuses."""
    deadline = None if timeout_ms is None else time.monotonic() + timeout_ms / 1000
    say_down = cache(lambda: say("The service is down, so no mail moves. Waiting for `tines run` to start"))
    statuses: list[int] = []
    try:
        for mail_id in ids:
            left = None if deadline is None else deadline - time.monotonic()
            has_time = left is None or left > 0
            with journey_bar(client, mail_id):
                settled = client._first(WaitFeed(mail_id, goal, left, say_down)) if has_time else None
            show(outcome := settled or client.outcome(mail_id))
            statuses.append(exit_status(outcome, goal, has_settled=settled is not None))
    except KeyboardInterrupt:
        _say_what_goes_on("Interrupted", goal)
        return INTERRUPTED
    if TIMED_OUT in statuses:
        _say_what_goes_on("Timed out", goal)
    return max(statuses)


def exit_status(outcome: Outcome, goal: Goal, *, has_settled: bool) -> int:
    if goal == "cancel":
        statuses = {"in_time": 0, "too_late": TOO_LATE, "chasing": TIMED_OUT}
        return statuses.get(outcome.cancel or "", CANNOT_LEARN)
    if outcome.outcome == "done" or (goal == "delivered" and outcome.arrived):
        return 0
    if outcome.outcome == "cancelled" or outcome.cancel == "too_late":
        return CANCELLED
    if outcome.outcome == "expired" or outcome.expired_unread or not outcome.remaining_ms:
        return EXPIRED
    return CANNOT_LEARN if has_settled else TIMED_OUT


def _say_what_goes_on(cause: str, goal: Goal) -> None:
    if goal == "cancel":
        say(f"{cause}, but the cancel is still on its way. `tines sent` shows how it fares")
    else:
        say(f"{cause}, but the mail is still on its way. See `tines sent`, or `tines cancel` it")
