"""A robot's computer, whose clocks may be wrong."""

import logging

from tines.robot.machine import Reading
from tines.sim.machine import SimulatedMachine
from tines_reference import hpke

PPM = 1_000_000


class Lines(logging.Handler):
    def __init__(self):
        super().__init__()
        self.lines = []

    def emit(self, record):
        self.lines.append(record.getMessage())


class BenchMachine(SimulatedMachine):
    """Set `wall_error_ms`, `synchronised` and `has_rtc` at any time. The boot clock runs `drift_ppm` fast."""

    def __init__(self, agenda, invite, random, drift_ppm=0):
        super().__init__(agenda, invite, random, network_time=True)
        self.invite, self.random, self.drift_ppm = invite, random, drift_ppm
        self.wall_error_ms, self.synchronised, self.has_rtc = 0, False, False
        self.log, self.journal = logging.Logger(invite.name, logging.INFO), Lines()
        self.log.addHandler(self.journal)
        self.disk = None  # Its station gives it one.

    @property
    def boot_id(self):
        return self.read_clocks().boot_id

    def true_time(self, at):
        """When `now` first reads `at`."""
        return self.booted_at - (-at * PPM // (PPM + self.drift_ppm))

    def now(self):
        return super().now() * (PPM + self.drift_ppm) // PPM

    def read_clocks(self):
        boot_id, boot_ms, true_ms, _ = super().read_clocks()
        wall_ms = true_ms + self.wall_error_ms
        if self.synchronised:
            return Reading(boot_id, boot_ms, wall_ms)
        return Reading(boot_id, boot_ms, None, wall_ms if self.has_rtc else boot_ms)

    def seal(self, public_key, bound_to, text):
        return hpke.seal(public_key, bound_to, text, self.random.randbytes(32))

    def file_disk(self):
        return self.disk

    def read_invite(self):
        return self.invite
