"""Carrying out what `fates` decides, a few facts or messages at a time. The caller flushes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from tines.core.observation import Observation
from tines.core.scribe import Cause
from tines.core.store import MailRecord, MailState
from tines.robot.handovers import Handovers
from tines.robot.host import NodeHost
from tines.robot.identity import fates
from tines.robot.identity.fates import Fate
from tines.robot.identity.guard import is_for_the_removed
from tines.robot.identity.plan import Plan
from tines.robot.identity.set_aside import SetAside
from tines.robot.identity.signatures import BY_OBSERVER, VOUCHED, signed
from tines.robot.members import Members
from tines.robot.post.halves import Halves
from tines.robot.protocol import RESERVED
from tines.robot.quotas import Quotas
from tines.robot.retention.keeper import Keeper
from tines.robot.store import RobotStore

Tally = Counter[str]
"""How many of each of `OUTCOMES` there have been."""
OUTCOMES = {
    "signed": "signed %d fact(s)",
    "inherited": "vouched for %d fact(s) of removed members",
    "set_aside": "set aside %d fact(s) whose signer is no longer trusted",
    "lost": "dropped %d fact(s) that had been set aside, to keep to max_facts",
    "closed": "closed %d message(s) from or for removed members",
    "dropped": "dropped %d unsigned message(s) that it carried",
    "taken_back": "took custody of %d message(s) again",
}


class Revisions:
    """`keeper` is asked for only when it is needed, as retention in turn depends on the review."""

    def __init__(
        self,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        handovers: Handovers,
        quotas: Quotas,
        set_aside: SetAside,
        keeper: Callable[[], Keeper],
    ) -> None:
        self._store = store
        self._host = host
        self._members = members
        self._handovers = handovers
        self._quotas = quotas
        self._set_aside = set_aside
        self._keeper = keeper

    def facts(self, rows: Sequence[tuple[int, Observation]], plan: Plan, tally: Tally, now: int) -> None:
        """Each comes with its serial."""
        members, leaving, revised = self._members, [], []
        for serial, fact in rows:
            fate = fates.of_fact(serial, fact, plan, members)
            if fate is Fate.PUT_OUT:
                leaving.append((serial, fact))
            elif fate is not Fate.STAYS:
                self._store.restamp(serial, self._resigned(fact, fate))
                revised.append(serial)
                tally["inherited" if fate is Fate.INHERITED else "signed"] += fate is not Fate.STRIPPED
            elif fact.sig and plan.checked < serial <= plan.old_facts and fact.topic.startswith(RESERVED):
                members.hear(fact)
        if revised:
            self._host.bookmarks.note_revised(revised[0])
        if leaving:
            worth_keeping = [fact for _, fact in leaving if self._is_worth_keeping(fact)]
            tally["set_aside"] += len(worth_keeping)
            tally["lost"] += self._set_aside.add(worth_keeping, now)
            self._host.node._remove_facts([fact.id for _, fact in leaving], now)
            self._store.note_reserved_change()
            self._keeper().note_set_aside(leaving)

    def finish(self, plan: Plan) -> None:
        """The pass is over. Peers must offer again what it has turned down, or said that it has."""
        if disowned := plan.suspects - {
            who for who in plan.inherited if fates.may_inherit(who, self._members)
        }:
            self._keeper().pardon({who for who in disowned if self._members.roster.removal(who)})
        self._host.bookmarks.forget()

    def restore(self, fact: Observation, tally: Tally, now: int) -> None:
        """Bring back one that was set aside, if it may be signed. Retention then makes room for it."""
        store, members = self._store, self._members
        fate = Fate.INHERITED if fates.may_inherit(fact.observer, members) else Fate.VOUCHED
        if fates.is_inheritable(fact) and (fate is Fate.INHERITED or members.keeps(fact.observer)):
            with store._widened_quota(replace(store.quota, facts=None)):
                self._host.node._introduce(self._resigned(fact, fate), now)
            tally["inherited" if fate is Fate.INHERITED else "signed"] += 1

    def mail(self, record: MailRecord, plan: Plan, tally: Tally, now: int) -> None:
        """It may have been closed since `record` was read, as the other part of a long message."""
        store, members = self._store, self._members
        if (mail := store.stored_mail(record.id, now)) is None:
            return
        if (fate := fates.of_mail(record, mail, plan, members)) is Fate.PUT_OUT:
            self._quotas.close_mail(record.id, Cause.REMOVAL)
            for part in Halves(store).parts_of(record.id):
                self._handovers.note_given_up(part, self.why_closed(mail))
            tally["closed"] += 1
            return
        if fate is not Fate.STAYS:
            mail = self._resigned(mail, fate)
        has_arrived = record.state is MailState.INBOX or members.keeps(record.to)
        if mail.sig is None and members.upgrade.has_ended and not has_arrived:
            if store.scribe:
                store.scribe.explain(record.id, Cause.UNSIGNED)
            self._host.node._remove_facts([record.id], now)  # A stub would keep out the signed copy.
            self._host.node._note_rewritten(record.id)
            tally["dropped"] += record.state is MailState.CARRIED
            return
        is_taken_back = record.state is MailState.RELEASED and (
            fate in (Fate.SIGNED, Fate.VOUCHED) or self._has_lost_its_carrier(record, plan)
        )
        if is_taken_back or fate is not Fate.STAYS:
            if store.scribe:
                store.scribe.explain(record.id, Cause.TAKEN_BACK)
            store.rewrite_mail(mail, MailState.CARRIED if is_taken_back else record.state)
            self._host.node._note_rewritten(record.id)
            tally["taken_back"] += is_taken_back

    def why_closed(self, mail: Observation) -> str:
        """For a status."""
        members = self._members
        who = mail.dest.to if mail.dest and is_for_the_removed(mail, members.roster) else mail.observer
        is_out = members.roster.is_removed(who)
        return (
            f"{members.name_of(who)} {'was removed from the fleet' if is_out else 'now goes by other keys'}"
        )

    def _is_worth_keeping(self, fact: Observation) -> bool:
        return fact.observer != self._members.roster.authority and fates.is_of_lasting_use(fact)

    def _has_lost_its_carrier(self, record: MailRecord, plan: Plan) -> bool:
        """A power cut can lose the note of who took it. A second custodian does no harm."""
        carrier = self._handovers.taker(record)
        is_unknown = carrier is None or carrier not in self._members.roster.entries()
        return carrier in plan.suspects or (is_unknown and bool(plan.suspects))

    def _resigned(self, obs: Observation, fate: Fate) -> Observation:
        members = self._members
        if fate is Fate.STRIPPED:
            return replace(obs, sig=None)
        if fate is Fate.INHERITED and members.invite.heir:
            members.add(members.invite.heir)
        assert members.keys is not None
        return signed(obs, members.keys, BY_OBSERVER if fate is Fate.SIGNED else VOUCHED)
