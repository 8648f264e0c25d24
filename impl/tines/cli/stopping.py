"""Ctrl-C and SIGTERM during a copy."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import click

from tines.cli.waiting import INTERRUPTED, say


@contextmanager
def stops_cleanly(farewell: str) -> Iterator[None]:
    """Either signal lets the block tidy up, and then ends the command with these words."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        say(farewell)
        raise click.exceptions.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, usual)
