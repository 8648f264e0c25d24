"""Bytes that differ at each boot, or an error. Never `random`: its seed can repeat where it is needed."""

import os

_MAX_SAMPLES = 4096
_SURPRISES = 256


def from_generator() -> bytes | None:
    drawn = os.urandom(32) if hasattr(os, "urandom") else b"\0"
    # An STM32's generator gives zeros when it has no clock.
    return drawn if min(drawn) != max(drawn) else None


def from_noise() -> bytes | None:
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


def random32(argument: str) -> int:
    """For what must not repeat, and need not be secret."""
    drawn = from_generator() or from_noise()
    if not drawn:
        raise ValueError(
            f"this board has no working os.urandom, so pass {argument}=, a number that never repeats"
        )
    folded = 0
    for byte in drawn:
        folded = (folded ^ byte) * 16777619 & 0xFFFFFFFF  # FNV-1a
    return folded
