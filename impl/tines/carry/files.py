"""Swapping the blocks of files. One that is larger than the stick crosses in several trips.

A robot that takes blocks says on the stick which it holds. Those that every recipient holds go. Those that
another robot holds make way for blocks that none does, since that robot may be the way to the recipient.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from tines.carry.blocks import (
    Holdings,
    mask_with,
    numbers_in,
    pack_blocks,
    pack_holdings,
    read_blocks,
    read_holdings,
)
from tines.carry.folder import NoRoom
from tines.carry.format import Entry, Kind
from tines.carry.records import Judged
from tines.carry.robot import in_batches, in_loads
from tines.carry.visit import Packed, Visit
from tines.core.codec import WireError
from tines.core.envelope import URGENT
from tines.core.files import tree
from tines.core.files.manifest import manifest_of
from tines.core.files.runs import mask_of, runs_of
from tines.core.files.tree import FileId
from tines.core.observation import NodeId, ObservationId
from tines.robot.carry.records import Result, from_text, to_text, unpack

_IN_A_PARCEL = 256
_MOST_RUNS = 32  # The index lists them.
_TAKEN_AT_ONCE, _GIVEN_AT_ONCE = 2, 32


class _Wanted(NamedTuple):
    """What a manifest on the stick says. The first to go sorts first."""

    can_wait: bool
    size: int
    file: FileId
    to: NodeId
    id: ObservationId

    @property
    def blocks(self) -> int:
        return mask_of(range(tree.block_count(self.size)))


class Files:
    def __init__(self, visit: Visit) -> None:
        self._visit, self._robot, self._stick = visit, visit.robot, visit.stick
        self._said: dict[NodeId, Holdings] = {}
        self._own: Holdings = {}  # As this robot is to say.
        self._taken: defaultdict[FileId, int] = defaultdict(int)
        self._were_whole: set[ObservationId] = set()

    def take(self, manifests: Iterable[tuple[Entry, list[Judged]]]) -> None:
        report, new = self._visit.report, set()
        for _, judged in manifests:
            for record, result, _ in judged:
                report.untimed += result is Result.UNTIMED
                new.update([record.obs.id] * (result in (Result.NEW, Result.UNTIMED)))
        for entry in self._stick.entries(Kind.HOLDINGS):
            self._said[entry.origin.writer] = self._visit.read(entry, read_holdings) or {}
        wanted = self._wanted()
        held = self._held() if wanted else {}
        for batch in in_loads(self._news(held), lambda part: len(part[2]), _IN_A_PARCEL):
            self._take_blocks(batch)
        for one in wanted:
            is_news = one.id in new or self._taken[one.file]
            report.taken.files += (
                bool(is_news) and held.get(one.file, 0) | self._taken[one.file] == one.blocks
            )

    def clear_out(self) -> None:
        """Call it once the robot has flushed what it took, and the spent manifests have gone."""
        me, wanted = self._robot.id, self._wanted()
        files, held = {one.file for one in wanted}, self._held() if wanted else {}
        of_note = {one.file for one in wanted if one.to == me or self._taken[one.file]}
        of_note |= files & self._said.get(me, {}).keys()
        self._own = {file: held[file] for file in of_note if held.get(file)}
        for entry in self._stick.entries(Kind.HOLDINGS):
            said = self._said.get(entry.origin.writer, {})
            if files.isdisjoint(said) or (entry.origin.writer == me and said != self._own):
                self._stick.drop(entry)
        self._said[me] = self._own
        lacking = self._lacking(wanted, {})
        for entry, file, mask in self._parcels():
            if not mask & lacking[file]:
                self._stick.drop(entry)
            lacking[file] &= ~mask
        self._were_whole = {one.id for one in wanted if not lacking[one.file]}

    def say_what_is_held(self) -> None:
        """Raises `NoRoom`."""
        writers = [entry.origin.writer for entry in self._stick.entries(Kind.HOLDINGS)]
        if self._own and self._robot.id not in writers:
            self._stick.add(Kind.HOLDINGS, pack_holdings(self._own), self._robot.origin())

    def give(self) -> None:
        """Raises `NoRoom`."""
        wanted = self._wanted()
        held = self._held() if wanted else {}
        across: defaultdict[FileId, int] = defaultdict(int)
        for file, mask in (pair for said in self._said.values() for pair in said.items()):
            across[file] |= mask
        for can_wait in across, dict[FileId, int]():
            lacking = self._lacking(wanted, self._on_the_stick())
            masks = (
                (file, mask & held.get(file, 0) & ~can_wait.get(file, 0)) for file, mask in lacking.items()
            )
            parts = ((file, numbers) for file, mask in masks for numbers in _in_parcels(mask))
            for batch in in_loads(parts, lambda part: len(part[1]), _IN_A_PARCEL):
                for (file, numbers), blocks in zip(batch, self._read(batch), strict=True):
                    self._add(file, numbers, blocks, can_wait)

    def count_given(self) -> int:
        """How many files the stick now has all of, as far as their recipients lack them, and had not."""
        wanted = self._wanted()
        lacking = self._lacking(wanted, self._on_the_stick())
        return sum(not (lacking[one.file] or one.id in self._were_whole) for one in wanted)

    def _news(self, held: Holdings) -> Iterator[tuple[Entry, FileId, dict[int, bytes]]]:
        """The blocks that the robot lacks. Parcels of no use to it are read too, to find any damage."""
        for entry, file, _ in self._parcels():
            if (blocks := self._visit.read(entry, read_blocks)) and file in held:
                have = held[file] | self._taken[file]
                yield entry, file, {n: blocks[n] for n in sorted(blocks) if not have >> n & 1}

    def _take_blocks(self, batch: list[tuple[Entry, FileId, dict[int, bytes]]]) -> None:
        requests = [
            {"file": file.hex(), "blocks": [[n, to_text(blocks[n])] for n in some]}
            for _, file, blocks in batch
            for some in in_batches(list(blocks), _TAKEN_AT_ONCE)
        ]
        replies, report = self._robot.ask_each("take_blocks", requests), self._visit.report
        all_results = (Result(result) for reply in replies for result in reply["results"])
        for entry, file, blocks in batch:
            results = dict(zip(blocks, all_results, strict=False))
            taken = [n for n, result in results.items() if result is Result.NEW]
            self._taken[file] |= mask_with(taken)
            report.taken.file_bytes += sum(len(blocks[n]) for n in taken if tree.is_data(n))
            report.no_room += Result.NO_ROOM in results.values()
            if Result.REFUSED in results.values():
                report.refused += 1
                self._stick.drop(entry)

    def _read(self, batch: list[tuple[FileId, list[int]]]) -> Iterator[dict[int, bytes]]:
        """With the blocks that prove them. Any that is damaged here is left out."""
        needed = [sorted({parent for n in numbers for parent in tree.lineage(n)}) for _, numbers in batch]
        requests = [
            [{"file": file.hex(), "blocks": some} for some in in_batches(numbers, _GIVEN_AT_ONCE)]
            for (file, _), numbers in zip(batch, needed, strict=True)
        ]
        replies = iter(self._robot.ask_each("give_blocks", list(chain(*requests))))
        for asked in requests:
            yield {n: from_text(text) for reply in islice(replies, len(asked)) for n, text in reply["blocks"]}

    def _add(self, file: FileId, numbers: list[int], blocks: dict[int, bytes], can_wait: Holdings) -> None:
        """Parcels that hold only blocks which `can_wait` make way."""
        numbers = [n for n in numbers if blocks.keys() >= set(tree.lineage(n))]
        self._make_way(sum(map(len, blocks.values())) - self._stick.free_bytes(), can_wait)
        while numbers:
            try:
                self._visit.add(Kind.BLOCKS, self._robot.origin(), numbers, partial(_pack, file, blocks))
                return
            except NoRoom:
                if not self._make_way(1, can_wait):
                    raise
            present = self._on_the_stick().get(file, 0)
            numbers = [n for n in numbers if not present >> n & 1]

    def _make_way(self, size: int, can_wait: Holdings) -> bool:
        """For so many more bytes. Returns whether any parcel went."""
        freed = 0
        for entry, file, mask in self._parcels() if size > 0 else ():
            if freed < size and not mask & ~can_wait.get(file, 0):
                self._stick.drop(entry)
                freed += entry.size
        return freed > 0

    def _held(self) -> dict[FileId, int]:
        """By the robot, on its disk. It has no use for any other file's blocks."""
        return {bytes.fromhex(file): int(mask, 16) for file, mask in self._robot.listed("files")}

    def _wanted(self) -> list[_Wanted]:
        entries = self._stick.entries(Kind.MANIFESTS)
        manifests = (record.obs for entry in entries for record in self._visit.read(entry, unpack) or ())
        wanted = {
            _Wanted(not manifest.label.flags & URGENT, manifest.size, manifest.file, mail.dest.to, mail.id)
            for mail in manifests
            if mail.dest and (manifest := manifest_of(mail))
        }
        return sorted(wanted)

    def _lacking(self, wanted: list[_Wanted], present: Holdings) -> defaultdict[FileId, int]:
        """The blocks that some recipient has not said it holds, and that are not `present`."""
        lacking: defaultdict[FileId, int] = defaultdict(int)
        for one in wanted:
            said = self._said.get(one.to, {}).get(one.file, 0)
            lacking[one.file] |= one.blocks & ~said & ~present.get(one.file, 0)
        return lacking

    def _on_the_stick(self) -> Holdings:
        present: defaultdict[FileId, int] = defaultdict(int)
        for _, file, mask in self._parcels():
            present[file] |= mask
        return present

    def _parcels(self) -> Iterator[tuple[Entry, FileId, int]]:
        for entry in self._stick.entries(Kind.BLOCKS):
            with suppress(WireError, ValueError):
                ((file, mask),) = read_holdings(entry.about).items()
                yield entry, file, mask
                continue
            self._stick.condemn(entry)


def _in_parcels(mask: int) -> Iterator[list[int]]:
    while mask:
        end = sum(map(sum, islice(runs_of(mask), _MOST_RUNS)))
        yield (numbers := list(islice(numbers_in(mask & mask_of(range(end))), _IN_A_PARCEL)))
        mask &= ~mask_of(range(numbers[-1] + 1))


def _pack(file: FileId, blocks: dict[int, bytes], numbers: Sequence[int]) -> Packed:
    """Each parcel has the blocks that prove its own, so any of them can be taken alone."""
    text = pack_blocks({parent: blocks[parent] for n in numbers for parent in tree.lineage(n)})
    size = sum(len(blocks[n]) for n in numbers if tree.is_data(n))
    return Packed(text, size, pack_holdings({file: mask_with(numbers)}))
