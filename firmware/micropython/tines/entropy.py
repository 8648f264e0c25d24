"""Bytes that differ at each boot, or an error. Never `random`: its seed can repeat where it is needed."""

import os

_MAX_SAMPLES = 4096
_SURPRISES = 256


def _from_generator() -> bytes | None:
    drawn = os.urandom(32) if hasattr(os, "urandom") else b"\0"
    # An STM32's generator gives zeros when it has no clock.
    return drawn if min(drawn) != max(drawn) else None


def _from_noise() -> bytes | None:
    """The jitter in readings of the chip's own thermometer, if there is enough of it."""
    try:
        from machine import ADC  # type: ignore[import-not-found]

        read = ADC(ADC.CORE_TEMP).read_u16
    except (ImportError, AttributeError):
        return None
    noise, last, before_last = bytearray(), 0, 0
    for index in range(_MAX_SAMPLES):
        sample = read()
        # Against the last but one, so that neither drift nor a flip at each reading counts.
        if sample != before_last:
            noise.append((sample >> 4) + index & 0xFF)
            if len(noise) == _SURPRISES:
                return bytes(noise)
        last, before_last = sample, last
    return None


def gather(otherwise: str) -> bytes:
    found = _from_generator() or _from_noise()
    if not found:
        raise ValueError(f"this board has no working os.urandom and no noise to draw on, so pass {otherwise}")
    return found


def random32(argument: str) -> int:
    folded = 0
    for byte in gather(f"{argument}=, a number that does not repeat"):
        folded = (folded ^ byte) * 16777619 & 0xFFFFFFFF  # FNV-1a
    return folded
