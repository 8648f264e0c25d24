"""The blocks of files, to and from a folder. Their manifests go by `taking` and `giving`."""

from collections.abc import Iterator
from itertools import islice

from tines.core.files import tree
from tines.core.files.tree import FileId
from tines.core.store import StoreDamaged, StoreError, best_effort
from tines.robot.carry.records import Result
from tines.robot.parts import Parts

_LISTED = 64


class Blocks:
    """It serves one request."""

    def __init__(self, robot: Parts) -> None:
        self._robot, self._depot = robot, robot.files.in_use

    def held(self, after: FileId) -> tuple[list[tuple[FileId, int]], FileId | None]:
        """Some files, each with the blocks that are flushed; and the file to go on after, if any."""
        blobs = self._depot.shelf.blobs if self._depot else {}
        files = list(islice(sorted(file for file in blobs if file > after), _LISTED))
        return [(file, blobs[file].saved) for file in files], files[-1] if len(files) == _LISTED else None

    def take(self, file: FileId, number: int, block: bytes) -> Result:
        if self._depot is None or (blob := self._depot.shelf.blobs.get(file)) is None:
            return Result.PASSED
        if number >= tree.block_count(blob.size):
            return Result.REFUSED
        if blob.has(number) or not blob.can_prove(number):
            return Result.PASSED
        try:
            is_true = self._depot.shelf.put(blob, number, block)
            self._depot.shelf.save_if_due()
        except StoreDamaged:
            raise
        except StoreError as error:
            self._robot.activity.note_storage(error)
            return Result.NO_ROOM
        return Result.NEW if is_true else Result.REFUSED

    def give(self, file: FileId, numbers: list[int]) -> Iterator[tuple[int, bytes]]:
        """Those that it holds, and that pass their check."""
        if self._depot and (blob := self._depot.shelf.blobs.get(file)):
            for number in filter(blob.has, numbers):
                with best_effort():
                    yield number, self._depot.shelf.read(blob, number)

    def settle(self) -> bool:
        """Flush what came, and put some of what is whole in the inbox. Returns whether more is left."""
        if self._depot is None:
            return False
        if self._depot.shelf.save_at is not None:
            self._depot.shelf.save()
        self._depot.fates.step()
        return self._depot.fates.has_work
