"""What becomes of each parcel: it enters the inbox once it is whole, and goes when its message is over."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from itertools import islice

from tines.core.observation import Observation, ObservationId
from tines.core.post import Unreadable
from tines.core.recent import Recent
from tines.core.slip import Slip
from tines.core.spread.flow import Role
from tines.core.spread.manifests import Manifests
from tines.core.store import StoreDamaged, StoreError
from tines.links.base import earliest
from tines.robot.files.blob import Blob
from tines.robot.files.parcel import Parcel
from tines.robot.files.shelf import Shelf
from tines.robot.identity.guard import is_for_the_removed
from tines.robot.parts import Parts

_AT_ONCE = 64
_CHECKED_AT_ONCE = 256
_RETRY_MS, _RETRY_MS_EACH = 2000, 20  # For room in the inbox. Each try checks a signature.
_ARRIVALS_KEPT = 4096
_IDLE_UPLOAD_MS = 600_000


class Fates:
    """`step` and `drop` flush, and may raise `StoreError`."""

    def __init__(self, robot: Parts, shelf: Shelf) -> None:
        self._robot, self._store, self._shelf, self._now = robot, robot.store, shelf, robot.machine.now
        self.on_news: Callable[[Parcel], None] = lambda _: None
        """Is told when one has been looked at and stays, and when it has gone."""
        self._to_look_at: dict[ObservationId, None] = {}
        self._to_check: dict[Blob, None] = {}
        self._only_as_mail: set[Parcel] = set()
        self._arrived: Recent[ObservationId, bool] = Recent(_ARRIVALS_KEPT)
        self._kept_out: dict[ObservationId, None] = {}  # Whole, but withheld or with no room in the inbox.
        self._retry_at = 0
        self._ends: list[tuple[int, ObservationId]] = []  # A heap, in which some have gone.
        self._by_stream: dict[bytes, dict[Parcel, None]] = {}
        self._members_heeded = robot.members.changes
        for parcel in shelf.parcels.values():
            self.note_new(parcel)

    @property
    def manifests(self) -> Manifests:
        return self._robot.node._manifests(self._robot.machine.now())

    # Questions

    def is_promised(self, parcel: Parcel) -> bool:
        """Whether its blocks must stay."""
        return self.manifests.role(parcel.id) not in (None, Role.SPARE)

    def is_over(self, id: ObservationId) -> bool:
        """Whether it is not worth taking again."""
        return self._arrived.get(id, False) or self.manifests.is_over(id)

    def left_ms(self, parcel: Parcel) -> int:
        """What is likely to be left of its lifetime."""
        missed = self._robot.timeline.withholding.missed_after(parcel.reboots)
        return parcel.ends_at - 1 - self._shelf.time() - missed.likely_ms - parcel.drawer.missed.likely_ms

    def is_live(self, parcel: Parcel) -> bool:
        """Whether it has not expired, and is not withheld."""
        withholding, left_ms = self._robot.timeline.withholding, self.left_ms(parcel)
        is_for_us = parcel.to == self._robot.members.me
        return left_ms >= 0 and not withholding.keeps_waiting(parcel.reboots, left_ms, is_for_us=is_for_us)

    def is_about_to_go(self, parcel: Parcel) -> bool:
        """Such as one that has just been cancelled. Its manifest must not leave meanwhile."""
        return parcel.id in self._to_look_at and self._is_spent(parcel)

    def as_mail(self, parcel: Parcel) -> Observation:
        """With the age that a peer is told."""
        missed = self._robot.timeline.withholding.missed_after(parcel.reboots)
        sure_ms = missed.sure_ms + parcel.drawer.missed.sure_ms
        return parcel.mail.with_age(max(0, self._shelf.time() - parcel.born) + sure_ms)

    # News. It may come within a poll.

    def note_new(self, parcel: Parcel) -> None:
        if len(self._ends) > 2 * len(self._shelf.parcels):
            self._ends = [end for end in self._ends if end[1] in self._shelf.parcels]
            heapify(self._ends)
        heappush(self._ends, (parcel.ends_at, parcel.id))
        self._by_stream.setdefault(parcel.label.stream, {})[parcel] = None
        self.look_at(parcel.id)

    def look_at(self, id: ObservationId) -> None:
        if id in self._shelf.parcels:
            self._to_look_at[id] = None

    def note_slip(self, slip: Slip) -> None:
        for parcel in self._by_stream.get(slip.stream, ()):
            if parcel.to == slip.recipient and slip.mark(parcel.label.number):
                self.look_at(parcel.id)

    def note_arrived(self, parcel: Parcel) -> None:
        """Its recipient has said `whole`. The receipt may never come."""
        self._arrived.put(parcel.id, True)
        self.keep_only_as_mail(parcel)

    def keep_only_as_mail(self, parcel: Parcel) -> None:
        """Such as one that has just been sent, since the flush of that may fail."""
        self._only_as_mail.add(parcel)
        self.look_at(parcel.id)

    def want_whole(self, blob: Blob) -> None:
        """It has all its blocks, and may have some from before the restart."""
        if blob.doubted:
            self._to_check[blob] = None

    # Work

    @property
    def has_work(self) -> bool:
        return bool(self._to_look_at or self._to_check) or self._members_heeded != self._robot.members.changes

    @property
    def due_at(self) -> int | None:
        if self.has_work:
            return 0
        uploads = (upload.touched_at + _IDLE_UPLOAD_MS for upload in self._shelf.uploads.values())
        end = earliest((self._ends[0][0] if self._ends else None, *uploads))
        at = None if end is None else end - self._store.time_at(0)
        return earliest((at, self._retry_at)) if self._kept_out else at

    def step(self) -> None:
        self._follow_time()
        if self._members_heeded != self._robot.members.changes:
            self._members_heeded = self._robot.members.changes
            self._to_look_at |= dict.fromkeys(self._shelf.parcels)
        if ids := list(islice(self._to_look_at, _AT_ONCE)):
            self._look_at_now(ids)
        if blob := next(iter(self._to_check), None):
            del self._to_check[blob]
            self._to_check[blob] = None  # One that cannot be read keeps no other waiting.
            self._shelf.check(blob, _CHECKED_AT_ONCE)
            if not (blob.doubted and blob.has_all):
                del self._to_check[blob]

    def drop(self, parcels: list[Parcel]) -> None:
        """None may be promised. Each goes once no flushed state of the store has it as open mail."""
        stored = [parcel for parcel in parcels if self._store.mail_state(parcel.id) is not None]
        try:
            if stored or (parcels and not self.manifests.is_flushed):
                with self._robot.host.transaction():
                    for parcel in stored:
                        self.manifests.shed(parcel.id)
        except StoreDamaged:
            raise
        except StoreError:  # The store has gone back. A full disk may need the room of these to get on.
            for parcel in [parcel for parcel in parcels if self._store.mail_state(parcel.id) is None]:
                self._remove(parcel)
            raise
        for parcel in parcels:
            self._remove(parcel)

    def _follow_time(self) -> None:
        shelf, time = self._shelf, self._shelf.time()
        while self._ends and self._ends[0][0] <= time:
            self.look_at(heappop(self._ends)[1])
        for upload in [one for one in shelf.uploads.values() if time >= one.touched_at + _IDLE_UPLOAD_MS]:
            shelf.abandon(upload)
        if self._kept_out and self._now() >= self._retry_at:
            self._to_look_at, self._kept_out = self._to_look_at | self._kept_out, {}

    def _look_at_now(self, ids: list[ObservationId]) -> None:
        held = self._shelf.parcels
        for id in ids:
            del self._to_look_at[id]
        try:
            self.drop([held[id] for id in ids if id in held and self._is_spent(held[id])])
            self._file([held[id] for id in ids if id in held and self._is_due_in_the_inbox(held[id])])
        except StoreError:
            self._to_look_at |= dict.fromkeys(ids)
            raise
        finally:
            for parcel in filter(None, map(held.get, ids)):
                self.on_news(parcel)

    def _is_spent(self, parcel: Parcel) -> bool:
        if self.is_promised(parcel):
            return False
        members, mail = self._robot.members, parcel.mail
        if self._shelf.time() >= parcel.ends_at or self.manifests.is_over(parcel.id):
            return True
        if parcel in self._only_as_mail and not self._store.knows(parcel.id):
            return True
        roster = members.roster
        has_lost_its_signer = roster.removal(mail.observer) is not None and roster.voucher(mail) is None
        return has_lost_its_signer or is_for_the_removed(mail, roster) or self.manifests.is_covered(mail)

    def _is_due_in_the_inbox(self, parcel: Parcel) -> bool:
        if parcel.to != self._robot.members.me or not parcel.blob.has_all or self._store.knows(parcel.id):
            return False
        self.want_whole(parcel.blob)
        return parcel.is_whole

    def _file(self, parcels: list[Parcel]) -> None:
        taken, refused = [], []
        try:
            for parcel in parcels:
                try:
                    if self._take(parcel):
                        taken.append(parcel)
                    else:
                        self._kept_out[parcel.id] = None
                        self._retry_at = self._now() + _RETRY_MS + _RETRY_MS_EACH * len(self._kept_out)
                except Unreadable:
                    refused.append(parcel)
        finally:
            if parcels and not self.manifests.is_flushed:
                self._robot.node.flush(self._now())
            for parcel in taken:
                self.manifests.announce(parcel.mail)
        self.drop(refused)

    def _take(self, parcel: Parcel) -> bool:
        if not self.is_live(parcel):
            return False
        if self.manifests.objection(mail := self.as_mail(parcel)):
            raise Unreadable
        mail = mail.with_age(mail.age_ms - parcel.drawer.missed.sure_ms)  # That too may only withhold it.
        now = self._now()
        with self._robot.timeline.withholding.arriving(mail, parcel.drawer, now):
            return self.manifests.take(mail, now)

    def _remove(self, parcel: Parcel) -> None:
        stream = self._by_stream[parcel.label.stream]
        del stream[parcel]
        if not stream:
            del self._by_stream[parcel.label.stream]
        self._only_as_mail.discard(parcel)
        self._shelf.remove(parcel)
        self.on_news(parcel)
