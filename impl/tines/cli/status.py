"""`tines status`."""

from collections.abc import Sequence
from dataclasses import fields

import click

from tines.cli.completion import complete_sent_id
from tines.cli.file_words import held_words, status_sections
from tines.cli.glance import print_fleet
from tines.cli.identity_warnings import identity_warnings
from tines.cli.options import home_option, json_option
from tines.cli.output import print_json, print_rows
from tines.cli.waiting import say_limits
from tines.client import Client
from tines.common.text import printable
from tines.common.units import format_duration, format_size
from tines.links.base import PathStatus
from tines.robot.paths import figures
from tines.robot.protocol import Message, read_bytes
from tines.service.home import Home

_CLOSED_SHOWN = 10
_DROPPED = {
    "current": "current values",
    "tombstones": "deletes",
    "history": "of history, for room",
    "by_rule": "of history, by a rule or setting",
    "unshared": "of these were this robot's, and no other is known to have had them",
}
Row = Sequence[str | bytes]


@click.command()
@click.argument("mail_id", metavar="[ID]", required=False, shell_complete=complete_sent_id)
@click.option("--fleet", is_flag=True, help="List every member, with when it was last heard of.")
@json_option
@home_option
def status(home: Home, mail_id: str | None, fleet: bool, as_json: bool) -> None:
    """Show where mail is and why, with links, peers and quotas.

    With an ID, or the start of one, show that message alone. It works while the service is down.
    """
    if fleet and mail_id is not None:
        raise click.UsageError("give an ID or --fleet, not both")
    with Client(home.path) as client:
        report = client.fleet() if fleet else client.status() if mail_id is None else client.message(mail_id)
    if as_json:
        print_json(report)
    elif fleet:
        print_fleet(report)
    elif mail_id is not None:
        print_rows([_mail_row(report)])
        say_limits([report.get("cannot_learn")])
    else:
        _print_report(report)


def _print_report(report: Message) -> None:
    state = f"running as process {report['pid']}" if report["running"] else "not running"
    click.echo(printable(f"{report['name']} of {report['fleet']}, key {report['key_generation']}: {state}"))
    if report["storage_error"]:
        click.secho(printable(f"Cannot write: {report['storage_error']}"), fg="red")
    for warning in identity_warnings(report):
        click.secho(printable(warning), fg="yellow")
    open_mail = [mail for mail in report["mail"] if mail["state"] != "closed"]
    closed = [mail for mail in report["mail"] if mail["state"] == "closed"][-_CLOSED_SHOWN:]
    no_links = (
        "none: give `tines run` an --interface, --peer or --listen" if report["running"] else "none open"
    )
    _section("Mail", [_mail_row(mail) for mail in open_mail + closed], "none held")
    # A 1.0 service that has not been restarted since an upgrade does not say.
    if (unread := report.get("expired_unread")) and unread["count"]:
        _section(f"Expired unread: {unread['count']:,}", [_unread_row(mail) for mail in unread["latest"]])
    _section("Links", [row for link in report["links"] for row in _link_rows(link)], no_links)
    _section("Peers", _peer_rows(report), "none in the fleet")
    _section("Drops", [_drop_row(drop) for drop in report["drops"]], "none")
    _section(
        "Quotas", [_quota_row(name, quota) for name, quota in report["quotas"].items() if name != "files"]
    )
    _section("Clock", [(line,) for line in _clock_lines(report["clock"])])
    # Last, so that whatever reads 1.0's sections finds them as they were.
    if present := [peer for peer in report["peers"] if peer["in_contact"]]:
        _section("Paths", [(peer["name"], _path_words(peer)) for peer in present])
    if rows := _fact_rows(report.get("retention")) + _unvouched_rows(report.get("identity")):
        _section("Facts", rows)
    if rows := _carrying_rows(report):
        _section("Carrying", rows)
    for title, files in status_sections(report):
        _section(title, files)


def _section(title: str, rows: Sequence[Row], if_empty: str = "") -> None:
    click.secho(f"\n{title}", bold=True)
    print_rows(rows or [(if_empty,)], indent="  ")


def _mail_row(mail: Message) -> Row:
    route = f"{mail['sender']} -> {mail['to']}" if mail["sender"] else f"-> {mail['to']}"
    left = f"{format_duration(mail['remaining_ms'])} left"
    outcome, why = mail.get("outcome", "pending"), mail["why"]
    told = why if outcome == "pending" or why.startswith(outcome) else f"{outcome}: {why}"
    return mail["id"], route, _topic(mail), mail["state"], left, held_words(mail) + told


def _topic(mail: Message) -> str | bytes:
    """Closed mail has lost its sender too."""
    is_private = mail["sender"] and mail.get("topic") is None and "topic_base64" not in mail
    return "(private)" if is_private else read_bytes(mail, "topic", b"")


