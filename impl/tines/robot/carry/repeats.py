"""Knowing this robot's mail again once its stub has gone, since a copy of a folder may lie for longer."""

from typing import NamedTuple

from tines.core.observation import Observation
from tines.core.stamps import stamp_in
from tines.robot.inbox.ledgers import Ledger
from tines.robot.parts import Parts
from tines.robot.time.downtime import DAY_MS

_KEPT_MS = 366 * DAY_MS


class _Id(NamedTuple):
    name: str


class _Had(NamedTuple):
    ends_at: int

    def to_note(self) -> tuple[object, ...]:
        return ()


class Repeats:
    """It serves one request. The guard's witnesses cover mail with a stamp, and the rest goes by its id."""

    def __init__(self, robot: Parts) -> None:
        self._members, self._witnesses = robot.members, robot.credentials.witnesses
        self._had: Ledger[_Id, _Had] = Ledger(robot.store, "had/", _Had)
        self._time = robot.store.time_at(robot.machine.now())

    def is_over(self, mail: Observation) -> bool:
        """Whether it is for this robot or its board, and has come before or has surely expired."""
        assert mail.dest is not None
        if mail.dest.to != self._members.me and not self._members.keeps(mail.dest.to):
            return False
        return self._witnesses.is_stale(mail) or self._had.get(_Id(mail.id.hex())) is not None

    def note(self, mail: Observation) -> None:
        """It is for this robot, which has stored it."""
        if mail.sig is None or stamp_in(mail.observed_at) is None:
            self._had.put(_Id(mail.id.hex()), _Had(self._time + _KEPT_MS))

    def save(self) -> None:
        """For the mail's own flush: the power may go before a checkpoint."""
        if self._had.changed:
            self._had.sweep(self._time)
