"""The postcard primitives that observations and frames are built from."""

from .ages import U64_MAX


class WireError(ValueError):
    """The bytes are not a valid frame or observation. The message says what is wrong."""


def varint(value: int) -> bytes:
    """Unsigned LEB128. Written with arithmetic, which the symbolic checker can follow."""
    if value < 128:  # Most numbers are one byte.
        return bytes((value,))
    groups = []
    while value >= 128:
        groups.append(value % 128 + 128)
        value //= 128
    groups.append(value)
    return bytes(groups)


def read_varint(data: bytes, at: int, most: int = U64_MAX) -> tuple[int, int]:
    """The minimal varint at `at`, and where it ends."""
    value, weight = 0, 1
    for end in range(at, min(at + 10, len(data))):
        byte = data[end]
        if byte < 128:
            if byte == 0 and end > at:
                raise WireError("a number is not in its shortest form")
            value += byte * weight
            if value > most:
                raise WireError("a number or length is past its limit")
            return value, end + 1
        value += (byte - 128) * weight
        weight *= 128
    raise WireError("a number is cut short or too long")


def sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def optional(value: int | None) -> bytes:
    return b"\0" if value is None else b"\1" + varint(value)


class Reader:
    """A cursor over untrusted bytes. Every method raises `WireError` rather than overrun."""

    __slots__ = ("_at", "_data", "_run", "_run_bytes")

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0
        self._run, self._run_bytes = 0, b""  # All but the lowest seven bits of the last `seq`.

    @property
    def position(self) -> int:
        return self._at

    def since(self, position: int) -> bytes:
        """What has been read from there on."""
        return self._data[position : self._at]

    def raw(self, length: int) -> bytes:
        start = self._at
        self._at = end = start + length
        if end > len(self._data):
            raise WireError("the bytes end too soon")
        return self._data[start:end]

    def rest(self) -> bytes:
        start, self._at = self._at, len(self._data)
        return self._data[start:]

    def byte(self) -> int:
        if self._at >= len(self._data):
            raise WireError("the bytes end too soon")
        self._at += 1
        return self._data[self._at - 1]

    def number(self, most: int = U64_MAX) -> int:
        data, at = self._data, self._at
        if at < len(data) and (value := data[at]) < 128 and value <= most:  # Most numbers are one byte.
            self._at = at + 1
            return value
        value, self._at = read_varint(data, at, most)
        return value

    def seq(self) -> int:
        """As `number`. A seq takes nine bytes, and mostly differs from the one before in only the first."""
        data, at = self._data, self._at
        if self._run and data.startswith(self._run_bytes, at + 1) and data[at] >= 128:
            self._at = at + 1 + len(self._run_bytes)
            return self._run + data[at] - 128
        value, self._at = read_varint(data, at)
        self._run, self._run_bytes = value - value % 128, data[at + 1 : self._at]
        return value

    def count(self, most: int) -> int:
        """The length of something that may not be empty."""
        length = self.number(most)
        if length == 0:
            raise WireError("a list or field that needs content is empty")
        return length

    def items(self, size: int, most: int) -> tuple[bytes, ...]:
        return tuple([self.raw(size) for _ in range(self.count(most))])

    def sized(self, most: int) -> bytes:
        data, at = self._data, self._at
        if at < len(data) and (length := data[at]) < 128 and length <= most and at + length < len(data):
            self._at = end = at + 1 + length  # Most fields are short.
            return data[at + 1 : end]
        return self.raw(self.number(most))

    def present(self) -> bool:
        at = self._at
        if at >= len(self._data):
            raise WireError("the bytes end too soon")
        flag, self._at = self._data[at], at + 1
        if flag > 1:
            raise WireError("an option byte is above 1")
        return flag == 1

    def optional(self) -> int | None:
        return self.number() if self.present() else None

    def finish(self) -> None:
        if self._at != len(self._data):
            raise WireError("there are trailing bytes")
