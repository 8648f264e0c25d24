"""What the rest of the robot calls, and what the talks share."""

from collections.abc import Callable

from tines.core.codec import WireError
from tines.core.observation import NodeId
from tines.core.transport import MeasuredPath
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.reports.account import BATCH, Account
from tines.robot.reports.latest import STICK, Latest
from tines.robot.reports.moments import Moments
from tines.robot.reports.own import MINUTE_MS, OwnReport
from tines.robot.reports.talk import Talk
from tines.robot.reports.wire import Age, Report, Word, tag_of
from tines.robot.reports.writers import Writers
from tines.robot.store import RobotStore
from tines.robot.time.timeline import Timeline

_SAVE_MS = 10 * MINUTE_MS
_APART_MS = 5 * MINUTE_MS


class Reports:
    """It is the node's `Reporter`. `troubles` gives what `warnings.troubles` does."""

    def __init__(
        self,
        store: RobotStore,
        members: Members,
        timeline: Timeline,
        machine: Machine,
        troubles: Callable[[], tuple[list[int], list[bytes]]],
    ) -> None:
        self._members, self._troubles = members, troubles
        self.me, self.now = members.me, machine.now
        self.moments = Moments(store, timeline, machine)
        self.latest = Latest(store, members, machine)
        self.own = OwnReport(self.latest, self.moments, members, timeline, machine)
        self.writers = Writers(store, members, self.latest, self.moments)
        self.talks: dict[bytes, list[Talk]] = {}
        self._accounts: dict[NodeId, Account] = {}
        self._save_at = 0

    def look(self) -> bool:
        """See to this robot's own report. Returns whether the node has to be polled."""
        has_changed = self.heed_members()
        if is_news := self.own.note_troubles(*self._troubles()):
            self._spread_news()
        return has_changed or is_news

    def heed_members(self) -> bool:
        """Peers may hold reports that were refused before, and would not send them again unasked."""
        if has_changed := self.latest.heed_members():
            self._accounts = {p: one for p, one in self._accounts.items() if self.latest.member(tag_of(p))}
            for account in self._accounts.values():
                account.has_list &= not account.was_refused
                account.was_refused = False
            self._spread_news()
        return has_changed

    def save(self) -> None:
        """For a checkpoint. Routine reports in a lasting contact are not worth a write each."""
        if (now := self.now()) >= self._save_at:
            self.writers.catch_up()
            self.latest.save()
            self.writers.save()
            self._save_at = now + _SAVE_MS

    def hasten_save(self) -> None:
        """Have the next checkpoint save all that is held."""
        self._save_at = 0

    def pack(self) -> bytes:
        """All that is held, with a fresh report of this robot's, for a stick."""
        self.look()
        self.own.renew(0)
        self.hasten_save()
        held = self.latest.by_tag.values()
        return Word(0, [], [(one.report, self.moments.age_of(one.made)) for one in held]).to_bytes()

    def unpack(self, data: bytes, sure_ms: int, likely_ms: int, is_timed: bool) -> None:
        """Take what `pack` gave so long ago. Anything else is ignored."""
        try:
            word = Word.from_bytes(data)
        except WireError:
            return
        self.look()
        in_drawer = Age(sure_ms, None if is_timed else max(0, likely_ms - sure_ms))
        for report, age in word.reports:
            self._take(report, age.plus(in_drawer), STICK)
        self.writers.catch_up(through=STICK)
        self.hasten_save()

    def begin(self, peer: NodeId, path: MeasuredPath | None, wake: Callable[[], None]) -> Talk:
        self.heed_members()
        now = self.now()
        account = self._accounts.get(peer) or Account(now)
        if self.latest.member(tag_of(peer)) == peer:  # Without keys, a peer can make up any number of names.
            self._accounts[peer] = account
        if account.met_at is None or now - account.met_at >= _APART_MS:
            # It may be a mule, which will not be back for long. A crowd that gathers shares one report.
            self.own.renew(MINUTE_MS if self.talks else 1000)
            self.hasten_save()
        self.own.renew_in_turn()
        account.met_at = now
        talk = Talk(self, peer, account, path, wake)
        self.talks.setdefault(tag_of(peer), []).append(talk)
        return talk

    def end(self, talk: Talk) -> None:
        talks = self.talks[tag := tag_of(talk.peer)]
        talks.remove(talk)
        if not talks:
            del self.talks[tag]
        talk.account.met_at = self.now()
        self.hasten_save()

    def end_all(self) -> None:
        for talk in self._all_talks():
            talk.end()

    def take(self, report: Report, age: Age, peer: NodeId) -> bool:
        """Returns False if it is not believed."""
        return self._take(report, age, self._members.name_of(peer))

    def _take(self, report: Report, age: Age, through: str) -> bool:
        latest = self.latest
        if report.serial <= latest.serial(report.tag):
            return True
        if (key_serial := latest.check(report)) is None:
            return False
        if report.tag == self.own.tag:
            is_news = self.own.outbid(report.serial)
        else:
            is_one_of_many = report.tag not in latest.by_tag and len(latest.by_tag) >= BATCH
            is_news = latest.keep(report, self.moments.ago(age), through, key_serial) and not is_one_of_many
        if is_news:
            self._spread_news()
        return True

    def _spread_news(self) -> None:
        self.hasten_save()
        for talk in self._all_talks():
            talk.stir()

    def _all_talks(self) -> list[Talk]:
        return [talk for talks in self.talks.values() for talk in talks]
