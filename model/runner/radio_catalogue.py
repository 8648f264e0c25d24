"""The checks of the radio. model/README.md says what each shows."""

from model.runner.checks import Check, actions_of
from model.runner.tlc import Config

_SESSION_FAULTS = {
    "loss": ["TransmitToSome"],
    "replay": ["TransmitToTape", "PlayTape"],
    "restart": ["NewInstance"],
    "quit": ["EndSession"],
    "haste": ["Interrupt"],
}
_STREAM_FAULTS = {"loss": [], "replay": ["TapeChunk", "TapeAck", "PlayInStream"], "forge": ["ForgeInStream"]}
_EVERY = " ".join(_SESSION_FAULTS)


def sessions(name: str, links: str, faults: str, budget: int, *properties: str) -> Check:
    """Links are written "ab al". The node "l" is a leaf."""
    constants = {
        "Links": set(map(tuple, links.split())),
        "Leaves": {"l"} & set(links),
        "Faults": set(faults.split()),
        "Budget": budget,
        "Bug": "",
    }
    invariants = ["HandedOverOnce", "NeverAcrossRestart", "LeafHasOnePeer"]
    config = Config("RadioSession", constants, invariants, properties, "LiveSpec" if properties else "Spec")
    actions = [action for fault in faults.split() for action in _SESSION_FAULTS[fault]]
    return Check(name, config, frozenset({"Transmit", "RunOutOfTries", *actions}))


def stream(name: str, listeners: str, chunks: int, faults: str, budget: int, *properties: str) -> Check:
    """Indexes wrap at 4, which is the least that one early chunk allows."""
    constants = {
        "Listener": set(listeners),
        "Chunks": chunks,
        "Ahead": 1,
        "Indexes": 4,
        "Numbers": 2,
        "Askings": 2,
        "Faults": set(faults.split()),
        "Budget": budget,
        "Bug": "",
    }
    invariants = [] if "forge" in faults else ["StreamIsWhole", "OutlastsFewFaults"]
    config = Config("RadioStream", constants, invariants, properties, "LiveSpec" if properties else "Spec")
    actions = [action for fault in faults.split() for action in _STREAM_FAULTS[fault]]
    return Check(name, config, frozenset({"Listen", "SendChunk", "AckChunk", "DropListener", *actions}))


_pair = sessions("radio-pair", "ab", _EVERY, 2, "SessionsSettle")
_leaf = sessions("radio-leaf", "al bl", _EVERY, 2, "SessionsSettle")
_stream = stream("radio-stream", "b", 6, "loss replay", 2, "AckedOrEnded")
_forged = stream("radio-forged", "b", 3, "loss forge", 2, "AckedOrEnded")
_keys = Check(
    "radio-keys",
    Config("RadioKeys", {"Bug": ""}, ["OnlyOwnAckReleases", "RemovedLacksKey"]),
    actions_of("RadioKeys"),
)

DEEP = [
    _pair,
    _leaf,
    _stream,
    _forged,
    _keys,
    _pair.refuting("keep-own-handshake", "HandedOverOnce", "keep_own_handshake"),
    _pair.refuting("keep-other-handshakes", "NeverAcrossRestart", "keep_other_handshakes"),
    _leaf.refuting("leaf-keeps-handshakes", "LeafHasOnePeer", "leaf_keeps_handshakes"),
    sessions("", "al", "quit", 1, "SessionsSettle").refuting(
        "ignore-leaf-in-session", "SessionsSettle", "ignore_leaf_in_session"
    ),
    _stream.refuting("old-numbers-open", "StreamIsWhole", "old_numbers_open"),
    _forged.refuting("any-ack-will-do", "AckedOrEnded", "any_ack_will_do"),
    _keys.refuting("try-every-key", "OnlyOwnAckReleases", "try_every_key"),
    _keys.refuting("forget-past-listeners", "RemovedLacksKey", "forget_past_listeners"),
    _stream.refuting("askings-add-up", "OutlastsFewFaults", "askings_add_up"),
]

LONG = [
    sessions("radio-pair-3", "ab", _EVERY, 3, "SessionsSettle"),
    sessions("radio-leaf-3", "al bl", _EVERY, 3, "SessionsSettle"),
    stream("radio-broadcast", "bc", 5, "loss replay", 2),
    stream("radio-forged-two", "bc", 3, "loss forge", 1, "AckedOrEnded"),
    _pair.refuting("keys-outlive-restart", "NeverAcrossRestart", "keys_outlive_restart"),
    _pair.refuting("neither-gives-way", "SessionsSettle", "neither_gives_way"),
    _stream.refuting("send-too-far", "StreamIsWhole", "send_too_far"),
    _keys.refuting("ack-in-broadcast", "OnlyOwnAckReleases", "ack_in_broadcast"),
    _keys.refuting("ack-without-offer", "OnlyOwnAckReleases", "ack_without_offer"),
    _keys.refuting("keep-broadcast-key", "RemovedLacksKey", "keep_key"),
    _keys.refuting("key-for-the-removed", "RemovedLacksKey", "admit_removed"),
    # With no bug: the first finds a case that the rules do not prevent, and the others a fair run.
    _forged.refuting("forger-breaks-stream", "AlwaysWhole"),
    _pair.refuting("sessions-are-fair", "NoFairSession"),
    _stream.refuting("stream-is-fair", "NoFairStream"),
]
