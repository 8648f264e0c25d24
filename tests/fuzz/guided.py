"""Runs one target under libFuzzer: `python -m tests.fuzz.guided TARGET CPU_SECONDS [libFuzzer arguments]`."""

import shlex
import signal
import sys

import atheris

with atheris.instrument_imports(include=["tines"], enable_loader_override=False):
    from tests.fuzz.targets import TARGETS

if __name__ == "__main__":
    target, seconds, *arguments = sys.argv[1:]
    # libFuzzer's own limit is wall time, which says little on a busy machine. SIGUSR1 asks it to finish.
    signal.signal(signal.SIGPROF, lambda *_: signal.raise_signal(signal.SIGUSR1))
    signal.setitimer(signal.ITIMER_PROF, float(seconds))
    # To merge a corpus, libFuzzer has a shell run its first argument.
    program = shlex.join([sys.executable, "-m", __spec__.name, target, seconds])
    atheris.Setup([program, *arguments], TARGETS[target])
    atheris.Fuzz()
