"""One message's steps on all robots, in an order in which they can have happened, and how it stands."""

from collections import deque
from typing import NamedTuple

from tines.audit.history import History
from tines.audit.steps import MOVES, Run, Step
from tines.audit.trails import Trail

FATES = {
    "arrived": "arrived",
    "called_back": "called back",
    "expired": "expired",
    "held": "in custody",
    "given_up": "given up when a robot was told to",
    "store_lost": "last held in a store that may since have been wiped or restored",
    "unknown": "with no custodian in these journals",
}
_AS = {
    "carried": "custody of it",
    "spare": "a spare",
    "released": "a spare again",
    "inbox": "it into its inbox",
}
_LEFT = {"released": "let go of custody", "closed": "closed its copy", "": "dropped its copy"}
_OF_ITSELF = {
    "wrote": "wrote it",
    "file": "had the whole file, and took it into its inbox",
    "adopted": "took custody of its spare, unasked",
    "taken_back": "took custody back",
    "shown": "showed it to a program",
}
_BECAUSE = {
    "acked": "{peer} acked it",
    "arrived": "{peer} said that it had arrived",
    "receipt": "a receipt from {peer} said `{mark}`",
    "cancel": "a cancel came from {peer}",
    "recalled": "a program cancelled or replaced it",
    "called_back": "its sender had cancelled or replaced it",
    "done": "a program was done with it",
    "joined": "it needed this half no longer",
    "expired": "it had expired",
    "shed": "it needed the room",
    "removal": "its sender or recipient was removed from the fleet",
    "unsigned": "it was unsigned when the upgrade ended",
    "unexplained": "of nothing that it noted",
}


class Hop(NamedTuple):
    step: Step
    part: str
    """Which half, if the message has two."""
    age_ms: int | None
    """As that robot counted it."""


def route_of(message: Trail) -> list[Hop]:
    """Each store's steps keep their order. Between stores, a step waits for the one that it rests on."""
    halves = ("head", "tail") if len(message.parts) > 1 else ("",)
    hops = [
        Hop(step, half, None) for part, half in zip(message.parts, halves, strict=True) for step in part.steps
    ]
    lanes: dict[Run | None, deque[Hop]] = {}
    for hop in sorted(hops, key=lambda hop: hop.step.order):
        lane = lanes.setdefault(hop.step.run.store, deque())
        lane.append(hop._replace(age_ms=_age_at(hop.step, lane[-1] if lane else None)))
    unheard = {(hop.step.robot, hop.part) for hop in hops if hop.step.kind in MOVES}
    unsaid = {hop.step.robot for hop in hops if hop.step.kind == "done"}

    def rank(lane: deque[Hop]) -> tuple[bool, int]:
        step, part, age_ms = lane[0]
        waits_for_done = "done" in (step.mark, step.outcome) and step.peer in unsaid
        return (step.peer, part) in unheard or waits_for_done, age_ms or 0

    route = []
    while waiting := [lane for lane in lanes.values() if lane]:
        route.append(hop := min(waiting, key=rank).popleft())
        unheard.discard((hop.step.robot, hop.part))
        if hop.step.kind == "done":
            unsaid.discard(hop.step.robot)
    return route


def describe(step: Step) -> str:
    """What the robot did."""
    kind = step.kind
    if kind in ("took", "stick"):
        return f"took {_AS.get(step.now, 'it')} from {'a stick, left by ' * (kind == 'stick')}{step.peer}"
    if kind == "confirmed":
        return f"confirmed the `{step.request}` to a program"
    if kind == "outcome":
        remarks = ", expired unread" * step.unread + ", called back" * step.recalled
        word = f", on {'a receipt' if step.slip else 'an ack'} from {step.peer}" if step.peer else ""
        return f"gave the outcome `{step.outcome}`{remarks}{', never sent' * step.never_left}{word}"
    if kind in _OF_ITSELF:
        return _OF_ITSELF[kind]
    because = _BECAUSE[kind].format(peer=step.peer, mark=step.mark)
    if step.was == step.now:
        return f"noted that {because}{', and kept custody' * (step.now == 'carried')}"
    return f"{_LEFT.get(step.now) or 'took ' + _AS.get(step.now, 'it')}, because {because}"


def fate_of(message: Trail, history: History) -> tuple[str, list[str]]:
    """One of `FATES`, and who has custody."""
    steps = [step for part in message.parts for step in part.steps]
    if all(map(_has_arrived, message.parts)):
        return "arrived", []
    if any(step.recalled or step.kind in ("recalled", "cancel", "called_back") for step in steps):
        return "called_back", []
    if any(step.age > step.life for step in steps):
        return "expired", []
    last = {(step.id, step.run.store): step for step in steps if step.kind in MOVES}
    held = [step for step in last.values() if step.now == "carried"]
    if custodians := sorted({step.robot for step in held if not history.may_be_lost(step)}):
        return "held", custodians
    if any(step.was == "carried" and step.kind in ("done", "removal", "unsigned") for step in steps):
        return "given_up", []
    return "store_lost" if held else "unknown", sorted({step.robot for step in held})


def _has_arrived(part: Trail) -> bool:
    is_told = any(step.outcome in ("delivered", "done") for step in part.head.steps)
    return bool(part.moves_of(part.to) or part.head.final_acks or is_told)


def _age_at(step: Step, earlier: Hop | None) -> int | None:
    if step.life:
        return step.age
    if earlier is None or earlier.age_ms is None:
        return None
    return earlier.age_ms + max(0, step.at - earlier.step.at)
