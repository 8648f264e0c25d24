"""One contact's answers to what the peer names: Choices, replies to Lots, and word of Room."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice

from ..contact.outbox import Proposal
from ..contact.state import ContactState
from ..events import Refused
from ..marks import mark_of
from ..observation import ObservationId
from ..recent import Recent
from ..store import MailState
from ..wire import MAX_ROOM, Choice, Group, Lot, Lots, Tender, Verdict, encode
from ..wire import Room as RoomFrame
from .flow import Flow, Kind, Role
from .placing import Refusal, Terms
from .shared import Shared, print_of
from .stock import Item

_MOST_REPLIES = 256
_MOST_OWED = 1024
_SOONEST_MS = 50
_RAREST_MS = 300_000
_RESTART_MS_EACH = 200  # For each message held.


def flow_of(group: Group) -> Flow:
    return Flow(
        group.to,
        group.by,
        Kind.SLIP if group.are_slips else Kind.URGENT if group.is_urgent else Kind.ORDINARY,
    )


class Chooser:
    def __init__(self, shared: Shared, contact: ContactState) -> None:
        self._shared = shared
        self._context = shared.context
        self._contact = contact
        self._me = mark_of(shared.context.me)
        self._replies: deque[bytes] = deque()
        self._lots: list[Lot] = []
        self._expected: dict[ObservationId, int] = {}  # When each was asked for.
        self._last_body_at = 0
        self._distrusted: Recent[ObservationId, Flow] = Recent(contact.timing.most_owed)
        # The flows of which the peer is to hear when there is room: put off, and to be started again.
        self._put_off: Recent[Flow, tuple[Terms, bool]] = Recent(_MOST_OWED)
        self._dropped: Recent[Flow, None] = Recent(_MOST_OWED)
        self._look_at: int | None = None
        self._last_asked: tuple[Flow, bytes | None, int] | None = None
        self._resume_at = self._restart_at = self._dropped_at = 0
        self._resume_gap_ms, self._restart_gap_ms = _SOONEST_MS, contact.timing.patience_ms

    @property
    def owes_room(self) -> bool:
        return bool(self._put_off or self._dropped)

    def is_quiet(self) -> bool:
        return not (self._replies or self._lots or self._expected or self._look_at is not None)

    def promotable(self, tender: Tender) -> Iterator[ObservationId]:
        """The spares of which to take custody. Each is to be promoted before the next is asked for."""
        shared = self._shared
        for group in tender.groups:
            is_worth_it = self._is_likelier if group.has_spare else self._is_likely_enough
            if group.has_custody and is_worth_it(group.to, group.wait):
                for id in group.ids:
                    item = shared.stock.items.get(id)
                    if item and self._may_promote(item) and item.flow.to == group.to:
                        yield id

    def answer(self, tender: Tender) -> list[ObservationId]:
        """After the flush. Returns the slips that cover some of it."""
        shared, now, verdicts = self._shared, self._context.now, []
        covers: dict[ObservationId, None] = {}
        for group in tender.groups:
            flow = flow_of(group)
            shared.waits.hear(mark_of(tender.sender), group.to, group.wait, now)
            terms = Terms(group.has_custody and self._is_likely_enough(group.to, group.wait), group.has_spare)
            if flow.by == self._me and terms.spare:
                terms = Terms(custody=False, spare=True)
            for id, number in zip(group.ids, group.numbers, strict=True):
                if flow.kind is Kind.SLIP:
                    verdicts.append(self._on_slip(flow, group, id, number))
                    continue
                if cover := shared.slips.covering(flow, group.stream, number):
                    covers[cover.slip.mail.id] = None
                verdicts.append(self._on_mail(flow, group, terms, id, number, is_covered=cover is not None))
        waits = bytes(shared.waits.of(group.to, now) for group in tender.groups)
        if len(self._replies) < _MOST_REPLIES:
            self._replies.append(encode(Choice(self._context.me, tender.print(), waits, bytes(verdicts))))
        return list(covers)

    def hear_lots(self, lots: Lots) -> None:
        shared, now = self._shared, self._context.now
        held = shared.lots({lot.to for lot in lots.lots})
        for to, wait, _, count, _ in lots.lots:
            shared.waits.hear(mark_of(lots.sender), to, wait, now)
            # An unsigned copy is left out, so that the peer names a signed one.
            items = [item for item in held[to] if item.is_signed or not self._context.guard][:count]
            takes = self._is_likelier(to, wait) and any(map(self._may_promote, items))
            if len(self._lots) < _MOST_OWED:
                self._lots.append(Lot(to, shared.waits.of(to, now), takes, len(items), print_of(items)))

    def note_body(self, id: ObservationId) -> None:
        """It has come, whatever becomes of it."""
        if self._expected.pop(id, None) is not None:
            self._last_body_at = self._context.now

    def note_refused(self, item: Item) -> None:
        """A body for this node has found no room."""
        is_awaited = self._shared.is_awaited(item.flow, item.stream, item.number)
        self._put_off_flow(item.flow, Terms(custody=True, spare=True), is_awaited)

    def note_distrusted(self, id: ObservationId, flow: Flow) -> None:
        self._distrusted.put(id, flow)

    def trust_again(self) -> None:
        """What was turned down might now be taken."""
        for flow in self._distrusted.values():
            self._dropped.put(flow, None)
        self._distrusted.clear()
        self.look_for_room()

    def note_dropped(self, flow: Flow) -> None:
        if not (self._context.carries or self._shared.placing.is_board(flow.to)):
            return  # No peer would name it to this node again.
        if not self._dropped:
            self._dropped_at = self._context.now
        self._dropped.put(flow, None)

    def look_for_room(self) -> None:
        if self.owes_room:
            self._look_at = self._context.now

    def stage(self) -> None:
        """Give up the places that were kept for bodies which have not come."""
        while self._expected and self._context.now >= self._lapse_at():
            id = next(iter(self._expected))
            del self._expected[id]
            self._shared.room.withdraw(id)

    def end(self) -> None:
        for id in self._expected:
            self._shared.room.withdraw(id)

    def propose(self, mtu: int) -> Proposal | None:
        if self._replies:
            return Proposal(self._replies[0], self._replies.popleft)
        if self._lots:
            lots = self._lots[: Lots.most_in(mtu)]
            frame = encode(Lots(self._context.me, False, tuple(lots)))
            return Proposal(frame, partial(self._lots.__delitem__, slice(len(lots))))
        if self._look_at is not None and self._look_at <= self._context.now:
            return self._propose_room()
        return None

    def add_timers(self, timers: list[int]) -> None:
        if self._look_at is not None:
            timers.append(self._look_at)
        if self._expected:
            timers.append(self._lapse_at())

    def _lapse_at(self) -> int:
        timing, asked_at = self._contact.timing, next(iter(self._expected.values()))
        silence_at = max(asked_at, self._last_body_at) + 2 * timing.patience_ms
        return min(silence_at, asked_at + timing.patience_ms + timing.longest_wait_ms)

    def _is_likely_enough(self, to: bytes, their_wait: int) -> bool:
        shared = self._shared
        return shared.waits.of(to, self._context.now) <= their_wait or shared.placing.is_board(to)

    def _is_likelier(self, to: bytes, their_wait: int) -> bool:
        """Or custody would go all round a room of equals that have spares, and each would name it to all."""
        return self._is_likely_enough(to, their_wait - 1)

    def _may_promote(self, item: Item) -> bool:
        return (
            item.role is Role.SPARE
            and not item.was_released
            and self._shared.placing.may_promote(item.flow)
            and self._context.store.mail_state(item.id) is MailState.SPARE
        )

    def _on_slip(self, flow: Flow, group: Group, id: ObservationId, number: int) -> Verdict:
        held, is_for_us = self._shared.slips.latest(flow, group.stream or b""), flow.to == self._me
        if held and held.slip.label.number >= number:
            return Verdict.ACK if is_for_us else Verdict.RESTS if held.rests else Verdict.NO
        is_wanted = (is_for_us or self._context.carries) and id not in self._distrusted
        return Verdict.SEND if is_wanted else Verdict.NO

    def _on_mail(
        self, flow: Flow, group: Group, terms: Terms, id: ObservationId, number: int, is_covered: bool
    ) -> Verdict:
        shared, store, now = self._shared, self._context.store, self._context.now
        record, is_ours = store.mail_record(id, now), flow.to == self._me
        if id in self._distrusted:
            return Verdict.NO
        if record and not shared.placing.is_lacking(id, record.state):
            if shared.writer.is_unflushed(id):
                return Verdict.LATER
            if self._context.guard and store._awaits_signature(id, now):
                return Verdict.SPARE if group.has_spare else Verdict.SEND
            if group.stream is None and record.state is MailState.CLOSED:
                shared.custody.tell_if_arrived(self._contact, record)
            is_taken = shared.custody.earns_ack(self._contact, record, as_spare=not group.has_custody)
            return Verdict.ACK if is_taken else Verdict.NO
        if is_covered and not (is_ours or shared.placing.is_board(flow.to)):
            return Verdict.NO
        if self._expected.pop(id, None) is not None:
            shared.room.redeem(id)
        is_awaited = is_ours and shared.is_awaited(flow, group.stream, number)
        is_on_its_way = shared.room.is_promised(id)
        if is_on_its_way and flow.kind is not Kind.URGENT:
            self._put_off_flow(flow, terms, is_awaited)
            return Verdict.LATER
        place = partial(shared.placing.role, flow, terms, has_stub=record is not None, is_awaited=is_awaited)
        role = place()
        if role is Refusal.NO_ROOM and terms.spare and shared.room.make_way_for(flow, group.stream, number):
            role = place()
        if role is Refusal.UNWANTED:
            return Verdict.NO
        if role is Refusal.NO_ROOM and is_ours and self._would_complete(flow, group.stream, number):
            return Verdict.SEND
        if role is Refusal.NO_ROOM:
            if flow not in self._put_off and (is_ours or terms.custody):
                self._context.emit(Refused(id, shared.room.why_not()))
            self._put_off_flow(flow, terms, is_awaited)
            return Verdict.LATER
        shared.room.promise(id, flow, role)
        self._expected[id], self._resume_gap_ms = now, _SOONEST_MS
        self._last_asked = flow, group.stream, number
        takes_custody = role is not Role.SPARE and group.has_custody and terms.custody
        return Verdict.SEND if is_ours or takes_custody else Verdict.SPARE

    def _would_complete(self, flow: Flow, stream: bytes | None, number: int) -> bool:
        """The second half of a long message needs no room, and the first would never give its own back."""
        return stream is not None and (
            self._last_asked == (flow, stream, number) or self._shared.clerk.has_half(flow.by, stream, number)
        )

    def _put_off_flow(self, flow: Flow, terms: Terms, is_awaited: bool) -> None:
        before, was_awaited = self._put_off.get(flow, (terms, False))
        either = Terms(terms.custody or before.custody, terms.spare or before.spare)
        self._put_off.put(flow, (either, is_awaited or was_awaited))

    def _propose_room(self) -> Proposal | None:
        placing, now = self._shared.placing, self._context.now
        if now >= self._resume_at:
            fitting = (
                flow
                for flow, (terms, is_awaited) in self._put_off.items()
                if placing.role(flow, terms, is_awaited=is_awaited) is not Refusal.NO_ROOM
            )
            if marks := _marks(fitting):
                return Proposal(
                    encode(RoomFrame(self._context.me, False, marks)), partial(self._resumed, marks)
                )
        restart_at = self._restart_at
        if now >= restart_at and not any(self._shared.room.has(flow, Role.SPARE) for flow in self._dropped):
            restart_at = max(restart_at, self._dropped_at + self._contact.timing.longest_wait_ms)
        if self._dropped and now >= restart_at:
            marks = _marks(iter(self._dropped))
            return Proposal(encode(RoomFrame(self._context.me, True, marks)), partial(self._restarted, marks))
        times = (self._resume_at if self._put_off else 0, restart_at if self._dropped else 0)
        self._look_at = min((at for at in times if at > now), default=None)
        return None

    def _resumed(self, marks: tuple[bytes, ...]) -> None:
        """The wait grows while such word leads to nothing, as when another peer is slow to send a body."""
        for flow in [flow for flow in self._put_off if flow.to in marks]:
            del self._put_off[flow]
        self._resume_at = self._context.now + self._resume_gap_ms
        self._resume_gap_ms = min(2 * self._resume_gap_ms, self._contact.timing.patience_ms)

    def _restarted(self, marks: tuple[bytes, ...]) -> None:
        """The peer may name all of those lots again, so this is ever rarer, and more so in a large store."""
        for flow in [flow for flow in self._dropped if flow.to in marks]:
            del self._dropped[flow]
        if not self._dropped:
            self._restart_at = self._context.now + self._restart_gap_ms
            costly_ms = min(_RESTART_MS_EACH * len(self._shared.stock.items), _RAREST_MS)
            rarest_ms = max(costly_ms, self._contact.timing.longest_wait_ms)
            self._restart_gap_ms = min(2 * self._restart_gap_ms, rarest_ms)


def _marks(flows: Iterator[Flow]) -> tuple[bytes, ...]:
    return tuple(islice(dict.fromkeys(flow.to for flow in flows), MAX_ROOM))
