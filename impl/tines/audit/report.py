"""One audit, from the files to what is said of them."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tines.audit import gaps
from tines.audit.custody import CustodyRule
from tines.audit.findings import Findings, Unchecked, Violation
from tines.audit.history import History
from tines.audit.once import check_once_only
from tines.audit.outcomes import OutcomeRule
from tines.audit.reading import Journals
from tines.audit.route import FATES, Hop, describe, fate_of, route_of
from tines.audit.trails import Trail, Trails
from tines.common.errors import TinesError
from tines.robot.protocol import ambiguous

VERSION = 1
Report = dict[str, Any]
"""What `tines audit --json` prints."""


def audit(paths: Iterable[Path], message: str | None = None) -> Report:
    """Of all the mail, or of the one whose id starts as given. Raises `TinesError` for bad input."""
    if message is not None and not re.fullmatch(r"[0-9a-fA-F]{4,32}", message):
        raise TinesError(
            "invalid", f"{message[:40]!r} is not a message's id, or 4 or more of its first digits"
        )
    journals = Journals(paths)
    history, trails = History(journals.runs), Trails(journals.runs.values())
    findings = Findings(history.robots)
    findings.know_boards({step.peer for run in history.runs.values() for step in run.steps if step.board})
    gaps.check_runs(history, findings)
    gaps.check_damage(journals.damage, history, findings)
    chosen = None if message is None else _find(trails, message.lower())
    fates = Counter(_check(trail, history, findings) for trail in ([chosen] if chosen else trails))
    violations, unchecked = findings.violations, findings.unchecked
    if chosen:
        involved = _robots_of(chosen)
        violations = [one for one in violations if one.message or one.step.robot in involved]
        unchecked = [one for one in unchecked if one.robot in involved]
    return {
        "audit": VERSION,
        "verdict": "violated" if violations else "incomplete" if unchecked else "sound",
        "fleet": journals.fleet,
        "journals": _journals(history),
        "unreadable_lines": [f"{path}:{line}" for path, line, *_ in journals.damage],
        "messages": {fate: fates[fate] for fate in FATES},
        "violations": list(map(_violation, violations)),
        "unchecked": list(map(_unchecked, unchecked)),
    } | ({"message": _message(chosen, history)} if chosen else {})


def _check(message: Trail, history: History, findings: Findings) -> str:
    """Returns its fate."""
    for part in message.parts:
        CustodyRule(history, findings).check(part)
        check_once_only(part, history, findings)
    OutcomeRule(history, findings).check(message)
    for robot in _robots_of(message) - history.robots:
        findings.take_on_trust(robot, message.id)
    return fate_of(message, history)[0]


def _robots_of(message: Trail) -> set[str]:
    steps = (step for part in message.parts for step in part.steps)
    return {message.sender, message.to, *(name for step in steps for name in (step.robot, step.peer))} - {""}


def _find(trails: Trails, digits: str) -> Trail:
    if len(ids := trails.starting(digits)) > 1:
        raise ambiguous(digits)
    if not ids:
        raise TinesError("not_found", f"these journals have no message {digits}. `tines sent` lists the ids")
    return trails[ids.pop()]


def _journals(history: History) -> list[Report]:
    runs, steps = Counter[str](), Counter[str]()
    for run in history.runs.values():
        runs[run.robot] += 1
        steps[run.robot] += len(run.steps)
    return [
        {"robot": robot, "steps": steps[robot], "runs": runs[robot], "stores": len(history.stores_of(robot))}
        for robot in sorted(history.robots, key=str.lower)
    ]


def _violation(violation: Violation) -> Report:
    rule, message, step, what = violation
    return {
        "rule": rule,
        "message": message,
        "robot": step.robot,
        "run": step.run.id,
        "n": step.n,
        "what": what,
    }


def _unchecked(one: Unchecked) -> Report:
    return {"cause": one.cause, "robot": one.robot, "what": one.what, "messages": sorted(one.messages)}


def _message(message: Trail, history: History) -> Report:
    fate, custodians = fate_of(message, history)
    return {
        "id": message.id,
        "from": message.sender or None,
        "to": message.to or None,
        "lifetime_ms": message.life or None,
        "file": any(step.part == "file" for step in message.steps),
        "fate": fate,
        "custodians": custodians,
        "route": list(map(_hop, route_of(message))),
    }


def _hop(hop: Hop) -> Report:
    step = hop.step
    return {
        "robot": step.robot,
        "step": step.kind,
        "part": hop.part or None,
        "was": step.was or None,
        "now": step.now or None,
        "peer": step.peer or None,
        "age_ms": hop.age_ms,
        "run": step.run.id,
        "n": step.n,
        "what": describe(step),
    }
