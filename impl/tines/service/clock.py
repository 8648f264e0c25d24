"""Linux's clocks."""

import ctypes
import time
from pathlib import Path

from tines.robot.machine import Reading

# The kernel's bound on the wall clock's error stays at this ceiling until a time daemon lowers it.
_UNSYNCHRONISED_US = 16_000_000


class _Timex(ctypes.Structure):
    _fields_ = (
        ("modes", ctypes.c_uint),
        ("offset", ctypes.c_long),
        ("freq", ctypes.c_long),
        ("maxerror", ctypes.c_long),
        ("rest", ctypes.c_char * 256),
    )


def now() -> int:
    """Milliseconds since boot. It counts suspend, and nobody can set it."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000


def boot_id() -> str:
    """A name for this boot."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def synchronised() -> bool:
    """Whether a time daemon is keeping the wall clock right."""
    timex = _Timex()  # With `modes` 0 the call only reads.
    return bool(ctypes.CDLL(None).adjtimex(ctypes.byref(timex)) >= 0 and timex.maxerror < _UNSYNCHRONISED_US)


def read() -> Reading:
    """Read the machine's clocks."""
    wall_ms = time.time_ns() // 1_000_000
    # Asked afterwards, because setting the clock marks it unsynchronised.
    return Reading(boot_id(), now(), *((wall_ms, None) if synchronised() else (None, wall_ms)))
