"""The places in the source that a test can reach, and probes that record them.

A place is a run of statements with no branch between them. Its probe sets one byte of a file that every
process maps. So it sees a service that is killed, which coverage.py does not, and it costs far less.
"""

import ast
from hashlib import sha256
from typing import NamedTuple

from tests.mutants.sandbox import rewrite

PACKAGE = "impl/tines"
PARTS = ("core", "stores", "links", "service")
HITS = "hits.bin"
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_RECORDER = """import mmap
with open({path!r}, "r+b") as file:
    _hits = mmap.mmap(file.fileno(), 0)
"""


class Place(NamedTuple):
    block: list
    statements: list


def source_files(tree):
    """As paths within the package."""
    package = tree / PACKAGE
    return sorted(str(path.relative_to(package)) for part in PARTS for path in (package / part).rglob("*.py"))


def functions(scope, prefix=""):
    """The functions and methods by name. One that is nested in a function is part of that one."""
    found = {}
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            found |= functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, FUNCTIONS):
            name = prefix + node.name
            while name in found:  # a setter, or an overload
                name += "'"
            found[name] = node
    return found


def digest(function):
    return sha256(ast.dump(function).encode()).hexdigest()[:8]


def _blocks(statement):
    parts = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = (getattr(part, field, None) for part in parts for field in ("body", "orelse", "finalbody"))
    return [block for block in blocks if block]


def places(statement):
    """Those within a statement, outer ones first. A function's first is its entry."""
    for block in _blocks(statement):
        run = []
        for inner in block:
            run.append(inner)
            if _blocks(inner) or inner is block[-1]:
                yield Place(block, run)
                yield from places(inner)
                run = []


def place_of(function, line):
    """The index of the innermost place that holds this line."""
    spans = ((place.statements[0].lineno, place.statements[-1].end_lineno) for place in places(function))
    return max((index for index, (first, last) in enumerate(spans) if first <= line <= last), default=0)


def _insert(block, before, code):
    """Docstrings and `from __future__` must stay first."""
    index = block.index(before)
    while index < len(block) and _stays_first(block[index]):
        index += 1
    block.insert(index, ast.parse(code).body[0])


def _stays_first(statement):
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or getattr(statement, "module", "") == "__future__"


def add_probes(copy):
    """Returns the layout of the hits: for each file and function, its digest and its range of bytes."""
    layout, count = {}, 0
    for file in source_files(copy):
        path = copy / PACKAGE / file
        module = ast.parse(path.read_text())
        layout[file] = {}
        for name, function in functions(module).items():
            found = list(places(function))
            layout[file][name] = digest(function), count, count + len(found)
            for place in found:
                _insert(place.block, place.statements[0], f"_hits[{count}] = 1")
                count += 1
        if layout[file]:
            _insert(module.body, module.body[0], "from tines._recorder import _hits")
            rewrite(path, ast.unparse(module).encode())
    (copy / HITS).write_bytes(bytes(count))
    rewrite(copy / PACKAGE / "_recorder.py", _RECORDER.format(path=str(copy / HITS)).encode())
    return layout
