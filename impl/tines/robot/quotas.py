"""Keeping a store within its quotas: which facts go and when, and which mail makes way."""

from collections.abc import Callable
from itertools import islice

from tines.core.observation import ObservationId
from tines.core.store import MailState
from tines.robot.handovers import Handovers
from tines.robot.host import NodeHost
from tines.robot.machine import Machine
from tines.robot.members import Members
from tines.robot.settings import RobotSettings
from tines.robot.store import RobotStore

# A node tells its peers what it keeps for only so long after a trim.
_TRIMS_PER_RETENTION = 5


class Quotas:
    """The only code that lets go of a fact, or closes mail here that no peer has acked."""

    def __init__(
        self,
        settings: RobotSettings,
        store: RobotStore,
        host: NodeHost,
        members: Members,
        handovers: Handovers,
        machine: Machine,
    ) -> None:
        store.quota = settings.quota
        self._settings = settings
        self._policy = settings.trim_policy
        self._store = store
        self._host = host
        self._members = members
        self._handovers = handovers
        self._now = machine.now
        self._facts_after_trim = 0
        per_topic = settings.keep_per_topic
        self._always_kept = settings.max_facts if per_topic is None else min(per_topic, settings.max_facts)
        self._trim_ms = max(1, host.limits.retention_ms // _TRIMS_PER_RETENTION)
        self.trim_at = machine.now()
        """When the next regular trim is due."""

    def has_grown(self) -> bool:
        """By a tenth: trimming then keeps its cost for each fact constant, and the store in its cap."""
        return self._store.fact_count() - self._facts_after_trim > self._settings.max_facts // 10

    def trim_soon(self) -> None:
        """For a new node, which has yet to be told what it keeps."""
        self.trim_at = self._now()

    def trim(self, republish: Callable[[], None]) -> None:
        """Durably let go of the facts that are not kept. If that fails, the next try is a regular one.

        What `republish` then puts back is not growth, or a tiny quota would have the two take turns for ever.
        """
        self.trim_at = self._now() + self._trim_ms
        try:
            with self._host.transaction():
                self._trim()
            republish()
        finally:
            self._facts_after_trim = self._store.fact_count()

    def skip_trim(self, now: int) -> bool:
        """If there are too few facts for any to go, only tell the node what is kept, and return True."""
        facts = self._store.fact_count()
        if facts > self._always_kept or self._settings.max_fact_age is not None:
            return False
        self.trim_at, self._facts_after_trim = now + self._trim_ms, facts
        self._host.node._advertise(self._policy, now)
        return True

    def make_room_for_fact(self) -> None:
        """Within one run of puts, or with the service down, no regular trim comes in time."""
        if self._store.fact_count() >= self._settings.facts_held:
            self._trim()

    def make_room_for_mail(self) -> None:
        """At the quota, close the oldest released copies: another robot has custody of each."""
        most = self._settings.max_mail
        if self._store.counts().mail >= most:
            released = self._store.mail_records(self._now(), state=MailState.RELEASED)
            for record in list(islice(released, min(256, 1 + most // 20))):
                self.close_mail(record.id)

    def close_mail(self, mail: ObservationId) -> bool:
        """Close mail by the next flush, and return whether it is known here."""
        if self._store.mail_state(mail) in (MailState.CARRIED, MailState.RELEASED):
            self._handovers.note_given_up(mail)
        return self._host.node.done(mail, self._now(), flush=False)

    def _trim(self) -> None:
        self._members.learn()  # Their records may be among the facts that go.
        self._host.node.trim(self._policy, self._now())
