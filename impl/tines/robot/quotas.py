"""Setting a store's quotas, and closing mail by hand. `core/spread/room.py` shares the room for mail."""

from collections.abc import Callable

from tines.core.observation import ObservationId
from tines.core.scribe import Cause
from tines.core.store import MailState
from tines.robot.handovers import CANCELLED, Handovers
from tines.robot.host import NodeHost
from tines.robot.machine import Machine
from tines.robot.post.halves import Halves
from tines.robot.settings import RobotSettings
from tines.robot.store import RobotStore


class Quotas:
    """Those for facts are kept by `retention/`."""

    def __init__(
        self,
        settings: RobotSettings,
        store: RobotStore,
        host: NodeHost,
        handovers: Handovers,
        machine: Machine,
        on_close: Callable[[ObservationId], None],
    ) -> None:
        store.quota = settings.quota
        self._store = store
        self._host = host
        self._handovers = handovers
        self._now = machine.now
        self._on_close = on_close
        self.on_closing: list[Callable[[ObservationId], None]] = []
        """Each is told of a message, by its head's id, before it is closed other than by a cancel."""

    def close_mail(self, mail: ObservationId, cause: Cause = Cause.DONE) -> bool:
        """Close all of a message by the next flush, and return whether it is known here."""
        parts = Halves(self._store).parts_of(mail)
        for listener in () if cause is Cause.RECALLED else self.on_closing:
            listener(parts[0])
        known = [self._close(part, cause) for part in parts]
        return any(known)

    def _close(self, mail: ObservationId, cause: Cause) -> bool:
        if self._store.mail_state(mail) in (MailState.SPARE, MailState.CARRIED, MailState.RELEASED):
            self._handovers.note_given_up(mail, CANCELLED if cause is Cause.RECALLED else "")
        if scribe := self._store.scribe:
            scribe.explain(mail, cause)
        is_known = self._host.node.done(mail, self._now(), flush=False)
        if scribe:
            scribe.note_if_unmoved(mail)
        self._on_close(mail)
        return is_known