def _unread_row(mail: Message) -> Row:
    ago = f"{format_duration(mail['ago_ms'])} ago"
    topic = read_bytes(mail, "topic", b"(only half of it came)")
    return mail["id"], f"from {mail['sender']}", topic, ago


def _link_rows(link: Message) -> list[Row]:
    def state(down: str | None) -> str:
        return "up" if down is None else f"down: {down}"

    peers = [("  " + peer["address"], "", state(peer["down"])) for peer in link["peers"]]
    return [(link["name"], "sealed" if link["sealed"] else "unsealed", state(link["down"])), *peers]


def _peer_rows(report: Message) -> list[Row]:
    rows = [_peer_row(peer) for peer in report["peers"]]
    met = {report["name"], *(peer["name"] for peer in report["peers"])}
    rows += [(name, "not met", "") for name in report["members"] if name not in met]
    removed = report.get("identity", {}).get("removed", [])
    return [row for row in rows if row[0] not in removed] + [(name, "removed", "") for name in removed]


def _peer_row(peer: Message) -> Row:
    if not peer["in_contact"]:
        seen = f"last seen {format_duration(peer['last_seen_ms'])} ago"
    elif (path := _path(peer)) and path.silent_ms:
        seen = f"in contact, but no answer for {format_duration(path.silent_ms)}"
    else:
        seen = "in contact"
    return peer["name"], seen, peer["address"]


def _path(peer: Message) -> PathStatus | None:
    """A service of another version may say nothing, or more."""
    told = peer.get("path")
    return PathStatus(**{field.name: told[field.name] for field in fields(PathStatus)}) if told else None


def _path_words(peer: Message) -> str:
    if (path := _path(peer)) is None:
        return f"not measured: {_why_unmeasured(peer)}"
    return figures(path) + (", full" if path.full else "")


def _why_unmeasured(peer: Message) -> str:
    if "path" not in peer:
        return "the service here is still 1.0, until it is restarted"
    return "a serial line" if peer["address"].startswith("serial:") else "it runs tines 1.0"


def _drop_row(drop: Message) -> Row:
    source = f" (last from {drop['last_from']})" if drop["last_from"] else ""
    return str(drop["count"]), drop["cause"], drop["meaning"] + source


def _quota_row(name: str, quota: Message) -> Row:
    used, limit = (format_size(n) if name == "disk" else f"{n:,}" for n in (quota["used"], quota["limit"]))
    refusing = name.startswith("mail") and quota["used"] - quota.get("spares", 0) >= quota["limit"]
    return name.replace("_", " "), f"{used} of {limit}", "full" if refusing else ""


def _carrying_rows(report: Message) -> list[Row]:
    rows: list[Row] = [] if report.get("carries", True) else [("off", "it takes no mail for other robots")]
    if spares := report["quotas"]["mail"].get("spares"):
        rows.append(("spares", f"{spares:,} of the mail held would make way for other mail"))
    return rows


def _fact_rows(retention: Message | None) -> list[Row]:
    """A 1.0 service that has not been restarted since an upgrade does not say."""
    if not retention:
        return []
    rows: list[Row] = []
    if users := retention["biggest"]:
        rows.append(("held", ", ".join(f"{user['facts']:,} by {user['observer']}" for user in users)))
    if retention["unshared"]:
        rows.append(
            ("unshared", f"{retention['unshared']:,} of this robot's are on no other, as far as it knows")
        )
    dropped = retention["dropped"]
    rows += [("dropped", f"{dropped[kind]:,} {what}") for kind, what in _DROPPED.items() if dropped[kind]]
    for rule in retention["rules"]:
        amount = format_duration(rule["duration_ms"]) if rule["duration_ms"] else str(rule["count"] or "all")
        rows.append(("keep", f"{amount} of ".encode() + read_bytes(rule, "prefix") + b"*"))
    return rows


def _unvouched_rows(identity: Message | None) -> list[Row]:
    if not identity:
        return []
    rows: list[Row] = []
    if count := identity["kept_back"]:
        rows.append(
            ("kept back", f"{count:,} that nobody vouches for: they are shown here, and not passed on")
        )
    for name, count in identity["set_aside"].items():
        rows.append(("set aside", f"{count:,} by {name}: see `tines export --set-aside` and `tines vouch`"))
    return rows


def _clock_lines(clock: Message) -> list[str]:
    if clock["synchronised"]:
        lines = ["synchronised"]
    else:
        lines = ["not synchronised: a reboot will be timed by a peer, or by the real-time clock"]
    if (since := clock["since_untimed_reboot_ms"]) is not None:
        lines.append(
            f"a reboot {format_duration(since)} ago was not timed: what came before is older than shown"
        )
    if count := clock.get("withheld"):
        lines.append(f"mail withheld, as it may have expired while this robot was off: {count:,}")
    for one in clock.get("disputed", ()):
        ahead = format_duration(one["ahead_ms"])
        lines.append(f"the clock of {one['clock']} is {ahead} ahead, and is not followed: check it")
    return lines
