"""Which files one peer is offered, on what terms, and what it has said of each."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from math import log2

from tines.core.dock import Line
from tines.core.files.tree import block_count, bytes_in
from tines.core.files.wire import MANIFEST_HEAD, Manifest, Progress, Standing, Waybill
from tines.core.marks import mark_of
from tines.core.observation import ObservationId
from tines.core.wire import NO_WAY, WAIT_STEPS, Frame
from tines.robot.files.parcel import Parcel
from tines.robot.files.serving import Serving
from tines.robot.files.shared import Shared

_UNANSWERED = 32
_HOPS_IN_A_LIFE, _LONGEST_HOP_MS = 8, 600_000
_AT_ONCE = 128
_NOTICE_MS = 2000  # For a recipient that is in contact to say that it takes files.
_TIMED_AFTER_MS = 10_000
_FIRST_CHANCE_MS = 300_000
_HOPELESS_MS = 3_600_000


@dataclass(slots=True)
class Offer:
    waybill: Waybill
    made_at: int
    is_open: bool = True
    """Whether its blocks may still go."""
    standing: Standing | None = None
    serial: int = -1
    first_held: int | None = None
    held: int = 0
    their_wait: int = NO_WAY

    def remaining_ms(self, now: int) -> int:
        """How long the peer will take to get the rest at the pace so far, or 0 if it is too soon to tell."""
        elapsed_ms, gained = now - self.made_at, self.held - (self.first_held or 0)
        left = block_count(self.waybill.size) - self.held
        return elapsed_ms * left // max(1, gained) if elapsed_ms >= _TIMED_AFTER_MS else 0


class Offering:
    """`everyone` gives those of all lines, this one included."""

    def __init__(
        self, shared: Shared, line: Line, serving: Serving, everyone: Callable[[], Iterable["Offering"]]
    ) -> None:
        self._shared, self._shelf, self._line = shared, shared.shelf, line
        self._serving, self._everyone, self.peer = serving, everyone, line.peer
        self._began_at = shared.now()
        self.offers: dict[ObservationId, Offer] = {}
        self._queue: list[tuple[tuple[bool, bool, bool, int], ObservationId]] = []  # A heap.
        self._queued: set[ObservationId] = set()
        self._unanswered: set[ObservationId] = set()
        self._waybills: dict[ObservationId, Waybill] = {}
        self._unconfirmed: dict[ObservationId, int] = {}  # When each one's last Waybill went.
        self._has_withdrawn = False
        self._to_show: deque[ObservationId] = deque()
        self._manifests: deque[Manifest] = deque()

    @property
    def has_work(self) -> bool:
        return bool(self._queue) and len(self._unanswered) + len(self._to_show) < _UNANSWERED

    def consider(self, parcel: Parcel) -> None:
        """It is new, or its terms may have changed, or it has gone."""
        peer = self._line.peer
        if parcel.id not in self._shelf.parcels:
            self._withdraw(parcel.id)
        elif parcel.id not in self._queued and parcel.to != self._shared.me:
            self._queued.add(parcel.id)
            # Each sender's first file comes before any sender's hundredth.
            rank = peer in parcel.settled_with, not parcel.is_urgent, parcel.to != peer, parcel.label.number
            heappush(self._queue, (rank, parcel.id))

    def suits(self, parcel: Parcel) -> bool:
        """A radio takes a file to its recipient if it can in time, and to carriers if it is small."""
        size, line = parcel.blob.size, self._line
        if parcel.to == line.peer:
            return line.is_worth(size - bytes_in(parcel.arrived, size), parcel.lifetime_ms)
        return line.is_worth(size, min(parcel.lifetime_ms // _HOPS_IN_A_LIFE, _LONGEST_HOP_MS))

    def step(self) -> None:
        self._unconfirmed = {
            id: at for id, at in self._unconfirmed.items() if not self._line.has_confirmed(at)
        }
        for _ in range(_AT_ONCE):
            if not self.has_work:
                return
            self._queued.remove(id := heappop(self._queue)[1])
            if parcel := self._shelf.parcels.get(id):
                self._offer(parcel)

    def hear(self, progress: Progress) -> bool:
        """Returns whether the peer's standing has changed, which may change the terms for others."""
        offer, parcel = self.offers.get(progress.id), self._shelf.parcels.get(progress.id)
        if offer is None or parcel is None or progress.serial <= offer.serial:
            return False
        if self._has_withdrawn:  # It may answer an earlier offer, of which the peer has forgotten all.
            if offer.standing is None and parcel.id in self._waybills:
                return False
            if (at := self._unconfirmed.get(parcel.id)) is not None and not self._line.has_confirmed(at):
                self._serving.list_after(at)
        self._unanswered.discard(parcel.id)
        has_changed = offer.standing is not progress.standing
        offer.standing, offer.serial, offer.their_wait = progress.standing, progress.serial, progress.wait
        offer.held = min(progress.held, block_count(parcel.blob.size))
        offer.first_held = offer.held if offer.first_held is None else offer.first_held
        self._learn(parcel, progress, has_gained=offer.held > offer.first_held)
        self._serve(offer)
        if offer.standing is Standing.MANIFEST:
            self._to_show.append(parcel.id)
        elif offer.standing is Standing.WHOLE:
            self._shared.fates.manifests.offer(self._line.contact, parcel.id)
            if parcel.to == self._line.peer:
                self._shared.fates.note_arrived(parcel)
        return has_changed

    def next_frame(self) -> Frame | None:
        while self._to_show and not self._manifests:
            parcel = self._shelf.parcels.get(self._to_show.popleft())
            if parcel and not self._shared.fates.is_about_to_go(parcel):
                self._show(parcel)
        if self._manifests:
            return self._manifests.popleft()
        if (id := next(iter(self._waybills), None)) is None:
            return None
        self._unconfirmed[id] = self._shared.now()
        return self._waybills.pop(id)

    def _offer(self, parcel: Parcel) -> None:
        wait, offer = self._terms(parcel), self.offers.get(parcel.id)
        if offer:
            offer.is_open = wait is not None
            self._serve(offer)
        # It could overtake the last. The next review comes back to it.
        if wait is None or parcel.id in self._waybills or parcel.id in self._unconfirmed:
            return
        if offer is None:
            blob, names = parcel.blob, (mark_of(parcel.to), mark_of(parcel.mail.observer))
            fields = parcel.id, blob.file, *names, blob.size, parcel.is_urgent, False, wait, parcel.arrived
            self.offers[parcel.id] = offer = Offer(Waybill(self._shared.me, *fields), self._shared.now())
            self._unanswered.add(parcel.id)
            self._waybills[parcel.id] = offer.waybill
        elif offer.standing is Standing.NO and _is_far_better(wait, offer.waybill.wait):
            self._waybills[parcel.id] = offer.waybill = replace(offer.waybill, wait=wait)

    def _terms(self, parcel: Parcel) -> int | None:
        """The longest wait with which the peer may take it, or None if it is not on offer."""
        shared, line = self._shared, self._line
        if not shared.fates.is_live(parcel):
            return None
        if not self.suits(parcel):
            return None
        if parcel.to == line.peer:
            return NO_WAY
        gives_spares = shared.robot.settings.forwarding != "custody"
        if not (line.peer_carries and (gives_spares or shared.fates.is_promised(parcel))):
            return None
        if self._has_a_likelier_rival(parcel):
            return None
        remaining_ms = self._remaining_ms(parcel)
        if remaining_ms is not None and remaining_ms < _HOPELESS_MS:
            return round(WAIT_STEPS * log2(remaining_ms / 1000)) if remaining_ms > _FIRST_CHANCE_MS else None
        return NO_WAY

    def _has_a_likelier_rival(self, parcel: Parcel) -> bool:
        """One that will soon have it all. Sharing the air with it would slow the better way."""
        if (offer := self.offers.get(parcel.id)) is None or offer.standing is not Standing.TAKING:
            return False
        served = (other for other in self._everyone() if other._serving.is_sending(parcel.blob.file))
        rivals = filter(None, (other.offers.get(parcel.id) for other in served if other.peer != parcel.to))
        now, likelier = self._shared.now(), offer.their_wait - WAIT_STEPS
        return any(one.their_wait <= likelier and one.remaining_ms(now) < _FIRST_CHANCE_MS for one in rivals)

    def _remaining_ms(self, parcel: Parcel) -> int | None:
        """Until its recipient has it. None unless that is in contact, and has not turned it down."""
        now = self._shared.now()
        offers = [other.offers.get(parcel.id) for other in self._everyone() if other.peer == parcel.to]
        if (
            not offers
            and now < self._began_at + _NOTICE_MS
            and self._shared.wait_for(mark_of(parcel.to)) == 0
        ):
            return 0
        open = [one for one in offers if one is None or one.standing not in (Standing.NO, Standing.LATER)]
        return min((one.remaining_ms(now) if one else 0 for one in open), default=None)

    def _serve(self, offer: Offer) -> None:
        self._serving.allow(offer.waybill, offer.is_open and offer.standing is Standing.TAKING)

    def _withdraw(self, id: ObservationId) -> None:
        if offer := self.offers.pop(id, None):
            self._has_withdrawn = True
            self._unanswered.discard(id)
            self._serving.allow(offer.waybill, False)
            self._waybills[id] = replace(offer.waybill, is_withdrawn=True)

    def _learn(self, parcel: Parcel, progress: Progress, *, has_gained: bool) -> None:
        peer, waits = self._line.peer, self._shared.robot.host.likelihood.waits
        waits.hear(mark_of(peer), mark_of(parcel.to), progress.wait, self._shared.now())
        is_carrier = peer not in (parcel.to, parcel.mail.observer)
        self._shelf.note_progress(parcel, progress.arrived, progress.held if is_carrier else 0)
        if is_carrier and has_gained and progress.standing is Standing.TAKING:
            self._shelf.note_start(parcel.blob, progress.next)
        if is_carrier and progress.standing >= Standing.KEPT:
            parcel.settled_with.add(peer)
        else:
            parcel.settled_with.discard(peer)

    def _show(self, parcel: Parcel) -> None:
        fates, room = self._shared.fates, self._line.mtu - MANIFEST_HEAD
        fates.manifests.note_sent(parcel.id)
        doubt = parcel.drawer.doubt
        data = fates.as_mail(parcel).to_bytes() + (doubt.to_bytes() if doubt else b"")
        for at in range(0, len(data), room):
            self._manifests.append(Manifest(self._shared.me, parcel.id, len(data), at, data[at : at + room]))


def _is_far_better(wait: int, before: int) -> bool:
    return wait > before and (wait == NO_WAY or wait >= before + WAIT_STEPS)
