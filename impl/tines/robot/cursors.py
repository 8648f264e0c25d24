"""A logger's place in the order in which facts came here, as text that it keeps.

It is `c1-LOG-SERIAL-ID-CHECK`. The start of that fact's id shows up a card that was restored from an image,
which nothing else may have noticed yet. The check shows up a cursor that was cut short or mistyped.
"""

import re
from zlib import crc32

from tines.common.errors import TinesError
from tines.core.observation import ObservationId
from tines.core.wire import Place
from tines.robot.arrivals import Arrivals
from tines.robot.store import RobotStore

_FORM = re.compile(r"(c1-([0-9a-f]{1,8})-([0-9a-f]{1,15})-([0-9a-f]{8}|x))-([0-9a-f]{4})")
_START_AGAIN = "Leave the cursor out to start with what is stored here, and tell repeats by their ids"


def make(arrivals: Arrivals, serial: int, id: ObservationId | None) -> str:
    """The cursor just past a serial. `id` is that of its fact, if it is still here."""
    body = f"c1-{arrivals.log:x}-{serial:x}-{'x' if id is None else id[:4].hex()}"
    return f"{body}-{_check(body)}"


def serial_at(cursor: str, arrivals: Arrivals, store: RobotStore) -> int:
    """The serial up to which the holder of this cursor has had every fact."""
    match = _FORM.fullmatch(cursor.strip())
    if not match or match[5] != _check(match[1]):
        raise TinesError(
            "invalid",
            f'{cursor[:60]!r} is not a cursor of this release: give the whole "cursor" of the last fact '
            "that was dealt with, or none to start with what is stored",
        )
    place = Place(int(match[2], 16), int(match[3], 16))
    if (serial := arrivals.serial_at(place)) is None:
        raise TinesError(
            "invalid",
            "the cursor is from another robot's store, or this one has since been wiped, salvaged or "
            f"restored from long before. {_START_AGAIN}",
        )
    id = dict(store.fact_ids_after(serial - 1, 1)).get(serial) if serial == place.serial else None
    if serial > store.flushed_fact_serial or (id and match[4] not in ("x", id[:4].hex())):
        raise TinesError(
            "invalid",
            f"this store was restored from a disk image that is older than the cursor. {_START_AGAIN}",
        )
    return serial


def _check(body: str) -> str:
    return f"{crc32(body.encode()) & 0xFFFF:04x}"
