"""How much older mail may be than the store has counted, for having lain in a carried folder."""

from typing import NamedTuple

from tines.core.ages import U64_MAX
from tines.core.doubt import Doubt
from tines.core.observation import ObservationId
from tines.core.store import MailRecord, MailState
from tines.robot.store import RobotStore
from tines.robot.time.downtime import Missed

_NOTES = "drawer/"
_SWEPT_AT_ONCE = 512


class Drawer(NamedTuple):
    """What clocks that may be wrong say of that time."""

    missed: Missed = Missed()
    is_untimed: bool = False
    """Whether some of it was measured by nothing."""

    @classmethod
    def told(cls, doubt: Doubt | None) -> "Drawer":
        """By a peer."""
        return cls(Missed(0, doubt.ms), doubt.is_untimed) if doubt else cls()

    @property
    def doubt(self) -> Doubt | None:
        """What a peer is told beside the age, which already has the time that is sure."""
        ms = min(self.missed.likely_ms - self.missed.sure_ms, U64_MAX)
        return Doubt(self.is_untimed, ms) if ms or self.is_untimed else None


_NONE = Drawer()


class Drawers:
    """A note gives births, and not ages, so it stays true if the mail is stored afresh or comes again."""

    def __init__(self, store: RobotStore) -> None:
        self._store = store
        self.may_have_any = bool(store.note_keys_after(_NOTES, "", 1))
        self._swept_through = ""

    def of(self, record: MailRecord) -> Drawer:
        note = self._store.note(_NOTES + record.id.hex()) if self.may_have_any else None
        if note is None:
            return _NONE
        born = self._store.time_at(record.born)
        return Drawer(Missed(max(0, born - note[0]), max(0, born - note[1])), note[2])

    def note(self, id: ObservationId, born: int, drawer: Drawer) -> None:
        """For mail that is about to be stored with this birth. It goes with the same flush."""
        if drawer == _NONE:
            self.forget(id)
        else:
            born, self.may_have_any = self._store.time_at(born), True
            births = born - drawer.missed.sure_ms, born - drawer.missed.likely_ms
            self._store.set_note(_NOTES + id.hex(), (*births, drawer.is_untimed))

    def forget(self, id: ObservationId) -> None:
        if self.may_have_any:
            self._store.set_note(_NOTES + id.hex(), None)

    def ids(self) -> list[ObservationId]:
        """Some of that mail may have gone."""
        keys = self._store.note_keys(_NOTES) if self.may_have_any else ()
        return [bytes.fromhex(key.removeprefix(_NOTES)) for key in keys]

    def sweep(self) -> None:
        """Forget some of the mail that has been closed, with the next flush."""
        if self.may_have_any:
            keys = self._store.note_keys_after(_NOTES, self._swept_through, _SWEPT_AT_ONCE)
            self._swept_through = keys[-1] if len(keys) == _SWEPT_AT_ONCE else ""
            for id in (bytes.fromhex(key.removeprefix(_NOTES)) for key in keys):
                if self._store.mail_state(id) in (None, MailState.CLOSED):
                    self.forget(id)
