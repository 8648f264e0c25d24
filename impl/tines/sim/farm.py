"""A working day on a farm, generated: the scenario for a run with no file."""

from collections.abc import Iterator
from itertools import combinations, count, cycle, islice, repeat
from math import dist
from random import Random
from typing import TypeAlias

from .trace import Encounter, Trace

Place: TypeAlias = tuple[float, float]
"""Metres east and north of the barn."""

_STEP_S = 5
_DAY_S = 8 * 3600
_RANGE_M = 70
_BARN, _PUMP, _GATE = (0.0, 0.0), (900.0, 950.0), (-1000.0, -250.0)
_FIELDS = ((500.0, 250.0), (350.0, 900.0), (-450.0, 650.0), (-600.0, -550.0))


def farm() -> Trace:
    """Eight hours of three fixed stations, four rovers in their fields, a mule on its round and a drone."""
    random = Random("farm")

    def somewhere_in(field: Place) -> Place:
        return field[0] + random.uniform(-130, 130), field[1] + random.uniform(-130, 130)

    def roaming(field: Place) -> Iterator[tuple[Place, int]]:
        return ((somewhere_in(field), random.randrange(120)) for _ in count())

    def sorties() -> Iterator[tuple[Place, int]]:
        while True:
            yield _BARN, 30
            yield (120, -120), random.randrange(900, 2400)  # Its charging pad.
            for place in random.sample((*_FIELDS, _PUMP, _GATE), 2):
                yield place, 10

    tracks: dict[str, Iterator[Place]] = {
        "barn": repeat(_BARN),
        "pump": repeat(_PUMP),
        "gate": repeat(_GATE),
        "mule": _travel(1.2, cycle((stop, 60) for stop in (_BARN, *_FIELDS))),
        "drone": _travel(8, sorties()),
        **{f"rover-{number}": _travel(0.5, roaming(field)) for number, field in enumerate(_FIELDS, start=1)},
    }
    places = {name: list(islice(track, _DAY_S // _STEP_S)) for name, track in tracks.items()}
    return Trace.of(
        Encounter(step * _STEP_S * 1000, (step + 1) * _STEP_S * 1000, a, b)
        for a, b in combinations(places, 2)
        for step, distance in enumerate(map(dist, places[a], places[b]))
        if distance <= _RANGE_M
    )


def _travel(speed: float, stops: Iterator[tuple[Place, int]]) -> Iterator[Place]:
    """Where a robot is at each step, given its speed in m/s and each stop with the seconds spent there."""
    here, _ = next(stops)
    for there, pause_s in stops:
        steps = max(1, round(dist(here, there) / speed / _STEP_S))
        for step in range(steps):
            yield here[0] + (there[0] - here[0]) * step / steps, here[1] + (there[1] - here[1]) * step / steps
        yield from repeat(there, pause_s // _STEP_S)
        here = there
