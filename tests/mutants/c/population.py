"""What universalmutator makes of the core, and which of that counts as a mutant."""

import io
import json
import subprocess
import sys
from collections import Counter
from contextlib import redirect_stdout
from functools import cache
from hashlib import sha256
from importlib.metadata import distributions
from itertools import accumulate

from tests.firmware.tools import HOST, HOST_KEYED, HOST_TINY, INCLUDES
from tests.mutants.c.builds import headers_digest
from tests.mutants.c.places import CORE, Source, source
from tests.mutants.mutant import mutants_of, sample
from tests.mutants.sandbox import ROOT

TOOL = ROOT / "build/mutants/universalmutator"
RULES = ["universal.rules", "c.rules", "c_like.rules"]  # as its own command chooses them for C
OPTIONS = [[word for word in t.options if word.startswith("-D")] for t in (HOST, HOST_KEYED, HOST_TINY)]
WARNINGS = ["-Werror", *(w for w in (CORE.parent / "Makefile").read_text().split() if w.startswith("-W"))]
VALID, NOT_COMPILING, SAME_CODE = "valid", "not_compiling", "same_code"


def tool_name():
    (tool,) = distributions(name="universalmutator", path=[str(TOOL)])
    return f"universalmutator {tool.version}"


def candidates(file):
    """The tool would skip every line that has a comment, so it is given the file without them."""
    if str(TOOL) not in sys.path:
        sys.path.append(str(TOOL))
    from universalmutator.mutator import mutants_regexp

    code = source(file)
    with redirect_stdout(io.StringIO()):
        made = mutants_regexp([f"{line}\n" for line in code.lines], RULES, ignorePatterns=[])
    starts = [0, *accumulate(map(len, code.text.splitlines(keepends=True)))]
    edits = [
        (starts[line - 1], starts[line - 1] + len(code.lines[line - 1]), text.removesuffix("\n"))
        for line, text, *_ in made
    ]
    part = "sync" if file.startswith("sync") else "basic"
    return list(mutants_of(part, file, code.text, edits, code.function_at))


def _compiled(compiler, text, options, *mode):
    """What it writes, or None if it objects."""
    command = [compiler, "-std=c99", *WARNINGS, *INCLUDES, *options, *mode, "-xc", "-"]
    result = subprocess.run(command, input=text.encode(), capture_output=True)
    return None if result.returncode else result.stdout


def _object_code(text, options):
    """By clang, since gcc lays a loop out differently for a `continue` that does nothing."""
    return _compiled("clang-14", text, options, "-Os", "-c", "-o", "-")


@cache
def _original_code(file, build):
    code = _object_code(source(file).text, OPTIONS[build])
    assert code, f"{file} does not compile as it is"
    return code


def screen(mutant):
    """It must compile with each set of options that builds its line, and change the code of one."""
    code = source(mutant.file)
    text = mutant.apply(code.text)
    builds = [build for build, options in enumerate(OPTIONS) if code.is_built(mutant.line, options)]
    if any(_compiled("gcc", text, OPTIONS[build], "-fsyntax-only") is None for build in builds):
        return NOT_COMPILING
    if Source(text).functions.keys() != code.functions.keys():
        return NOT_COMPILING  # a function of one line is gone, so it would not link
    for build in builds:
        if (made := _object_code(text, OPTIONS[build])) != _original_code(mutant.file, build):
            return VALID if made else NOT_COMPILING
    return SAME_CODE


def draw(candidates, seed, size, notes):
    """Screen candidates in the seed's order, until `size` are valid. Returns those, and a count of each fate.

    That is a fair sample of the valid ones, without compiling them all. `notes` keeps what was screened.
    """
    known = dict(map(json.loads, notes.read_text().split("\n")[:-1])) if notes.exists() else {}
    chosen, fates = [], Counter()
    with notes.open("w") as file:
        file.writelines(f"{json.dumps(entry)}\n" for entry in known.items())
        for mutant in sample(candidates, seed, None):
            if len(chosen) == size:
                break
            basis = mutant.apply(source(mutant.file).text), mutant.key, headers_digest(), OPTIONS, WARNINGS
            if (name := sha256(repr(basis).encode()).hexdigest()[:16]) not in known:
                known[name] = screen(mutant)
                print(json.dumps([name, known[name]]), file=file, flush=True)
            fates[mutant.package, known[name]] += 1
            if known[name] == VALID:
                chosen.append(mutant)
    return chosen, fates
