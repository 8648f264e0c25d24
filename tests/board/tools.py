"""Compilers and interpreters for the board tests. `make board` builds the MicroPython ones."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
HERE = ROOT / "tests/board"
FIRMWARE = ROOT / "firmware"
MICROPYTHON = ROOT / "build/board/micropython"
UNIX_MICROPYTHON = MICROPYTHON / "ports/unix/build-standard/micropython"

WARNINGS = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
INCLUDES = [f"-I{FIRMWARE / part}" for part in ("include", "flash", "serial")]
SANITIZED = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def run(*command, check=True, env=None, **options):
    # Nothing under test allocates, and the search for leaks takes seconds on aarch64.
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0", "MAKEFLAGS": "", **(env or {})}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env, **options)
    assert not check or result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result


def sources(part):
    return sorted((FIRMWARE / part).glob("*.c"))


def plant(folder, part, old, new):
    """The sources of a part, the first of them a copy with a bug."""
    [source] = [path for path in sources(part) if old in path.read_text()]
    (folder / source.name).write_text(source.read_text().replace(old, new))
    return [folder / source.name, *(path for path in sources(part) if path != source)]


def build(output, *arguments):
    run("clang-14", *WARNINGS, *INCLUDES, f"-I{ROOT}/tests/firmware/c", *arguments, "-o", output)
    return output


def objects(folder, *arguments):
    folder.mkdir()
    run("clang-14", *WARNINGS, *INCLUDES, f"-I{ROOT}/tests/firmware/c", *arguments, "-c", cwd=folder)
    return sorted(folder.glob("*.o"))


def micropython(code, *paths, **options):
    path = ":".join([".frozen", str(HERE / "on_board"), *map(str, paths)])
    return run(UNIX_MICROPYTHON, "-X", "heapsize=12M", "-c", code, env={"MICROPYPATH": path}, **options)
