"""Programs for the radio's tests, on the libraries with keys that other tests build too."""

from functools import cache

from tests.board.tools import HERE
from tests.firmware.tools import BUILD, FIRMWARE, HOST_KEYED, PROGRAMS

SHELL = ["replay.c", "text.c"]
STRICT = ["-Wall", "-Wextra", "-Werror", f"-I{PROGRAMS}", f"-I{FIRMWARE}/flash", f"-I{FIRMWARE}/radio"]


def planted(folder, name, right, wrong):
    """A copy of one of the firmware's files with a bug in it, and the option that finds its headers."""
    source = (FIRMWARE / name).read_text()
    assert source.count(right) == 1, f"{name} has changed: plant this bug afresh"
    (copy := folder / (FIRMWARE / name).name).write_text(source.replace(right, wrong))
    return [copy, f"-I{(FIRMWARE / name).parent}"]


@cache
def _board_objects():
    sources = [HERE / "c/radio_board.c", *sorted((FIRMWARE / "flash").glob("*.c"))]
    objects = [BUILD / HOST_KEYED.name / f"board_{source.stem}.o" for source in sources]
    HOST_KEYED.library()
    for source, output in zip(sources, objects, strict=True):
        HOST_KEYED.compile(*STRICT, "-c", source, "-o", output)
    return objects


def board_program(output, *bug):
    return HOST_KEYED.program(output, SHELL, *STRICT, *_board_objects(), *bug, "-Wl,--wrap=tn_random")


@cache
def board():
    return board_program(BUILD / HOST_KEYED.name / "radio_board")
