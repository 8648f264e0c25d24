"""The mutants of the four packages. mutmut is asked once for each version of a file."""

import ast
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.mutants.mutant import mutants_of
from tests.mutants.python.places import PACKAGE, functions
from tests.mutants.sandbox import ROOT, fingerprint

TOOL = ROOT / "build/mutants/mutmut"
GENERATE = Path(__file__).with_name("generate.py")


def tool_name():
    (found,) = TOOL.glob("mutmut-*.dist-info")
    return found.stem.replace("-", " ")


def generate(sources):
    command = [sys.executable, GENERATE]
    env = os.environ | {"PYTHONPATH": str(TOOL)}
    return json.loads(subprocess.check_output(command, input=json.dumps(sources), env=env, text=True))


def _function_at(named, line):
    return next((name for name, node in named.items() if node.lineno <= line <= node.end_lineno), "")


def population(tree, files, cache):
    cache = cache / f"{tool_name()} {fingerprint([GENERATE])}"
    cache.mkdir(parents=True, exist_ok=True)
    sources = {file: (tree / PACKAGE / file).read_text() for file in files}
    kept = {file: cache / fingerprint([tree / PACKAGE / file]) for file in files}
    if new := [file for file in files if not kept[file].exists()]:
        for file, edits in zip(new, generate([sources[file] for file in new]), strict=True):
            kept[file].write_text(json.dumps(edits))
    mutants = []
    for file, source in sources.items():
        function_at = partial(_function_at, functions(ast.parse(source)))
        mutants += mutants_of(
            file.split("/")[0], file, source, json.loads(kept[file].read_text()), function_at
        )
    return mutants
