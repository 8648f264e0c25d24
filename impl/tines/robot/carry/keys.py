"""Who may read a carried folder, and whose word on its contents is taken. No private key leaves the robot."""

from hashlib import blake2s
from typing import NamedTuple

from tines.core.observation import NodeId
from tines.robot.identity.keys import KEY_BYTES, SIGNATURE_BYTES, Keys
from tines.robot.identity.records import Record
from tines.robot.machine import Machine
from tines.robot.members import Members

SALT_BYTES = 16
HINT_BYTES = 4
SEALED_BYTES = 80
DIGEST_BYTES = 32
UNSIGNED = bytes(SIGNATURE_BYTES)
_CONTEXT = b"tines carry\1"  # No signed observation, and no letter's `info`, begins so.
_SLOTS_COME_IN = 16


def hint_of(mark_key: bytes, salt: bytes, reader: bytes) -> bytes:
    """It lets a reader find its slot without trying all of them."""
    return blake2s(salt + reader, key=mark_key, person=b"hint", digest_size=HINT_BYTES).digest()


class Lock(NamedTuple):
    """A new key for an index, and its sealed copies."""

    key: bytes
    salt: bytes
    slots: list[bytes]


class FolderKeys:
    def __init__(self, members: Members, machine: Machine) -> None:
        self._members, self._machine = members, machine

    @property
    def mark_key(self) -> bytes:
        """By this the fleet knows its own files. It guards nothing, since a removed robot has it too."""
        return blake2s(b"tines carry marks", key=self._members.invite.fleet.id).digest()

    @property
    def readers(self) -> list[bytes]:
        """The slots that this robot can open. The empty one is that of the fleet key."""
        return [self._members.me, b""] if self._members.keys else [b""]

    def lock(self) -> Lock:
        """For each present robot. The fleet key opens it too for as long as it would open a link."""
        members, machine = self._members, self._machine
        key, salt = self._random(KEY_BYTES), self._random(SALT_BYTES)
        entries = members.roster.entries().items()
        readers = {who: entry.keys.mail for who, entry in entries if entry.keys and not entry.is_keyed_board}
        if self._is_open_to_fleet_key:
            readers[b""] = self._shared_keys().public.mail
        slots = [
            hint_of(self.mark_key, salt, who) + machine.seal(public, _CONTEXT + salt, key)
            for who, public in readers.items()
        ]
        while len(slots) % _SLOTS_COME_IN:  # Or a finder could count the fleet.
            decoy = machine.seal(next(iter(readers.values())), b"", self._random(KEY_BYTES))
            slots.append(self._random(HINT_BYTES) + decoy)
        return Lock(key, salt, sorted(slots))

    def unlock(self, salt: bytes, sealed: bytes) -> bytes | None:
        for keys in filter(None, (self._members.keys, self._shared_keys())):
            if key := self._machine.opener(keys).unseal(sealed, _CONTEXT + salt):
                return key
        return None

    def sign(self, digest: bytes) -> bytes:
        return self._members.keys.sign(_CONTEXT + digest) if self._members.keys else UNSIGNED

    def believes(self, writer: NodeId, digest: bytes, signature: bytes) -> bool:
        """An unsigned index may be from before its writer had keys."""
        members = self._members
        if members.keys is None:
            return True
        if signature == UNSIGNED:
            return self._is_open_to_fleet_key and not members.roster.is_removed(writer)
        entry = members.roster.robot(writer)
        keys = entry.keys if entry else None
        return keys is not None and self._machine.verifies(keys.sign, signature, _CONTEXT + digest)

    def later_records(self) -> list[Record]:
        """Those that a reader's invite may lack."""
        return [one for one in self._members.roster if one.serial > self._members.invite.fleet.settled]

    def hear(self, record: Record) -> None:
        members = self._members
        if members.keys and record not in members.roster and members.roster.is_authentic(record):
            members.add(record)

    @property
    def _is_open_to_fleet_key(self) -> bool:
        return self._members.keys is None or not self._members.upgrade.has_ended

    def _shared_keys(self) -> Keys:
        return self._machine.keys_of(blake2s(_CONTEXT, key=self._members.invite.fleet.key).digest())

    def _random(self, count: int) -> bytes:
        return self._machine.random_bits(8 * count).to_bytes(count, "big")
