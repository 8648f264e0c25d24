"""Logging and liveness, in the forms that systemd understands."""

import logging
import os
import socket
import sys
from contextlib import suppress

from tines.common.text import printable

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class _LineFormatter(logging.Formatter):
    """One line a record. The journal stamps the time itself, and reads the level from a prefix."""

    def __init__(self, *, journal: bool) -> None:
        super().__init__()
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        line = printable(super().format(record))
        if self._journal:
            return f"<{_PRIORITIES.get(record.levelno, 2)}>{line}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname.lower():7} {line}"


def log_to_stderr(level: str) -> None:
    """Send the log to standard error."""
    stream = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler.setFormatter(_LineFormatter(journal=journal))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("tines").setLevel(level.upper())


def notify(state: str) -> None:
    """Tell the service manager, if there is one, of a state such as `READY=1`."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(
                state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address
            )


def watchdog_interval_ms() -> int | None:
    """How often the service manager wants a sign of life, if it does."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) // 3000 if microseconds.isdecimal() else None
