"""Files between this robot and all of its peers. It hands each frame to that line's part for it."""

from collections.abc import Iterator

from tines.core.dock import Line
from tines.core.files import wire
from tines.core.files.wire import Standing
from tines.core.observation import NodeId, ObservationId
from tines.core.wire import Frame
from tines.links.base import earliest
from tines.robot.files.answering import Answering
from tines.robot.files.blob import Blob
from tines.robot.files.fetching import Fetching
from tines.robot.files.offering import Offer, Offering
from tines.robot.files.parcel import Parcel
from tines.robot.files.serving import Serving
from tines.robot.files.shared import Shared

_TELL_MS, _TELL_MS_EACH = 100, 50  # Between words of progress; and for each line, in a crowd.
_REVIEW_MS, _SOONEST_REVIEW_MS = 5000, 200


class Dealings:
    """One line's parts."""

    def __init__(self, shared: Shared, line: Line, exchange: "Exchange") -> None:
        self.serving = Serving(shared, line)
        self.offering = Offering(shared, line, self.serving, exchange.offerings)
        self.fetching = Fetching(shared, line, exchange.fetchings)
        self.answering = Answering(shared, line, self.fetching)
        self.is_met = False
        self._is_a_pieces_turn = False

    @property
    def due_at(self) -> int | None:
        if self.offering.has_work or self.answering.has_work:
            return 0
        return earliest((self.serving.due_at, self.fetching.due_at))

    def step(self) -> None:
        self.serving.step()
        self.fetching.step()
        self.offering.step()
        self.answering.step()

    def next_frame(self) -> Frame | None:
        """Offers take turns with pieces, so that a short contact is not spent on a long list."""
        if word := self.answering.next_frame() or self.fetching.next_frame() or self.serving.next_word():
            return word
        self._is_a_pieces_turn ^= True
        if self._is_a_pieces_turn:
            return self.serving.next_piece() or self.offering.next_frame()
        return self.offering.next_frame() or self.serving.next_piece()


