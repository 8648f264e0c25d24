"""Runs one target under libFuzzer: `python -m tests.fuzz.guided TARGET [libFuzzer arguments]`."""

import shlex
import sys

import atheris

with atheris.instrument_imports(include=["tines"], enable_loader_override=False):
    from tests.fuzz.targets import TARGETS

if __name__ == "__main__":
    target, *arguments = sys.argv[1:]
    # To merge a corpus, libFuzzer has a shell run its first argument.
    program = shlex.join([sys.executable, "-m", __spec__.name, target])
    atheris.Setup([program, *arguments], TARGETS[target])
    atheris.Fuzz()
