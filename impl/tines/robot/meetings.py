"""Logging who comes and goes, so that no crowd, flapping link or sleeping sensor can fill the journal."""

from collections import Counter
from collections.abc import Mapping
from logging import Logger

from tines.core.observation import NodeId
from tines.core.transport import Addr
from tines.robot.members import Members
from tines.robot.regulars import Regulars

_PERIOD_MS = 60_000
_LINES = 20


class Meetings:
    """Each has a line of its own, up to a ration for the minute. One line then counts the rest."""

    def __init__(self, members: Members, log: Logger) -> None:
        self._members = members
        self._log = log
        self._present: Mapping[NodeId, Addr] = {}
        self._regulars = Regulars()
        self._unlogged: Counter[str] = Counter()
        self._lines_left = _LINES
        self._renew_at: int | None = None

    @property
    def count_at(self) -> int | None:
        """When `tick` has a count to log, if it has."""
        return self._renew_at if self._unlogged else None

    def note(self, present: Mapping[NodeId, Addr], now: int) -> bool:
        """These are in contact now. Returns whether that is more news than a regular's coming or going."""
        before, self._present = self._present, present
        changed = {node for node, _ in before.items() ^ present.items()}
        is_news = not changed or not all(node in self._regulars for node in changed)
        for node in present.keys() - before.keys():
            self._regulars.note_coming(node, now)
            if node not in self._regulars:
                self._log_change(node)
        for node in before.keys() - present.keys():
            was_regular = node in self._regulars
            self._regulars.note_going(node, now)
            if not was_regular:
                self._log_change(node)
        return is_news

    def tick(self, now: int) -> None:
        """Begin the minute if a line has been logged, or end it if it is over."""
        for node in self._regulars.take_lapsed(now):
            self._log_change(node)
        if self._renew_at is None:
            self._renew_at = now + _PERIOD_MS if self._lines_left < _LINES else None
        elif now >= self._renew_at:
            if self._unlogged:
                counts = self._unlogged["met"], self._unlogged["lost"], len(self._present)
                self._log.info("met %d more and lost %d more in the last minute; %d in contact", *counts)
            self._unlogged.clear()
            self._lines_left, self._renew_at = _LINES, None

    def _log_change(self, node: NodeId) -> None:
        if node in self._present:
            if self._may_log("met"):
                self._log.info("met %s at %s", self._members.name_of(node), self._present[node])
        elif self._may_log("lost"):
            is_regular = node in self._regulars
            line = (
                "%s comes for a moment at a time: the next line is when it stops" if is_regular else "lost %s"
            )
            self._log.info(line, self._members.name_of(node))

    def _may_log(self, what: str) -> bool:
        if not self._lines_left:
            self._unlogged[what] += 1
            return False
        self._lines_left -= 1
        return True
