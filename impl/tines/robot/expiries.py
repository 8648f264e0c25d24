"""Telling people of the mail that expired unread, in the log and in a status. The store keeps the count."""

from logging import Logger

from tines.common.text import printable
from tines.core.envelope import TOPIC
from tines.core.store import MailRecord
from tines.robot.activity import QUIET_MS
from tines.robot.members import Members
from tines.robot.protocol import Message, bytes_field
from tines.robot.store import RobotStore
from tines.robot.unread import UnreadMail


class Expiries:
    """It logs one line a minute at most, and each says how many there have been since the last."""

    def __init__(self, store: RobotStore, members: Members, log: Logger, now: int) -> None:
        self._store = store
        self._members = members
        self._log = log
        self._unread = UnreadMail(store)
        self._logged = self._unread.count
        self._quiet_until = now
        # Release 1.0 did not mark what expired unread.
        since = store.note("unread_since")
        self._marked_since: int = store.time_at(now) if since is None else since
        self.log_at: int | None = None
        """When a line is due, if one is."""

    def notice(self) -> None:
        """The node has reported `Expired`."""
        self.log_at = self._quiet_until

    def log(self, now: int) -> None:
        """Log those that have not been. The store's count decides, since a node may report one twice."""
        self.log_at = None
        if (new := self._unread.count - self._logged) > 0:
            last = self._unread.latest()[-1]
            self._log.warning(
                "%d %s expired unread in the inbox%s %s from %s, %s",
                new,
                *(("message", ":") if new == 1 else ("messages", ", the last")),
                last.id.hex(),
                self._members.name_of(last.sender),
                "of which only half had come" if last.topic == TOPIC else f"on {printable(last.topic)}",
            )
            self._logged, self._quiet_until = self._logged + new, now + QUIET_MS

    def save(self) -> None:
        """Note from when a stub with no mark is one of mail that was done, for the next flush."""
        self._store.set_note("unread_since", self._marked_since)

    def was_unread(self, record: MailRecord) -> bool | None:
        """Whether this robot's own mail, now expired, was never done. None if that was not recorded."""
        if self._unread.includes(record.id):
            return True
        return False if self._store.time_at(record.born + record.lifetime_ms) >= self._marked_since else None

    def summary(self, now: int) -> Message:
        """The `expired_unread` of a status."""
        latest = [
            {"id": mail.id.hex(), "sender": self._members.name_of(mail.sender)}
            | ({"topic": None} if mail.topic == TOPIC else bytes_field("topic", mail.topic))
            | {"ago_ms": max(0, self._store.time_at(now) - mail.expired_at)}
            for mail in self._unread.latest()
        ]
        return {"count": self._unread.count, "latest": latest}
