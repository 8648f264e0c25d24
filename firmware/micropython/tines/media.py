"""The flash store's four operations, on a block device or on files. Each fails with OSError."""

import errno
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SYNC, _BLOCK_COUNT, _BLOCK_SIZE, _ERASE = 3, 4, 5, 6
_PAGE = 256


def _check(result: int | None) -> None:
    """Drivers report success as None, 0 or True."""
    if result is False or (result and result is not True):
        raise OSError(abs(result) or errno.EIO)


class Blocks:
    """A block device with the extended interface, which littlefs also uses."""

    def __init__(self, device: "Any") -> None:
        if not all(hasattr(device, name) for name in ("readblocks", "writeblocks", "ioctl")):
            raise TypeError("a block device has readblocks, writeblocks and ioctl; for a path, use FileStore")
        self._device = device
        self.sector_count: int = device.ioctl(_BLOCK_COUNT, 0)
        self.sector_size: int = device.ioctl(_BLOCK_SIZE, 0) or 512

    def read(self, address: int, size: int) -> bytes:
        buffer = bytearray(size)
        _check(self._device.readblocks(address // self.sector_size, buffer, address % self.sector_size))
        return bytes(buffer)

    def program(self, address: int, data: bytes) -> None:
        _check(self._device.writeblocks(address // self.sector_size, data, address % self.sector_size))

    def erase(self, sector: int) -> None:
        _check(self._device.ioctl(_ERASE, sector))

    def sync(self) -> None:
        _check(self._device.ioctl(_SYNC, 0))


class Files:
    """A file for each sector, which only grows or is emptied; past its end a sector reads as erased.

    littlefs copies the rest of a file for a write in its middle, and a block for each append. So one
    large file would wear the flash out, and appends wait in memory for the next sync.
    """

    def __init__(self, folder: str, sector_size: int, sector_count: int) -> None:
        self.sector_size, self.sector_count = sector_size, sector_count
        self._folder = folder
        self._sector, self._written, self._waiting = -1, 0, bytearray()
        self._page_at, self._page = -1, b""

    def _path(self, sector: int) -> str:
        return f"{self._folder}/{sector}.tines"

    def _read_page(self, address: int) -> bytes:
        sector, offset = divmod(address, self.sector_size)
        try:
            with open(self._path(sector), "rb") as file:
                file.seek(offset)
                return file.read(_PAGE)
        except OSError as error:
            if error.errno == errno.ENOENT:
                return b""
            raise

    def read(self, address: int, size: int) -> bytes:
        data, end = b"", address + size
        while address < end:
            sector, offset = divmod(address, self.sector_size)
            step = min(end - address, _PAGE - offset % _PAGE)
            if sector == self._sector and offset >= self._written:
                part = bytes(self._waiting[offset - self._written : offset - self._written + step])
            else:
                if sector == self._sector:
                    step = min(step, self._written - offset)
                page_at = address - offset % _PAGE
                if page_at != self._page_at:
                    self._page, self._page_at = self._read_page(page_at), page_at
                part = self._page[offset % _PAGE : offset % _PAGE + step]
            data += part + b"\xff" * (step - len(part))
            address += step
        return data

    def program(self, address: int, data: bytes) -> None:
        sector, offset = divmod(address, self.sector_size)
        if sector != self._sector:
            self.erase(sector)  # the log comes to a sector without erasing it only to claim a blank one
        if offset != self._written + len(self._waiting):
            raise OSError(errno.EIO)
        self._waiting.extend(data)

    def erase(self, sector: int) -> None:
        if sector == self._sector:
            self._waiting = bytearray()
        self.sync()
        self._page_at = -1
        with open(self._path(sector), "wb"):
            self._sector, self._written = sector, 0

    def sync(self) -> None:
        if not self._waiting:
            return
        self._page_at = -1
        with open(self._path(self._sector), "r+b") as file:
            file.seek(self._written)
            if file.write(self._waiting) != len(self._waiting):
                raise OSError(errno.EIO)
            file.flush()
        self._written, self._waiting = self._written + len(self._waiting), bytearray()

    def make_folder(self) -> None:
        try:
            os.mkdir(self._folder)
        except OSError as error:
            if error.errno != errno.EEXIST:
                raise
        if not os.stat(self._folder)[0] & 0x4000:
            raise ValueError(f"{self._folder} is a file, and a FileStore needs a folder")
