"""A home's config.toml, and the flags that override it."""

import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tines.common.errors import TinesError
from tines.common.units import format_size, parse_count, parse_duration, parse_size
from tines.core.spread.slips import most_slips
from tines.robot.settings import RobotSettings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

TEMPLATE = """\
# Settings for `tines run`, read when it starts. Its flags override them.
# To change one, take the # off its line. Those under Mail, Quotas and Log show the defaults.

## Links. With none, this robot meets nobody.

# Find other robots on these network interfaces. Patterns such as "wl*" work.
# interfaces = ["wlan0"]

# Call these robots over UDP.
# peers = ["10.0.0.2:7465", "base.local"]

# The UDP address to answer on.
# listen = "0.0.0.0:7465"

# Wired ports, as DEVICE or DEVICE@BAUD. They are not sealed: keep the wire inside the robot.
# serial = ["/dev/ttyACM0@115200"]

# Radio modems, as DEVICE@BAUD. After that may come the air's rate in bit/s, a duty cycle, the modem's
# largest packet and its key-up time.
# radio = ["/dev/ttyUSB0@9600,air=2400,duty=1%,packet=58,lead=300ms"]

# A Bluetooth controller. Needs tines installed with its `ble` extra.
# ble = "hci-socket:0"

## Mail

# "spread" moves each message towards its recipient, and gives a spare copy to any carrier with room.
# "custody" hands it to one carrier, for the least airtime. "epidemic" gives every carrier custody of it.
# forwarding = "spread"

# With false, this robot carries no mail for others, and tells them so. It still sends and receives its own.
# carry = true

## Quotas

# Past this many facts, whoever holds most loses history, and then current values. Give every robot the same.
# max_facts = 100_000

# Keep only this many facts of each topic here. `tines keep` does that for a prefix, on every robot.
# keep_per_topic = "none"

# Facts older than this go, such as "30 days". Current values go too.
# max_fact_age = "none"

# Messages held, for this robot and for others. Past this many, spares make way, and then mail is refused.
# max_mail = 10_000

# Those, and finished messages, which are remembered until they expire (by their recipient, a week more).
# max_mail_records = 500_000

# The store's size. If you set this, the counts that you do not set are lowered to fit it.
# max_disk = "1 GB"

# The room for files, apart from the store. With 0, this robot sends, takes and carries none.
# max_file_disk = "5 GB"

## Log

# "debug", "info", "warning" or "error".
# log_level = "info"

# With true, the home has a journal of custody steps, for `tines audit`. It holds no topics or values.
# journal = false

# The room for that journal, apart from the store. Its oldest half goes when it is full.
# max_journal = "20 MB"
"""

# The most that one row costs on disk with its indexes, doubled: one purge may copy all of them to the
# journal. Facts go in small steps, and their half is for their floors. A private message with its annex can
# fill a page, which takes all of its share and its record's, but a page that is freed whole is not copied.
FACT_BYTES = 3100
MAIL_BYTES = 3100
RECORD_BYTES = 1100
# These go a few at a time, or free their pages whole.
SENT_BYTES = 700
SLIP_BYTES = 2200
JOURNAL_BYTES = 8_000_000
# The 4,096 facts that wait for a sweep have no floors. This is what the graves leave of their half, and it
# holds the fewest outcomes and slips.
_UNFLOORED_BYTES = 4_000_000
_LEAST_JOURNAL_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class Config(RobotSettings):
    """Every setting. `TEMPLATE` explains each."""

    interfaces: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    listen: str | None = None
    serial: tuple[str, ...] = ()
    radio: tuple[str, ...] = ()
    ble: str | None = None
    log_level: str = "info"

    @property
    def counted_disk(self) -> int:
        """What the three counts take by themselves. They are fitted by this, which is 1.0's whole budget."""
        reserve = self.quota.inbox_reserve
        mail = (self.max_mail + reserve) * MAIL_BYTES + (self.max_mail_records + reserve) * RECORD_BYTES
        return JOURNAL_BYTES + mail + self.facts_held * FACT_BYTES

    @property
    def worst_disk(self) -> int:
        """The store's size with every quota full of the largest observations."""
        word = self.sent_held * SENT_BYTES + most_slips(self.mail_tracked or self.max_mail) * SLIP_BYTES
        return self.counted_disk - _UNFLOORED_BYTES + word + 2 * self.quota.inbox_reserve * MAIL_BYTES


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TinesError("invalid", f"expected text in quotes, not {value!r}")
    return value.strip()


def _texts(value: object, between: str = ",") -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(part.strip() for item in items for part in re.split(between, _text(item)) if part.strip())


def _radios(value: object) -> tuple[str, ...]:
    """A radio's own settings follow commas too."""
    radios = _texts(value, between=r",(?=\s*/)")
    for radio in radios:
        from tines.links import LinkError
        from tines.links.radio import options

        try:
            options.parse(radio)
        except LinkError as error:
            raise TinesError("invalid", str(error).removeprefix("radio ")) from None
    return radios


def _count(value: object) -> int:
    if (count := parse_count(str(value))) < 1:
        raise TinesError("invalid", "must be at least 1")
    return count


