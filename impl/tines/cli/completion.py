"""Names and ids for the shell to complete."""

from contextlib import suppress
from itertools import islice

import click
from click.shell_completion import CompletionItem

from tines.cli.options import chosen_home
from tines.client import Client, TinesError
from tines.robot.protocol import PAGE


def complete_names(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    """The last of some names with commas."""
    before, comma, last = start.rpartition(",")
    named = before.lower().split(",")
    with suppress(TinesError), _client(ctx) as client:
        names = (name for name in client._ask({"op": "status"})["members"] if name.lower() not in named)
        return [before + comma + name for name in names if name.lower().startswith(last.lower())]
    return []


def complete_inbox_id(ctx: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """From the status: reading the inbox would count as being handed the mail, and make a cancel too late."""
    with suppress(TinesError), _client(ctx) as client:
        inbox = (m for m in client.status()["mail"] if m["state"] == "inbox" and m["id"].startswith(start))
        return [CompletionItem(m["id"], help=f"from {m['sender']}") for m in inbox]
    return []


def complete_sent_id(ctx: click.Context, _: click.Parameter, start: str) -> list[CompletionItem]:
    """Among the latest."""
    with suppress(TinesError), _client(ctx) as client:
        latest = islice(client.sent(), PAGE)
        return [
            CompletionItem(m.id, help=f"to {m.to}, {m.outcome}") for m in latest if m.id.startswith(start)
        ]
    return []


def _client(ctx: click.Context) -> Client:
    return Client((ctx.params.get("home") or chosen_home(ctx, None)).path, timeout=1)
