"""Going through the store when the robot gets its keys, and whenever a member loses a signer.

A pass has three parts: the records among the facts from before the keys, the mail, and the facts by serial.
Each step is flushed together with the `Plan`, which says what is left. So a power cut or a full disk costs
one step, and a further change only widens the plan. Until a pass is over, readers must ask `voucher` and
`condemns` about what the store holds.
"""

from collections import Counter
from dataclasses import replace
from itertools import islice

from tines.common.errors import TinesError
from tines.core.observation import NodeId, Observation, ObservationId
from tines.core.store import MailState, StoreError, best_effort
from tines.robot.host import NodeHost
from tines.robot.identity import fates, records, upgrade
from tines.robot.identity.plan import Plan, Signers, basis_of, signers_of
from tines.robot.identity.revisions import OUTCOMES, Revisions, Tally
from tines.robot.identity.set_aside import SetAside
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.store import RobotStore

_PLAN, _SIGNERS = "review/plan", "review/signers"
_PIECE = 32
_STEP_MS = 20
_STEP_PIECES = 64  # A simulated clock stands still within a step.
_RETRY_MS = 5000
# Mail only moves on in this order.
_MAIL_STATES = MailState.INBOX, MailState.SPARE, MailState.CARRIED, MailState.RELEASED
_WARNED_OF = "set_aside", "lost", "closed", "dropped"


