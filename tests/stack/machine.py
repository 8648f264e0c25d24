"""A robot's computer, whose clocks may be wrong."""

import logging

from tines.robot.machine import Machine, Reading, Usage

PPM = 1_000_000
WALL_ZERO_MS = 1_800_000_000_000


class Lines(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        self.lines.append(record.getMessage())


class BenchMachine(Machine):
    """Set `wall_error_ms` and `synchronised` at any time. The boot clock runs `drift_ppm` fast."""

    def __init__(self, agenda, invite, random, drift_ppm=0):
        self.agenda, self.invite, self.random, self.drift_ppm = agenda, invite, random, drift_ppm
        self.wall_error_ms, self.synchronised = 0, False
        self.boots, self.booted_at, self.stamp = 0, agenda.now, 0
        self.log, self.journal = logging.Logger(invite.name, logging.INFO), Lines()
        self.log.addHandler(self.journal)

    def reboot(self):
        self.boots, self.booted_at = self.boots + 1, self.agenda.now

    def true_time(self, at):
        """When `now` first reads `at`."""
        return self.booted_at - (-at * PPM // (PPM + self.drift_ppm))

    def now(self):
        return (self.agenda.now - self.booted_at) * (PPM + self.drift_ppm) // PPM

    def read_clocks(self):
        wall_ms = WALL_ZERO_MS + self.agenda.now + self.wall_error_ms
        return Reading(str(self.boots), self.now(), wall_ms if self.synchronised else None)

    def random_bits(self, count):
        return self.random.getrandbits(count)

    def copy_stamp(self):
        return self.stamp

    def renew_copy_stamp(self):
        self.stamp += 1

    def read_invite(self):
        return self.invite

    def usage(self):
        return Usage(self.invite.name, 0, 0)
