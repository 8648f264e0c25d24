"""Printing what came from other robots, so that it stays text."""

import json
from collections.abc import Iterable, Sequence

import click

from tines.client import Fact
from tines.common.text import printable
from tines.common.units import format_duration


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


def fact_row(fact: Fact) -> tuple[str, bytes, str]:
    """A delete is marked outside the value's column, where no value can pass for it."""
    who = f"deleted by {fact.observer}" if fact.deleted else fact.observer
    return fact.topic, fact.value, f"({who}, {format_duration(fact.age_ms)} ago)"
