"""The firmware with keys and the radio, built once for all the radio's tests."""

from functools import cache

from tests.board.tools import HERE
from tests.firmware.tools import BUILD, CORTEX_M4F, FIRMWARE, PROGRAMS, SANITIZED, Target

OPTIONS = ["-DTINES_KEYS=1", "-DTINES_MAX_RADIO_PEERS=4"]
HOST = Target("radio-host", "clang-14", ["-O1", *SANITIZED, *OPTIONS])
BOARD = Target("radio-m4f", "arm-none-eabi-gcc", ["-O1", *CORTEX_M4F, *OPTIONS])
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
    objects = [BUILD / HOST.name / f"board_{source.stem}.o" for source in sources]
    HOST.library()
    for source, output in zip(sources, objects, strict=True):
        HOST.compile(*STRICT, "-c", source, "-o", output)
    return objects


def board_program(output, *bug):
    return HOST.program(output, SHELL, *STRICT, *_board_objects(), *bug, "-Wl,--wrap=tn_random")


@cache
def board():
    return board_program(BUILD / HOST.name / "radio_board")
