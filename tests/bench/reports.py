"""What word of the fleet costs a link, with keys, above the same idle fleet without it."""

from tests.glance.scenes import MINUTE, come_and_go, cost

MOST = 300
_SHORT = "in contact for 20 s of each minute"


def _eight_come_and_go(fleet, links):
    """Calls to the absent are most of the bench's work, so the other links stay up."""
    come_and_go(fleet, [link for link in links if all(int(name[1:]) < 8 for name in link)])


_CASES = [
    *((shape, "idle", 60, {}) for shape in ("chain", "star")),
    ("mesh", "idle", 30, {}),
    *(
        (shape, "each robot flaps a warning every 45 s", 60, {"flap_ms": 45_000})
        for shape in ("chain", "star")
    ),
    ("mesh", "each robot flaps a warning every 45 s", 30, {"flap_ms": 45_000}),
    ("chain", "each robot flaps a warning every 7 min", 60, {"flap_ms": 7 * MINUTE}),
    *((shape, _SHORT, 60, {"links_do": come_and_go}) for shape in ("chain", "star")),
    ("mesh", f"eight of them {_SHORT}", 30, {"links_do": _eight_come_and_go}),
]


def rows():
    """(case, minutes, bytes a minute on the dearest link and on the mean one, the oldest word)"""
    for shape, what, minutes, options in _CASES:
        yield f"A {shape}, {what}", minutes, *cost(shape, 30, minutes, **options)
