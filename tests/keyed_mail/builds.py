"""The replayer with the commands of c/, for the host under sanitizers and for a Cortex-M4F."""

from functools import cache
from pathlib import Path

from firmware.tools.footprint import FIRMWARE
from tests.firmware.tools import BOARD_KEYED, BUILD, HOST_KEYED, PROGRAMS, Target

HERE = Path(__file__).parent
HOST, M4F = HOST_KEYED, BOARD_KEYED
FAST = Target("keys-fast", "gcc", ["-O2", "-DTINES_KEYS=1"])
INCLUDES = [f"-I{folder}" for folder in (FIRMWARE / "post", FIRMWARE / "flash", PROGRAMS)]
COMMANDS = [HERE / "c" / name for name in ("keyed_commands.c", "post_codecs.c", "media.c")]


@cache
def objects(target_name):
    target = next(one for one in (HOST, FAST, M4F) if one.name == target_name)
    headers = [target.library(), *HERE.glob("c/*.h"), *FIRMWARE.glob("flash/*.h")]
    made = []
    for source in (*COMMANDS, *FIRMWARE.glob("flash/*.c")):
        made.append(output := BUILD / target.name / f"mail_{source.stem}.o")
        newest = max(path.stat().st_mtime for path in (source, *headers))
        if not output.exists() or output.stat().st_mtime <= newest:
            target.compile("-Wall", "-Wextra", "-Werror", *INCLUDES, "-c", source, "-o", output)
    return made


def program(target, folder=None, *extra):
    output = (folder or BUILD / target.name) / "keyed_mail"
    return target.program(output, ["replay.c", "text.c"], *objects(target.name), *INCLUDES, *extra)


def planted(folder, name, right, wrong):
    """A copy of one of the files of firmware/post, with a bug in it."""
    source = (FIRMWARE / "post" / name).read_text()
    assert source.count(right) == 1, f"{name} has changed: plant this bug afresh"
    (folder / name).write_text(source.replace(right, wrong))
    return folder / name
