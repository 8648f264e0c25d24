"""Logging and liveness, in the forms that systemd understands."""

import logging
import os
import socket
import sys
from contextlib import suppress
from typing import TextIO

from tines.common.text import printable
from tines.service.output import never_waiting

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class _LineFormatter(logging.Formatter):
    """One line a record. The journal stamps the time itself, and reads the level from a prefix."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        file = os.fstat(stream.fileno())
        self._journal = os.environ.get("JOURNAL_STREAM") == f"{file.st_dev}:{file.st_ino}"

    def format(self, record: logging.LogRecord) -> str:
        line = printable(super().format(record))
        if self._journal:
            return f"<{_PRIORITIES.get(record.levelno, 2)}>{line}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname.lower():7} {line}"


def never_wait_for_readers() -> None:
    """Until the process ends, drop output rather than wait for its reader: the log, errors and the rest."""
    sys.stdout = never_waiting(sys.stdout, lambda count: _report_dropped(sys.stdout, count))
    sys.stderr = never_waiting(sys.stderr, lambda count: _report_dropped(sys.stderr, count))


def _report_dropped(stream: TextIO, count: int) -> str:
    message = f"dropped {count} line{'' if count == 1 else 's'} here, because nothing was reading them"
    return _LineFormatter(stream).format(
        logging.LogRecord("tines", logging.WARNING, "", 0, message, (), None)
    )


def log_to_stderr(level: str) -> None:
    """Send the log to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_LineFormatter(sys.stderr))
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
