"""The files that one peer offers, and where this robot stands with each."""

from dataclasses import dataclass, field
from itertools import islice

from tines.core.codec import Reader, WireError
from tines.core.consts import ID_BYTES
from tines.core.dock import Line
from tines.core.doubt import Doubt
from tines.core.files.runs import first_from
from tines.core.files.wire import Manifest, Progress, Standing, Waybill
from tines.core.observation import Observation, ObservationId, read_observation
from tines.core.store import MailState
from tines.core.wire import Frame
from tines.robot.files.fetching import Fetching
from tines.robot.files.parcel import Parcel
from tines.robot.files.room import Claim
from tines.robot.files.shared import Shared
from tines.robot.time.drawers import Drawer

_MOST_OFFERS = 65_536
_AT_ONCE = 64


@dataclass(slots=True)
class Offered:
    waybill: Waybill
    standing: Standing | None = None
    counts: tuple[int, int] = 0, 0
    """`held` and `arrived`."""
    is_refused: bool = False
    """For good, as its manifest has shown."""
    pieces: dict[int, bytes] = field(default_factory=dict)
    manifest: Observation | None = None
    """Until it has been judged."""
    came_at: int = 0
    doubt: Doubt | None = None


class Answering:
    """`step` may flush, and raise `StoreError`."""

    def __init__(self, shared: Shared, line: Line, fetching: Fetching) -> None:
        self._shared, self._shelf, self._line, self._fetching = shared, shared.shelf, line, fetching
        self.offered: dict[ObservationId, Offered] = {}
        self._to_judge: dict[ObservationId, None] = {}
        self._to_tell: dict[ObservationId, None] = {}
        self._serial = 0

    @property
    def has_work(self) -> bool:
        return bool(self._to_judge)

    def judge_again(self, id: ObservationId) -> None:
        if id in self.offered:
            self._to_judge[id] = None

    def review(self) -> None:
        """The room, or this robot's waits, may have changed."""
        for id, one in self.offered.items():
            is_open = one.standing in (Standing.NO, Standing.LATER, Standing.KEPT) or self._fetching.is_paused
            if is_open and not one.is_refused:
                self._to_judge[id] = None

    def hear_waybill(self, waybill: Waybill) -> None:
        one = self.offered.get(waybill.id)
        if waybill.is_withdrawn:
            if one:
                self._fetching.forget(self.offered.pop(waybill.id).waybill)
        elif one:
            one.waybill.wait, one.standing = waybill.wait, None
        elif len(self.offered) < _MOST_OFFERS:
            self.offered[waybill.id] = Offered(waybill)
        self.judge_again(waybill.id)

    def hear_manifest(self, piece: Manifest, held_ms: int) -> None:
        """Raises `WireError`."""
        if (one := self.offered.get(piece.id)) is None or one.standing is not Standing.MANIFEST:
            return
        one.pieces[piece.offset] = piece.data
        if sum(map(len, one.pieces.values())) >= piece.length:
            pieces, one.pieces = one.pieces, {}
            reader = Reader(text := b"".join(data for _, data in sorted(pieces.items())))
            mail = read_observation(reader, reader.raw(ID_BYTES))
            doubt = Doubt.read(reader) if reader.position < len(text) else None
            reader.finish()
            if mail.id != piece.id:
                raise WireError("a manifest is not the one that was named")
            one.manifest, one.doubt, one.came_at = mail.older_by(held_ms), doubt, self._shared.now()
            self.judge_again(piece.id)

    def step(self) -> None:
        for id in list(islice(self._to_judge, _AT_ONCE)):
            if one := self.offered.get(id):
                self._judge(one)
            del self._to_judge[id]

    def next_frame(self) -> Frame | None:
        while self._to_tell:
            del self._to_tell[id := next(iter(self._to_tell))]
            if (one := self.offered.get(id)) and one.standing is not None:
                self._serial += 1
                (held, arrived), wait = one.counts, self._shared.wait_for(one.waybill.to)
                counts = held, self._next_block(id), arrived
                return Progress(self._shared.me, id, self._serial, one.standing, wait, *counts)
        return None

    def _next_block(self, id: ObservationId) -> int:
        parcel = self._shelf.parcels.get(id)
        lacking = parcel and parcel.blob.all & ~parcel.blob.held
        return first_from(lacking, self._fetching.start_of(parcel.blob.file)) if parcel and lacking else 0

    def _judge(self, one: Offered) -> None:
        waybill = one.waybill
        standing = self._admit(one, one.manifest) if one.manifest else None
        parcel = self._shelf.parcels.get(waybill.id)
        if parcel and parcel.blob.file != waybill.file:
            one.is_refused, parcel = True, None
        if parcel:
            self._shelf.note_progress(parcel, waybill.arrived, 0)
            standing = self._with_parcel(one, parcel)
        elif standing is not Standing.LATER:
            standing = self._without_parcel(one)
        held = parcel.blob.held.bit_count() if parcel else 0
        counts = held, parcel.arrived if parcel and parcel.to != self._shared.me else held
        if standing is not one.standing or (standing >= Standing.TAKING and counts != one.counts):
            self._to_tell[waybill.id] = None
        one.standing, one.counts = standing, counts
        self._fetching.allow(waybill, standing is Standing.TAKING)

    def _admit(self, one: Offered, mail: Observation) -> Standing:
        shared, contact = self._shared, self._line.contact
        mail = mail.older_by(shared.now() - one.came_at)
        standing, distrust = shared.admission.admit(mail, Drawer.told(one.doubt), contact)
        if distrust:
            shared.fates.manifests.distrust(contact, distrust)
        if distrust == "unknown":  # Word of a new member may be on its way.
            standing = Standing.LATER
        one.manifest, one.is_refused = None, standing is Standing.NO
        return standing

    def _without_parcel(self, one: Offered) -> Standing:
        shared, waybill = self._shared, one.waybill
        record = shared.robot.store.mail_record(waybill.id, shared.now())
        if record and record.to == shared.me and record.state is MailState.CLOSED:
            is_news = one.standing in (None, Standing.MANIFEST) and not one.is_refused
            return Standing.MANIFEST if is_news else Standing.WHOLE  # The first is to find its receipt.
        if one.is_refused:
            return Standing.NO
        if shared.fates.is_over(waybill.id):
            return Standing.MANIFEST  # Only to find the slip that will clear the peer's copy.
        if not self._is_likely_enough(waybill):
            return Standing.NO
        fits = shared.room.fits(Claim(waybill.size, waybill.to, waybill.by, waybill.file))
        return Standing.MANIFEST if fits else Standing.LATER

    def _with_parcel(self, one: Offered, parcel: Parcel) -> Standing:
        shared, blob, state = self._shared, parcel.blob, self._shared.robot.store.mail_state(parcel.id)
        if not blob.has_all:
            if (self._fetching.is_paused or one.standing is Standing.LATER) and shared.room.is_disk_full():
                return Standing.LATER
            has_begun = one.standing in (Standing.MANIFEST, Standing.TAKING) or shared.fates.is_promised(
                parcel
            )
            return Standing.TAKING if has_begun or self._is_likely_enough(one.waybill) else Standing.NO
        if parcel.to == shared.me:
            if state is not None and one.standing is None:  # The peer has missed the receipt.
                shared.fates.manifests.is_covered(parcel.mail, self._line.contact)
            return Standing.TAKING if state is None else Standing.WHOLE
        if state is MailState.CARRIED and one.standing is Standing.WHOLE:  # The custody that it was given.
            return Standing.WHOLE
        if state not in (None, MailState.SPARE) or not shared.robot.settings.carry:
            return Standing.KEPT
        if not parcel.is_whole:
            shared.fates.want_whole(blob)
            return Standing.TAKING
        return Standing.WHOLE if shared.room.takes_custody(blob) else Standing.KEPT

    def _is_likely_enough(self, waybill: Waybill) -> bool:
        shared = self._shared
        is_carried = shared.robot.settings.carry and shared.wait_for(waybill.to) <= waybill.wait
        return waybill.to == shared.room.me or is_carried
