"""The checks of files. model/README.md says what each shows."""

from typing import Any

from model.runner.bounds import names
from model.runner.checks import Check, actions_of
from model.runner.tlc import Config

_FAULTS = {
    "part": {"Part"},
    "crash": {"Crash"},
    "evict": {"LetGo", "DropBlocks"},
    "receipt": {"WriteFileReceipt", "HearFileReceipt"},
    "done": {"CloseFile"},
}
_EVERY_FAULT = " ".join(_FAULTS)
_SAFE = ["FileAlwaysHeld", "ManifestHasItsFile", "ShownOnlyWhole", "FileArrivesOnce", "WholeMeansArrived"]


def _constants(
    nodes: int, hops: str, faults: str, blocks: int, old: str = "", **shares: set[int]
) -> dict[str, Any]:
    """A file from the first node to the last. Hops are written "ab bc", each one way."""
    fleet, every = names(nodes), set(range(blocks))
    return {
        "Node": set(fleet),
        "Sender": fleet[0],
        "Recipient": fleet[-1],
        "Old": set(old),
        "Hops": set(map(tuple, hops.split())),
        "Block": every,
        "Share": {node: shares.get(node, every) for node in fleet},
        "Faults": set(faults.split()),
        "Bug": "",
    }


def files(
    name: str, nodes: int, hops: str, faults: str, *, blocks: int = 2, old: str = "", long: bool = False
) -> Check:
    """Every safety property of files."""
    idle = {"Heal"}.union(*(_FAULTS[fault] for fault in _FAULTS.keys() - faults.split()))
    idle |= set() if names(nodes)[-1] in hops else {"TakeIn"}
    config = Config("Files", _constants(nodes, hops, faults, blocks, old), _SAFE)
    return Check(name, config, actions_of("Files") - idle, long=long)


def arrival(name: str, nodes: int, hops: str, faults: str, *, blocks: int, **shares: set[int]) -> Check:
    """That the file arrives. A carrier that is given a share only ever gets those blocks."""
    config = Config(
        "Files", _constants(nodes, hops, faults, blocks, "", **shares), (), ["FileArrives"], "LiveSpec"
    )
    return Check(name, config, frozenset({"Heal", "PassBlock", "TakeIn"}))


def exchange(name: str, *, blocks: int, drops: int, as_tines: bool = False, long: bool = False) -> Check:
    """The frames of one contact, in which the file is dropped so many times."""
    constants = {"Block": set(range(blocks)), "Drops": drops, "AsTines": as_tines, "Bug": ""}
    actions = actions_of("Blocks") - (set() if as_tines else {"RepeatProgress"})
    return Check(name, Config("Blocks", constants, ["BlocksNeverStall"]), actions, long=long)


_files = files("files", 3, "ab bc", "part crash evict done")
_old = files("files-old-carrier", 4, "ab ac cd", "part crash evict", old="b")
_parts = arrival("files-in-parts", 4, "ab ac bd cd", "part crash evict", blocks=3, b={0, 1}, c={0, 2})
_blocks = exchange("blocks", blocks=2, drops=1)

DEEP = [
    _files,
    _files.refuting("whole-releases", "FileAlwaysHeld", "whole_releases"),
    _files.refuting("trust-own-word", "ManifestHasItsFile", "trust_own_word"),
    _files.refuting("drop-before-flush", "ShownOnlyWhole", "drop_before_flush"),
    _files.refuting("ignore-stub", "FileArrivesOnce", "ignore_stub"),
    _files.refuting("whole-before-inbox", "WholeMeansArrived", "whole_before_inbox"),
]

LONG = [
    _old,
    files("files-receipts", 3, "ab bc", _EVERY_FAULT, long=True),
    files("files-every-hop", 3, "ab ba ac bc", "part crash evict", blocks=1, long=True),
    files("files-two-carriers", 4, "ab bc cb", "part crash evict", long=True),
    files("files-lingering", 3, "ab bc", "part crash evict linger", blocks=1, long=True),
    _parts,
    arrival("files-astray", 4, "ab ba ac cd", "evict", blocks=1),
    _blocks,
    exchange("blocks-two-drops", blocks=1, drops=2, long=True),
    exchange("blocks-as-tines", blocks=2, drops=1, as_tines=True, long=True),
    _old.refuting("offer-to-anyone", "FileAlwaysHeld", "offer_to_anyone"),
    _files.refuting("whole-before-flush", "FileAlwaysHeld", "whole_before_flush"),
    _files.refuting("drop-under-spare", "FileAlwaysHeld", "drop_under_spare"),
    _files.refuting("show-a-part", "ShownOnlyWhole", "show_a_part"),
    _parts.refuting("wait-for-mail", "FileArrives", "wait_for_mail"),
    _parts.refuting("only-whole-files", "FileArrives", "only_whole_files"),
    _blocks.refuting("stale-progress", "BlocksNeverStall", "ignore_serial"),
    _blocks.refuting("manifest-on-change", "BlocksNeverStall", "manifest_on_change"),
    _blocks.refuting("relist-at-once", "BlocksNeverStall", "relist_at_once"),
    _blocks.refuting("lack-in-silence", "BlocksNeverStall", "lack_in_silence"),
    _blocks.refuting("ask-only-once", "BlocksNeverStall", "ask_only_once"),
    _blocks.refuting("forget-listed", "BlocksNeverStall", "forget_listed"),
    _blocks.refuting("forget-pieces", "BlocksNeverStall", "forget_pieces"),
    _blocks.refuting("offer-at-once", "BlocksNeverStall", "offer_at_once"),
    _blocks.refuting("list-before-waybill", "BlocksNeverStall", "list_before_waybill"),
    _blocks.refuting("merge-wants", "BlocksNeverStall", "merge_wants"),
    # With no bug: it finds a fair run, so the liveness claim does not hold for want of one.
    _parts.refuting("files-is-fair", "NoFairFile"),
]
