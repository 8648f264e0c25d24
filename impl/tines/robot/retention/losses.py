"""The durable count of the facts that were dropped, and the warnings about those that matter."""

from collections import Counter
from logging import Logger
from typing import Any

from tines.common.text import printable
from tines.core.observation import NodeId
from tines.robot.activity import QUIET_MS
from tines.robot.members import Members
from tines.robot.notes import Notes

KINDS = "history", "by_rule", "tombstones", "current", "unshared"
"""Each fact counts as one of the first four. `unshared` counts some of them again."""
_NOTE = "retention/dropped"
# A rule of the fleet's asks for what it drops, so that counts as unshared and earns no warning.
UNSHARED_UNASKED = "unshared_unasked"
_WARNINGS = {
    "current": "the current value of %d topic(s)",
    "tombstones": "the record that %d topic(s) had been deleted",
    UNSHARED_UNASKED: "%d fact(s) that no other robot is known to have had",
}


def dropped(notes: Notes) -> dict[str, int]:
    """How many of each kind, since the store was made."""
    counts = _saved(notes)["counts"]
    return {kind: counts.get(kind, 0) for kind in KINDS}


def _saved(notes: Notes) -> Any:
    return notes.note(_NOTE) or {"counts": {}, "last": {}}


class Losses:
    """It logs once a minute at most, and then says how many there have been since the last time."""

    def __init__(self, notes: Notes, members: Members, log: Logger, now: int) -> None:
        self._notes = notes
        self._members = members
        self._log = log
        self._unsaved: Counter[str] = Counter()
        self._last: dict[str, list[str]] = {}
        self._logged: Counter[str] = Counter(_saved(notes)["counts"])
        self._quiet_until = now
        self.any = bool(self._logged)
        self.log_at: int | None = None
        """When a line is due, if one is."""

    def count(self, kind: str, facts: int, observer: NodeId, topic: bytes, setting: str) -> None:
        if facts:
            self._unsaved[kind] += facts
            if kind in _WARNINGS:
                self._last[kind] = [observer.hex(), topic.hex(), setting]

    def save(self) -> None:
        """Note what has been counted, for the flush that removes those facts."""
        (counts, self._unsaved), (last, self._last) = (self._unsaved, Counter()), (self._last, {})
        if counts:
            saved = _saved(self._notes)
            total = dict(Counter(saved["counts"]) + counts)
            self._notes.set_note(_NOTE, {"counts": total, "last": saved["last"] | last})
            self.any = True
        if last:
            self.log_at = self._quiet_until

    def log(self, now: int) -> None:
        """The note decides, since a failed flush brings facts back."""
        if self.log_at is None:
            return
        self.log_at, saved = None, _saved(self._notes)
        for kind, what in _WARNINGS.items():
            if (new := saved["counts"].get(kind, 0) - self._logged[kind]) > 0:
                observer, topic, setting = saved["last"][kind]
                self._log.warning(
                    "dropped %s, to keep to %s: the last was by %s, on %s",
                    (what % new).replace("(s)", "s" * (new > 1)),
                    setting,
                    self._members.name_of(bytes.fromhex(observer)),
                    printable(bytes.fromhex(topic)),
                )
                self._logged[kind] += new
                self._quiet_until = now + QUIET_MS
