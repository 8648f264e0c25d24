"""How long something lay in a folder, going by the wall clocks at both ends."""

from tines.robot.carry.records import Clock, Trust
from tines.robot.time.downtime import LONGEST_OFF_MS, Missed
from tines.robot.time.drawers import Drawer
from tines.robot.time.fleet_time import CALENDAR_MS
from tines.robot.time.timeline import Timeline

SLACK_MS = 120_000
"""Two clocks that are no further apart than this are both taken for right."""


def read_clock(timeline: Timeline) -> Clock:
    reading = timeline.look()
    if (wall_ms := reading.any_wall_ms) is None or wall_ms < CALENDAR_MS:
        return Clock()
    if reading.wall_ms is not None:
        return Clock(Trust.NETWORK, wall_ms)
    return Clock(Trust.MAY_HAVE_STOPPED if timeline.wall_stood_still else Trust.REAL_TIME_CLOCK, wall_ms)


def drawer_between(then: Clock, now: Clock, counted_ms: int) -> Drawer:
    """The time beyond `counted_ms`, which some robot has seen pass on its boot clock."""
    trust, ms = min(then.trust, now.trust), now.wall_ms - then.wall_ms
    is_too_long = ms > LONGEST_OFF_MS
    if trust is Trust.NONE or ms < counted_ms - SLACK_MS or (is_too_long and trust is not Trust.NETWORK):
        return Drawer(is_untimed=True)
    more_ms = max(0, ms - counted_ms)
    sure_ms = more_ms if trust is Trust.NETWORK and not is_too_long else 0
    return Drawer(Missed(sure_ms, more_ms), is_untimed=trust is Trust.MAY_HAVE_STOPPED)
