"""Printing what came from other robots, so that it stays text."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import click

from tines.cli.file_words import describe, progress
from tines.client import Fact, Mail, Outcome
from tines.common.text import printable
from tines.common.units import format_duration
from tines.service.home import Home


def print_json(value: object) -> None:
    """One line of ASCII."""
    click.echo(json.dumps(value))


def print_json_array(values: Iterable[object]) -> None:
    """What `print_json` makes of a list, without holding it in memory."""
    before = "["
    for value in values:
        click.echo(before + json.dumps(value), nl=False)
        before = ", "
    click.echo("[]" if before == "[" else "]")


def print_rows(rows: Sequence[Sequence[str | bytes]], indent: str = "") -> None:
    """Rows in aligned columns. A very long cell pushes its own row out of line, and no other."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max((len(cell) for cell in column if len(cell) <= 48), default=0)
        for column in zip(*cells, strict=True)
    ]
    for row in cells:
        click.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def fact_row(fact: Fact, home: Home) -> tuple[str, bytes, str]:
    """A delete or a file is marked outside the value's column, where no value can pass for it."""
    who = f"deleted by {fact.observer}" if fact.deleted else fact.observer
    origin = f"({who}, {format_duration(fact.age_ms)} ago)"
    return fact.topic, *_content(fact, origin, _vouching(fact.observer, fact.vouched_by, home))


def mail_row(mail: Mail, home: Home) -> tuple[str, str, bytes, str]:
    """A message in the inbox."""
    origin = f"(from {mail.sender}, {format_duration(mail.remaining_ms)} left)"
    return mail.id, mail.topic, *_content(mail, origin, _vouching(mail.sender, mail.vouched_by, home))


def outcome_row(outcome: Outcome) -> tuple[str, ...]:
    """A message that this robot sent."""
    age = f"sent {format_duration(outcome.age_ms)} ago"
    why = outcome.why
    if file := outcome.file:
        why = f"{progress(file, outcome.to) if outcome.outcome == 'pending' else describe(file)}; {why}"
    why = "urgent; " * outcome.urgent + why
    return outcome.id, outcome.to, outcome.topic, outcome.outcome, age, why


def _content(item: Fact | Mail, origin: str, vouching: str) -> tuple[bytes, str]:
    """The value's column, and the last. A file's name comes after all else, so it can pose as none of it."""
    remarks = origin + "  urgent" * item.urgent + "  late" * item.late + "  untimed" * item.untimed + vouching
    return (b"", f"{remarks}  {describe(item.file)}") if item.file else (item.value, remarks)


def _vouching(writer: str, voucher: str | None, home: Home) -> str:
    """Only the unusual is said, so that the usual line stays as scripts know it."""
    if voucher is not None:
        return "" if voucher == writer else f"  vouched for by {voucher}"
    return "  nobody vouches for it" if _has_keys(home.identity, home.identity.stat().st_mtime_ns) else ""


@lru_cache(maxsize=1)
def _has_keys(identity: Path, changed_at: int) -> bool:
    """Without keys nobody vouches for anything, and `tines status` says that once."""
    from tines.robot.invite import Invite

    with suppress(ValueError):
        return Invite.from_json(identity.read_bytes(), identity).secret is not None
    return True
