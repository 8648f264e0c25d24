"""Reading the clocks, and carrying time across a restart. No other part interprets the wall clock."""

from itertools import pairwise
from typing import Any

from tines.core.store import MailState, best_effort
from tines.core.wire import Time
from tines.robot.machine import Machine, Reading
from tines.robot.store import RobotStore
from tines.robot.time.downtime import Downtime, Gap, Sighting, Witness
from tines.robot.time.fleet_time import CALENDAR_MS, FleetTime
from tines.robot.time.last_boot import LastBoot, sighting_from
from tines.robot.time.withholding import CARRIED, INBOX, Withholding

WAIT_MS = 30_000
"""How long after a reboot mail waits for something to time it."""
_LOOK_MS = 500
_FALSE_STARTS = 2
_STEP_MS = 2000  # A wall clock that has moved less than this has not been set.
_STOOD_STILL_MS = 120_000  # A clock that resumes from a saved time shows about this much, and the uptime.
_LONGEST_BOOTING_MS = 600_000


class Timeline:
    """Ties the store's own time to the machine's clocks, and feeds them to `downtime` and `fleet`."""

    def __init__(self, store: RobotStore, machine: Machine, *, running: bool) -> None:
        self._store = store
        self._machine = machine
        reading, anchor = machine.read_clocks(), store.note("clock") or {}
        self.boot_id = reading.boot_id
        resumed, has_rebooted = store.clock_ms, False
        if anchor:
            boot_id, boot_ms, _ = anchor["reading"]
            has_rebooted = boot_id != reading.boot_id
            resumed = max(resumed, anchor["store_ms"] + (0 if has_rebooted else reading.boot_ms - boot_ms))
        store.resume(reading.boot_ms, resumed - store.clock_ms)
        self.downtime = Downtime(store.note("downtime"))
        has_lost_facts = self.downtime.forget_facts_after(store.last_fact_serial)
        self.fleet = FleetTime(anchor.get("fleet"))
        self._network, self._wall = _sightings_in(anchor, self.downtime.count)
        self._last = LastBoot.from_saved(anchor.get("last_boot"))
        self.has_news = True
        """Whether a clock has been read, or heard, since `note_followed`."""
        self.has_new_witness = False
        """Whether one that could time the next power-off has been sighted since `save`."""
        self._timed_lead: int | None = None  # Of network time, when the gap was last measured by it.
        self.withholding = Withholding(store, self.downtime, self._last.waiting)
        if has_rebooted:
            self._begin_gap(reading)
        if running and not self._last.has_served:
            self._begin_waiting(has_served=True)
        self._take(reading)
        self._review()
        if has_rebooted or has_lost_facts or not anchor:
            # A later boot could time the old anchor, and add this downtime to what is stored from now on.
            with best_effort():
                self.save()

    @property
    def look_at(self) -> int | None:
        """When `look` must next be called, on the machine's clock."""
        return self._looked_at + _LOOK_MS if self._last.waiting else None

    @property
    def has_lost_anchor(self) -> bool:
        """Whether a failed flush took this boot's. A restart would charge new mail for the power-off."""
        anchor = self._store.note("clock")
        return not anchor or anchor["reading"][0] != self.boot_id

    @property
    def wall_stood_still(self) -> bool:
        """Whether the wall clock seemed not to run during the last power-off."""
        return self._last.wall_stood_still

    def look(self) -> Reading:
        """Read the wall clock, which may have been synchronised since."""
        self._take(reading := self._machine.read_clocks())
        self._review()
        return reading

    def note_followed(self) -> None:
        """Clear `has_news`."""
        self.has_news = False

    def fleet_ms(self, now: int) -> int:
        """The fleet time."""
        return self._store.time_at(now) + self.fleet.lead

    def sighting(self, their_ms: int, now: int) -> Sighting:
        """Of any clock that reads this at present."""
        return Sighting(their_ms, self._store.time_at(now), self.downtime.count)

    def hear(self, time: Time, held_ms: int, before: Sighting | None, wall_before: Sighting | None) -> None:
        """A peer's clocks as they were `held_ms` ago, and sightings of its present boot and network time."""
        now = self._machine.now()
        then = self._store.time_at(now) - held_ms
        self._last = self._last._replace(has_met=True)
        self.has_new_witness |= before is None or before.gaps != self.downtime.count
        if before:
            self.downtime.measure(Witness.PEER, before, self.sighting(time.boot_ms + held_ms, now))
        wall_ms = time.wall_ms
        if wall_ms is not None and self._last.network:
            self.downtime.cap(self._last.network, self.sighting(wall_ms + held_ms + _STEP_MS, now))
        if wall_ms is not None and wall_before and not self._rtc_has_timed():
            self.downtime.measure(Witness.PEERS_NETWORK, wall_before, self.sighting(wall_ms + held_ms, now))
        wall_lead = None if wall_ms is None else wall_ms - then
        lead = self.fleet.lead
        self.fleet.hear_peer(time.sender.hex(), time.fleet_ms - then, time.is_behind, wall_lead, then)
        if (back_ms := lead - self.fleet.lead) > 0:
            # Or the next start would add the power-off to the wrong time, and return to that.
            self._last = self._last._replace(fleet_lead=self._last.fleet_lead - back_ms)
        self._review()

    def timed_gap_ms(self) -> int | None:
        """How long the last power-off was, if a clock that ran through it has said."""
        ran = (one for one in Witness if one is not Witness.RTC or not self._last.wall_stood_still)
        return self.downtime.last_gap_by(*ran)

    def since_untimed_reboot(self, now: int) -> int | None:
        """How long ago the last reboot was whose downtime is missing from ages, if there was one."""
        at = self.downtime.untimed_at()
        return None if at is None else self._store.time_at(now) - at

    def save(self) -> None:
        """Note a fresh anchor, for the next flush."""
        reading, self.has_new_witness = self.look(), False
        anchor = {
            "reading": reading[:3],
            "store_ms": self._store.time_at(reading.boot_ms),
            "untimed_reboot": self.downtime.untimed_at(),
            "sightings": (self._network, self._wall),
            "fleet": self.fleet.to_save(),
            "last_boot": self._last,
        }
        self._store.set_note("clock", anchor)
        if self.downtime.count:
            self._store.set_note("downtime", self.downtime.to_save())
        self.withholding.save()

    def _rtc_has_timed(self) -> bool:
        """If so, another robot's clock is no reason to withhold mail."""
        return not self._last.wall_stood_still and self.downtime.last_gap_by(Witness.RTC) is not None

    def _expects_network(self) -> bool:
        """Whether it had network time in its last boot, or just before boots too short to get it."""
        network, was_waiting = self._last.network, MailState.CARRIED in self._last.waiting
        return network is not None and self.downtime.count - network.gaps <= 1 + _FALSE_STARTS * was_waiting

    def _is_never_on_for_long(self) -> bool:
        """If so, it would spend every boot waiting."""
        ends = [gap.store_ms for gap in self.downtime.gaps[-_FALSE_STARTS - 2 :]]
        return sum(end - start < WAIT_MS for start, end in pairwise(ends)) > _FALSE_STARTS

    def _begin_gap(self, reading: Reading) -> None:
        store, fleet, earlier = self._store, self.fleet, self._last
        self.downtime.begin_gap(
            Gap(store.time_at(reading.boot_ms), store.last_serial, store.last_fact_serial)
        )
        self.withholding.forget_returns()
        off_ms, wall_ms = None, reading.any_wall_ms
        # A clock that is known to stop has lost every earlier night too, and setting it makes them all up.
        is_comparable = self._wall == self._network or reading.wall_ms is None or not earlier.wall_stood_still
        if self._wall and wall_ms is not None and is_comparable:
            off_ms = self.downtime.measure(Witness.RTC, self._wall, self.sighting(wall_ms, reading.boot_ms))
        if reading.wall_ms is None:
            least_ms = _STOOD_STILL_MS + min(reading.boot_ms, _LONGEST_BOOTING_MS)
            stood_still = off_ms is None or off_ms < least_ms
        else:
            stood_still = earlier.wall_stood_still  # It has been set, which shows nothing.
        clocks = self._network, self._wall, stood_still
        self._last = LastBoot(*clocks, fleet.lead, fleet.is_behind, earlier.waiting)
        fleet.fall_behind()
        if off_ms is not None:
            is_in_doubt = stood_still or self._last.was_behind or self._expects_network()
            fleet.make_up(fleet.lead + off_ms, is_whole=not is_in_doubt)
        self._begin_waiting(has_served=False)

    def _begin_waiting(self, has_served: bool) -> None:
        """Carried mail waits only for network time. A peer's time comes before any is offered to it."""
        waiting: tuple[MailState, ...] = ()
        if self._store.counts().mail and not self._is_never_on_for_long():
            if self._expects_network():
                waiting = (*CARRIED, *INBOX)
            elif self._last.network or self.fleet.has_met:
                waiting = INBOX
        until = self._store.time_at(self._machine.now()) + WAIT_MS
        self._last = self._last._replace(waiting=waiting, waiting_until=until, has_served=has_served)

    def _take(self, reading: Reading) -> None:
        self._looked_at, wall_ms = reading.boot_ms, reading.any_wall_ms
        is_set = wall_ms is not None and wall_ms >= CALENDAR_MS
        self._wall = seen = self.sighting(wall_ms or 0, reading.boot_ms) if is_set else None
        if seen is None or reading.wall_ms is None:
            return
        self.has_new_witness |= self._network is None or self._network.gaps != seen.gaps
        self._network, last, lead = seen, self._last, seen.their_ms - seen.store_ms
        if self._timed_lead is None or abs(lead - self._timed_lead) > _STEP_MS:
            self._timed_lead = lead
            if last.wall and self.downtime.last_gap_by(Witness.RTC) is not None:
                self.downtime.measure(Witness.RTC, last.wall, seen)  # It may have been wrong until now.
            if last.network:
                self.downtime.measure(Witness.NETWORK, last.network, seen)
            if (off_ms := self.downtime.last_gap_by(Witness.NETWORK)) is not None:
                if not last.has_met:
                    self.fleet.take_back(last.fleet_lead + off_ms)
                self.fleet.make_up(last.fleet_lead + off_ms, is_whole=not last.was_behind)
        self.fleet.hear_wall(lead, seen.store_ms)

    def _review(self) -> None:
        now, last, self.has_news = self._machine.now(), self._last, True
        if last.waiting and (
            self._store.time_at(now) >= last.waiting_until or self.timed_gap_ms() is not None
        ):
            self._last = last._replace(waiting=())
        self.withholding.review(self._last.waiting, now)


def _sightings_in(anchor: dict[str, Any], gaps: int) -> tuple[Sighting | None, Sighting | None]:
    """The last of network time, and of the wall clock whether synchronised or not."""
    if "sightings" in anchor:
        return sighting_from(anchor["sightings"][0]), sighting_from(anchor["sightings"][1])
    wall_ms = anchor["reading"][2] if anchor else None  # As 1.0 left it.
    seen = None if wall_ms is None else Sighting(wall_ms, anchor["store_ms"], gaps)
    return seen, seen