class Exchange:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._shelf = shared, shared.shelf
        self._dealings: dict[Line, Dealings] = {}
        self.busy: dict[Line, None] = {}
        self._changed: dict[Blob, None] = {}
        self._told_at = self._reviewed_at = 0
        self._is_review_wanted = False

    # Questions

    def offerings(self) -> Iterator[Offering]:
        return (one.offering for one in self._dealings.values() if one.is_met)

    def fetchings(self) -> Iterator[Fetching]:
        return (one.fetching for one in self._dealings.values())

    def offers_of(self, id: ObservationId) -> dict[NodeId, Offer | None]:
        """For each peer in contact that takes files."""
        return {offering.peer: offering.offers.get(id) for offering in self.offerings()}

    def is_too_large_for(self, peer: NodeId, parcel: Parcel) -> bool:
        """Whether the only ways to that peer are radios that are too slow for it."""
        return not any(offering.suits(parcel) for offering in self.offerings() if offering.peer == peer)

    def is_whole_at(self, peer: NodeId | None, id: ObservationId) -> bool:
        offers = (offering.offers.get(id) for offering in self.offerings() if offering.peer == peer)
        return any(offer and offer.standing is Standing.WHOLE for offer in offers)

    def put_off(self) -> list[wire.Waybill]:
        """The files for this robot that are on offer, and have no room."""
        offered = (offered for one in self._dealings.values() for offered in one.answering.offered.values())
        waybills = (one.waybill for one in offered if one.standing is Standing.LATER)
        return list({one.id: one for one in waybills if one.to == self._shared.room.me}.values())

    # From the node

    def meet(self, line: Line) -> None:
        dealings = self._with(line)
        dealings.is_met = self._is_review_wanted = True
        for parcel in self._shelf.parcels.values():
            dealings.offering.consider(parcel)

    def part(self, line: Line) -> None:
        if self._dealings.pop(line, None):
            self.busy.pop(line, None)
            self._shelf.save_soon()
            self._is_review_wanted = True

    def part_from_all(self) -> None:
        for line in list(self._dealings):
            self.part(line)

    def hear(self, line: Line, data: bytes, held_ms: int) -> None:
        """Raises `WireError`."""
        frame, dealings = wire.decode(data), self._with(line)
        if isinstance(frame, wire.Piece):
            dealings.fetching.hear_piece(frame)
            if not dealings.fetching.has_words:
                return
        elif isinstance(frame, wire.Want):
            dealings.serving.hear(frame)
        elif isinstance(frame, wire.Holds):
            dealings.fetching.hear_holds(frame)
        elif isinstance(frame, wire.Lacks):
            dealings.fetching.hear_lacks(frame)
        elif isinstance(frame, wire.Progress):
            self._is_review_wanted |= dealings.offering.hear(frame)
        elif isinstance(frame, wire.Waybill):
            dealings.answering.hear_waybill(frame)
        elif isinstance(frame, wire.Manifest):
            dealings.answering.hear_manifest(frame, held_ms)
        self.busy[line] = None

    def next_frame(self, line: Line) -> bytes | None:
        if frame := self._dealings[line].next_frame():
            return wire.encode(frame)
        del self.busy[line]
        return None

    # From the shelf

    def note_change(self, blob: Blob) -> None:
        self._changed[blob] = None

    def note_news(self, parcel: Parcel) -> None:
        """It is new, or has become whole, or has gone."""
        for line, dealings in self._dealings.items():
            if dealings.is_met:
                dealings.offering.consider(parcel)
            dealings.serving.note_grown(parcel.blob.file)
            dealings.answering.judge_again(parcel.id)
            self.busy[line] = None
        self._is_review_wanted |= parcel.id not in self._shelf.parcels

    # Work

    @property
    def due_at(self) -> int | None:
        lines = (one.due_at for one in self._dealings.values())
        return earliest((self._tell_at(), self._review_at(), *lines))

    def step(self) -> None:
        """It may flush, and raise `StoreError`."""
        now = self._shared.now()
        if (at := self._tell_at()) is not None and now >= at:
            self._tell_of_changes(now)
        if (at := self._review_at()) is not None and now >= at:
            self._review(now)
        for line, dealings in list(self._dealings.items()):
            if (at := dealings.due_at) is not None and now >= at:
                self.busy[line] = None
                dealings.step()

    def _with(self, line: Line) -> Dealings:
        if (dealings := self._dealings.get(line)) is None:
            dealings = self._dealings[line] = Dealings(self._shared, line, self)
        return dealings

    def _tell_at(self) -> int | None:
        return self._told_at + max(_TELL_MS, _TELL_MS_EACH * len(self._dealings)) if self._changed else None

    def _tell_of_changes(self, now: int) -> None:
        changed, self._changed, self._told_at = self._changed, {}, now
        for blob in changed:
            for line, dealings in self._dealings.items():
                dealings.serving.note_grown(blob.file)
                for parcel in self._shelf.parcels_of(blob):
                    dealings.answering.judge_again(parcel.id)
                self.busy[line] = None

    def _review_at(self) -> int | None:
        """Waits, room and the pace of a transfer all change unannounced. The more there is, the rarer."""
        count = sum(len(self._shelf.parcels) + len(one.answering.offered) for one in self._dealings.values())
        soonest = self._reviewed_at + _SOONEST_REVIEW_MS + count
        return soonest + (0 if self._is_review_wanted else _REVIEW_MS) if count else None

    def _review(self, now: int) -> None:
        self._reviewed_at, self._is_review_wanted = now, False
        self._shared.room.recount()
        for dealings in self._dealings.values():
            dealings.answering.review()
            for parcel in self._shelf.parcels.values() if dealings.is_met else ():
                dealings.offering.consider(parcel)
