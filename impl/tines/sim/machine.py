"""A simulated robot's computer."""

import logging
from random import Random

from ..robot.invite import Invite
from ..robot.machine import Machine, Reading, Usage
from .agenda import Agenda

WALL_ZERO_MS = 1_800_000_000_000  # Any date that a robot takes for one.


class SimulatedMachine(Machine):
    """Its clocks keep true time. With `network_time` its wall clock is known to, and so spans a reboot."""

    log = logging.Logger("tines.sim", logging.CRITICAL)  # The result says what happened.

    def __init__(self, agenda: Agenda, invite: Invite, random: Random, network_time: bool) -> None:
        self._agenda = agenda
        self._invite = invite
        self._random = random
        self._network_time = network_time
        self._boots = self._copy_stamp = 0
        self.booted_at = agenda.now

    def reboot(self) -> None:
        self._boots += 1
        self.booted_at = self._agenda.now

    def now(self) -> int:
        return self._agenda.now - self.booted_at

    def read_clocks(self) -> Reading:
        wall_ms = WALL_ZERO_MS + self._agenda.now
        return Reading(str(self._boots), self.now(), wall_ms if self._network_time else None)

    def random_bits(self, count: int) -> int:
        return self._random.getrandbits(count)

    def copy_stamp(self) -> int:
        return self._copy_stamp

    def renew_copy_stamp(self) -> None:
        self._copy_stamp += 1

    def read_invite(self) -> Invite:
        return self._invite

    def usage(self) -> Usage:
        return Usage("the simulator", 0, 0)
