"""What a user may say about a radio, as in `/dev/ttyUSB0@9600,air=2400,duty=1%`.

A number that could be meant in two units is refused. A duty cycle taken a hundred times too large would
break the law, and makers give the air's rate in bit/s or in kbit/s as they please.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tines.common.errors import TinesError
from tines.common.units import parse_duration
from tines.links.base import LinkError
from tines.links.settings import MAX_BAUD, MIN_BAUD

_BAUDS = range(MIN_BAUD, MAX_BAUD + 1)
_RATES = range(50, 100_000_001)
_LEAST_BARE_RATE = 300  # SiK's AIR_SPEED goes up to 250, and is in kbit/s.
_PACKETS = range(48, 513)
_LEAST_DUTY_PERCENT = 0.01
_MOST_LEAD_MS = 10_000

_NUMBER = r"\d{1,9}(?:\.\d{1,9})?|\.\d{1,9}"
_SPEED = re.compile(rf"({_NUMBER})\s*([kKM]?)\s*((?i:bits?/s|bits?|baud|bd)|bps|BPS|b/s|)")
_THOUSANDS = re.compile(r"(?<=\d)[,_ ](?=\d{3}(?![\d.]|\s*[kKM]))")
_BETWEEN_SETTINGS = re.compile(r"\s*(?:;|(?<!\d),|,(?!\d))\s*|\s+(?=[A-Za-z_]+\s*=)")


@dataclass(frozen=True, slots=True)
class Air:
    """A modem and its channel, as far as the host is told."""

    baud: int
    """Of the serial line to the modem."""
    rate: int | None = None
    """Bits a second on the air. Without it the link starts from `baud`, and measures."""
    packet: int = 200
    """The largest segment that the modem takes, from 48 to 512 bytes."""
    duty: float | None = None
    """The share of the time that this node may send, above 0 and at most 1."""
    lead_ms: int = 0
    """How long the transmitter is on before each packet."""


def parse(setting: str) -> tuple[str, Air]:
    """The device and its `Air`, or `LinkError`."""
    try:
        return _parse(setting)
    except (TinesError, ValueError) as error:
        raise LinkError(f"radio {setting[:200]!r}: {error}") from None


def parse_rate(text: str) -> int:
    """Bits a second in `2400`, `2.4k` or `2.4 kbit/s`. Raises `ValueError`."""
    rate, has_unit = _speed(text)
    if rate is not None and not has_unit and 0 < rate < _LEAST_BARE_RATE:
        raise ValueError(f"{text} could be bit/s or kbit/s: write {text}k, or {text}bit/s")
    if rate is None or round(rate) not in _RATES:
        raise ValueError(f"{text!r} is not a rate of at least {_RATES[0]} bit/s, such as 2400 or 2.4k")
    return round(rate)


def parse_percent(text: str) -> float:
    """The share, from 0 to 1, in `1%`. Raises `ValueError`."""
    match = re.fullmatch(rf"({_NUMBER})\s*(%?)", text)
    if not match or float(match[1]) > 100:
        raise ValueError(f"{text!r} is not a percentage of at most 100, such as 1% or 0.1%")
    number = float(match[1])
    if number and not match[2]:
        other = f", or {100 * number:g}% if it is a fraction" if number <= 1 else ""
        raise ValueError(f"{text} needs its sign: write {text}%{other}")
    return number / 100


def _parse(setting: str) -> tuple[str, Air]:
    device, at, rest = (part.strip() for part in setting.rpartition("@"))
    if not at or not device or "\0" in device:
        raise ValueError(
            "it is not DEVICE@BAUD. Give the speed of the modem's serial port, like /dev/ttyUSB0@9600"
        )
    baud, *parts = _BETWEEN_SETTINGS.split(rest)
    fields: dict[str, Any] = {"baud": _baud(baud)}
    for part in filter(None, parts):
        key, equals, value = (word.strip() for word in part.partition("="))
        if not equals or (key := key.lower()) not in _SETTINGS:
            raise ValueError(f"{part!r} is not one of air=RATE, duty=PERCENT, packet=BYTES and lead=DURATION")
        field, parse_value = _SETTINGS[key]
        if field in fields:
            raise ValueError(f"{key} is given twice")
        try:
            fields[field] = parse_value(value)
        except (TinesError, ValueError) as error:
            raise ValueError(f"{key}: {error}") from None
    return device, Air(**fields)


def _speed(text: str) -> tuple[float | None, bool]:
    if not (match := _SPEED.fullmatch(_THOUSANDS.sub("", text))):
        return None, False
    return float(match[1]) * {"": 1, "k": 1e3, "m": 1e6}[match[2].lower()], bool(match[2] or match[3])


def _baud(text: str) -> int:
    baud, _ = _speed(text)
    if baud is None or round(baud) not in _BAUDS:
        raise ValueError(
            f"the BAUD of DEVICE@BAUD is the speed of the modem's serial port, such as 9600 or 57600, and "
            f"is at least {_BAUDS[0]}, not {text[:50]!r}"
        )
    return round(baud)


def _duty(text: str) -> float:
    if (duty := parse_percent(text)) < _LEAST_DUTY_PERCENT / 100:
        raise ValueError(f"the least is {_LEAST_DUTY_PERCENT}%. For no limit, leave it out")
    return duty


def _packet(text: str) -> int:
    match = re.fullmatch(r"(\d{1,9})\s*(?:b|bytes)?", text.lower())
    if not match or int(match[1]) not in _PACKETS:
        raise ValueError(f"{text!r} is not a size from {_PACKETS[0]} to {_PACKETS[-1]} bytes")
    return int(match[1])


def _lead(text: str) -> int:
    if (lead_ms := 0 if text == "0" else parse_duration(text)) > _MOST_LEAD_MS:
        raise ValueError(f"{text} is more than {_MOST_LEAD_MS // 1000}s. A usual key-up time is 300ms")
    return lead_ms


_SETTINGS: dict[str, tuple[str, Callable[[str], object]]] = {
    "air": ("rate", parse_rate),
    "duty": ("duty", _duty),
    "packet": ("packet", _packet),
    "lead": ("lead_ms", _lead),
}
