"""Durations, sizes and counts as people type and read them."""

import re

from tines.common.errors import TinesError

_LARGEST = 2**53 - 1  # Exact in every language's JSON.
_MILLISECONDS = {
    spelling: ms
    for ms, spellings in {
        1: "ms msec millisecond milliseconds",
        1000: "s sec secs second seconds",
        60_000: "m min mins minute minutes",
        3_600_000: "h hr hrs hour hours",
        86_400_000: "d day days",
        604_800_000: "w wk week weeks",
        31_536_000_000: "y yr year years",
    }.items()
    for spelling in spellings.split()
}
_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
_DECIMALS = 20  # The most that a term has.
_TERM = re.compile(r"(\d{1,20}(?:\.\d{1,20})?|\.\d{1,20})\s*([a-z]+)\s*")


def parse_duration(text: str) -> int:
    """Milliseconds in `90s`, `1.5 h`, `1h30m` or `2 days`. A bare number could be any of these."""
    if re.fullmatch(r"[\d.\s]{1,40}M", text.strip()):
        raise TinesError("invalid", f"{text!r} could be minutes or months: write it in min, or in days")
    return _sum_terms(text, _MILLISECONDS, "a duration with its unit, such as 500ms, 90s, 1h30m or 2 days")


def parse_size(text: str) -> int:
    """Bytes in `500 MB`, `1.5G` or `64 MiB`."""
    return _sum_terms(text, _BYTES, "a size with its unit, such as 500MB, 1.5 GB or 64MiB")


def parse_count(text: str) -> int:
    """The number in `10000`, `10,000`, `10_000` or `10k`."""
    match = re.fullmatch(r"(\d{1,12}|\d{1,3}(?:[,_\s]\d{3}){1,3})\s*([kKM]?)", text.strip())
    if not match:
        raise TinesError("invalid", f"{text!r} is not a whole number, such as 10000, 10,000 or 10k")
    return int(re.sub(r"\D", "", match[1])) * _BYTES.get(match[2].lower(), 1)


def parse_keep_rule(text: str) -> tuple[int | None, int | None]:
    """The count and the milliseconds in `100`, `10k`, `10m` or `2 days`. `all` has neither."""
    if text.strip().lower() == "all":
        return None, None
    if re.fullmatch(r"[\d.\s]{1,40}M", text.strip()):
        raise TinesError(
            "invalid", f"{text!r} could be millions, minutes or months: write it out in digits, min or days"
        )
    for parse in (parse_count, parse_duration):
        try:
            amount = parse(text)
        except TinesError:
            continue
        if amount == 0:
            raise TinesError(
                "invalid",
                f"{text!r} would keep nothing: 1 keeps only the current value, and `delete` removes that",
            )
        return (amount, None) if parse is parse_count else (None, amount)
    raise TinesError(
        "invalid",
        f"{text[:100]!r} is not a count such as 100 or 10k, a duration such as 10m or 2 days, or all",
    )


def _sum_terms(text: str, units: dict[str, int], expected: str) -> int:
    plain = text.strip().lower()
    terms = _TERM.findall(plain) if len(plain) < 100 and not _TERM.sub("", plain) else []
    if not terms or any(unit not in units for _, unit in terms):
        raise TinesError("invalid", f"{text[:100]!r} is not {expected}")
    exact = sum(_scaled(number) * units[unit] for number, unit in terms)
    total = round(exact, -_DECIMALS) // 10**_DECIMALS
    if total > _LARGEST:
        raise TinesError("invalid", f"{text!r} is too large")
    return int(total)


def _scaled(number: str) -> int:
    """Times 10 ** `_DECIMALS`. `Fraction` would do, but loading it costs each process 0.4 MB."""
    whole, _, decimals = number.partition(".")
    return int(whole + decimals.ljust(_DECIMALS, "0"))


def format_duration(ms: int) -> str:
    """A duration in at most two units, such as `1h59m`."""
    for (large, large_ms), (small, small_ms) in (
        (("d", 86_400_000), ("h", 3_600_000)),
        (("h", 3_600_000), ("m", 60_000)),
        (("m", 60_000), ("s", 1000)),
    ):
        if ms >= large_ms:
            rest = ms % large_ms // small_ms
            return f"{ms // large_ms}{large}" + (f"{rest}{small}" if rest else "")
    return f"{ms // 100 / 10:g}s" if ms >= 1000 else f"{ms}ms"


def format_size(size: int) -> str:
    """A size such as `1.5 MB`."""
    for unit in ("TB", "GB", "MB", "kB"):
        if size >= _BYTES[unit.lower()]:
            return f"{round(size / _BYTES[unit.lower()], 1):g} {unit}"
    return f"{size} B"
