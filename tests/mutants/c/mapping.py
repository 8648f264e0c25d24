"""Runs the tests once, and keeps each run of a C program: its input, its output and the lines it reaches."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.mutants.c import limited
from tests.mutants.c.builds import Program
from tests.mutants.c.places import CORE, source
from tests.mutants.sandbox import ROOT, fingerprint

# Left out: libFuzzer, CBMC, QEMU, MicroPython, the flash store's own tests, and the longest tests.
TESTS = [
    "tests/firmware/test_replay.py::test_every_file_replays",
    "tests/firmware/test_builds.py::test_api",
    "tests/firmware/test_differential.py",
    "tests/firmware/keys/test_checkers.py::test_the_traces_replay_with_stamps",
    *(f"tests/firmware/keys/test_{name}.py" for name in ("robots", "roster", "sessions", "time", "vectors")),
    *(f"tests/keyed_mail/test_{name}.py" for name in ("robots", "stories")),
    *(f"tests/board/test_{name}.py" for name in ("full_boards", "making_room", "sensor")),
    *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("tests/firmware/rules/test_*.py")),
]


class Case(NamedTuple):
    """One run of a program. With no `folder` it is a whole test, which loads the core as a library."""

    test: str
    test_cpu: float
    program: Program
    lines: dict  # for each file, those that have code, and whether each ran
    cpu: float
    folder: str = ""
    cwd: str = ""
    arguments: tuple = ()

    def reaches(self, mutant):
        """A line with no code of its own, such as a constant, goes by what is around it."""
        code, lines = source(mutant.file), self.lines.get(mutant.file, {})
        if not code.is_built(mutant.line, self.program.flags):
            return False
        for around in code.surroundings(mutant.line):
            if ran := [lines[str(line)] for line in around if str(line) in lines]:
                return any(ran)
        return False


def _lines(folder, program):
    notes = {path.stem: path.with_suffix(".gcno") for path in program.counting_objects()}
    counted = [path for path in folder.glob("*.gcda") if path.stem in notes]
    if not counted:
        return {}
    for path in counted:
        path.with_suffix(".gcno").symlink_to(notes[path.stem])
    text = subprocess.run(["gcov", "--stdout", *counted], capture_output=True, text=True, check=True).stdout
    for path in folder.glob("*.gc*"):
        path.unlink()
    return {
        Path(part.partition("\n")[0]).name: {
            line: count != "#####" for count, line in re.findall(r"^ *(\d+|#####)\*?: *(\d+):", part, re.M)
        }
        for part in text.split("0:Source:")[1:]
    }


def _cases(folder, programs, plain):
    """A run is kept if it ends well when it is replayed on the unchanged core, as the test builds that."""
    test = json.loads((folder / "test.json").read_text()).values()
    for run in sorted(folder.glob("run-*")):
        name, cwd, *arguments = (run / "call").read_text().split("\0")[:-1]
        program = programs[name]
        status, output, cpu = limited.run([program.linked(plain), *arguments], 600, cwd, run / "input")
        if status == 0:
            (run / "output").write_bytes(output)
            yield Case(*test, program, _lines(run, program), cpu, str(run), cwd, arguments)
    if any(folder.glob("*.gcda")):
        program = _library_of(folder, programs)
        yield Case(*test, program, _lines(folder, program), cpu=[*test][1])


def _library_of(folder, programs):
    """Counts bear the stamp of the object that they are of."""

    def stamp(path):
        return path.read_bytes()[8:12]

    counted = next(folder.glob("*.gcda"))
    for program in programs.values():
        if stamp(counted) in [stamp(path.with_suffix(".gcno")) for path in program.counting_objects()]:
            return program
    raise AssertionError(f"{folder} has the counts of no known program")


def basis(test):
    """Stands for the C code, the traces, the test's file and the helpers beside it."""
    file = ROOT / test.partition("::")[0]
    shared = [*CORE.parent.glob("*/*.[ch]"), *ROOT.glob("tests/firmware/c/*"), *ROOT.glob("tests/traces/*.*")]
    helpers = [path for path in file.parent.glob("*.py") if not path.name.startswith("test_")]
    return fingerprint({file, *shared, *helpers, *file.parent.glob("c/*")})


def cases(test, maps):
    """Of the tests that this pytest argument names. They are mapped only if they have changed."""
    folder = maps / re.sub(r"\W+", "-", test)
    kept = folder / f"cases-{basis(test)}.json"
    if not kept.exists():
        print(f"Mapping {test}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        (plain := folder / "plain").mkdir(parents=True)
        status, output, _ = limited.pytest(3600, f"--record={folder}", f"--basetemp={folder / 'tmp'}", test)
        if status:
            raise SystemExit(f"{output.decode()[-3000:]}\n{test} fails with no mutant. Mend that first.")
        programs = {
            name: Program(*p) for name, p in json.loads((folder / "programs.json").read_text()).items()
        }
        passed = sorted(folder.glob("test-*/test.json"))
        kept.write_text(json.dumps([c for path in passed for c in _cases(path.parent, programs, plain)]))
    return [Case(test, cpu, Program(*p), *rest) for test, cpu, p, *rest in json.loads(kept.read_text())]