class Review:
    """Without keys it does nothing. Nor does it once the robot is shut out."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        machine: Machine,
        revisions: Revisions,
        set_aside: SetAside,
    ) -> None:
        self._store = store
        self._host = host
        self._members = members
        self._now, self._log = machine.now, machine.log
        self._revisions = revisions
        self.set_aside = set_aside
        note = store.note(_PLAN)
        self._has_plan = note is not None
        plan = Plan.from_note(note) if note else Plan()
        # A restart may give the last serials of mail again.
        self._plan = replace(plan, old_mail=min(plan.old_mail, store.last_serial))
        self._signers: Signers | None = None  # Read only when the roster has changed.
        self._noticed: int | None = None
        self._saved_changes: int | None = None
        self._is_active = False
        self._retry_at = 0
        self._tally: Tally = Counter()
        self.upsets = 0
        """Goes up after each pass that may have brought older values to light."""
        # These places are in no note, since what they cover can be done twice.
        self._topic_place: bytes | None = b""
        self._mail_place = 0, 0
        self._aside_place = ""
        self.notice()

    @property
    def is_reviewing(self) -> bool:
        """Whether the store may hold what it should not."""
        self.notice()
        return self._is_active and self._plan.is_reviewing

    @property
    def due_at(self) -> int | None:
        """When `step` has work."""
        plan = self._plan
        return self._retry_at if self._is_active and (plan.is_reviewing or plan.to_restore) else None

    def holds_facts(self) -> bool:
        """It is asked within a poll, which may itself have changed the roster."""
        return self._noticed != self._members.changes or (self._is_active and self._plan.is_reviewing)

    def holds_mail(self) -> bool:
        """An ack of a copy that went unsigned would release the signed one, and the end drops the other."""
        return self._is_active and self._plan.old_mail > 0

    def notice(self) -> None:
        """Bring the plan up to date with the roster and the upgrade. It writes nothing."""
        members, store = self._members, self._store
        if self._noticed == members.changes:
            return
        self._noticed, self._is_active = members.changes, bool(members.keys) and not members.is_shut_out
        if not self._is_active:
            return
        plan = self._plan if self._has_plan else Plan.first(store.last_fact_serial, store.last_serial)
        if plan.basis != (basis := basis_of(members)):
            before, self._signers = self._signers or store.note(_SIGNERS) or {}, signers_of(members)
            if (widened := plan.widened(before, self._signers, members, store.last_fact_serial)) is not plan:
                self._mail_place, self._aside_place = (0, 0), ""
            plan = replace(widened, basis=basis)
        if members.upgrade.has_ended and plan.unsigned_through is None:
            plan = replace(plan, unsigned_through=store.last_fact_serial, has_mail=True)
            self._mail_place = 0, 0
        if plan.has_mail and not store.counts().mail:
            plan = replace(plan, has_mail=False, old_mail=0)
        if plan.unsigned_through is not None and not store.kept_back.is_in_force:
            store.kept_back.begin(plan.unsigned_through)
        self._plan, self._has_plan = plan.settled(), True

    def save(self) -> None:
        """Note the plan, for the next flush."""
        self.notice()
        if self._plan.unsigned_through and self._store.kept_back.is_spent and not self._plan.is_reviewing:
            self._plan = replace(self._plan, unsigned_through=0)  # Later openings need not look for any.
        if self._has_plan:
            self._members.save()  # A plan must not be on disk without the records that it was made for.
            self._note(self._plan)

    def step(self) -> Tally:
        """Do a bounded share, durably. Raises `StoreError`, and then tries again later."""
        self.notice()
        members, start = self._members, self._now()
        plan, tally, changes = self._plan, Tally(), members.changes
        places = self._topic_place, self._mail_place, self._aside_place
        try:
            with self._host.transaction():
                for _ in range(_STEP_PIECES):
                    plan = self._do_piece(plan, tally, self._now())
                    is_over = not (plan.is_reviewing or plan.to_restore)
                    if is_over or members.changes != changes or self._now() - start >= _STEP_MS:
                        break
                if self._plan.is_reviewing and not plan.is_reviewing:
                    self._revisions.finish(plan)
                if self._saved_changes != members.changes:
                    members.save()
                self._note(plan := plan.settled())
        except StoreError:
            self._topic_place, self._mail_place, self._aside_place = places
            self._retry_at = self._now() + _RETRY_MS
            raise
        self._plan, self._saved_changes = plan, members.changes
        self._tally += tally
        if is_over:
            self._report()
        return tally

    def check_may_vouch(self, member: NodeId) -> None:
        """Raise `TinesError` unless this robot may sign that member's facts."""
        members, name = self._members, self._members.name_of(member)
        if not members.keeps(member) and members.roster.removal(member) is None:
            keeper = members.roster.keeper(member)
            only = f", so only its keeper, {keeper.name}, can vouch for it" if keeper else ""
            raise TinesError("invalid", f"{name} has not been removed, as far as this robot has heard{only}")
        if members.keeps(member) or fates.may_inherit(member, members):
            return
        me, removal = members.invite.record, members.roster.removal(member)
        if me and removal and me.serial > removal.serial:
            raise TinesError(
                "invalid",
                f"this robot got its keys after {name} was removed, so it cannot vouch for {name}: vouch on "
                "an earlier member, or `tines put` again what you want of `tines export --set-aside`",
            )
        raise TinesError(
            "invalid",
            f"this robot's invite is from before {name} was removed, so it cannot vouch for {name}: "
            "run `tines join` with its latest invite, and try again",
        )

    def vouch(self, member: NodeId) -> int:
        """Plan to bring back what is set aside of a member's. Returns how many facts that is."""
        plan = replace(self._plan, to_restore=self._plan.to_restore | {member})
        with self._host.transaction():
            self._note(plan)
        self._plan, self._aside_place, self._retry_at = plan, "", 0
        return self.set_aside.inheritable(member)

    def voucher(self, obs: Observation) -> str | None:
        """Who signed something that is stored. It was checked as it came, unless a pass says otherwise."""
        roster, is_reviewing = self._members.roster, self.is_reviewing
        if not (signers := roster.signers(obs)) and obs.observer != roster.authority:
            return None
        plan = self._plan
        is_old = bool(plan.old_mail) if obs.dest else plan.checked < plan.old_facts
        is_in_doubt = not self._is_active or (is_reviewing and (is_old or obs.observer in plan.suspects))
        if len(signers) == 1 and not is_in_doubt:
            return signers[0].name
        travelling = self._store.stored_mail(obs.id, self._now()) if obs.dest else obs
        return roster.voucher(travelling or obs)

    def condemns(self, mail: ObservationId) -> str | None:
        """Why the pass will close this mail, if it has yet to."""
        if not (self.is_reviewing and self._plan.has_mail):
            return None
        now = self._now()
        record, stored = self._store.mail_record(mail, now), self._store.stored_mail(mail, now)
        if (
            record
            and stored
            and fates.of_mail(record, stored, self._plan, self._members) is fates.Fate.PUT_OUT
        ):
            return self._revisions.why_closed(stored)
        return None

    def kept_back(self) -> int:
        """How many facts are."""
        self.notice()
        with best_effort():
            while not self._store.kept_back.is_whole:
                self._store.kept_back.warm_up()
        return len(self._store.kept_back)

    def _do_piece(self, plan: Plan, tally: Tally, now: int) -> Plan:
        if plan.checked < plan.old_facts and self._topic_place is not None:
            self._hear_records(self._topic_place, now)
            return plan
        if plan.has_mail:
            return self._review_mail(plan, tally, now)
        if plan.is_reviewing:
            return self._review_facts(plan, tally, now)
        return self._restore(plan, tally, now) if plan.to_restore else plan

    def _hear_records(self, after: bytes, now: int) -> None:
        """They come first, since they say which of the other signatures are right."""
        store, members = self._store, self._members
        found = (store.topics(prefix, now, after) for prefix in (records.TOPICS, upgrade.TOPICS))
        topics = list(islice((topic for some in found for topic in some), _PIECE))
        for fact in [fact for topic in topics for fact in store._contenders(topic, now)]:
            if members.roster.voucher(fact):
                members.hear(fact)
        self._topic_place = topics[-1] if len(topics) == _PIECE else None

    def _review_mail(self, plan: Plan, tally: Tally, now: int) -> Plan:
        at, after = self._mail_place
        some = list(islice(self._store.mail_records(now, after, _MAIL_STATES[at]), _PIECE))
        for record in some:
            self._revisions.mail(record, plan, tally, now)
        if len(some) == _PIECE:
            self._mail_place = at, some[-1].serial
            return plan
        self._mail_place = (at + 1) % len(_MAIL_STATES), 0
        return plan if self._mail_place[0] else replace(plan, has_mail=False, old_mail=0)

    def _review_facts(self, plan: Plan, tally: Tally, now: int) -> Plan:
        rows = [row for row in self._store.facts_after(plan.after, now, _PIECE) if row[0] <= plan.through]
        self._revisions.facts(rows, plan, tally, now)
        after = rows[-1][0] if len(rows) == _PIECE else plan.through
        return replace(plan, after=after, checked=max(plan.checked, min(after, plan.old_facts)))

    def _restore(self, plan: Plan, tally: Tally, now: int) -> Plan:
        member = min(plan.to_restore)
        some = list(islice(self.set_aside.facts(self._aside_place, now, member), _PIECE))
        for _, fact in some:
            self._revisions.restore(fact, tally, now)
        self._aside_place = some[-1][0] if len(some) == _PIECE else ""
        return plan if self._aside_place else replace(plan, to_restore=plan.to_restore - {member})

    def _note(self, plan: Plan) -> None:
        store = self._store
        if self._signers is not None and (store.note(_PLAN) or {}).get("basis") != plan.basis:
            store.set_note(_SIGNERS, self._signers)
        store.set_note(_PLAN, plan.to_note())

    def _report(self) -> None:
        tally, self._tally = self._tally, Tally()
        self.upsets += bool(tally["set_aside"] or tally["closed"])
        for outcome, text in OUTCOMES.items():
            if count := tally[outcome]:
                say = self._log.warning if outcome in _WARNED_OF else self._log.info
                say("%s", (text % count).replace("(s)", "s" * (count > 1)))
