"""The home's store, and the service's own notes in it."""

import json
from collections.abc import Callable, Iterator
from typing import Any
from zlib import crc32

from tines.common.errors import TinesError
from tines.core.observation import NodeId, Observation
from tines.core.store import MailRecord, MailState, Quota, StoreDamaged, StoreError, StoreFull
from tines.service.home import Home
from tines.stores.rows import BODY_COLUMNS
from tines.stores.sqlite import SqliteStore, StoreFormatError

_NOTES = "service/1/"


class RobotStore(SqliteStore):
    """A store that also keeps notes: checksummed JSON values, saved in the same transaction as the rest."""

    inbox_reserve = 0
    """Room past the mail quotas that only the inbox may use, and only until it holds this many."""
    on_insert: Callable[[Observation], None] | None = None
    """Told of each observation that is about to be stored."""

    def insert(
        self, obs: Observation, now: int, state: MailState = MailState.CARRIED, grace_ms: int = 0
    ) -> bool:
        if self.on_insert:
            self.on_insert(obs)
        # Without the reserve, two robots that are full of mail for each other could deliver none of it.
        try:
            return super().insert(obs, now, state, grace_ms)
        except StoreFull:
            reserve = self.inbox_reserve
            if state is not MailState.INBOX or self._inbox_size(now, reserve) >= reserve:
                raise
        quota = self.quota
        self.quota = Quota(quota.facts, None, (quota.mail_records or 0) + self.inbox_reserve)
        try:
            return super().insert(obs, now, state, grace_ms)
        finally:
            self.quota = quota

    def note(self, key: str) -> Any:
        """The value of a note, or None."""
        stored = self.get_meta(_NOTES + key)
        if stored is None:
            return None
        if stored[:4] != crc32(stored[4:]).to_bytes(4, "big"):
            raise self._db.damaged(f"the note {key} fails its checksum")
        return json.loads(stored[4:])

    def set_note(self, key: str, value: object) -> None:
        """Set a note, or delete it with None."""
        data = json.dumps(value).encode()
        self.set_meta(_NOTES + key, None if value is None else crc32(data).to_bytes(4, "big") + data)

    def note_keys(self, prefix: str) -> list[str]:
        """The notes whose keys start with `prefix`."""
        return [key.removeprefix(_NOTES) for key in self.meta_keys(_NOTES + prefix)]

    def claim(self, owner: NodeId) -> None:
        """Make it this robot's, and forget its sequence numbers, which may be stale. A new epoch follows."""
        self.set_note("owner", owner.hex())
        self.set_note("seq", None)

    @property
    def last_serial(self) -> int:
        """The serial of the mail that came last."""
        return self._serial

    def mail_starting(self, digits: str, now: int) -> list[MailRecord]:
        """The records whose ids start with these hex digits."""
        low, high = (bytes.fromhex(digits.ljust(32, filler)) for filler in "0f")
        return list(self._records(now, "id BETWEEN ? AND ?", low, high))

    def contenders(self, topic: bytes, now: int) -> Iterator[Observation]:
        """The facts of a topic that could be its newest: the last of each observer and epoch."""
        now = self._tick(now)
        sql = (
            f"SELECT {BODY_COLUMNS} FROM facts WHERE topic = ? AND (observer, seq) < (?, ?) "
            "ORDER BY observer DESC, seq DESC LIMIT 1"
        )
        below = (b"\xff" * 17, b"")
        while row := self._db.one(sql, topic, *below):
            yield (fact := self._observation(row, now))
            below = (fact.observer, (fact.seq >> 32 << 32).to_bytes(8, "big"))


def open_store(home: Home, *, verify: bool) -> RobotStore:
    """Open the store that `tines join` made. SQLite would take a missing or emptied file for a new one."""
    if not home.store.exists() or home.store.stat().st_size == 0:
        raise StoreDamaged(f"the store {home.store} is missing or empty")
    return RobotStore(home.store, verify=verify)


def explain(error: StoreError) -> TinesError:
    """A store's error, with what to do about it."""
    if isinstance(error, StoreDamaged):
        return TinesError("damaged", f"{error}. Run `tines salvage`")
    if isinstance(error, StoreFormatError):
        return TinesError("setup", str(error))
    if isinstance(error, StoreFull):
        return TinesError("full", f"{error}, so nothing was stored: try again when there is room")
    return TinesError("storage", f"{error}, so nothing was stored: check the disk, and try again")
