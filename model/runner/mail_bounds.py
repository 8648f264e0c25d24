"""Turns bounds into a check of spares, of receipts or of order."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations
from typing import Any

from model.runner.bounds import custody, custody_constants
from model.runner.checks import Check, actions_of
from model.runner.tlc import Config

_SPREAD_FAULTS = {
    "adopt": {"Adopt"},
    "evict": {"Evict"},
    "receipt": {"WriteReceipt"},
    "cancel": {"WriteCancel"},
}


def _both_ways(links: str) -> set[tuple[str, ...]]:
    return {hop for link in links.split() for hop in permutations(link)}


def with_spares(
    constants: Mapping[str, Any], *, old: str = "", decliners: str = "", keepers: str = "", hops: str = ""
) -> dict[str, Any]:
    """The constants of `Spread.tla`, from those of custody. Hops are written "ab bc", each one way."""
    return {
        **constants,
        "Old": set(old),
        "Decliners": set(decliners),
        "Keepers": set(keepers),
        "Hops": set(map(tuple, hops.split())) or set(permutations(constants["Node"], 2)),
    }


def _spread_constants(nodes: int, faults: str, lifetime: int, **roles: str) -> dict[str, Any]:
    constants = with_spares(custody_constants(nodes, faults.split(), lifetime=lifetime), **roles)
    modes = {node: {"CUSTODY" if node in constants["Old"] else "SPREAD"} for node in constants["Node"]}
    return constants | {"Modes": modes}


def spread(
    name: str, nodes: int, faults: str, *, lifetime: int = 0, long: bool = False, **roles: str
) -> Check:
    """Every safety property of custody and of spares, for a message from the first node to the last."""
    constants = _spread_constants(nodes, faults, lifetime, **roles)
    base = custody(name, constants)
    config = replace(
        base.config,
        module="Spread",
        spec="EagerSpreadSpec",
        invariants=[*base.config.invariants, "SpreadKeepsCustody"],
        properties=[*base.config.properties, "OldGetsOnlyCustody"],
    )
    idle = set().union(*(_SPREAD_FAULTS[fault] for fault in _SPREAD_FAULTS.keys() - constants["Faults"]))
    if not {"receipt", "cancel"} & constants["Faults"]:
        idle |= {"Clear", "HearArrived"}
    if not any(to == constants["To"]["m1"] for _, to in constants["Hops"]):
        idle.add("Close")
    return Check(name, config, (base.actions | actions_of("Spread")) - idle, long=long)


def connected(
    name: str, nodes: int, early: str, links: str, faults: str = "evict", *, long: bool = False, **roles: str
) -> Check:
    """The `early` links may come up at first. Then all the `links` do, and stay."""
    constants = _spread_constants(nodes, faults, 0, **roles)
    constants |= {"Early": _both_ways(early), "Hops": _both_ways(links)}
    # The model does not follow a receipt through a 1.0 carrier.
    claims = ["ConnectedFleetDelivers"] + ["ReceiptComesBack"] * (not constants["Old"])
    config = Config("SpreadLive", constants, (), claims, "LiveSpec", "LiveView")
    return Check(name, config, actions_of("SpreadLive") | {"Release", "KeepSpare", "HoldAgain"}, long=long)


def receipts(name: str, routes: str, faults: str, *, starts: int, long: bool = False) -> Check:
    """`routes` has the recipient of each message: b, or its board w."""
    chosen = set(faults.split())
    constants = {"Routes": list(routes), "Starts": starts, "Faults": chosen, "Bug": ""}
    claims = ["DeliveredNeverFalse", "SlipsSpareLiveMail", "CancelledNeverShown", "NeverShownTwice"]
    idle = set() if "cancel" in chosen else {"CallBack", "HeedCancel"}
    idle |= {"Crash", "Wipe"} - {fault.title() for fault in chosen}
    idle |= set() if chosen & {"done", "unread"} else {"Leave"}
    idle |= set() if "wait" in chosen else {"Depart", "Withhold", "ResumeSender"}
    idle |= set() if "order" in chosen else {"HoldBack", "EndWait"}
    idle |= set() if "done" in chosen else {"DoneLate"}
    idle |= set() if starts else {"StartSender", "BackUp"}
    return Check(name, Config("Receipts", constants, claims), actions_of("Receipts") - idle, long=long)


def order(name: str, *, letters: int, unusual: int, long: bool = False) -> Check:
    """`unusual` counts urgent and replacing letters, cancels, new streams and waits that run out."""
    constants = {"Letters": letters, "Budget": unusual, "Bug": ""}
    config = Config("Order", constants, ["LateIsSaid", "InOrder", "NothingWaitsInVain"])
    return Check(name, config, actions_of("Order"), long=long)
