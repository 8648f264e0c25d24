"""Passing Word frames between a contact and whoever keeps the fleet's reports. The node reads none."""

from collections.abc import Callable
from typing import Protocol

from .contact.negotiation import Negotiation
from .contact.outbox import Proposal
from .features import Feature
from .observation import NodeId
from .transport import MeasuredPath


class Talk(Protocol):
    """One contact's exchange. It is called within a poll, and must not call the node."""

    is_stirred: bool
    """Whether it may have something to send."""

    def note_beacon(self) -> None:
        """A Digest has just gone, whose packet a Word can share."""

    def wants_notice(self) -> bool:
        """Whether it has enough to say to ask for the peer's features."""

    def propose(self, mtu: int) -> Proposal | None: ...

    def hear(self, body: bytes, held_ms: int) -> None:
        """Raises `WireError`."""

    def end(self) -> None: ...


class Reporter(Protocol):
    def begin(self, peer: NodeId, path: MeasuredPath | None, wake: Callable[[], None]) -> Talk: ...

    def end_all(self) -> None:
        """The contacts so far were those of another node."""


def propose_word(talk: Talk, negotiation: Negotiation, mtu: int) -> Proposal | None:
    """A Word, or the notice that has to come first."""
    notices = negotiation.notices
    if negotiation.speaks(Feature.REPORTS):
        return talk.propose(mtu)
    if notices.ask_at is not None:
        return None
    if notices.has_heard or not talk.wants_notice():
        talk.is_stirred = False
        return None
    notices.want(Feature.REPORTS)
    return notices.propose()
