"""The flash store's four operations, on a block device or on files. Each fails with OSError.

A medium's `hazard` says why a power cut can destroy what was flushed to it, or is None.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_INIT, _SYNC, _BLOCK_COUNT, _BLOCK_SIZE, _ERASE = 1, 3, 4, 5, 6
_EXTENDED = 1
_ENOENT, _EIO, _EEXIST = 2, 5, 17  # not every port has the errno module
_PAGE = 256


def _check(result: int | None) -> None:
    """Drivers report success as None, 0 or True."""
    if result is False or (result and result is not True):
        raise OSError(abs(result) or _EIO)


def _block_hazard(block_size: int) -> str | None:
    """Drivers that hand over a chip's own sectors give a power of two from 1024. Those that fake a disk on
    larger sectors give 512 (STM32 and Renesas RA on internal flash) or 1536 (SAMD)."""
    if block_size > 512 and not block_size & block_size - 1:
        return None
    return f"this flash has blocks of {block_size} bytes, so its driver erases a larger sector to change one"


class Blocks:
    """A block device with the extended interface, which littlefs also uses."""

    def __init__(self, device: "Any", program_size: int | None, may_overwrite: bool) -> None:
        if not all(hasattr(device, name) for name in ("readblocks", "writeblocks", "ioctl")):
            raise TypeError("a block device has readblocks, writeblocks and ioctl; for a path, use FileStore")
        self._device, self._may_overwrite = device, may_overwrite
        # Only this makes pyb.Flash give its true block size, and erase when asked to.
        refused = device.ioctl(_INIT, _EXTENDED) == -1
        self.sector_count: int = device.ioctl(_BLOCK_COUNT, 0)
        self.sector_size: int = device.ioctl(_BLOCK_SIZE, 0) or 512
        if refused and self.sector_size == 512:
            raise ValueError("this device has no extended interface: give pyb.Flash a start= and a len=")
        self.hazard = _block_hazard(self.sector_size)
        self.program_size = (
            (_PAGE if self.sector_size > 512 else 16) if program_size is None else program_size
        )
        if sys.platform == "rp2" and type(device).__name__ == "Flash" and self.program_size != _PAGE:
            raise ValueError("rp2.Flash programs only whole pages, so program_size must be 256")

    def read(self, address: int, size: int) -> bytes:
        buffer = bytearray(size)
        _check(self._device.readblocks(address // self.sector_size, buffer, address % self.sector_size))
        return bytes(buffer)

    def program(self, address: int, data: bytes) -> None:
        _check(self._device.writeblocks(address // self.sector_size, data, address % self.sector_size))

    def erase(self, sector: int) -> None:
        _check(self._device.ioctl(_ERASE, sector))
        blank = b"\xff" * _PAGE
        for address in range(sector * self.sector_size, (sector + 1) * self.sector_size, _PAGE):
            if self.read(address, _PAGE) != blank:
                if not self._may_overwrite:
                    raise OSError(_EIO, "the driver did not erase: for FRAM or EEPROM, pass durable=True")
                self.program(address, blank)

    def sync(self) -> None:
        _check(self._device.ioctl(_SYNC, 0))


def _filesystem_hazard(folder: str) -> str | None:
    try:
        import vfs  # type: ignore[import-not-found]

        mounts = {point: filesystem for filesystem, point in vfs.mount()}
    except (ImportError, TypeError):  # before 1.25
        mounts = {}
    path = folder if folder.startswith("/") else f"{os.getcwd().rstrip('/')}/{folder}"
    point = "/" + path.split("/")[1]
    kind = type(mounts.get(point, mounts.get("/"))).__name__
    if kind == "VfsFat":
        return f"{folder} is on FAT, which rewrites its tables in place"
    if kind == "VfsPosix":
        return None
    try:
        return _block_hazard(os.statvfs(point)[0])
    except OSError:
        return None  # there is no such place, as make_folder will say


class Files:
    """A file for each sector, which only grows or is emptied; past its end a sector reads as erased.

    littlefs copies the rest of a file for a write in its middle, and a block for each append. So one
    large file would wear the flash out, and appends wait in memory for the next sync.
    """

    program_size = 1

    def __init__(self, folder: str, sector_size: int, sector_count: int) -> None:
        self.sector_size, self.sector_count = sector_size, sector_count
        self.folder = folder
        self._sector, self._written, self._waiting = -1, 0, bytearray()
        self._page_at, self._page = -1, b""
        self.hazard = _filesystem_hazard(folder)

    def _path(self, sector: int) -> str:
        return f"{self.folder}/{sector}.tines"

    def _read_page(self, address: int) -> bytes:
        sector, offset = divmod(address, self.sector_size)
        try:
            with open(self._path(sector), "rb") as file:
                file.seek(offset)
                return file.read(_PAGE)
        except OSError as error:
            if error.errno == _ENOENT:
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
            self.sync()
            with open(self._path(sector), "ab") as file:
                self._sector, self._written = sector, file.seek(0, 2)
        gap = offset - self._written - len(self._waiting)
        if gap < 0:
            raise OSError(_EIO)
        self._waiting.extend(b"\xff" * gap + data)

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
                raise OSError(_EIO)
            file.flush()
        self._written, self._waiting = self._written + len(self._waiting), bytearray()

    def make_folder(self) -> None:
        try:
            os.mkdir(self.folder)
        except OSError as error:
            if error.errno != _EEXIST:
                raise
        if not os.stat(self.folder)[0] & 0x4000:
            raise ValueError(f"{self.folder} is a file, and a FileStore needs a folder")
