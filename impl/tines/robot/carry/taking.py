"""Taking in what lay in a folder, and saying which of it need stay there."""

from collections.abc import Sequence

from tines.core.admission import Verdict
from tines.core.envelope import is_manifest
from tines.core.files.wire import Standing
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.slip import Slip, slip_of
from tines.core.store import MailRecord, MailState, StoreDamaged, StoreError
from tines.robot.carry.drawer import SLACK_MS
from tines.robot.carry.records import ARRIVED, RESTS, UNTIMED, Fate, Record, Result
from tines.robot.carry.repeats import Repeats
from tines.robot.identity.signatures import BY_OBSERVER
from tines.robot.parts import Parts
from tines.robot.protocol import RESERVED
from tines.robot.time.downtime import Missed
from tines.robot.time.drawers import Drawer

Judgement = tuple[Result, Fate]
# Another robot may know better, or be of a later release.
_DOUBTFUL_CAUSES = "unknown", "unreadable"


class Taking:
    """One batch, all of which `writer` left at one time."""

    def __init__(self, robot: Parts, writer: NodeId, counted_ms: int, drawer: Drawer) -> None:
        self._robot, self._store, self._me = robot, robot.store, robot.members.me
        self._writer, self._counted_ms, self._drawer = writer, counted_ms, drawer
        self._withholding = robot.timeline.withholding
        self._now = robot.machine.now()
        self._porter = robot.node._porter(self._now)
        self._repeats = Repeats(robot)
        self.covers: dict[ObservationId, None] = {}
        """The slips that cover mail which was brought. Whoever gave that has yet to hear of them."""

    def take(self, records: Sequence[Record]) -> list[Judgement]:
        """Nothing counts as taken, or leaves the folder, until it is flushed."""
        try:
            try:
                judgements = list(map(self._take, records))
                self._repeats.save()
            finally:
                self._porter.commit()
        except StoreDamaged:
            raise
        except StoreError as error:
            self._robot.activity.note_storage(error)
            return [(Result.NO_ROOM, Fate.STAYS)] * len(records)
        return judgements

    def _take(self, record: Record) -> Judgement:
        obs = record.obs.older_by(self._counted_ms)
        if obs.dest is None:
            return self._take_fact(obs)
        if obs.expired:
            return Result.PASSED, Fate.GOES
        if slip := slip_of(obs):
            return self._take_slip(slip, record.flags)
        if not self._store.knows(obs.id) and self._repeats.is_over(obs):
            return Result.PASSED, Fate.GOES
        take = self._take_manifest if is_manifest(obs) else self._take_mail
        return take(obs, self._drawer_of(record))

    def _drawer_of(self, record: Record) -> Drawer:
        """With what its writer knew of earlier ones."""
        sure_ms, likely_ms = self._drawer.missed
        is_untimed = self._drawer.is_untimed or bool(record.flags & UNTIMED)
        return Drawer(Missed(sure_ms, likely_ms + record.doubt_ms), is_untimed)

    def _take_fact(self, fact: Observation) -> Judgement:
        robot, oldest_ms = self._robot, self._robot.settings.max_fact_age
        rule = robot.keep_rules.rule_for(fact.topic)
        if oldest_ms is None and not (rule and rule.duration_ms):  # A wrong clock must remove nothing.
            fact = fact.older_by(self._drawer.missed.sure_ms)
        if oldest_ms is not None and fact.age_ms > oldest_ms and not fact.topic.startswith(RESERVED):
            return Result.PASSED, Fate.DROPPED
        verdict = self._porter.take(fact, self._writer)
        if verdict is not Verdict.KNOWN:
            return _judge(verdict)
        if not self._store._holds_fact(fact):
            return Result.PASSED, Fate.DROPPED
        is_outdated = fact.id in self._store.kept_back or self._has_better_signature(fact)
        return Result.PASSED, Fate.GOES if is_outdated else Fate.STAYS

    def _take_slip(self, slip: Slip, flags: int) -> Judgement:
        slips, id = self._porter.slips, slip.mail.id
        if slips.is_replaced(slip):
            return Result.PASSED, Fate.GOES
        is_new = slips.held(id) is None
        if is_new and (verdict := self._porter.take(slip.mail, self._writer)) is not Verdict.SLIP:
            return _judge(verdict)
        if (held := slips.held(id)) is None:
            return Result.PASSED, Fate.STAYS
        result = Result.NEW if is_new else Result.PASSED
        if slip.to == self._me:
            return result, Fate.STAYS if flags & ARRIVED else Fate.ARRIVED
        if flags & (RESTS | ARRIVED):  # It stays, or whoever has not heard that would give it again.
            slips.rest(id, slip.to if flags & ARRIVED else None)
            return result, Fate.STAYS
        return result, Fate.RESTS if held.rests else Fate.STAYS

    def _take_mail(self, mail: Observation, drawer: Drawer) -> Judgement:
        store, result = self._store, Result.PASSED
        is_lacking = store.mail_state(mail.id) is None or self._robot.clerk.was_shed(mail.id)
        if is_lacking and mail.older_by(drawer.missed.likely_ms).expired:
            return (result, Fate.GOES) if self._is_covered(mail) else (Result.WITHHELD, Fate.STAYS)
        with self._withholding.arriving(mail, drawer, self._now):
            verdict = self._porter.take(mail, self._writer)
        if isinstance(verdict, str) or verdict is Verdict.NO_ROOM:
            return _judge(verdict)
        record = store.mail_record(mail.id, self._now)
        if record and record.to == self._me:
            self._repeats.note(mail)
        if verdict is Verdict.NEW and record:
            result = Result.UNTIMED if drawer.is_untimed and record.to == self._me else Result.NEW
            if mail.observer == self._me:
                self._porter.note_given(mail.id)
        is_spent = self._is_covered(mail) or (record and self._has_ended_here(record, mail))
        is_outdated = record and not is_lacking and self._knows_better(record, mail, drawer)
        return result, Fate.GOES if is_spent or is_outdated else Fate.STAYS

    def _take_manifest(self, mail: Observation, drawer: Drawer) -> Judgement:
        """It goes beside its blocks, and becomes mail only once they are all here."""
        assert mail.dest is not None
        robot, record = self._robot, self._store.mail_record(mail.id, self._now)
        if self._is_covered(mail) or (record and self._has_ended_here(record, mail)):
            return Result.PASSED, Fate.GOES
        is_for_us = mail.dest.to == self._me
        if not (robot.members.keys and robot.files.is_announced):
            return Result.NO_ROOM if is_for_us else Result.PASSED, Fate.STAYS
        depot = robot.files.depot
        if parcel := depot.shelf.parcels.get(mail.id):
            age_ms = parcel.lifetime_ms - depot.fates.left_ms(parcel)
            is_outdated = (
                self._is_misdated(mail, drawer, age_ms) and not is_for_us and depot.fates.is_live(parcel)
            )
            return Result.PASSED, Fate.GOES if is_outdated else Fate.STAYS
        if mail.older_by(drawer.missed.likely_ms).expired:
            return Result.WITHHELD, Fate.STAYS
        standing, cause = depot.admission.admit(mail, drawer)
        if cause:
            return _judge(cause)
        if standing is Standing.TAKING:
            return Result.UNTIMED if drawer.is_untimed and is_for_us else Result.NEW, Fate.STAYS
        return Result.NO_ROOM if standing is Standing.LATER else Result.PASSED, Fate.STAYS

    def _is_covered(self, mail: Observation) -> bool:
        if cover := self._porter.cover(mail):
            self.covers[cover] = None
        return cover is not None

    def _has_ended_here(self, record: MailRecord, mail: Observation) -> bool:
        robot = self._robot
        if record.to == self._me or robot.router.stays_here(record):
            return True
        if record.state is not MailState.CLOSED or robot.clerk.was_shed(mail.id):
            return False
        return mail.observer == self._me or robot.clerk.has_arrived(record)

    def _knows_better(self, record: MailRecord, mail: Observation, drawer: Drawer) -> bool:
        """If so, its own copy takes that one's place."""
        is_wrong = self._is_misdated(
            mail, drawer, self._now - record.born + self._withholding.missed_ms(record)
        )
        return (is_wrong or self._has_better_signature(mail)) and self._porter.may_give(mail.id)

    def _is_misdated(self, mail: Observation, drawer: Drawer, age_here_ms: int) -> bool:
        """Only whoever left it there may make it younger: another may have missed a drawer."""
        older_ms = age_here_ms - mail.age_ms - drawer.missed.likely_ms
        return (abs(older_ms) if self._writer == self._me else older_ms) > SLACK_MS

    def _has_better_signature(self, obs: Observation) -> bool:
        members = self._robot.members
        is_usual = obs.sig and obs.sig.version == BY_OBSERVER and members.roster.removal(obs.observer) is None
        if is_usual or members.keys is None:
            return False
        held = self._store.get(obs.id, self._now)
        return held is not None and held.sig not in (None, obs.sig) and not members.roster.voucher(obs)


def _judge(verdict: Verdict | str) -> Judgement:
    if isinstance(verdict, str):
        return Result.REFUSED, Fate.STAYS if verdict in _DOUBTFUL_CAUSES else Fate.GOES
    return {Verdict.NEW: Result.NEW, Verdict.NO_ROOM: Result.NO_ROOM}.get(verdict, Result.PASSED), Fate.STAYS
