"""The once-only rule: mail enters its recipient's inbox once, and is not shown again after `done`.

It holds within one store, and for as long as that must remember the message.
"""

from tines.audit.custody import has_its_flush
from tines.audit.findings import Findings
from tines.audit.history import History
from tines.audit.steps import MOVES, Run, Step
from tines.audit.trails import Trail
from tines.core.slip import GRACE_MS


def check_once_only(trail: Trail, history: History, findings: Findings) -> None:
    """Of one part."""
    arrived: dict[Run | None, Step] = {}  # By store.
    closed: set[Run | None] = set()
    done: set[Run | None] = set()

    def violate(step: Step, what: str) -> None:
        findings.violate("once-only", trail.head.id, step, what)

    for step in trail.steps:
        robot, store = step.robot, step.run.store
        if step.kind in MOVES and step.now == "inbox" != step.was:
            if (first := arrived.get(store)) and step.at - first.at + first.age <= first.life + GRACE_MS:
                violate(step, f"it entered {robot}'s inbox a second time")
            arrived[store] = step
            closed.discard(store)
        elif step.kind == "shown" and store in closed:
            violate(step, f"{robot} showed it again after it was done, or had left the inbox")
        elif step.kind == "confirmed" and step.request == "done" and robot == trail.to:
            if store not in done and has_its_flush(step):
                violate(step, f"{robot} confirmed a `done` that its store had not flushed")
            closed.add(store)
        elif step.kind in MOVES and robot == trail.to and step.now != "inbox":
            if not step.now and step.age <= step.life:
                violate(step, f"{robot} forgot that it had come, and so would take it again")
            closed.add(store)
        if step.kind == "done" and robot == trail.to:
            done.add(store)
    shown = {step.run.store for step in trail.of(trail.to, "shown")}
    if len(arrived) > 1 or not all(history.grew_from(last, first) for last in done for first in shown):
        findings.note_another_store(trail.to, trail.head.id)
