"""What the robot's files need of the node's mail. A manifest keeps to the same rules as any other message."""

from collections.abc import Callable

from ..admission import Admission, Verdict
from ..contact.state import ContactState
from ..events import Distrusted, Stored
from ..guard import Source, Standing
from ..observation import Observation, ObservationId
from ..scribe import Cause
from ..store import MailState
from .dealings import ContactDealings
from .flow import Role
from .shared import Shared
from .taking import Taking


class Manifests:
    """`read` comes before any use of the stock or the slips."""

    def __init__(
        self,
        shared: Shared,
        admission: Admission,
        taking: Taking,
        read: Callable[[], None],
        dealings_with: Callable[[ContactState], ContactDealings],
    ) -> None:
        self._shared, self._context, self._stock = shared, shared.context, shared.stock
        self._admission, self._taking, self._read, self._dealings_with = (
            admission,
            taking,
            read,
            dealings_with,
        )

    @property
    def is_flushed(self) -> bool:
        """Whether what the store says of mail would outlast a power cut."""
        return not self._shared.writer.dirty

    def role(self, id: ObservationId) -> Role | None:
        """As what it is stored as mail, if it is."""
        self._read()
        return item.role if (item := self._stock.items.get(id)) else None

    def is_over(self, id: ObservationId) -> bool:
        """Whether it has been closed here for any reason but room."""
        state = self._context.store.mail_state(id)
        return state is MailState.CLOSED and not self._shared.placing.is_lacking(id, state)

    def objection(self, mail: Observation) -> str | None:
        """The cause for which the guard would refuse it."""
        assert self._context.guard is not None
        checked = self._context.guard.check(mail, None, Source(mail.observer, Standing.CARRIER))
        return checked if isinstance(checked, str) else None

    def distrust(self, contact: ContactState, cause: str) -> None:
        self._context.emit(Distrusted(cause, contact.addr))

    def is_covered(self, mail: Observation, named_by: ContactState | None = None) -> bool:
        """By a trusted slip, which is then sent to whoever named it."""
        self._read()
        item = self._stock.item_of(mail)
        cover = self._shared.slips.covering(item.flow, item.stream, item.number)
        if cover and named_by:
            self._dealings_with(named_by).namer.give_slip(cover.slip.mail.id)
            self._shared.contacts.sleepers.wake(named_by.addr)
        return cover is not None

    def note_sent(self, id: ObservationId) -> None:
        """It has left beside its blocks."""
        self._read()
        if record := self._context.store.mail_record(id, self._context.now):
            self._stock.note_sent(id, record.serial)

    def offer(self, contact: ContactState, id: ObservationId) -> None:
        """The router now lets it go to this peer."""
        self._read()
        if (item := self._stock.items.get(id)) is None:
            return
        self._shared.contacts.sleepers.wake(contact.addr)
        if item.to == contact.peer:
            self._shared.custody.give_to_recipient(id)
        elif item.role is not Role.SPARE:
            self._dealings_with(contact).namer.name(item)

    def take(self, mail: Observation, now: int) -> bool:
        """Into the inbox, with the next flush. False if it has no room. Raises `StoreError`, `Unreadable`."""
        self._context.advance(now)
        self._read()
        if scribe := self._shared.clerk.scribe:
            scribe.explain(mail.id, Cause.FILE)
        verdict, _ = self._taking.take(Source(mail.observer, Standing.CARRIER), mail, as_spare=True)
        return verdict is not Verdict.NO_ROOM

    def announce(self, mail: Observation) -> None:
        """What `take` took is flushed."""
        self._context.emit(Stored(mail.id, mail.observer, True))

    def shed(self, id: ObservationId) -> None:
        """Let it go as mail, with the next flush, if it is a spare."""
        self._read()
        if scribe := self._shared.clerk.scribe:
            scribe.explain(id, Cause.SHED)
        self._shared.custody.shed(id)
