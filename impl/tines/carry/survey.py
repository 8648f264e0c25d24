"""Finding what a folder holds for this fleet, and how much of it can be believed. It writes nothing."""

from contextlib import suppress
from dataclasses import dataclass, field

from tines.carry.folder import Folder
from tines.carry.format import (
    INDEX,
    MOST_FILE_BYTES,
    Entry,
    Head,
    LaterVersion,
    Marks,
    Signed,
    decrypt,
    read_signed,
)
from tines.carry.robot import Robot, in_batches
from tines.common.errors import TinesError
from tines.core.codec import WireError
from tines.robot.carry.keys import hint_of
from tines.robot.carry.records import from_text, to_text


@dataclass(slots=True)
class Survey:
    files: dict[str, str] = field(default_factory=dict)
    """This fleet's, by their names in lower case."""
    entries: dict[str, Entry] = field(default_factory=dict)
    """The parcels that are there, and that a believed index lists."""
    indexes: list[list[str]] = field(default_factory=list)
    """The sound copies of each of those indexes."""
    spared: set[str] = field(default_factory=set)
    """The files of indexes that are not for this robot."""
    damaged: set[str] = field(default_factory=set)
    """The files that are changed or missing, or that no index lists."""
    locked: int = 0
    distrusted: int = 0


def survey(folder: Folder, robot: Robot, marks: Marks) -> Survey:
    found = Survey({name.lower(): name for name in folder.names() if marks.is_ours(name.lower())})
    listed: set[str] = set()
    opened: list[tuple[Head, Signed]] = []
    for head, encrypted in _sound_indexes(folder, marks, found):
        listed.update(head.copies, head.parcels)
        try:
            if (key := _key(robot, head)) is None:
                found.locked += 1
                found.spared.update(head.copies, head.parcels)
            else:
                opened.append((head, read_signed(head, decrypt(key, encrypted))))
        except WireError:
            found.damaged.update(head.copies)
    found.damaged |= listed ^ found.files.keys()
    # Word of a removal in any index comes before the writers of all are judged.
    records = list({to_text(one.to_bytes()): None for _, signed in opened for one in signed.body.records})
    robot.ask_each("roster", [{"records": some} for some in in_batches(records)])
    for head, signed in opened:
        if _is_believed(robot, signed):
            _adopt(found, head, signed)
        else:
            found.distrusted += 1
    return found


def _sound_indexes(folder: Folder, marks: Marks, found: Survey) -> list[tuple[Head, bytes]]:
    indexes: dict[bytes, tuple[Head, bytes]] = {}
    for name in sorted(name for name in found.files if name.endswith(INDEX)):
        found.damaged.add(name)
        try:
            with suppress(WireError, OSError):
                head, encrypted = marks.read_index(
                    name, folder.read(found.files[name], MOST_FILE_BYTES) or b""
                )
                indexes[head.to_bytes() + encrypted] = head, encrypted
                found.damaged.remove(name)
        except LaterVersion as error:
            raise TinesError(
                "version",
                f"{folder.path} was written by a later release of tines, in format {error}, and is left "
                "as it is: upgrade this robot, or use another folder",
            ) from error
    return list(indexes.values())


def _key(robot: Robot, head: Head) -> bytes | None:
    hints = (hint_of(robot.mark_key, head.salt, reader) for reader in robot.readers)
    for sealed in head.sealed_for(hints)[:4]:  # Two hints may happen to be the same.
        if key := robot.ask("unlock", salt=to_text(head.salt), sealed=to_text(sealed))["key"]:
            return from_text(key)
    return None


def _is_believed(robot: Robot, signed: Signed) -> bool:
    """If so, the robot has also heard its fleet time."""
    proof = {"digest": to_text(signed.digest), "signature": to_text(signed.signature)}
    reply = robot.ask("meet", writer=to_text(signed.body.writer), fleet_ms=signed.body.fleet_ms, **proof)
    return bool(reply["believed"])


def _adopt(found: Survey, head: Head, signed: Signed) -> None:
    found.indexes.append([name for name in head.copies if name not in found.damaged])
    for entry in signed.body.entries:
        other = found.entries.get(entry.name)
        if entry.name in found.files and (other is None or other.origin.counted_ms < entry.origin.counted_ms):
            found.entries[entry.name] = entry
