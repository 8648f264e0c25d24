"""A program's log handler may itself use the client, so it must never run while a call holds its locks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_log = logging.getLogger("tines")


class _Collector(logging.Logger):
    def __init__(self) -> None:
        super().__init__(_log.name, _log.getEffectiveLevel())
        self.records: list[logging.LogRecord] = []

    def handle(self, record: logging.LogRecord) -> None:
        self.records.append(record)


@contextmanager
def deferred_log() -> Iterator[logging.Logger]:
    """A logger whose records go to the real one at the end of the block."""
    collector = _Collector()
    try:
        yield collector
    finally:
        for record in collector.records:
            _log.handle(record)
