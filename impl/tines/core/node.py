"""The one object that an application talks to."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from .admission import Admission
from .ages import U32_MAX
from .arrivals import Arrivals
from .belief import BeliefPolicy
from .bloom import salted
from .bookmarking import Bookmarking
from .channels import Channels
from .clocks import Clocks
from .companies import Companies
from .contact.company import ContactCompany
from .contact.facts import ContactFacts
from .contact.mail import ContactMail
from .contact.negotiation import Negotiation
from .contact.state import ContactState
from .contact.sync import ContactSync
from .contact.table import ContactTable
from .contact.timing import Timing
from .context import Context
from .custody import Custody, Forwarding
from .dock import Dock
from .events import NodeEvent
from .features import Feature
from .fragments import Reassembler
from .gossip import Gossip
from .intake import Intake
from .limits import Limits
from .observation import Dest, NodeId, Observation, ObservationId, Payload, Tick, Topic, check_id, check_u64
from .scheduler import Scheduler
from .spread.clerk import Clerk
from .spread.spreader import Spreader
from .spread.waits import Waits
from .store import Store, TrimPolicy, best_effort
from .sync import Sync
from .timers import first_after
from .transport import Addr, Transport
from .views import Views
from .writer import Writer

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


@lru_cache(maxsize=256)  # The salt changes only with a Summary.
def _jitter(salt: int, me: NodeId) -> int:
    return int.from_bytes(salted(salt, me)[:4], "little")


class Node:
    """One robot's end of the protocol. It has no I/O, clock or thread: call `poll`, and pass the time.

    `first_seq` must be above every `seq` that this id has used in its epoch, or start a new epoch.
    With `sync=False` the node knows only the four basic frames. `salt_seed` makes its salts
    repeatable, and by default follows from `first_seq`. Change the store only through the node.
    """

    _FEATURES: frozenset[int] = frozenset((Feature.SYNC, Feature.COMPANY))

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
        self._context = context = Context(node_id, store, limits, self._FEATURES if sync else frozenset())
        self._writer = writer = Writer(context)
        self._admission = Admission(context, writer)
        self._views = Views(context, writer)
        self._contacts = contacts = ContactTable(context, self._make_contact, self._end_contact)
        self._custody = Custody(context, writer, contacts, Forwarding(forwarding))
        self._clocks = Clocks(context, contacts)
        self._channels = Channels(context, contacts, self._clocks, self._uncover)
        self._gossip = Gossip(context, contacts, self._channels, salt)
        self._sync = Sync(context, contacts, salt)
        self._companies = Companies(context, contacts)
        self._bookmarking = Bookmarking(context, writer, contacts, self._sync.retention)
        rules = (self._custody, self._gossip, self._sync, self._companies, self._clocks, self._bookmarking)
        self._arrivals = Arrivals(context, writer, self._admission, self._custody, self._gossip, self._sync)
        self._intake = Intake(context, self._arrivals, contacts, *rules)
        self._scheduler = Scheduler(context, contacts, transport, *rules)
        self._polled_at = -1
        # A poll that does nothing leaves only timers; after anything else the next may have work.
        self._stirred = False
        self._spreader: Spreader | None = None
        self._dock: Dock | None = None
        if self._custody.forwarding is Forwarding.SPREAD:
            self._spread_by(Clerk(), Waits(), carries=True, unsent_after=None)

    @property
    def id(self) -> NodeId:
        """This node's identity."""
        return self._context.me

    @property
    def next_seq(self) -> int:
        """The `seq` that the next observation will get."""
        return self._next_seq

    @property
    def store(self) -> Store:
        """The store, for reading."""
        return self._context.store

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
        fact = self._admit(Observation(self.id, self._next_seq, 0, observed_at, topic, payload), now)
        if self._context.log:
            self._context.log.note_written()
        self._gossip.announce(fact.id)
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
        id = self._send(to, topic, payload, lifetime_ms, now, observed_at)
        if flush:
            self._arrivals.flush()
        return id

    def poll(self, now: Tick) -> int:
        """Take in what has arrived and send at most one frame. Returns how many observations it stored.

        A measured path sets its own pace, so it is sent a batch. Nothing that a peer sends makes this raise.
        """
        self._advance(now)
        self._polled_at = self._context.now
        stored = self._intake.take_in(self._transport)
        self._contacts.take_turns()
        self._sync.refresh()
        self._companies.refresh()
        self._clocks.refresh()
        for broadcasts in self._channels.each.values():
            broadcasts.send()
        if self._spreader:
            self._spreader.refresh()
        if self._dock:
            self._dock.refresh()
        if log := self._context.log:
            if log.written_through > log.shared_through:
                self._bookmarking.refresh(log)
            if self._writer.lazy.due_at is not None and self._sync.owes_flushed_digest():
                with best_effort():
                    self._arrivals.flush()
        self._stirred = self._scheduler.send() or self._intake.backlog or self._sync.has_more_at_once()
        if self._spreader and self._spreader.has_more_at_once():
            self._stirred = True
        if self._dock:
            self._scheduler.ship(self._dock)
        return stored

    def next_poll(self, now: Tick) -> Tick | None:
        """When `poll` next has work: at once if this is `now` or earlier, never if None.

        Poll as well whenever the transport has something to report.
        """
        self._advance(now)
        context, writer = self._context, self._writer
        if self._stirred or writer.wants_flush():
            return now
        if (dock := self._dock) and (dock.wants_to_ask() or (not self._scheduler.blocked and dock.ready())):
            return now
        timers = self._contacts.timers()
        self._sync.add_timers(timers)
        for broadcasts in self._channels.each.values():
            broadcasts.add_timers(timers)
        if (log := context.log) and log.written_through > log.shared_through:
            self._bookmarking.add_timers(timers)
        if self._spreader and (adopt_at := self._spreader.adoption.due_at()) is not None:
            timers.append(max(adopt_at, self._polled_at + 1))
        if self._scheduler.blocked:
            timers.append(self._polled_at + context.limits.busy_ms)
        if writer.purge_at is not None:  # It is in the future, or `_advance` would have purged.
            timers += writer.purge_at, context.now + _LONGEST_SLEEP_MS
        return first_after(self._polled_at, timers)

    def flush(self, now: Tick) -> None:
        """Make everything so far durable, or raise `StoreError`."""
        self._advance(now)
        self._arrivals.flush()

    def inbox(self, now: Tick) -> list[Observation]:
        """The live mail for this node that is not yet `done`, in order of arrival."""
        self._advance(now)
        return self._views.inbox()

    def done(self, id: ObservationId, now: Tick, *, flush: bool = True) -> bool:
        """Close mail for good, durably: it leaves the inbox, or a carrier gives it up. No peer is told.

        Returns False if the id is not that of any mail known here. `flush` is as for `observe_to`.
        """
        self._advance(now)
        self._stirred = True
        known = self._custody.close(id)
        if known and flush:
            self._arrivals.flush()
        return known

    def belief(self, prefix: bytes, policy: BeliefPolicy, now: Tick) -> Observation | None:
        """What the policy picks from the facts and the inbox whose topics start with `prefix`."""
        self._advance(now)
        return self._views.belief(prefix, policy)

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
        self._advance(now)
        return list(islice(self._views.beliefs(prefix, policy, after), limit))

    def trim(self, policy: TrimPolicy, now: Tick) -> int:
        """Let go of what the policy does not keep, and return how many observations went.

        For `Limits.retention_ms` afterwards, peers with sync are asked not to send such facts again.
        """
        self._advance(now)
        self._stirred = True
        self._sync.retention.adopt(policy)
        try:
            return self._writer.trim(policy)
        finally:
            self._arrivals.forget_missing()

    def drain_events(self) -> list[NodeEvent]:
        """The events since the last call, oldest first; at most `Limits.events` of them."""
        return self._context.drain_events()

    def peers(self) -> list[Peer]:
        """The contacts being served."""
        return [Peer(contact.addr, contact.peer, contact.timing.heard_at) for contact in self._contacts]

    def _spread_by(self, clerk: Clerk, waits: Waits, *, carries: bool, unsent_after: int | None) -> None:
        """Name mail before sending it, and carry slips, whatever the forwarding. Call it first of all.

        This node's own mail past the serial `unsent_after` is known never to have left it.
        """
        self._context.adopt_spread(carries=carries)
        parts = self._context, self._writer, self._admission, self._contacts, self._custody
        self._spreader = Spreader(*parts, clerk, waits, unsent_after)
        self._arrivals.spread_by(self._spreader)
        self._intake.spread_by(self._spreader)
        self._scheduler.spread_by(self._spreader)

    def _send(
        self,
        to: NodeId,
        topic: Topic,
        payload: Payload,
        lifetime_ms: int,
        now: Tick,
        observed_at: int | None,
        *,
        is_urgent: bool = False,
        parts: int = 1,
        freed: int = 0,
    ) -> ObservationId:
        """`observe_to` with no flush. It is refused unless there is room for `parts`, itself included.

        They may take the room of `freed` bodies, which the caller closes before the flush.
        """
        mail = Observation(self.id, self._next_seq, 0, observed_at, topic, payload, Dest(to, lifetime_ms))
        if self._spreader:
            self._spreader.taking.write(
                self._signed(mail, now), is_urgent=is_urgent, parts=parts, freed=freed
            )
        else:
            self._admit(mail, now)
        self._custody.send()
        return mail.id

    def _advance(self, now: Tick) -> None:
        if not isinstance(now, int):
            raise TypeError(f"now must be a whole number of milliseconds, not {type(now).__name__}")
        context, purge_at = self._context, self._writer.purge_at
        if now != context.now:
            context.advance(now)
        if purge_at is not None and purge_at <= context.now:
            self._stirred |= self._custody.expire()

    def _admit(self, obs: Observation, now: Tick) -> Observation:
        self._admission.admit(self._signed(obs, now))
        return obs

    def _signed(self, obs: Observation, now: Tick) -> Observation:
        """It spends its `seq`."""
        self._advance(now)
        self._next_seq += 1
        self._stirred = True
        guard = self._context.guard
        return guard.sign(obs) if guard else obs

    def _make_contact(self, addr: Addr, silence_ms: int, has_waited: bool) -> ContactState:
        context = self._context
        self._companies.begin()
        jitter = _jitter(self._gossip.salt, context.me)
        timing = Timing(context, silence_ms, jitter, self._transport.measured_path(addr))
        facts, negotiation = ContactFacts(context, timing), Negotiation(context, timing, has_waited)
        contact = ContactState(
            addr,
            timing,
            negotiation,
            ContactMail(context, timing, negotiation.notices, self._custody.relay_from),
            facts,
            ContactSync(context, timing, facts, self._sync.fresh_number()),
            ContactCompany(context),
            Reassembler(context.limits),
        )
        self._clocks.begin(contact)
        return contact

    def _uncover(self, contact: ContactState) -> None:
        contact.mail.cursor.look_again()
        if self._spreader:
            self._spreader.name_again(contact)

    def _end_contact(self, contact: ContactState) -> None:
        if self._spreader:
            self._spreader.end(contact)
        if self._dock:
            self._dock.end(contact)
        self._custody.end(contact)
        self._companies.end(contact)
        self._channels.end(contact)
        self._clocks.end(contact)
        if contact.talk:
            contact.talk.end()
        self._bookmarking.end(contact)
        contact.sync.stop()
