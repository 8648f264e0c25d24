"""A home, opened: the node on its store, with the names, quotas and clock that go with it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from tines.common.quotas import released_to_close
from tines.core.consts import ACK_IDS_CAP
from tines.core.custody import Forwarding
from tines.core.limits import Limits
from tines.core.node import Node
from tines.core.observation import Observation, ObservationId
from tines.core.store import MailState, Quota, StoreDamaged, StoreError, TrimPolicy, best_effort
from tines.links import Links
from tines.service import clock, config
from tines.service.home import Home
from tines.service.members import Members
from tines.service.postbook import Postbook
from tines.service.sequence import Sequence, is_ahead
from tines.service.setup import keep_private, read_identity
from tines.service.store import RobotStore, explain, open_store
from tines.service.timeline import Timeline

_INTAKE = 64
# Events are drained after each poll, and one poll cannot raise more than this many.
_LIMITS = Limits(peers=64, window=64, intake=_INTAKE, events=2 * _INTAKE * ACK_IDS_CAP)


class Robot:
    """Whoever makes one must hold the home's store lock. It starts with no links.

    `flags` are those of `tines run`. None means those of its last run, so that a command that finds the
    service down keeps to the same quotas.
    """

    def __init__(self, home: Home, store: RobotStore, flags: Mapping[str, object] | None) -> None:
        self.home = home
        self.store = store
        self.invite = read_identity(home)
        if store.note("owner") != self.invite.node_id.hex():
            raise StoreDamaged(f"the store {home.store} is not the one that was made for {self.invite.name}")
        self._flags = (store.note("flags") or {}) if flags is None else dict(flags)
        self.config = config.load(home.config, self._flags)
        store.quota = Quota(self.config.facts_held, self.config.max_mail, self.config.max_mail_records)
        store.inbox_reserve = self.config.inbox_reserve
        self.timeline = Timeline(store)
        self.postbook = Postbook(store)
        self._members = Members(self.invite.fleet, store)
        self.facts_arrived = True
        """Whether the store may hold membership records that have not been read."""
        self.links = Links([])
        self._sequence = Sequence(home, store)
        self.node = self._make_node(self._sequence.reserved)
        self.outrun = False
        """Whether a peer has brought an observation by this robot with a `seq` that it has yet to reach."""
        store.on_insert = self._check_seq

    @property
    def members(self) -> Members:
        """Who is in the fleet, by the records that have arrived so far."""
        self._read_member_records()
        return self._members

    def attach(self, links: Links) -> None:
        """Close the present links, and go on with these."""
        self.links.close()
        self.links = links
        self.node = self._make_node(self.node.next_seq)

    def reload_identity(self) -> None:
        """Take up an invite that `tines join` has accepted meanwhile."""
        self.invite = read_identity(self.home)
        self._members = Members(self.invite.fleet, self.store)
        self.facts_arrived = True

    def reserve(self, observations: int) -> None:
        """Put on disk that this many sequence numbers may be used. It flushes, so call it between batches."""
        self._sequence.reserve(self.node.next_seq + observations, self.transaction)

    def begin_epoch(self) -> None:
        """Leave the present sequence numbers behind. The node is a new one, so attach new links."""
        self._sequence.begin_epoch()
        self.node, self.outrun = self._make_node(self._sequence.reserved), False

    def checkpoint(self) -> None:
        """Save the time, and whatever else a restart should find."""
        with self.transaction():
            self.timeline.save()
            self.members.save()
            self.store.set_note("flags", self._flags)

    def trim(self) -> None:
        """Let go of the facts that the quotas do not keep. Mail is never trimmed."""
        self._read_member_records()  # They may be among those that go.
        settings = self.config
        policy = TrimPolicy(settings.keep_per_topic, settings.max_fact_age, settings.max_facts)
        self.node.trim(policy, clock.now())

    def announce_members(self, max_age_ms: int | None = None) -> None:
        """Publish the names of later members that no record holds, or none younger than `max_age_ms`."""
        if records := self.members.unannounced(clock.now(), max_age_ms):
            self.reserve(len(records))
            with self.transaction():
                for topic, payload in records:
                    self.node.observe(topic, payload, clock.now())

    def make_room_for_mail(self) -> None:
        """At the quota, close the oldest released copies: another robot has custody of each."""
        if self.store.counts().mail >= self.config.max_mail:
            released = self.store.mail_records(clock.now(), state=MailState.RELEASED)
            for record in list(islice(released, released_to_close(self.config.max_mail))):
                self.close_mail(record.id)

    def close_mail(self, mail: ObservationId) -> bool:
        """Close mail by the next flush, and return whether it is known here."""
        if self.store.mail_state(mail) in (MailState.CARRIED, MailState.RELEASED):
            self.postbook.note_given_up(mail)
        return self.node.done(mail, clock.now(), flush=False)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Flush at the end of the block, also if it fails: only a flush clears a spoiled transaction."""
        try:
            yield
        finally:
            self.node.flush(clock.now())

    def _check_seq(self, obs: Observation) -> None:
        if obs.observer == self.node.id and is_ahead(obs.seq, self.node.next_seq):
            self.outrun = True

    def _read_member_records(self) -> None:
        if self.facts_arrived:
            self.facts_arrived = False
            with best_effort():
                self._members.learn(clock.now())

    def _make_node(self, first_seq: int) -> Node:
        forwarding = Forwarding(self.config.forwarding)
        return Node(
            self.invite.node_id, first_seq, self.store, self.links, forwarding=forwarding, limits=_LIMITS
        )


@contextmanager
def open_robot(home: Home, flags: Mapping[str, object] | None, *, verify: bool) -> Iterator[Robot]:
    """Open a home whose store lock is held. A store's errors come out as `TinesError`."""
    keep_private(home)
    try:
        with open_store(home, verify=verify) as store:
            robot = Robot(home, store, flags)
            try:
                yield robot
            finally:
                robot.links.close()
    except StoreError as error:
        raise explain(error) from error
