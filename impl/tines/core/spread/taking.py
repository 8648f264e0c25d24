"""Storing a body, this node's own or a peer's, as `placing` says. It raises `StoreError` and `Unreadable`."""

from ..admission import Admission, Verdict
from ..guard import Source
from ..observation import Observation, ObservationId
from ..post import Filing
from ..store import MailState
from .flow import Role
from .placing import Refusal, Terms
from .shared import Shared
from .stock import Item


class Taking:
    def __init__(self, shared: Shared, admission: Admission) -> None:
        self._context, self._clerk, self._admission = shared.context, shared.clerk, admission
        self._stock, self._slips = shared.stock, shared.slips
        self._room, self._placing, self._is_awaited = shared.room, shared.placing, shared.is_awaited

    def write(self, mail: Observation, *, is_urgent: bool, parts: int, freed: int) -> None:
        """This node's own. `parts` is how many are to be written, this one included."""
        assert mail.dest is not None
        self._stock.hurry(mail.id, is_urgent)
        flow, role = self._stock.flow_of(mail), Role.INBOX if mail.dest.to == self._context.me else Role.OWN
        try:
            if not self._room.has(flow, role, count=parts, freed=freed):
                raise self._room.why_not()
            self._admission.place(mail, flow, role, self._admission.filing(mail))
        except BaseException:
            self._stock.hurry(mail.id, False)
            raise

    def needs_body(self, id: ObservationId, *, as_spare: bool) -> bool:
        """Of mail that the store knows."""
        state = self._context.store.mail_state(id)
        return state is not None and (
            self._placing.is_lacking(id, state) or (state is MailState.SPARE and not as_spare)
        )

    def take(self, source: Source, mail: Observation, as_spare: bool) -> tuple[Verdict, ObservationId | None]:
        """From a peer. It also gives the id of any slip that covers it."""
        item = self._stock.item_of(mail)
        cover = self._slips.covering(item.flow, item.stream, item.number)
        verdict = self._take(source, mail, item, as_spare, cover is not None)
        return verdict, cover.slip.mail.id if cover else None

    def _take(
        self, source: Source, mail: Observation, item: Item, as_spare: bool, is_covered: bool
    ) -> Verdict:
        assert mail.dest is not None
        placing, store = self._placing, self._context.store
        state = store.mail_state(mail.id)
        is_ours = mail.dest.to == self._context.me or mail.dest.to in self._clerk.boards()
        if not placing.is_lacking(mail.id, state):
            may_promote = state is MailState.SPARE and not as_spare and placing.may_promote(item.flow)
            return (
                Verdict.PROMOTED
                if may_promote and self._admission.promote(mail.id, source)
                else Verdict.KNOWN
            )
        if is_covered and not is_ours:
            return Verdict.DECLINED
        filing = self._admission.filing(mail)
        role = self._role(item, filing, Terms(not as_spare, True), has_stub=state is not None)
        if role is Refusal.UNWANTED:
            return Verdict.DECLINED
        if role is Refusal.NO_ROOM:
            return Verdict.NO_ROOM
        if state is not None:
            self._admission.hold_again(mail, item.flow)
            self._clerk.note_held_again(mail.id)
            if mail.observer == self._context.me and (
                record := store.mail_record(mail.id, self._context.now)
            ):
                self._stock.note_sent(mail.id, record.serial)  # Its new serial would pass for unsent.
        else:
            self._admission.place(mail, item.flow, role, filing)
        return Verdict.NEW

    def _role(self, item: Item, filing: Filing | None, terms: Terms, has_stub: bool) -> Role | Refusal:
        is_for_us = item.to == self._context.me
        if filing and filing.completes:
            return Role.INBOX if is_for_us else Role.CUSTODY
        is_awaited = is_for_us and self._is_awaited(item.flow, item.stream, item.number)
        role = self._placing.role(item.flow, terms, has_stub=has_stub, is_awaited=is_awaited)
        # It went by a mark, which another node may share.
        return role if (role is Role.INBOX) == is_for_us or isinstance(role, Refusal) else Refusal.UNWANTED
