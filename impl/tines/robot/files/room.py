"""Who gets the room for files. Each takes all its share from its first block, so it can be finished."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from math import inf
from typing import NamedTuple

from tines.core.files.tree import FileId, block_count
from tines.core.marks import mark_of
from tines.core.spread.flow import Role
from tines.core.wire import WAIT_STEPS
from tines.robot.files.blob import Blob
from tines.robot.files.disk import FileDisk
from tines.robot.files.fates import Fates
from tines.robot.files.parcel import Parcel
from tines.robot.files.shelf import Shelf, cost_of
from tines.robot.parts import Parts

_MOST_LEFT_FREE = 1_000_000_000
_MAIL_SHARE = 4  # Each manifest also counts against `max_mail`, and must leave small mail its room.
_DROPPED_AT_ONCE = 64
_WORTH_A_TRY = 1_000_000
_RANKED_FOR_MS = 1000
_BEGUN_MS = 60_000  # A part that has not grown for longer deserves only its share of what a whole file does.


class Claim(NamedTuple):
    """A file that asks for room. `to` and `by` are marks."""

    size: int
    to: bytes
    by: bytes
    file: FileId | None = None


class _Ranking(NamedTuple):
    at: int
    blobs: list[tuple[float, Blob]]
    """Those that could go, with how little each deserves to stay: the greatest first."""
    by_sender: Counter[bytes]


class Room:
    """Its methods may raise `StoreError`."""

    def __init__(self, robot: Parts, disk: FileDisk, shelf: Shelf, fates: Fates) -> None:
        self._robot, self._disk, self._shelf, self._fates = robot, disk, shelf, fates
        self.limit = robot.settings.max_file_disk
        self.me = mark_of(robot.members.me)
        self.most_parcels = max(1, (robot.settings.mail_tracked or robot.settings.max_mail) // _MAIL_SHARE)
        self._ranking: _Ranking | None = None
        self._in_custody: set[Blob] | None = None  # With some that no longer are, and some that may soon be.
        self._custody_bytes = 0

    def fits(self, claim: Claim) -> bool:
        return self._victims(claim, self._cost(claim), parcels=1) is not None

    def make(self, claim: Claim) -> bool:
        """Drop what it takes to fit, if that can be done."""
        return self._evict(self._victims(claim, self._cost(claim), parcels=1))

    def make_for_own(self, more_bytes: int, *, is_new: bool) -> bool:
        own = Claim(0, self.me, self.me)
        if (victims := self._victims(own, more_bytes, parcels=is_new)) is None:
            self._ranking = None  # It may be out of date, and a program that is refused does not ask again.
            victims = self._victims(own, more_bytes, parcels=is_new)
        return self._evict(victims)

    def relieve(self) -> bool:
        """Drop a few spares, if the quota was lowered or others have taken half of the disk's margin."""
        free, margin = self._free_and_margin()
        excess, victims = max(self._shelf.used - self.limit, margin // 2 - free), []
        candidates = islice(self._candidates(Claim(0, self.me, self.me)), _DROPPED_AT_ONCE)
        while excess > 0 and (blob := next(candidates, None)):
            victims.append(blob)
            excess -= cost_of(blob.size)
        self._evict(victims)
        return bool(victims)

    def is_disk_short(self, more_bytes: int) -> bool:
        """Whether the file system lacks more room than the quota does."""
        return self._lack_on_disk(more_bytes) > self._shelf.used + more_bytes - self.limit

    def is_disk_full(self) -> bool:
        return self._disk.space().free < _WORTH_A_TRY

    def takes_custody(self, blob: Blob) -> bool:
        """If so, it counts as in custody until `recount`."""
        if self._in_custody is None:
            role, parcels = self._fates.manifests.role, self._shelf.parcels.values()
            self._in_custody = {parcel.blob for parcel in parcels if role(parcel.id) is Role.CUSTODY}
            self._custody_bytes = sum(cost_of(one.size) for one in self._in_custody)
        if blob not in self._in_custody:
            is_too_many = 2 * len(self._in_custody) >= self.most_parcels
            if is_too_many or self._custody_bytes + cost_of(blob.size) > self.limit // 2:
                return False
            self._in_custody.add(blob)
            self._custody_bytes += cost_of(blob.size)
        return True

    def recount(self) -> None:
        self._in_custody = None

    def spare_bytes(self) -> int:
        me, shelf = self._robot.members.me, self._shelf
        return sum(
            cost_of(blob.size)
            for blob in shelf.blobs.values()
            if not any(one.to == me or self._fates.is_promised(one) for one in shelf.parcels_of(blob))
        )

    def _cost(self, claim: Claim) -> int:
        return 0 if claim.file in self._shelf.blobs else cost_of(claim.size)

    def _free_and_margin(self) -> tuple[int, int]:
        free, total = self._disk.space()
        return free, min(total // 10, _MOST_LEFT_FREE)

    def _lack_on_disk(self, more_bytes: int) -> int:
        free, margin = self._free_and_margin()
        return more_bytes + margin + self._shelf.owed_bytes() - free

    def _victims(self, claim: Claim, more_bytes: int, *, parcels: int) -> list[Blob] | None:
        if more_bytes > self.limit:
            return None
        excess = more_bytes and max(
            self._shelf.used + more_bytes - self.limit, self._lack_on_disk(more_bytes)
        )
        too_many = parcels and len(self._shelf.parcels) + parcels - self.most_parcels
        victims, candidates = [], self._candidates(claim)
        while excess > 0 or too_many > 0:
            if (blob := next(candidates, None)) is None:
                return None
            victims.append(blob)
            excess -= cost_of(blob.size)
            too_many -= len(self._shelf.parcels_of(blob))
        return victims

    def _candidates(self, claim: Claim) -> Iterator[Blob]:
        _, ranked, by_sender = self._ranked()
        burden = (by_sender[claim.by] + cost_of(claim.size)) * self._seconds_to(claim.to)
        least = 0 if claim.to == self.me else 2 * burden
        for burden, blob in ranked:
            if burden <= least:
                return
            if blob.file != claim.file and self._burden_of(blob, by_sender):
                yield blob

    def _evict(self, victims: list[Blob] | None) -> bool:
        self._fates.drop([parcel for blob in victims or () for parcel in self._shelf.parcels_of(blob)])
        return victims is not None

    def _ranked(self) -> _Ranking:
        """It is kept for a moment, as thousands of offers may ask. So look at a blob again before it goes."""
        now = self._robot.machine.now()
        if self._ranking is None or now >= self._ranking.at + _RANKED_FOR_MS:
            blobs, by_sender = self._shelf.blobs.values(), Counter[bytes]()
            for blob in blobs:
                by_sender[mark_of(self._shelf.parcels_of(blob)[0].mail.observer)] += cost_of(blob.size)
            ranked = [(burden, blob) for blob in blobs if (burden := self._burden_of(blob, by_sender))]
            self._ranking = _Ranking(now, sorted(ranked, key=lambda one: -one[0]), by_sender)
        return self._ranking

    def _burden_of(self, blob: Blob, by_sender: Counter[bytes]) -> float:
        """How little it deserves its room. It is 0 if it must stay, or has gone."""
        return min((self._burden(parcel, by_sender) for parcel in self._shelf.parcels_of(blob)), default=0)

    def _burden(self, parcel: Parcel, by_sender: Counter[bytes]) -> float:
        blob, idle_ms = parcel.blob, self._shelf.time() - parcel.blob.grown_at
        if self._fates.is_promised(parcel):
            return 0
        if parcel.to == self._robot.members.me:  # At 1, it goes last, and for no other robot's file.
            return float(idle_ms > (parcel.lifetime_ms // 4 if blob.held else _BEGUN_MS) and not blob.has_all)
        if self._fates.left_ms(parcel) < 0:
            return inf
        share = (blob.held.bit_count() + 1) / (block_count(blob.size) + 1) if idle_ms > _BEGUN_MS else 1
        used = max(by_sender[mark_of(parcel.mail.observer)], cost_of(blob.size))
        return used * self._seconds_to(mark_of(parcel.to)) / share

    def _seconds_to(self, to: bytes) -> float:
        return float(2 ** (self._robot.host.likelihood.waits.of(to, self._robot.machine.now()) / WAIT_STEPS))
