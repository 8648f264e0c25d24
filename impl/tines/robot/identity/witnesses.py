"""Bounds a message's true age by what else its sender has signed, with no shared clock.

A message was written before anything with a higher `seq` in its epoch. So it is at least as old as the time
for which this robot has known such a thing. The stamp must be no lower either: a robot that is restored from
a disk image uses its numbers again, but at later times.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from tines.core.observation import NodeId, Observation
from tines.core.stamps import stamp_in
from tines.robot.store import RobotStore

_NOTES = "witnesses/"
_EPOCHS_KEPT = 16
_FINEST_MS = 1000
_DRIFT = 1000  # Two boot clocks differ by less than one part in this.
_SAVE_GAPS_MS = 30_000, 3_600_000


class _Witness(NamedTuple):
    seq: int
    stamp: int
    since: int
    """On the store's clock, which never runs ahead of the true time."""


class Witnesses:
    """Forgetting one only loosens the bound, so they are thinned with age, and saved seldom."""

    def __init__(self, store: RobotStore, now: Callable[[], int]) -> None:
        self._store, self._now = store, now
        self._runs: dict[NodeId, dict[int, list[_Witness]]] = {}  # By epoch, each in order of `seq`.
        self._unsaved: set[NodeId] = set()
        self._save_at, self._save_gap_ms = 0, _SAVE_GAPS_MS[0]

    def note(self, obs: Observation) -> None:
        """Its own observer has signed this."""
        runs, epoch = self._runs_of(obs.observer), obs.seq >> 32
        run = runs.get(epoch, [])
        if (run and obs.seq <= run[-1].seq) or (stamp := stamp_in(obs.observed_at)) is None:
            return
        latest = _Witness(obs.seq, stamp, self._time())
        if len(run) > 1 and latest.since - run[-2].since < _FINEST_MS:
            run[-1] = latest
        else:
            runs.pop(epoch, None)
            runs[epoch] = _thinned([*run, latest], latest.since)
            if len(runs) > _EPOCHS_KEPT:
                del runs[next(iter(runs))]
        self._unsaved.add(obs.observer)

    def save_with(self, mail: Observation) -> None:
        """For the flush that stores it: once its stub has gone, only they stop a replay of it."""
        self._save(mail.observer)

    def is_stale(self, mail: Observation) -> bool:
        """Whether its lifetime is over, whatever its age says."""
        if mail.dest is None or (stamp := stamp_in(mail.observed_at)) is None:
            return False
        lifetime_ms = mail.dest.lifetime_ms
        too_early = self._time() - lifetime_ms - lifetime_ms // _DRIFT - _FINEST_MS
        run = self._runs_of(mail.observer).get(mail.seq >> 32, ())
        return any(one.since < too_early and one.seq >= mail.seq and one.stamp >= stamp for one in run)

    def save(self) -> None:
        """For a checkpoint."""
        if not self._unsaved or (now := self._now()) < self._save_at:
            return
        for observer in sorted(self._unsaved):
            self._save(observer)
        self._save_at = now + self._save_gap_ms
        self._save_gap_ms = min(2 * self._save_gap_ms, _SAVE_GAPS_MS[1])

    def _save(self, observer: NodeId) -> None:
        now = self._time()
        if runs := [(epoch, _thinned(run, now)) for epoch, run in self._runs_of(observer).items()]:
            self._store.set_note(_NOTES + observer.hex(), runs)
        self._unsaved.discard(observer)

    def _time(self) -> int:
        return self._store.time_at(self._now())

    def _runs_of(self, observer: NodeId) -> dict[int, list[_Witness]]:
        if (runs := self._runs.get(observer)) is None:
            saved = self._store.note(_NOTES + observer.hex()) or ()
            runs = self._runs[observer] = {epoch: list(map(_Witness._make, run)) for epoch, run in saved}
        return runs


def _thinned(run: list[_Witness], now: int) -> list[_Witness]:
    """Leaves out each whose neighbours are no further apart than half the age of the later."""
    kept = run[:1]
    for one, following in pairwise(run[1:]):
        if 2 * (following.since - kept[-1].since) > now - following.since:
            kept.append(one)
    return kept + run[1:][-1:]
