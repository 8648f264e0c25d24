"""What this robot's own report says, and when it makes the next."""

from collections.abc import Iterable

from tines.common.version import VERSION
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.reports.damping import Damping
from tines.robot.reports.latest import Latest
from tines.robot.reports.moments import Moments
from tines.robot.reports.wire import LAST_SERIAL, MOST_DISPUTED, Age, Report, Says, tag_of
from tines.robot.time.timeline import Timeline

MINUTE_MS = 60_000
_SHORTEST_PERIOD_MS = 5 * MINUTE_MS
_SOONEST_TURN_MS = 3 * MINUTE_MS


class OwnReport:
    """The methods that may make one return whether it is news."""

    def __init__(
        self, latest: Latest, moments: Moments, members: Members, timeline: Timeline, machine: Machine
    ) -> None:
        self._latest, self._moments, self._members = latest, moments, members
        self._timeline, self._now = timeline, machine.now
        self.tag = tag_of(members.me)
        self._troubles: Damping[int | bytes] = Damping()
        self._says: Says | None = None
        self._highest = latest.serial(self.tag)
        self._made_at: int | None = None
        self._outbid_at: int | None = None

    @property
    def period_ms(self) -> int:
        """So that a link carries about one report a minute, however large the fleet."""
        return max(_SHORTEST_PERIOD_MS, MINUTE_MS * self._latest.fleet_size)

    def note_troubles(self, bits: Iterable[int], disputed: Iterable[bytes]) -> bool:
        self._troubles.note((*bits, *disputed), self._now())
        raised = self._troubles.raised
        tags = sorted(one for one in raised if isinstance(one, bytes))[:MOST_DISPUTED]
        warnings = sum(1 << one for one in raised if isinstance(one, int))
        self._says = Says(VERSION.encode(), warnings, tuple(tags))
        held = self._latest.by_tag.get(self.tag)
        is_current = held and held.report.says == self._says and self._is_signed_rightly(held.report)
        return False if is_current else self._make()

    def renew(self, within_ms: int) -> None:
        """Make a new one, unless the last was made within so long."""
        if self._made_at is None or self._now() - self._made_at >= within_ms:
            self._make()

    def renew_in_turn(self) -> None:
        """Each robot has its own place in the period, so that those switched on together do not bunch."""
        period_ms, now = self.period_ms, self._now()
        into_turn_ms = (self._timeline.fleet_ms(now) + int.from_bytes(self.tag, "big")) % period_ms
        self.renew(max(into_turn_ms + 1, _SOONEST_TURN_MS))

    def outbid(self, serial: int) -> bool:
        """A peer holds a report of this robot's that it has forgotten, or that its twin made."""
        now, self._highest = self._now(), max(self._highest, serial)
        if self._outbid_at is not None and now - self._outbid_at < self.period_ms:
            return False  # Twins would go on for ever.
        self._outbid_at = now
        self._latest.by_tag.pop(self.tag, None)
        self._make()
        if held := self._latest.by_tag.get(self.tag):
            self._latest.by_tag[self.tag] = held._replace(news_serial=held.report.serial)
        return True

    def _is_signed_rightly(self, report: Report) -> bool:
        return bool(report.signature) == (self._members.keys is not None)

    def _make(self) -> bool:
        members, now = self._members, self._now()
        if self._says is None:
            return False
        self._made_at = now
        self._highest = min(max(self._highest + 1, self._timeline.fleet_ms(now) // 1000), LAST_SERIAL)
        report, record = Report.unsigned(members.me, self._highest, self._says), members.invite.record
        if members.keys:
            report = report._replace(signature=members.keys.sign(report.signed_bytes(members.me)))
        return self._latest.keep(report, self._moments.ago(Age(0)), "", record.serial if record else 0)
