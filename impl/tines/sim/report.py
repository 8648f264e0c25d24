"""One self-contained HTML page about some runs. Python supplies the data, and `page/` draws it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from string import Template
from typing import Any

from ..common.text import printable
from .journey import FAULTS
from .result import HEARD, Result
from .settings import Settings, differences
from .trace import Trace
from .verdict import OUTCOMES, Verdict, dropped_at

_SCRIPTS = ("draw.js", "timeline.js", "messages.js", "report.js")


def render_report(title: str, trace: Trace, results: Sequence[Result]) -> str:
    """The page. Runs that differ only in forwarding are shown together, and must share a workload."""
    cases: dict[Settings, list[Result]] = {}
    for result in results:
        cases.setdefault(replace(result.settings, forwarding="custody"), []).append(result)
    described = [settings.describe() for settings in cases]
    varying = differences(cases)
    data = {
        "names": [printable(name) for name in trace.names],
        "format": trace.format,
        "notes": trace.notes,
        "start": trace.start,
        "end": trace.end,
        "contacts": [contact[:4] for contact in trace.contacts],
        "outcomes": OUTCOMES,
        "heard": HEARD,
        "faults": FAULTS,
        "cases": [
            {
                "label": ", ".join(f"{name} {words[name]}" for name in varying),
                "settings": {name: word for name, word in words.items() if name != "forwarding"},
                "messages": [_message(verdict) for verdict in runs[0].verdicts],
                "runs": [
                    run.to_json() | {"sentBy": run.sent_by, "journeys": list(map(_journey, run.verdicts))}
                    for run in runs
                ],
            }
            for words, runs in zip(described, cases.values(), strict=True)
        ],
    }
    return Template(_asset("report.html")).substitute(
        title=escape(printable(title)),
        style=_asset("report.css"),
        # With no "<" in it, nothing in the data can end its element or start a comment.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script="\n".join(map(_asset, _SCRIPTS)),
    )


def _asset(name: str) -> str:
    from importlib.resources import files  # It is slow to load, and most runs write no page.

    return (files("tines.sim") / "page" / name).read_text(encoding="utf-8")


def _message(verdict: Verdict) -> dict[str, Any]:
    message = verdict.journey.message
    return {
        "at": message.at,
        "from": message.sender,
        "to": message.recipient,
        "deadline": message.deadline,
        "earliest": verdict.earliest,
        "reachable": verdict.reachable,
        "path": [(leg.arrives, leg.window.source, leg.window.target) for leg in verdict.path],
    }


def _journey(verdict: Verdict) -> dict[str, Any]:
    journey, half, missed = verdict.journey, verdict.journey.slower_half, verdict.missed
    hops = [hop for one in journey.halves for hop in one.hops]
    return {
        "outcome": verdict.outcome,
        "unsent": None if journey.sent else "full" if journey.refused_by else "switched off",
        "arrived": journey.shown[0] if journey.shown else None,
        "route": verdict.route,
        "copies": len(hops),
        "spares": sum(hop.is_spare for hop in hops),
        "heard": journey.heard,
        "reached": journey.has_arrived,
        "missed": missed and missed[:4],
        "released": missed and half.released.get(missed.source),
        "dropped": missed and dropped_at(half, missed),
        "lostAt": journey.lost_at,
    }
