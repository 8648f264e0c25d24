"""What was, or is about to be, sent to one peer and is not acked yet; and the acks that it is owed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from ..context import Context
from ..features import Feature
from ..fragments import frame_of
from ..observation import Observation, ObservationId
from ..wire import IdList, encode, ids_per_frame
from .due import DueQueue
from .timing import Timing, Window

if TYPE_CHECKING:
    from .negotiation import Notices


@dataclass(slots=True)
class Proposal:
    """A frame, and what to note once it has gone. Until then nothing changes, so `Busy` undoes nothing."""

    frame: bytes
    commit: Callable[[], object]


class Precedence(IntEnum):
    """Only a node that spreads mail sets any."""

    URGENT = 0
    DIRECT = 1
    RELAYED = 2


_GIVES_WAY = -(2**40), 0, 256  # To so many entries that are added after it.
_RANKS = 2**48
_NOTICE_POLL_MS = 100


@dataclass(slots=True)
class _Entry:
    rank: int
    stand_in: Observation | None
    precedence: Precedence
    as_spare: bool
    tries: int = 0
    index: int = 0  # The next fragment.


class Outbox:
    """The oldest due entry goes first, so one fragmented observation is finished before the next.

    An entry is tired once it has used up its quick tries.
    """

    # The first `add` makes these, since most contacts never use their outboxes. Each entry is in one queue.
    _window: Window
    _fresh: DueQueue[ObservationId]
    _tired: DueQueue[ObservationId]
    _stood_for: dict[ObservationId, ObservationId]

    _counts: list[int]  # By precedence.
    _unsent: int

    def __init__(
        self,
        context: Context,
        timing: Timing,
        read: Callable[[ObservationId], Observation | None] | None = None,
        notices: "Notices | None" = None,
    ) -> None:
        """`read` gives what is not in the store. With `notices` it holds mail, which may have a doubt."""
        self._notices = notices
        self._context = context
        self._timing = timing
        self._read = read
        self._entries: dict[ObservationId, _Entry] = {}
        self._added = self._replying_until = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, id: ObservationId) -> bool:
        return id in self._entries

    def __iter__(self) -> Iterator[ObservationId]:
        return iter(self._entries)

    def is_empty(self) -> bool:
        return not self._entries

    def is_full(self) -> bool:
        return bool(self._entries) and len(self._entries) >= self._window.size

    def is_spare(self, id: ObservationId) -> bool:
        return (entry := self._entries.get(id)) is not None and entry.as_spare

    def count(self, precedence: Precedence) -> int:
        return self._counts[precedence] if self._entries else 0

    def unsent(self) -> int:
        """How many have yet to go whole for the first time."""
        return self._unsent if self._entries else 0

    def is_unsent(self, id: ObservationId) -> bool:
        return (entry := self._entries.get(id)) is not None and entry.tries == 0

    def is_next(self, precedence: Precedence) -> bool:
        id = self.first_due() if self.count(precedence) else None
        return id is not None and self._entries[id].precedence is precedence

    def add(
        self,
        id: ObservationId,
        due: int,
        stand_in: Observation | None = None,
        precedence: Precedence = Precedence.DIRECT,
        as_spare: bool = False,
    ) -> None:
        """A `stand_in` is sent in its place, at its age."""
        if not self._added:
            context, timing = self._context, self._timing
            self._window = Window(timing, context.limits.outbox)
            self._fresh, self._tired = DueQueue(context, timing), DueQueue(context, timing)
            self._stood_for, self._counts, self._unsent = {}, [0, 0, 0], 0
        self._added += 1
        rank = (self._added + _GIVES_WAY[precedence]) * _RANKS + self._added
        self._entries[id] = _Entry(rank, stand_in, precedence, as_spare)
        self._counts[precedence] += 1
        self._unsent += 1
        if stand_in:
            self._stood_for[stand_in.id] = id
        self._fresh.plan(id, rank, due)

    def remove(self, id: ObservationId) -> None:
        if entry := self._entries.pop(id, None):
            self._fresh.remove(id)
            self._tired.remove(id)
            self._counts[entry.precedence] -= 1
            self._unsent -= entry.tries == 0
            if entry.stand_in:
                self._stood_for.pop(entry.stand_in.id, None)

    def meant_by(self, id: ObservationId) -> ObservationId:
        """The entry that a reply to `id` is about."""
        return self._stood_for.get(id, id) if self._entries else id

    def settle(self, id: ObservationId) -> bool:
        """The peer has replied to `id`. That counts, and ends the entry, only if some of it was sent."""
        entry = self._entries.get(id)
        was_sent = entry is not None and (entry.tries > 0 or entry.index > 0)
        if was_sent:
            self._window.note_reply(len(self._entries))
            self._replying_until = self._context.now + self._timing.patience_ms
            self.remove(id)
        return was_sent

    def is_tired(self, id: ObservationId) -> bool:
        entry = self._entries.get(id)
        return entry is not None and entry.tries > self._timing.quick_tries

    def first_to_give_way(self) -> ObservationId | None:
        """The oldest tired entry. On a measured path it is first given time for its reply."""
        return self.first_due(tired=True) if self._timing.path else next(self._tired_ids(), None)

    def first_to_give_up(self) -> ObservationId | None:
        """One that has had all its tries, and the time for a reply. The window closes, as for a resend."""
        id = self.first_due(tired=True) or self.first_due()
        # While the peer replies to others, this one's reply may only have been unlucky on a lossy path.
        is_replying = id is not None and self._context.now < self._replying_until
        if id is None or self._entries[id].tries < self._timing.most_tries + is_replying:
            return None
        self._window.note_resend()
        return id

    def revive(self) -> None:
        """Give the tired entries their quick tries again, starting now."""
        for id in list(self._tired_ids()):
            entry = self._entries[id]
            entry.tries = 1
            self._tired.remove(id)
            self._fresh.plan(id, entry.rank, self._context.now)

    def first_due(self, tired: bool = False) -> ObservationId | None:
        return (self._tired if tired else self._fresh).first() if self._entries else None

    def propose(self, mtu: int) -> Proposal | None:
        context = self._context
        while self._entries and (id := self.first_due() or self.first_due(tired=True)):
            obs = self._read(id) if self._read else context.store.get(id, context.now)
            if obs is not None and not obs.expired:
                entry, notices, doubt = self._entries[id], self._notices, None
                if entry.stand_in:
                    obs = entry.stand_in.with_age(obs.age_ms)
                elif notices and context.router and (doubt := context.router.doubt_of(id, context.now)):
                    if not entry.tries and notices.awaits(Feature.DOUBT):
                        self._fresh.plan(id, entry.rank, context.now + _NOTICE_POLL_MS)
                        continue
                    doubt = doubt if Feature.DOUBT in notices.shared else None
                frame, next_index = frame_of(context.me, obs, mtu, entry.index, entry.as_spare, doubt)
                return Proposal(frame, partial(self._sent, id, next_index))
            self.remove(id)
        return None

    def add_timers(self, timers: list[int]) -> None:
        if self._entries:
            self._fresh.add_timers(timers)
            self._tired.add_timers(timers)

    def _tired_ids(self) -> Iterator[ObservationId]:
        quick_tries = self._timing.quick_tries
        return (id for id, entry in self._entries.items() if entry.tries > quick_tries)

    def _sent(self, id: ObservationId, next_index: int) -> None:
        entry = self._entries[id]
        entry.index = next_index
        if next_index > 0:
            return
        self._unsent -= entry.tries == 0
        entry.tries += 1
        queue = self._fresh
        if entry.tries > self._timing.quick_tries:
            self._fresh.remove(id)
            self._window.note_resend()
            queue = self._tired
        queue.plan(id, entry.rank, self._timing.resend_at(entry.tries), self._context.now)


class AckQueue:
    """Ids waiting to go out in an Ack or a Holding. One that finds no room is left for the resend to earn."""

    def __init__(self, context: Context, timing: Timing, kind: type[IdList]) -> None:
        self._context = context
        self._most = timing.most_owed
        self._kind = kind
        self._ids: dict[ObservationId, None] = {}

    def is_empty(self) -> bool:
        return not self._ids

    def add(self, id: ObservationId) -> None:
        if len(self._ids) < self._most:
            self._ids[id] = None

    def propose(self, mtu: int) -> Proposal | None:
        if not self._ids:
            return None
        ids = tuple(islice(self._ids, ids_per_frame(mtu)))

        def commit() -> None:
            for id in ids:
                del self._ids[id]

        return Proposal(encode(self._kind(self._context.me, ids)), commit)