def _age(value: object) -> int:
    if (age := parse_duration(str(value))) < 1:
        raise TinesError("invalid", 'that would drop every fact; for no limit write "none"')
    return age


def _switch(value: object) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false"):
        raise TinesError("invalid", f"{value!r} is neither true nor false")
    return word == "true"


def _journal_size(value: object) -> int:
    if (size := parse_size(str(value))) < _LEAST_JOURNAL_BYTES:
        raise TinesError("invalid", f"must be at least {format_size(_LEAST_JOURNAL_BYTES)}")
    return size


def _choice(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if (chosen := _text(value).lower()) not in choices:
            raise TinesError("invalid", f"{value!r} is not one of {', '.join(choices)}")
        return chosen

    return parse


def _optional(parse: Callable[[object], object]) -> Callable[[object], object]:
    return lambda value: None if str(value).strip().lower() in ("", "none") else parse(value)


_PARSERS: dict[str, Callable[[object], Any]] = {
    "interfaces": _texts,
    "peers": _texts,
    "listen": _optional(_text),
    "serial": _texts,
    "radio": _radios,
    "ble": _optional(_text),
    "forwarding": _choice("spread", "custody", "epidemic"),
    "carry": _switch,
    "max_facts": _count,
    "keep_per_topic": _optional(_count),
    "max_fact_age": _optional(_age),
    "max_mail": _count,
    "max_mail_records": _count,
    "max_disk": lambda value: parse_size(str(value)),
    "max_file_disk": lambda value: 0 if str(value).strip() == "0" else parse_size(str(value)),
    "log_level": _choice("debug", "info", "warning", "error"),
    "journal": _switch,
    "max_journal": _journal_size,
}


def load(path: Path, flags: Mapping[str, object]) -> Config:
    """The settings in `path`, if it exists, overridden by `flags`, which are spelled as in the file."""
    settings = {key: _parse(key, value, f"{path}: {key}") for key, value in read_toml(path).items()}
    if "listen" in flags or "peers" in flags:
        settings.pop("interfaces", None)  # Who names addresses means those addresses only.
    settings |= {key: _parse(key, value, "--" + key.replace("_", "-")) for key, value in flags.items()}
    return _fit_to_disk(Config(**settings), settings)


def read_toml(path: Path) -> dict[str, object]:
    """The table in a file that a person wrote. It is empty if there is no such file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise TinesError("setup", f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise TinesError("setup", f"{path} is not UTF-8: save it again in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
        raise TinesError(
            "setup",
            f"{path}: {error}: `{line.strip()[:100]}`. Write each setting once, as key = value, "
            'with straight quotes around all but plain numbers: max_disk = "2 GB"',
        ) from None


def _parse(key: str, value: object, source: str) -> Any:
    if isinstance(value, dict):
        raise TinesError("setup", f"{source}: the file has no sections, so take out [{key}]")
    if key not in _PARSERS:
        import difflib

        close = difflib.get_close_matches(key.lower(), _PARSERS, n=1, cutoff=0.5)
        hint = f"Did you mean {close[0]}?" if close else f"The settings are {', '.join(_PARSERS)}."
        raise TinesError("setup", f"{source}: no such setting. {hint}")
    try:
        return _PARSERS[key](value)
    except TinesError as error:
        raise TinesError("setup", f"{source}: {error}") from None


def _fit_to_disk(config: Config, given: Collection[str]) -> Config:
    """Make the counts and `max_disk` agree. Whichever of them were left at their defaults give way."""

    def with_counts(**counts: Any) -> Config:
        changed = replace(config, **counts)
        if "max_mail_records" in given or changed.max_mail_records >= changed.max_mail:
            return changed
        return replace(changed, max_mail_records=changed.max_mail)

    if "max_disk" not in given:
        config = with_counts()
        return replace(config, max_disk=max(config.max_disk, config.worst_disk))
    free = [key for key in ("max_facts", "max_mail", "max_mail_records") if key not in given]
    for per_mille in range(1000, 0, -1):
        counts = {key: getattr(config, key) * per_mille // 1000 for key in free}
        if (scaled := with_counts(**counts)).counted_disk <= config.max_disk:
            return _fit_the_rest(scaled, has_free_records="max_mail_records" in free)
    needed = max(scaled.counted_disk, scaled.worst_disk)
    raise TinesError(
        "setup",
        f"max_disk is {format_size(config.max_disk)}, and a full store could need "
        f"{format_size(needed)}: raise it, or lower max_facts, max_mail or max_mail_records",
    )


def _fit_the_rest(config: Config, *, has_free_records: bool) -> Config:
    """Make room for outcomes, slips and the further reserves. Facts never give way, since some would go."""

    def lowered(key: str, least: int, most: int) -> Config:
        def at(count: Any) -> Config:
            return replace(config, **{key: count})

        fitting = bisect_right(range(least, most + 1), config.max_disk, key=lambda n: at(n).worst_disk)
        return config if config.worst_disk <= config.max_disk else at(least + max(0, fitting - 1))

    mail, records = config.max_mail, config.max_mail_records
    if has_free_records:
        config = lowered("max_mail_records", max(mail, records // 2), records)
    config = lowered("mail_tracked", 1, mail)
    return lowered("max_mail", 1, mail)
