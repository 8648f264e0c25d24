"""`make flash-life`: how many years a sleeping sensor's flash lasts, on simulated chips."""

import tempfile
from pathlib import Path

from tests.board.tools import HERE, build, run, sources

with tempfile.TemporaryDirectory() as folder:
    parts = HERE / "c/flash_life.c", HERE / "c/nor.c", *sources("core"), *sources("flash")
    print("Years at 10,000 erases, with one reading a minute, for each program size:\n")
    print(run(build(Path(folder) / "flash_life", "-O1", *parts)).stdout, end="")
