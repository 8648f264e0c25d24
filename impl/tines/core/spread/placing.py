"""As what a piece of mail is taken: for the inbox, into custody, as a spare, or not at all.

The same rule answers a Tender and admits a body, so what a node asks for is what it then stores.
"""

from enum import Enum, auto
from typing import NamedTuple

from ..context import Context
from ..marks import mark_of
from ..observation import ObservationId
from ..store import MailState
from .clerk import Clerk
from .flow import Flow, Role
from .room import Room


class Terms(NamedTuple):
    """What is on offer, as far as this node would take it."""

    custody: bool
    spare: bool


class Refusal(Enum):
    UNWANTED = auto()
    NO_ROOM = auto()


class Placing:
    def __init__(self, context: Context, room: Room, clerk: Clerk, *, takes_spares: bool) -> None:
        self._context = context
        self._room = room
        self._clerk = clerk
        self._takes_spares = takes_spares
        self._me = mark_of(context.me)

    def is_lacking(self, id: ObservationId, state: MailState | None) -> bool:
        """Whether the body could be stored, given the state of its record."""
        return state is None or (state is MailState.CLOSED and self._clerk.was_shed(id))

    def is_board(self, mark: bytes) -> bool:
        return any(mark_of(board) == mark for board in self._clerk.boards())

    def role(
        self, flow: Flow, terms: Terms, *, has_stub: bool = False, is_awaited: bool = False
    ) -> Role | Refusal:
        """For mail from a peer, whose body is lacking."""
        if flow.to == self._me:
            roles = [Role.INBOX]
        elif self.is_board(flow.to) and not has_stub:
            roles = [Role.CUSTODY]  # Its letter is opened here, and would be lost with a spare.
        elif self._context.carries or self.is_board(flow.by):
            custody = Role.OWN if flow.by == self._me else Role.CUSTODY
            # A robot that holds no spares may be the only way on, so it takes custody of one unasked.
            is_adopted = terms.spare and not self._takes_spares and custody is Role.CUSTODY
            roles = [custody] * ((terms.custody or is_adopted) and not has_stub)
            roles += [Role.SPARE] * (terms.spare and self._takes_spares)
        else:
            roles = []
        fitting = (role for role in roles if self._room.has(flow, role, is_awaited=is_awaited))
        return next(fitting, Refusal.NO_ROOM if roles else Refusal.UNWANTED)

    def may_promote(self, flow: Flow) -> bool:
        return self.role(flow, Terms(custody=True, spare=False)) is Role.CUSTODY
