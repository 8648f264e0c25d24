"""Swapping clocks with peers: when to ask, what to tell, and what each said last."""

from hashlib import blake2s
from typing import NamedTuple

from tines.core.observation import NodeId
from tines.core.wire import BOOT_BYTES, Time
from tines.robot.machine import Machine
from tines.robot.store import RobotStore
from tines.robot.time.downtime import DAY_MS, Sighting
from tines.robot.time.provisional import Provisional
from tines.robot.time.rewritten import Rewritten
from tines.robot.time.timeline import Timeline

_ASK_AGAIN_MS = 3_600_000  # Two clocks drift apart by less than a second in this.
_SIGHTING_LASTS_MS = 7 * DAY_MS  # And by about a minute in this, which is close enough to time a power-off.
_WORTH_TELLING_MS = 1000
_REMEMBERED = 64


class _Seen(NamedTuple):
    """What one peer said last."""

    boot: str
    boot_clock: Sighting
    network: list[Sighting]
    """Its network time: the last from before this robot's present boot, and the last in it."""


class PeerClocks:
    """The node's `Timekeeper`."""

    def __init__(
        self,
        me: NodeId,
        store: RobotStore,
        machine: Machine,
        timeline: Timeline,
        provisional: Provisional,
        rewritten: Rewritten,
    ) -> None:
        self._me = me
        self._store = store
        self._machine = machine
        self._timeline = timeline
        self._provisional = provisional
        self._rewritten = rewritten
        self.boot = blake2s(me + timeline.boot_id.encode()).digest()[:BOOT_BYTES]
        self._seen: dict[str, _Seen] = {  # The latest come last.
            peer: _Seen(boot, Sighting(*clock), [Sighting(*one) for one in network])
            for peer, (boot, clock, network) in (store.note("peer_clocks") or {}).items()
        }
        self._heard_at: dict[NodeId, int] = {}  # Since our own time last leapt.
        self._told_lead = timeline.fleet.lead
        self._has_old_mail = bool(self._seen) and any(timeline.withholding.from_before(machine.now()))

    def holds_facts(self) -> bool:
        return self._provisional.is_open or self._rewritten.is_pending

    def holds_mail(self) -> bool:
        return self._has_old_mail and self._timeline.timed_gap_ms() is None

    def wants_time(self, peer: NodeId | None) -> bool:
        # A journal says which run of the peer gave each ack, and only this contact's Time can tell.
        if self._provisional.is_open or not self._heard_at or self._store.scribe:
            return True
        if peer is None:
            return self.holds_mail()
        if (heard_at := self._heard_at.get(peer)) is None:
            return True
        since_ms = self._machine.now() - heard_at
        if since_ms < _ASK_AGAIN_MS:
            return False
        return (
            since_ms >= _SIGHTING_LASTS_MS or self._store.fact_count() > 0 or self._timeline.fleet.is_in_doubt
        )

    def has_heard(self, peer: NodeId) -> bool:
        return peer.hex() in self._seen

    def tell(self, asks: bool) -> Time:
        reading, fleet = self._timeline.look(), self._timeline.fleet
        fleet_ms = self._timeline.fleet_ms(reading.boot_ms)
        wall_ms = reading.wall_ms and max(0, reading.wall_ms)
        return Time(self._me, asks, fleet.is_behind, fleet_ms, self.boot, reading.boot_ms, wall_ms)

    def hear(self, time: Time, held_ms: int) -> None:
        peer, boot, now = time.sender.hex(), time.boot.hex(), self._machine.now()
        timeline, seen = self._timeline, self._seen.pop(peer, None)
        before = seen.boot_clock if seen and seen.boot == boot else None
        network = seen.network if seen else []
        earlier = [one for one in network if one.gaps < timeline.downtime.count][-1:]
        timeline.hear(time, held_ms, before, earlier[0] if earlier else None)
        if time.wall_ms is not None:
            network = [*earlier, timeline.sighting(time.wall_ms + held_ms, now)]
        self._seen[peer] = _Seen(boot, timeline.sighting(time.boot_ms + held_ms, now), network)
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]
        self._heard_at[time.sender] = now

    def take_leap(self) -> bool:
        """Whether the fleet time has leapt since the last call. Every peer is then due to be told."""
        lead = self._timeline.fleet.lead
        if abs(lead - self._told_lead) < _WORTH_TELLING_MS:
            return False
        self._told_lead, self._heard_at = lead, {}
        return True

    def save(self) -> None:
        """Note the sightings, for the next flush."""
        now = self._machine.now()
        self._heard_at = {peer: at for peer, at in self._heard_at.items() if now - at < _SIGHTING_LASTS_MS}
        if self._seen:
            self._store.set_note("peer_clocks", dict(self._seen))
