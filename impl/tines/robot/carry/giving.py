"""What a robot would leave in a folder: all that it would give to a carrier, and as spares."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice
from operator import attrgetter

from tines.core.envelope import is_manifest
from tines.core.observation import Observation, ObservationId
from tines.core.store import MailState
from tines.robot.carry.records import ARRIVED, RESTS, UNTIMED, Record
from tines.robot.parts import Parts

_FACTS_LISTED = 1024
_MAIL_LISTED = 256
_TRAVELLING = MailState.SPARE, MailState.CARRIED, MailState.RELEASED

Listing = tuple[list[tuple[int, ObservationId]], int | None]
"""Some ids, each with a serial; and the serial to go on after, if there may be more."""


class Giving:
    """It serves one request."""

    def __init__(self, robot: Parts) -> None:
        self._robot, self._store = robot, robot.store
        self._now = robot.machine.now()
        self._porter = robot.node._porter(self._now)

    def list_facts(self, after: int) -> Listing:
        rows, kept_back = self._store.fact_ids_after(after, _FACTS_LISTED), self._store.kept_back
        listed = [(serial, id) for serial, id in rows if id not in kept_back]
        return listed, rows[-1][0] if len(rows) == _FACTS_LISTED else None

    def list_mail(self, after: int) -> Listing:
        states = (self._store.mail_records(self._now, after, state) for state in _TRAVELLING)
        records = list(islice(merge(*states, key=attrgetter("serial")), _MAIL_LISTED))
        listed = [(record.serial, record.id) for record in records if self._porter.may_give(record.id)]
        return listed, records[-1].serial if len(records) == _MAIL_LISTED else None

    def list_slips(self, after: int) -> Listing:
        return _page_of(self._porter.slips.travelling(), after)

    def list_manifests(self, after: int) -> Listing:
        depot = self._robot.files.in_use
        return _page_of(list(depot.shelf.parcels) if depot else [], after)

    def facts(self, serials: Sequence[int]) -> Iterator[Record]:
        for serial in serials:
            for at, fact in self._store.facts_after(serial - 1, self._now, 1):
                if at == serial and fact.id not in self._store.kept_back:
                    yield Record(fact)

    def mail(self, ids: Sequence[ObservationId]) -> Iterator[Record]:
        """And slips. Each has then left this robot."""
        self._robot.host.note_leaving()
        for id in ids:
            record = self._slip(id) or (self._porter.may_give(id) and self._message(id))
            if record and not is_manifest(record.obs):  # That goes only with its blocks.
                self._porter.note_given(id)
                yield record

    def _message(self, id: ObservationId) -> Record | None:
        withholding, record = self._robot.timeline.withholding, self._store.mail_record(id, self._now)
        mail: Observation | None = self._store.get(id, self._now)
        if record is None or mail is None:
            return None
        doubt_ms = self._now - record.born + withholding.missed_ms(record) - mail.age_ms
        return Record(mail, UNTIMED * withholding.drawers.of(record).is_untimed, max(0, doubt_ms))

    def manifests(self, ids: Sequence[ObservationId]) -> Iterator[Record]:
        """Each has then left this robot."""
        if (depot := self._robot.files.in_use) is None:
            return
        self._robot.host.note_leaving()
        for parcel in filter(None, map(depot.shelf.parcels.get, ids)):
            has_any = parcel.blob.held or parcel.blob.has_all
            is_live = depot.fates.is_live(parcel) and not depot.fates.is_about_to_go(parcel)
            if has_any and parcel.to != self._robot.members.me and is_live:
                self._porter.note_given(parcel.id)
                mail = depot.fates.as_mail(parcel)
                doubt_ms = parcel.lifetime_ms - depot.fates.left_ms(parcel) - mail.age_ms
                yield Record(mail, UNTIMED * parcel.drawer.is_untimed, max(0, doubt_ms))

    def _slip(self, id: ObservationId) -> Record | None:
        held, slip = self._porter.slips.held(id), self._porter.slips.body(id)
        if not (held and slip):
            return None
        return Record(slip, ARRIVED if held.slip.to == self._robot.members.me else RESTS * held.rests)


def _page_of(ids: list[ObservationId], after: int) -> Listing:
    end = after + _MAIL_LISTED
    return list(enumerate(ids[after:end], after + 1)), end if end < len(ids) else None
