"""A clock that neither wraps nor stops in sleep.

It adds up the steps of `time.ticks_ms`. On STM32 and Renesas RA those stop in `machine.lightsleep`, while the
real-time clock goes on. So whatever that clock gains on the ticks is added too. A step of it that goes
back, or is longer than any wait between calls, means that it was set, and is left out.
"""

import sys

_TICKS_RUN_IN_SLEEP = ("esp32", "esp8266", "rp2", "samd", "mimxrt", "nrf")
_LONGEST_WAIT_MS = 6 * 86_400_000
_COARSEST_RTC_MS = 1000

_ticks = _elapsed_ms = _rtc_lead_ms = 0
_rtc_ms: int | None = None


def now_ms(*, rtc_was_set: bool = False) -> int:
    """Milliseconds for `now`. Call it every six days or sooner. Pass `rtc_was_set` after setting the date."""
    import time  # here, as not every port has it

    global _ticks, _elapsed_ms, _rtc_ms, _rtc_lead_ms
    ticks = time.ticks_ms()  # type: ignore[attr-defined]
    step = max(0, time.ticks_diff(ticks, _ticks))  # type: ignore[attr-defined]
    if sys.platform not in _TICKS_RUN_IN_SLEEP and hasattr(time, "time_ns"):
        rtc_ms = time.time_ns() // 1_000_000
        if _rtc_ms is not None and 0 <= rtc_ms - _rtc_ms <= _LONGEST_WAIT_MS and not rtc_was_set:
            lead_ms = _rtc_lead_ms + rtc_ms - _rtc_ms - step
            step += max(0, lead_ms)
            # A clock that counts whole seconds falls behind, and then catches up.
            _rtc_lead_ms = max(-_COARSEST_RTC_MS, min(0, lead_ms))
        _rtc_ms = rtc_ms
    _ticks, _elapsed_ms = ticks, _elapsed_ms + step
    return _elapsed_ms
