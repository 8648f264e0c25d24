"""Whether a message arrived, whether it could have, and why it did not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .driver import Driver
from .journey import Hop, Journey
from .reach import Leg, Reach
from .trace import Window

OUTCOMES = {
    "delivered": "arrived within its lifetime",
    "no_path": "no chain of contacts leads to the recipient before the trace ends",
    "too_far": "the first chain of contacts ends after its lifetime",
    "released": "custody had gone to a carrier that went another way",
    "dropped": "a node on its path had dropped its spare for room",
    "link": "a contact on its path was too short, lossy or crowded",
    "store_full": "a store on its path was full",
    "powered_off": "a node on its path was switched off",
    "late": "arrived after its lifetime, because its age was understated",
    "lost": "was left with no custodian, which is a bug in tines",
}
"""What each outcome means."""


@dataclass(frozen=True)
class Verdict:
    """One message's journey, set against the best that the trace allows."""

    journey: Journey
    outcome: str
    """A key of `OUTCOMES`."""
    earliest: int | None
    """When it could have arrived at best, its lifetime aside."""
    path: tuple[Leg, ...]
    """The path that achieves that."""
    missed: Window | None = None
    """The contact on that path which it failed to cross."""

    @property
    def reachable(self) -> bool:
        """Whether a time-respecting path ends within its lifetime."""
        return self.earliest is not None and self.earliest <= self.journey.message.deadline

    @property
    def arrived(self) -> int | None:
        """When the recipient's application got it, if that was within its lifetime."""
        return self.journey.shown[0] if self.outcome == "delivered" else None

    @property
    def route(self) -> list[Hop]:
        """The hops of the copy that reached the recipient, or else of the last copy to be made."""
        hops, message = self.journey.slower_half.hops, self.journey.message
        first_into = {hop.target: hop for hop in reversed(hops) if hop.target != message.sender}
        route, hop = [], first_into.get(message.recipient, hops[-1] if hops else None)
        while hop:
            route.append(hop)
            hop = first_into.get(hop.source)
        return route[::-1]


def judge(journey: Journey, reach: Reach, robots: Sequence[Driver]) -> Verdict:
    message, missed = journey.message, None
    path = reach.path(message.sender, message.at, message.recipient)
    earliest = None if path is None else path[-1].arrives if path else message.at
    if journey.shown and journey.shown[0] <= message.deadline:
        outcome = "delivered"
    elif journey.lost_at is not None:
        outcome = "lost"
    elif journey.shown:
        outcome = "late"
    elif earliest is None:
        outcome = "no_path"
    elif earliest > message.deadline:
        outcome = "too_far"
    elif not journey.sent or not path:
        outcome = "store_full" if journey.refused_by else "powered_off"
    else:
        missed, outcome = _where_it_stuck(journey.slower_half, path, reach, robots)
    return Verdict(journey, outcome, earliest, tuple(path or ()), missed)


def _where_it_stuck(
    journey: Journey, path: list[Leg], reach: Reach, robots: Sequence[Driver]
) -> tuple[Window, str]:
    """The last contact on the best path whose sending side had a copy in time, and what went wrong there."""
    message = journey.message
    got = {hop.target: hop.at for hop in reversed(journey.hops)} | {message.sender: message.at}
    windows = (leg.window for leg in reversed(path))
    window = next(w for w in windows if got.get(w.source, w.end) < w.end)
    opens, closes = max(window.start, got[window.source]), min(window.end, message.deadline)
    giver, taker = robots[window.source], robots[window.target]

    def overlap(spells: Iterable[tuple[int, float]]) -> bool:
        return any(start < closes and opens < end for start, end in spells)

    spares_cross = giver.role.deals_in_spares and taker.role.deals_in_spares and reach.is_two_way(window)
    if window.target in journey.refused_by:
        return window, "store_full"
    if not (
        window.target == message.recipient or spares_cross or _has_custody(journey, giver.number, closes)
    ):
        return window, "released"
    if dropped_at(journey, window) is not None:
        return window, "dropped"
    if overlap((*giver.outages, *taker.outages)):
        return window, "powered_off"
    return window, "store_full" if overlap(taker.full_spells) else "link"


def dropped_at(journey: Journey, window: Window) -> int | None:
    """When the sending side let its copy go, if it had none again before the contact ended."""
    node = window.source
    last = max((at for at, by in journey.dropped if by == node and at < window.end), default=None)
    regained = (hop.at for hop in journey.hops if hop.target == node and hop.at < window.end)
    return None if last is None or any(at > last for at in regained) else last


def _has_custody(journey: Journey, node: int, at: int) -> bool:
    took = any(hop.target == node and hop.at < at and not hop.is_spare for hop in journey.hops)
    had = took or node == journey.message.sender or journey.promoted.get(node, at) < at
    return had and journey.released.get(node, at) >= at
