"""The one object that an application talks to."""

from collections import defaultdict
from dataclasses import dataclass
from heapq import merge
from itertools import chain, groupby, islice

from .ages import U32_MAX
from .belief import BeliefPolicy
from .custody import Custody, Forwarding
from .events import NodeEvent
from .gossip import Gossip
from .intake import Intake
from .ledger import Ledger
from .limits import Limits
from .observation import Dest, NodeId, Observation, ObservationId, Payload, Tick, Topic, check_id, check_u64
from .roster import Roster
from .scheduler import Scheduler
from .store import MailState, Store, TrimPolicy
from .sync import Sync
from .transport import Addr, Transport

_DEFAULT_LIMITS = Limits()
# A peer chooses its mail's lifetime, and the caller's wait may take no more than 2**31 - 1 ms.
_LONGEST_SLEEP_MS = 24 * 86_400_000


@dataclass(frozen=True, slots=True)
class Peer:
    """A contact that is being served."""

    addr: Addr
    """The transport's address for it."""
    id: NodeId | None
    """Who it is; None until its first frame."""
    heard_at: Tick
    """When its last frame came."""


class Node:
    """One robot's end of the protocol. It has no I/O, clock or thread: call `poll`, and pass the time.

    `first_seq` must be above every `seq` that this id has used in its epoch, or start a new epoch.
    With `sync=False` the node knows only the four basic frames. `salt_seed` makes its salts
    repeatable, and by default follows from `first_seq`. Change the store only through the node.
    """

    def __init__(
        self,
        node_id: NodeId,
        first_seq: int,
        store: Store,
        transport: Transport,
        *,
        forwarding: Forwarding = Forwarding.CUSTODY,
        limits: Limits = _DEFAULT_LIMITS,
        sync: bool = True,
        salt_seed: int | None = None,
    ) -> None:
        check_id("node_id", node_id)
        check_u64("first_seq", first_seq)
        salt = (first_seq ^ first_seq >> 32 if salt_seed is None else salt_seed) & U32_MAX
        self._next_seq = first_seq
        self._transport = transport
        self._ledger = ledger = Ledger(node_id, store, limits, salt)
        self._roster = roster = Roster(ledger)
        self._custody = Custody(ledger, roster, Forwarding(forwarding))
        self._sync = Sync(ledger, roster, enabled=sync)
        rules = (self._custody, Gossip(ledger), self._sync)
        self._intake = Intake(ledger, roster, *rules)
        self._scheduler = Scheduler(ledger, roster, transport, *rules)
        self._polled_at = -1
        # A poll that does nothing leaves only timers; after anything else the next may have work.
        self._stirred = False

    @property
    def id(self) -> NodeId:
        """This node's identity."""
        return self._ledger.me

    @property
    def next_seq(self) -> int:
        """The `seq` that the next observation will get."""
        return self._next_seq

    @property
    def store(self) -> Store:
        """The store, for reading."""
        return self._ledger.store

    @property
    def transport(self) -> Transport:
        """The transport."""
        return self._transport

    def observe(
        self, topic: Topic, payload: Payload, now: Tick, *, observed_at: int | None = None
    ) -> ObservationId:
        """Publish a fact. It is durable after the next `poll` or `flush`.

        Raises `ObserveError` for an oversized topic or payload, and `StoreError` if it cannot be kept.
        """
        fact = self._make(topic, payload, observed_at, None, now)
        self._ledger.insert(fact)
        self._intake.announce(fact.id)
        return fact.id

    def observe_to(
        self,
        to: NodeId,
        topic: Topic,
        payload: Payload,
        lifetime_ms: int,
        now: Tick,
        *,
        observed_at: int | None = None,
        flush: bool = True,
    ) -> ObservationId:
        """Send mail. It is durable when this returns; if this raises, as `observe` does, it was not sent.

        To send many with one write to disk, pass `flush=False` and then call `flush` before `poll`.
        If that fails, none of them was sent.
        """
        mail = self._make(topic, payload, observed_at, Dest(to, lifetime_ms), now)
        self._custody.send(mail)
        if flush:
            self._intake.flush()
        return mail.id

    def poll(self, now: Tick) -> int:
        """Take in what has arrived and send at most one frame. Returns how many observations it stored.

        Nothing that a peer sends can make this raise.
        """
        self._advance(now)
        self._polled_at = self._ledger.now
        stored = self._intake.take_in(self._transport)
        self._roster.take_turns()
        self._sync.refresh()
        self._scheduler.stage()
        self._stirred = self._scheduler.send_one() or self._intake.backlog or self._sync.is_searching()
        return stored

    def next_poll(self, now: Tick) -> Tick | None:
        """When `poll` next has work: at once if this is `now` or earlier, never if None.

        Poll as well whenever the transport has something to report.
        """
        self._advance(now)
        ledger = self._ledger
        if self._stirred or (ledger.dirty and not ledger.flush_failed):
            return now
        timers = [at for at in chain(self._roster.timers(), self._sync.timers()) if at > self._polled_at]
        if self._scheduler.blocked:
            timers.append(self._polled_at + ledger.limits.busy_ms)
        if ledger.purge_at is not None:
            timers.append(min(ledger.purge_at, ledger.now + _LONGEST_SLEEP_MS))
        return min(timers, default=None)

    def flush(self, now: Tick) -> None:
        """Make everything so far durable, or raise `StoreError`."""
        self._advance(now)
        self._intake.flush()

    def inbox(self, now: Tick) -> list[Observation]:
        """The live mail for this node that is not yet `done`, in order of arrival."""
        now = self._advance(now)
        mail = (self.store.get(record.id, now) for record in self.store.mail_in(MailState.INBOX, now))
        return [obs for obs in mail if obs is not None and self._is_visible(obs)]

    def done(self, id: ObservationId, now: Tick, *, flush: bool = True) -> bool:
        """Close mail for good, durably: it leaves the inbox, or a carrier gives it up. No peer is told.

        Returns False if the id is not that of any mail known here. `flush` is as for `observe_to`.
        """
        self._advance(now)
        self._stirred = True
        known = self._custody.close(id)
        if known and flush:
            self._intake.flush()
        return known

    def belief(self, prefix: bytes, policy: BeliefPolicy, now: Tick) -> Observation | None:
        """What the policy picks from the facts and the inbox whose topics start with `prefix`."""
        return policy.choose(filter(self._is_visible, self.store.under(prefix, self._advance(now))), self.id)

    def beliefs(
        self,
        prefix: bytes,
        policy: BeliefPolicy,
        now: Tick,
        *,
        after: Topic | None = None,
        limit: int | None = None,
    ) -> list[Observation]:
        """What the policy picks for each topic that starts with `prefix`, sorted by topic.

        To read a page at a time, give a `limit`, and the last topic of the page before as `after`.
        """
        now, mail = self._advance(now), defaultdict(list)
        for obs in self.inbox(now):
            if obs.topic.startswith(prefix) and (after is None or obs.topic > after):
                mail[obs.topic].append(obs)
        topics = (topic for topic, _ in groupby(merge(self.store.topics(prefix, now, after), sorted(mail))))
        chosen = (
            policy.choose([*self.store.facts_of(topic, now), *mail[topic]], self.id) for topic in topics
        )
        return list(islice(filter(None, chosen), limit))

    def trim(self, policy: TrimPolicy, now: Tick) -> int:
        """Let go of what the policy does not keep, and return how many observations went.

        For `Limits.retention_ms` afterwards, peers with sync are asked not to send such facts again.
        """
        self._advance(now)
        self._stirred = True
        self._sync.retention.adopt(policy)
        try:
            return self._ledger.trim(policy)
        finally:
            self._intake.forget_missing()

    def drain_events(self) -> list[NodeEvent]:
        """The events since the last call, oldest first; at most `Limits.events` of them."""
        events = list(self._ledger.events)
        self._ledger.events.clear()
        return events

    def peers(self) -> list[Peer]:
        """The contacts being served."""
        return [Peer(meeting.addr, meeting.peer, meeting.heard) for meeting in self._roster]

    def _advance(self, now: Tick) -> Tick:
        if not isinstance(now, int):
            raise TypeError(f"now must be a whole number of milliseconds, not {type(now).__name__}")
        self._ledger.now = max(self._ledger.now, now)
        self._stirred |= self._custody.expire()
        return self._ledger.now

    def _make(
        self, topic: Topic, payload: Payload, observed_at: int | None, dest: Dest | None, now: Tick
    ) -> Observation:
        self._advance(now)
        obs = Observation(self.id, self._next_seq, 0, observed_at, topic, payload, dest)
        self._next_seq += 1
        self._stirred = True
        return obs

    def _is_visible(self, obs: Observation) -> bool:
        if obs.dest is None:
            return True
        return obs.dest.to == self.id and not obs.expired and obs.id not in self._ledger.unflushed_mail
