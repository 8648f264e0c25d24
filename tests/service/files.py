"""What the tests of files on real processes share."""

import hashlib
import io
import random
import re
from pathlib import Path

MB = 1_000_000


def content(size, seed=0):
    return random.Random(seed).randbytes(size)


def make_file(path, size):
    """No two of its megabytes are alike."""
    block = content(MB)
    with path.open("wb") as file:
        for start in range(0, size, MB):
            file.write((start.to_bytes(8, "big") + block[8:])[: size - start])
    return path


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def saved(robot, mail):
    robot.client.save(mail, file := io.BytesIO())
    return file.getvalue()


def peak_kb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


class Pipe(io.RawIOBase):
    """It cannot seek, gives less than is asked, and calls `at[n]` once n bytes have been read."""

    def __init__(self, data, at=()):
        self._data, self._at = io.BytesIO(data), dict(at)

    def read(self, count):
        for offset in [offset for offset in self._at if offset <= self._data.tell()]:
            self._at.pop(offset)()
        return self._data.read(min(count, 50_001))
