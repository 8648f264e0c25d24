"""The decisions of docs/spread.md, as pure functions. Where the page leaves a choice, they give all of it."""

from typing import NamedTuple

from .rules import State, may_ack, may_offer
from .spread_wire import CUSTODY, SPARE, Verdict

BODIES = State.CARRIED, State.SPARE, State.RELEASED


class Copy(NamedTuple):
    """How a node stands to one message. `state` is None if it has neither that nor its stub."""

    state: State | None
    mine: bool = False  # it is for this node
    kept: bool = False  # it is for a board that this node keeps
    wrote: bool = False
    covered: bool = False  # by a slip that this node holds and trusts
    evicted: bool = False  # the stub is that of a `RELEASED` body, dropped for room
    unvouched: bool = False  # it has keys, and a body that a signed copy would replace
    peer_gave: bool = False  # the first copy, as custody, in this contact


class Peer(NamedTuple):
    """How the other end of a contact stands to one message."""

    spreads: bool
    carries: bool = True
    is_recipient: bool = False
    is_keeper: bool = False


def may_send_obs(state: State | None, peer: Peer) -> bool:
    """Whether the message may go as an Obs or a Frag, or be named with custody on offer."""
    wanted = peer.carries or peer.is_recipient or peer.is_keeper
    return wanted and state is not None and may_offer(state, peer.is_recipient)


def may_send_spare(state: State | None, peer: Peer) -> bool:
    """Whether it may go as a Spare or a SpareFrag, or be named with a spare on offer."""
    return peer.spreads and (peer.carries or peer.is_recipient or peer.is_keeper) and state in BODIES


def may_name(state: State | None, peer: Peer, flags: int) -> bool:
    """Whether it may be in a Tender, in a group with these flags."""
    return may_send_spare(state, peer) and (not flags & CUSTODY or may_send_obs(state, peer))


def is_closer(wait: int, tendered_wait: int) -> bool:
    """Rule 5: whether a node that does not keep the recipient may take custody by a Tender."""
    return wait <= tendered_wait


def verdicts(copy: Copy, flags: int, carries: bool, closer: bool) -> set[Verdict]:
    """What a node may say of mail that is named to it. `ACK` of a `SPARE` is its promotion."""
    if copy.mine and copy.state:
        return {Verdict.ACK, Verdict.LATER}
    stores = copy.mine or copy.kept or (carries and not copy.covered)
    custody = copy.mine or (flags & CUSTODY != 0 and (closer or copy.kept))
    promotes = copy.state is State.SPARE and stores and custody and not copy.wrote
    acks_again = copy.state is not None and may_ack(copy.state, False, copy.peer_gave and not copy.wrote)
    allowed = {
        Verdict.NO: True,
        Verdict.LATER: True,
        Verdict.ACK: promotes or (acks_again and flags & CUSTODY),
        Verdict.SPARE: flags & SPARE
        and (copy.unvouched or (stores and (copy.state is None or copy.evicted))),
        Verdict.SEND: copy.unvouched or (stores and custody and copy.state is None),
    }
    return {verdict for verdict, is_allowed in allowed.items() if is_allowed}


def slip_verdicts(mine: bool, carries: bool, has: bool, rests: bool) -> set[Verdict]:
    """What a node may say of a slip. `has` and `rests` are of that slip, or one that replaces it."""
    allowed = {
        Verdict.NO: True,
        Verdict.LATER: True,
        Verdict.ACK: mine and has,
        Verdict.RESTS: has and rests,
        Verdict.SEND: (mine or carries) and not has,
    }
    return {verdict for verdict, is_allowed in allowed.items() if is_allowed}


def after_body(copy: Copy, as_custody: bool, carries: bool) -> State | None:
    """The furthest that a live body takes a copy. A node may keep less: a spare for custody, or nothing."""
    if copy.mine or copy.kept:
        return copy.state or (State.INBOX if copy.mine else State.CARRIED)
    if copy.covered or not carries:
        return copy.state
    if copy.state is None:
        return State.CARRIED if as_custody else State.SPARE
    if copy.state is State.SPARE and as_custody and not copy.wrote:
        return State.CARRIED
    return State.RELEASED if copy.evicted else copy.state


def acks_body(copy: Copy, as_custody: bool) -> bool:
    """Whether a body earns an Ack, and not a Holding. `copy` is as that body has left it."""
    gave = as_custody and copy.peer_gave and not copy.wrote
    return copy.state is not None and may_ack(copy.state, copy.mine, gave)


def after_ack(state: State, peer: Peer, offered: bool, forwarding: str) -> State:
    """`offered`: in this contact it went to that peer as custody, or in any way if that is its recipient.

    `peer` is as it was known when the mail went.
    """
    if not offered:
        return state
    if peer.is_recipient:
        return State.CLOSED
    releases = forwarding == "custody" or (forwarding == "spread" and peer.spreads)
    return State.RELEASED if state is State.CARRIED and releases else state


def after_eviction(state: State | None) -> State | None:
    """Rule 3. Custody and the inbox are never evicted."""
    return None if state is State.SPARE else State.CLOSED if state is State.RELEASED else state


def after_slip(copy: Copy) -> State | None:
    """Rule 7."""
    return State.CLOSED if copy.covered and copy.state in BODIES and not copy.kept else copy.state


def after_arrived(copy: Copy, has_label: bool) -> State | None:
    """What an Arrived does to a copy."""
    if has_label or copy.mine or copy.kept or copy.state is None:
        return copy.state
    return {State.SPARE: State.CLOSED, State.CARRIED: State.RELEASED}.get(copy.state, copy.state)
