"""A journal's lines as the audit holds them, and the runs that they belong to."""

from dataclasses import dataclass, field
from math import inf
from sys import intern
from typing import Any, NamedTuple

from tines.core.scribe import Cause

MOVES = frozenset(cause.value for cause in Cause)
ASIDES = frozenset(("start", "stop", "shown", "confirmed"))
"""The kinds of step that change nothing in the store."""

_OF_MAIL = {"id": str, "to": str, "age": int, "life": int}
_WORD = {"peer": str, "board": bool, "slip": str, "mark": str}
_ORIGIN = {"from": str, "part": str, "tail": str}
_CLAIMS = {"unread": bool, "never_left": bool, "recalled": bool}
# For each kind of step, the fields that it must have and those that it may.
_FIELDS: dict[str, tuple[dict[str, type], dict[str, type]]] = {
    **dict.fromkeys(MOVES, (_OF_MAIL, {"was": str, "now": str} | _WORD | _ORIGIN)),
    "outcome": (_OF_MAIL | {"outcome": str}, _WORD | _CLAIMS),
    "slip": ({"slip": str}, {}),
    "shown": ({"id": str}, {}),
    "confirmed": ({"id": str, "request": str}, {}),
    "start": ({"held": int}, {}),
    "stop": ({"held": int}, {}),
}
_OF_A_START = dict.fromkeys(("fleet", "fleet_mark", "robot", "robot_id", "boot", "store"), str) | {
    "service": bool,
    "boot_ms": int,
    "records": int,
}


class Seen(NamedTuple):
    """What a peer's boot clock said in the contact at hand, and how long before this step."""

    boot: str
    boot_ms: int
    ago_ms: int


class Start(NamedTuple):
    """What the first line of a run says."""

    fleet: str
    fleet_mark: str
    robot: str
    robot_id: str
    boot: str
    store: str
    service: bool
    boot_ms: int
    records: int
    at: int
    wall_ms: int | None
    after: tuple[str, int] | None


@dataclass(slots=True, eq=False)
class Run:
    """One process's time with a robot's store: the service's, or a command's while that is down."""

    id: str
    robot: str = ""
    start: Start | None = None
    steps: list["Step"] = field(default_factory=list)
    """By their numbers."""
    # `History` finds the rest.
    store: "Run | None" = None
    """The first run from which its store is known to have gone on, with no wipe or restore."""
    place: tuple[int, bool] = 0, False
    """It sorts the runs of one store."""
    next: "Run | None" = None
    """A run that took its store over as it left it."""

    def boot_ms_at(self, step: "Step") -> int:
        assert self.start is not None
        return self.start.boot_ms + step.at - self.start.at


@dataclass(slots=True, eq=False)
class Step:
    """One line. `docs/audit.md` explains the fields."""

    run: Run
    n: int
    at: int
    kind: str
    crc: int
    id: str = ""
    was: str = ""
    now: str = ""
    sender: str = ""
    to: str = ""
    part: str = ""
    tail: str = ""
    age: int = 0
    life: int = 0
    peer: str = ""
    board: bool = False
    seen: Seen | None = None
    slip: str = ""
    mark: str = ""
    outcome: str = ""
    unread: bool = False
    never_left: bool = False
    recalled: bool = False
    request: str = ""
    held: int = 0
    # `History` finds the rest.
    stretch: "Step | None" = None
    """The first line from which the journal has every step up to this one."""
    whole_since: float = inf
    """From when, on the store's clock, it shows all the mail that the store has had."""

    @property
    def robot(self) -> str:
        return self.run.robot

    @property
    def order(self) -> tuple[int, bool, int]:
        """Among the steps of its store."""
        return *self.run.place, self.n

    def follows(self, other: "Step") -> bool:
        """Whether it is known to have come later, in the same store."""
        return self.run.store is other.run.store and self.order > other.order


def read_step(fields: dict[str, Any], run: Run) -> Step:
    """Raises `ValueError` unless the fields are those of a step."""
    if (kind := _field(fields, "step", str)) not in _FIELDS:
        raise ValueError(kind)
    step = Step(run, _field(fields, "n", int), _field(fields, "at", int), kind, int(fields["crc"], 16))
    needed, optional = _FIELDS[kind]
    for name, of_type in needed.items():
        setattr(step, name, _field(fields, name, of_type))
    for name in optional.keys() & fields.keys():
        if fields[name] is not None:
            setattr(step, "sender" if name == "from" else name, _field(fields, name, optional[name]))
    if "seen" in fields:
        step.seen = Seen(*_row(fields["seen"], str, int, int))
    return step


def read_start(fields: dict[str, Any]) -> Start:
    """Raises `ValueError` unless they are those of a run's first line."""
    known = {name: _field(fields, name, of_type) for name, of_type in _OF_A_START.items()}
    wall_ms = None if fields.get("wall_ms") is None else _field(fields, "wall_ms", int)
    after = None if fields.get("after") is None else _row(fields["after"], str, int)
    return Start(**known, at=fields["at"], wall_ms=wall_ms, after=after)


def _field(fields: dict[str, Any], name: str, of_type: type) -> Any:
    if type(value := fields.get(name)) is not of_type:
        raise ValueError(name)
    return intern(value) if isinstance(value, str) else value


def _row(values: object, *types: type) -> Any:
    if not isinstance(values, list) or tuple(map(type, values)) != types:
        raise ValueError(values)
    return intern(values[0]), *values[1:]
