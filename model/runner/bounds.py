"""Turns bounds into a check of each model."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

from model.runner.checks import Check, actions_of
from model.runner.tlc import Config
from model.runner.values import Record

FAULTS = {
    "loss": ["Lose"],
    "part": ["Part"],
    "forget": ["Forget"],
    "full": ["Refuse"],
    "trim": ["Trim"],
    "done": ["Done"],
    "drop": [],
    "crash": ["Crash"],
    "flush": ["FlushFails"],
    "wipe": ["Wipe"],
    "wipe-sender": ["WipeUnnoticed"],
    "blind": ["OfferBlind"],
    "expiry": ["Tick", "Expire"],
    "off": [],
    "holding": ["Holding", "Desist"],
}
"""The optional steps of the custody model, each with the actions that happen only with it."""

MODES = {"custody": {"CUSTODY"}, "epidemic": {"EPIDEMIC"}, "mixed": {"CUSTODY", "EPIDEMIC"}}
MOST_NODES = len(ascii_lowercase)

_INVARIANTS = [
    "AlwaysHeld",
    "ArrivesOnce",
    "NeverLeavesInSilence",
    "ExpiredNeverShown",
    "ExpiredNeverOffered",
    "AgesAreLowerBounds",
]
_STEP_PROPERTIES = ["ExpiredNeverStored", "ClosedNeverOffered"]


def names(nodes: int) -> str:
    """Nodes are called a, b, c and so on."""
    return ascii_lowercase[:nodes]


def custody_constants(
    nodes: int,
    faults: Collection[str],
    *,
    routes: Sequence[str] = (),
    forwarding: str = "mixed",
    lifetime: int = 0,
    grace: int = 0,
    bodies: int | None = None,
    records: int | None = None,
) -> dict[str, object]:
    """A route such as "ac" is a message from a to c. By default one goes from the first node to the last."""
    mail = {f"m{n}": route for n, route in enumerate(routes or ["a" + names(nodes)[-1]], 1)}
    return {
        "Node": set(names(nodes)),
        "Mail": set(mail),
        "From": {name: route[0] for name, route in mail.items()},
        "To": {name: route[1] for name, route in mail.items()},
        "Modes": dict.fromkeys(names(nodes), MODES[forwarding]),
        "Lifetime": lifetime,
        "Grace": grace,
        "MaxBodies": bodies or len(mail),
        "MaxRecords": records or len(mail),
        "Faults": set(faults),
        "Bug": "",
    }


def custody_actions(constants: Mapping[str, Any]) -> frozenset[str]:
    """The actions that must happen within these bounds."""
    idle = {action for fault in FAULTS.keys() - constants["Faults"] for action in FAULTS[fault]}
    if min(constants["MaxBodies"], constants["MaxRecords"]) < len(constants["Mail"]):
        idle.discard("Refuse")
    if len(constants["Node"]) == 2:
        idle |= {"Release", "Holding", "Desist"}  # each needs a carrier besides the originator
    return actions_of("Custody") - idle


def custody(name: str, constants: dict[str, object], *, eager: bool = False, long: bool = False) -> Check:
    """Every safety property of custody."""
    config = Config("Custody", constants, _INVARIANTS, _STEP_PROPERTIES, "EagerSpec" if eager else "Spec")
    return Check(name, config, custody_actions(constants), long=long)


def ring(name: str, hops: str, faults: Collection[str], *, wiped: str = "", long: bool = False) -> Check:
    """One message moves along `hops`, such as "abcb", and never meets its recipient."""
    constants = custody_constants(len(set(hops)) + 1, faults, forwarding="custody")
    constants |= {"Hops": set(pairwise(hops)), "Wiped": set(wiped)}
    config = Config("CustodyRing", constants, _INVARIANTS, _STEP_PROPERTIES, "RingSpec")
    return Check(name, config, custody_actions(constants) - {"Close"}, long=long)


def delivery(
    name: str,
    nodes: int,
    paths: Sequence[str],
    faults: Collection[str],
    forwarding: str,
    *,
    routes: Sequence[str] = (),
    bodies: int | None = None,
    long: bool = False,
) -> Check:
    """Liveness of custody, when the neighbours on any one of `paths` keep meeting. More could only help."""
    fleets = {frozenset(map(frozenset, pairwise(path))) for path in paths}
    constants = custody_constants(nodes, faults, routes=routes, forwarding=forwarding, bodies=bodies)
    constants["Fleets"] = fleets
    claims = ["CarrierDelivers", *(["AnyPathDelivers"] if forwarding == "epidemic" else [])]
    config = Config("CustodyLive", constants, [], claims, "LiveSpec", "LiveView")
    # A run ends once all has arrived, and the inbox reserve may leave nothing to refuse.
    return Check(name, config, custody_actions(constants) - {"Close", "Refuse"}, long=long)


def _gossip_constants(
    start: Sequence[set[int]], in_flight: int, faults: Collection[str]
) -> dict[str, object]:
    nodes = names(len(start))
    return {
        "Node": set(nodes),
        "Fact": set(range(1, max(set().union(*start)) + 1)),
        "Start": dict(zip(nodes, start, strict=True)),
        "Links": {frozenset(pair) for pair in pairwise(nodes)},
        "InFlight": in_flight,
        "Faults": set(faults),
        "Bug": "",
    }


def gossip(
    name: str,
    start: Sequence[set[int]],
    faults: Collection[str] = (),
    *,
    in_flight: int = 1,
    long: bool = False,
) -> Check:
    """Nodes in a line, each starting with some facts. Item 0 is mail. A fact left out is written later."""
    constants = _gossip_constants(start, in_flight, faults)
    config = Config("Gossip", constants, ["MailNeverInSummary"], ["OnlyTrimRemovesFacts", "Converges"])
    needs = {
        "TrimFact": "trim" in faults,
        "BroadcastFact": "radio" in faults,
        "OverhearFact": "radio" in faults,
        "WriteFact": _leaves_one_out(start),
    }
    return Check(name, config, actions_of("Gossip") - _idle(needs), long=long)


def _leaves_one_out(start: Sequence[set[int]]) -> bool:
    facts = set().union(*start) - {0}
    return len(facts) < max(facts)


def _idle(needs: Mapping[str, bool]) -> set[str]:
    return {action for action, possible in needs.items() if not possible}


_ROOMY = Record(a=9, b=9)
SYNC_PAIRS = {
    "equals": Record(speaks=frozenset("ab"), room=_ROOMY, measured=False),
    "plain": Record(speaks=frozenset("a"), room=_ROOMY, measured=False),
    "small": Record(speaks=frozenset("ab"), room=Record(a=9, b=1), measured=False),
}
"""Node a has sync and room for everything. Node b is the same, has no sync, or has room for one fact."""
_MEASURED_PAIRS = {
    "measured": Record(speaks=frozenset("ab"), room=_ROOMY, measured=True),
    "measured plain": Record(speaks=frozenset("a"), room=_ROOMY, measured=True),
}


def sync(
    name: str,
    start: Sequence[set[int]],
    faults: Collection[str],
    pairs: Collection[str] = SYNC_PAIRS,
    *,
    long: bool = False,
) -> Check:
    """Two nodes, of each kind named in `pairs`."""
    config = Config(
        "Sync",
        _gossip_constants(start, 1, faults)
        | {"Setups": {(SYNC_PAIRS | _MEASURED_PAIRS)[pair] for pair in pairs}},
        ["MailNeverInSummary", "PlainHearsOnlyPlain", "NeverStuck"],
        ["EachKeepsWhatItCan", "GoesQuiet"],
        "SyncSpec",
        "SyncView",
    )
    needs = {
        "Restart": "part" in faults,
        "TrimFact": "trim" in faults,
        "Resize": "resize" in faults,
        "MakeRoom": "small" in pairs,
        "WriteFact": _leaves_one_out(start),
    }
    return Check(name, config, actions_of("Sync") - _idle(needs), long=long)


def features(name: str) -> Check:
    """Node a has two features. Node b has one of them, or is a 1.0 node and has none."""
    setups = {Record(a=frozenset("xy"), b=frozenset(theirs)) for theirs in ("x", "")}
    config = Config(
        "Features",
        {"Setups": setups, "Bug": ""},
        [],
        ["UsesOnlyWhatPeerHas", "PlainHearsOnlyNotices", "AskersLearn", "NoticesStop"],
    )
    return Check(name, config, actions_of("Features"))


def bookmark(name: str, facts: int, faults: int, in_flight: int, *, long: bool = False) -> Check:
    """At first b does not want the last of the facts."""
    constants = {"Facts": set(range(1, facts + 1)), "Unwanted": {facts}, "MostFaults": faults}
    config = Config(
        "Bookmark",
        constants | {"InFlight": in_flight, "Bug": ""},
        ["SharedWasFlushed", "SkipsNothingWanted"],
        [],
    )
    return Check(name, config, actions_of("Bookmark") - ({"BackUpStore"} if faults < 2 else set()), long=long)


_COMPANY_FAULTS = {
    "cut": {"Cut", "Part", "Unlist", "HearCompany"},
    "join": {"Join", "Begin", "List", "HearNonce"},
    "lag": {"FallBehind", "CatchUp", "List", "Unlist", "HearCompany"},
    "round": {"OfferAgain"},
}


def company(
    name: str,
    start: str,
    flaky: Sequence[str],
    faults: Collection[str] = ("cut", "join"),
    *,
    writers: str = "a",
) -> Check:
    """Links are written "ab bc". A run begins with `start`, and may change one of each `flaky` in turn."""
    constants = {
        "Node": set(start).union(*flaky) - {" "},
        "Writers": list(writers),
        "Start": set(map(frozenset, start.split())),
        "Flaky": [set(map(frozenset, links.split())) for links in flaky],
        "Faults": set(faults),
        "Bug": "",
    }
    idle = set().union(*_COMPANY_FAULTS.values()).difference(*(_COMPANY_FAULTS[fault] for fault in faults))
    config = Config("Company", constants, ["ReachesEveryone", "OnlyTheWriterOffers"])
    return Check(name, config, actions_of("Company") - idle)
