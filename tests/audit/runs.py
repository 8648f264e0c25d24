"""Turns journals into runs for AuditTrace.tla, so that TLC can judge them too.

It shares no code with the audit, and knows none of the rules: it only says which action each line claims to
be. The journals must be whole, and of robots that met by links, kept their stores and have the same members.
"""

import json
from collections import defaultdict
from string import ascii_lowercase

from model.runner.bounds import custody, custody_constants
from model.runner.mail_bounds import with_spares
from tests.ties.explain import explained_by

TO_ANOTHER, TO_ITSELF = "m1", "m2"
_TAKINGS = {
    (None, "carried"): "Receive",
    (None, "inbox"): "Receive",
    (None, "spare"): "KeepSpare",
    ("spare", "carried"): "Promote",
    ("closed", "released"): "HoldAgain",
}
_ACTIONS = {"wrote": "Send", "adopted": "Adopt", "acked": "Acked", "expired": "Expire"}
_ACTIONS |= dict.fromkeys(("done", "joined", "called_back", "recalled"), "Done")
_ACTIONS |= dict.fromkeys(("receipt", "cancel", "arrived"), "Clear")
_TOLD = {"delivered": "ToldDelivered", "done": "ToldDone", "cancelled": "ToldCancelled"}


def lines_of(paths):
    """One robot's, in its own order. That of its runs is the order in which they began in its files."""
    runs, robot = defaultdict(dict), None
    for text in (text for path in paths for text in path.read_bytes().splitlines()):
        try:
            line = json.loads(text.strip(b"\0"))
        except ValueError:
            continue  # It was torn, and comes again.
        runs[line["run"]][line["n"]], robot = line, line.get("robot", robot)
    return robot, [line for run in runs.values() for _, line in sorted(run.items())]


def _events(line, last_state):
    """Each is a kind, a peer, and the state that it leaves if the journal says."""
    step, was, now = line["step"], line.get("was"), line.get("now")
    if step == "outcome":
        told = [(_TOLD[line["outcome"]], "", "")] if line["outcome"] in _TOLD else []
        return [("WriteCancel", "", "")] * line.get("recalled", False) + told
    if step in ("shown", "confirmed"):
        return [({None: "Shown", "send": "Sent", "done": "Closed"}[line.get("request")], "", "")]
    if was == now and step != "done":
        return []
    action, state = _ACTIONS.get(step, "Evict"), (now or "none").upper()
    if step == "took" and now:
        # The end of a stub has no line.
        expiry = [("Outlive", "", ""), ("Expire", "", "NONE")] * (was is None and last_state == "closed")
        flush = [("Flush", "", "")] * (now in ("carried", "inbox", "spare"))
        return [*expiry, (_TAKINGS.get((was, now), "Receive"), line["peer"], state), *flush]
    if action == "Clear" and now != "closed":
        action = "HearArrived" if now else "Evict"
    outlives = [("Outlive", "", "")] * (step == "expired" and line["age"] > line["life"])
    event = action, line["peer"] if step == "acked" else "", state
    return [*outlives, event] + [("Flush", "", "")] * (step == "adopted")


def runs_of(journals):
    """By id, with each half of a long message by itself; and the id of the message that each belongs to."""
    scripts, ends, heads, tails = defaultdict(lambda: defaultdict(list)), {}, {}, {}
    robots = dict(map(lines_of, journals))
    for line in (line for lines in robots.values() for line in lines if "from" in line):
        ends[line["id"]] = line["from"], line["to"]
        if "tail" in line:
            heads[line["tail"]], tails[line["id"]] = line["id"], line["tail"]
    for robot, lines in robots.items():
        states = {}
        for line in (line for line in lines if "id" in line):
            id = line["id"]
            events = _events(line, states.get(id))
            states[id] = line.get("now", states.get(id))
            scripts[id][robot] += events
            if line["step"] in ("outcome", "confirmed") and id in tails:
                scripts[tails[id]][robot] += [one for one in events if one[0] not in ("ToldDone", "Closed")]
                ends.setdefault(tails[id], ends[id])
            ends.setdefault(id, (robot, line.get("to", "")))
    runs = {id: _in_the_models_names(script, *ends[id]) for id, script in scripts.items()}
    return runs, {id: heads.get(id, id) for id in runs}


def _in_the_models_names(script, sender, to):
    """The sender is a and the recipient b, so one set of constants serves all, and many runs are alike."""
    mail, names = TO_ITSELF if sender == to else TO_ANOTHER, {to: "b", sender: "a", "": ""}
    others = sorted(script, key=lambda robot: [event[::2] for event in script[robot]])
    for robot in (*others, *(event[1] for events in script.values() for event in events)):
        names.setdefault(robot, ascii_lowercase[len(names) - 1 + (sender == to)])
    return tuple(
        (kind, names[robot], names[peer], mail, state)
        for robot in sorted(script, key=names.get)
        for kind, peer, state in script[robot]
    )


def judged_by_tlc(*fleets):
    """For each, which is the files of each of its robots: whether the model explains each message, by id."""
    converted = list(map(runs_of, fleets))
    distinct = {run: list(run) for runs, _ in converted for run in runs.values() if run}
    nodes = max((ascii_lowercase.index(name) for run in distinct for e in run for name in e[1:3]), default=0)
    constants = custody_constants(max(2, nodes + 1), [], routes=["ab", "aa"], grace=1000)
    reached = explained_by("AuditTrace", custody("", with_spares(constants)).config, distinct)
    verdicts = []
    for runs, messages in converted:
        verdicts.append(dict.fromkeys(messages.values(), True))
        for id, run in runs.items():
            verdicts[-1][messages[id]] &= reached.get(run, 0) == len(run)
    return verdicts


def disagreements(verdicts, report):
    """The messages that only one of TLC and the audit finds fault with."""
    refused = {id for id, is_explained in verdicts.items() if not is_explained}
    return refused ^ ({one["message"] for one in report["violations"]} - {None})
