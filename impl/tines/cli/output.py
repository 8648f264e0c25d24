"""Printing what came from other robots, so that it stays text."""

import json
from collections.abc import Sequence

import click

from tines.common.text import printable


def print_json(value: object) -> None:
    """One line of ASCII."""
    click.echo(json.dumps(value))


def print_rows(rows: Sequence[Sequence[str | bytes]], indent: str = "") -> None:
    """Rows in aligned columns. A very long cell pushes its own row out of line, and no other."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max((len(cell) for cell in column if len(cell) <= 48), default=0)
        for column in zip(*cells, strict=True)
    ]
    for row in cells:
        click.echo(indent + "  ".join(map(str.ljust, row, widths)).rstrip())
