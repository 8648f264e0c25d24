"""Gives the system back the memory that a burst of work took, once the service has a lull."""

import ctypes
import time
from collections.abc import Callable

_BURST_CPU_S = 0.1
_LULL_S = 0.2


class Slack:
    def __init__(self, drop_caches: Callable[[], None]) -> None:
        self._drop_caches = drop_caches
        # glibc keeps freed pages that lie below one in use. Other C libraries have no such call.
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
        self._returned_at_cpu_s = 0.0

    def before_sleeping(self, seconds: float | None) -> None:
        is_lull = seconds is None or seconds >= _LULL_S
        if is_lull and time.process_time() > self._returned_at_cpu_s + _BURST_CPU_S:
            self._drop_caches()
            self._trim(0)
            self._returned_at_cpu_s = time.process_time()
