"""What goes with the age of mail that has lain in a carried folder. docs/carry-format.md has the rules."""

from typing import NamedTuple

from .codec import Reader, varint


class Doubt(NamedTuple):
    is_untimed: bool
    """Whether some of that time was measured by nothing."""
    ms: int
    """How much older than its age it is, if clocks that may be wrong are right."""

    def to_bytes(self) -> bytes:
        return bytes((self.is_untimed,)) + varint(self.ms)

    @classmethod
    def read(cls, reader: Reader) -> "Doubt":
        return cls(reader.present(), reader.number())
