"""Builds a test's program as the test asked, but from kept objects, and with another core in it."""

import subprocess
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from tests.firmware.tools import INCLUDES
from tests.mutants.c.places import CORE, source_files
from tests.mutants.sandbox import ROOT, fingerprint

OBJECTS = ROOT / "build/mutants/c-objects"


def _name(*parts):
    return sha256(repr(parts).encode()).hexdigest()[:16]


def _call(*command):
    """Not by subprocess.run, which the plugin has taken over."""
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


@cache
def headers_digest():
    return fingerprint(CORE.parent.glob("*/*.h"))


def compiled(compiler, flags, path, folder=OBJECTS):
    """The object of this source, which is made only if it is not there."""
    flags = [flag for flag in flags if not flag.startswith("-W") and flag != "-g"]
    headers = headers_digest(), fingerprint([*path.parent.glob("*.h"), *ROOT.glob("tests/firmware/c/*.h")])
    name = _name(compiler, [flag for flag in flags if not flag.startswith("-I")], path.read_bytes(), headers)
    output = folder / name / f"{path.stem}.o"
    if not output.with_name("ready").exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        _call(compiler, "-w", *flags, *INCLUDES, "-c", path, "-o", output)
        output.with_name("ready").touch()
    return output


class Program(NamedTuple):
    compiler: str
    flags: list
    inputs: list  # objects, and any library. The core is in that, or else is not among them.

    @classmethod
    def of(cls, compiler, flags, files):
        inputs = [compiled(compiler, flags, path) if path.suffix == ".c" else path for path in files]
        return cls(compiler, [flag for flag in flags if not flag.startswith("-I")], list(map(str, inputs)))

    @property
    def name(self):
        return _name(*self)

    @property
    def core_flags(self):
        return [flag for flag in self.flags if flag.startswith(("-std", "-D", "-O", "-f"))]

    @property
    def build(self):
        """Programs with the same one share their objects of the core."""
        return _name(self.compiler, self.core_flags)

    def _link(self, output, objects, *extra):
        if not output.exists():
            partial = output.with_suffix(".partial")
            words = ["-fuse-ld=gold", "-Wl,--strip-debug", *self.flags, *objects, *self.inputs, *extra]
            _call(self.compiler, *words, "-o", partial)
            partial.rename(output)
        return output

    def linked(self, folder):
        """Any file of the core that is in `folder` takes the place of its namesake."""
        if (folder / self.name).exists():
            return folder / self.name
        changed = [path.name for path in folder.glob("*.c")]
        objects = [compiled(self.compiler, self.core_flags, folder / name, folder) for name in changed]
        if not any(path.endswith(".a") for path in self.inputs):
            others = [CORE / name for name in source_files() if name not in changed]
            objects += [compiled(self.compiler, self.core_flags, path) for path in others]
        return self._link(folder / self.name, objects)

    def counting_objects(self):
        flags = ["--coverage", "-fPIC", *(flag for flag in self.flags if flag.startswith("-DTINES"))]
        return [compiled("gcc", flags, CORE / name) for name in source_files()]

    def counting(self, folder):
        """With a core that counts its lines for gcov."""
        return self._link(folder / f"{self.name}-counting", self.counting_objects(), "-lgcov")
