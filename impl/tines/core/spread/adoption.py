"""Taking custody unasked, beside a carrier without the feature that stays in contact.

Only a custodian may give such a carrier mail. If the one way to a recipient led through it, mail that had
come this far only as a spare would go no further. A passing one is not worth the room that this pins.
"""

from ..admission import Admission
from ..contact.state import ContactState
from ..guard import Source, Standing
from ..scribe import Cause
from .shared import Shared

_AT_ONCE = 256
_LOOK_MS = 1000


class Adoption:
    def __init__(self, shared: Shared, admission: Admission) -> None:
        self._shared = shared
        self._admission = admission
        self._standing_from: dict[ContactState, int] = {}
        self._seen: tuple[int, int] | None = None
        self._not_before = 0

    def note(self, contact: ContactState, is_basic: bool) -> None:
        """A board on a wire leads nowhere."""
        if (
            is_basic
            and contact.peer
            and contact.negotiation.notices.peer_carries
            and not contact.mail.is_wired
        ):
            self._standing_from[contact] = contact.timing.opened_at + contact.timing.longest_wait_ms
        elif self._standing_from:
            self._standing_from.pop(contact, None)

    def due_at(self) -> int | None:
        stock = self._shared.stock
        if not (self._standing_from and stock.spares) or self._seen == (stock.last_serial, stock.tally.frees):
            return None
        return max(self._not_before, min(self._standing_from.values()))

    def adopt(self) -> None:
        """Before the flush."""
        shared, due_at = self._shared, self.due_at()
        if due_at is None or shared.context.now < due_at:
            return
        self._not_before = shared.context.now + _LOOK_MS
        spares = (item for items in shared.stock.spares.values() for item in items)
        left = _AT_ONCE
        for item in [item for item in spares if not item.was_released]:
            if shared.placing.may_promote(item.flow):
                if scribe := shared.clerk.scribe:
                    scribe.explain(item.id, Cause.ADOPTED)
                left -= bool(self._admission.promote(item.id, Source(shared.context.me, Standing.BELIEVED)))
            if not left:
                break
        else:
            self._seen = shared.stock.last_serial, shared.stock.tally.frees
        if left < _AT_ONCE:
            shared.custody.send()
