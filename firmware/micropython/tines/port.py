"""What tines takes from the board: a clock and a random number."""

import os

_ticks = _elapsed_ms = 0


def now_ms() -> int:
    """A `now` that does not wrap as `time.ticks_ms` does. Call it at least once every six days."""
    import time  # here, as not every port has it

    global _ticks, _elapsed_ms
    ticks = time.ticks_ms()  # type: ignore[attr-defined]
    _elapsed_ms += max(0, time.ticks_diff(ticks, _ticks))  # type: ignore[attr-defined]
    _ticks = ticks
    return _elapsed_ms


def random32(argument: str) -> int:
    if not hasattr(os, "urandom"):
        raise ValueError(f"this port has no os.urandom, so pass {argument}=, a number that does not repeat")
    return int.from_bytes(os.urandom(4), "little")
