"""What a robot needs of the computer that it runs on, besides a store and links."""

from abc import ABC, abstractmethod
from logging import Logger
from typing import NamedTuple

from tines.robot.files.disk import FileDisk
from tines.robot.identity import keys
from tines.robot.invite import Invite
from tines.robot.journal.file import JournalFile
from tines.robot.post import sealing


class Reading(NamedTuple):
    """What the machine's clocks said at one moment."""

    boot_id: str
    boot_ms: int
    wall_ms: int | None
    """None unless the wall clock was synchronised."""
    rtc_ms: int | None = None
    """The wall clock when it was not. It started from the real-time clock, if there is one."""

    @property
    def any_wall_ms(self) -> int | None:
        """Whether synchronised or not."""
        return self.rtc_ms if self.wall_ms is None else self.wall_ms


class Usage(NamedTuple):
    """What a status says of the machine."""

    home: str
    pid: int
    disk_bytes: int
    free_bytes: int | None = None
    """On the disk that holds the home, if that is known."""


class Machine(ABC):
    """The service's is Linux and a home folder. A simulated one makes all of it up."""

    log: Logger

    @abstractmethod
    def now(self) -> int:
        """Milliseconds since boot. It never goes back."""

    @abstractmethod
    def read_clocks(self) -> Reading:
        """All the clocks at once."""

    @abstractmethod
    def random_bits(self, count: int) -> int:
        """A random number that no copy of this machine would draw too."""

    def seal(self, public_key: bytes, bound_to: bytes, text: bytes) -> bytes:
        """HPKE, which draws a key at random. A machine whose runs must repeat draws its own."""
        return sealing.seal(public_key, bound_to, text)

    def opener(self, own: keys.Keys) -> sealing.Opener:
        """What undoes `seal`. Only the simulator replaces this and the next two."""
        return sealing.Opener(own.mail_secret)

    def keys_of(self, secret: bytes) -> keys.Keys:
        """What signs for this robot."""
        return keys.Keys(secret)

    def verifies(self, public_key: bytes, signature: bytes, message: bytes) -> bool:
        """Ed25519."""
        return keys.verifies(public_key, signature, message)

    def file_disk(self) -> FileDisk | None:
        """Where the blocks of files go. With None, the robot takes no files."""
        return None

    def journal_file(self, most_bytes: int) -> JournalFile | None:
        """Where its custody steps go. With None, the robot keeps no journal."""
        return None

    @abstractmethod
    def copy_stamp(self) -> int:
        """A number that outlasts a power cut, but that a copy or a backup of the store does not keep."""

    @abstractmethod
    def renew_copy_stamp(self) -> None:
        """Durably change that number to one that it has never been, or raise `StoreError`."""

    @abstractmethod
    def read_invite(self) -> Invite:
        """The invite that was last accepted here. A `reload` request asks for it."""

    @abstractmethod
    def usage(self) -> Usage:
        """For a status."""
