"""Reads the map: which tests reach a mutant, and how near to it each one is."""

import ast
import json
import re
import zlib
from base64 import b64decode
from functools import cache
from typing import NamedTuple

from tests.mutants.python.mapping import read_record
from tests.mutants.python.places import PACKAGE, digest, functions, place_of, source_files


class Mapped(NamedTuple):
    name: str
    cpu: float
    is_real_time: bool = False
    hits: bytes = b""
    layout: dict | None = None
    reached: int = 0  # places

    @property
    def file(self):
        return self.name.partition("::")[0]


class Near(NamedTuple):
    test: Mapped
    likelihood: float  # a guess, that it notices the mutant
    route: bytes  # its hits in the mutant's file


def _unpack(hits):
    return zlib.decompress(b64decode(hits))


def _names(node):
    return {getattr(inner, "id", None) or getattr(inner, "attr", None) for inner in ast.walk(node)} - {None}


def _definitions(scope):
    """The statements outside any function, each with the names that it sets."""
    for statement in scope.body:
        if isinstance(statement, ast.ClassDef):
            yield from _definitions(statement)
        elif isinstance(statement, ast.Assign):
            yield statement, set().union(*map(_names, statement.targets))
        elif isinstance(statement, ast.AnnAssign):
            yield statement, _names(statement.target)


class Reach:
    def __init__(self, folder, tree, files):
        layout = cache(lambda name: json.loads((folder / name).read_text()))
        self.tests, self.left_out, self.on_import = [], [], []
        for file in files:
            record = read_record(folder, file)
            for name, test in record["tests"].items():
                if test["outcome"] == "passed":
                    hits, cost = _unpack(test["hits"]), (test["cpu"], test["is_real_time"])
                    self.tests.append(Mapped(name, *cost, hits, layout(test["layout"]), hits.count(1)))
                else:
                    self.left_out.append(name)
            if "on_import" in record:
                hits, name = record["on_import"]
                self.on_import.append(Mapped(file, 0, False, _unpack(hits), layout(name)))
        self.words = {file: set(re.findall(r"\w+", (tree / file).read_text())) for file in files}
        self.modules = {file: ast.parse((tree / PACKAGE / file).read_text()) for file in source_files(tree)}
        self.functions = {file: functions(module) for file, module in self.modules.items()}
        self.names_in = cache(_names)
        self.digest = cache(digest)

    def nearness(self, mutant):
        """A `Near` for each test that reaches the mutant."""
        if mutant.function:
            names = {mutant.function.rpartition(".")[2]}
            place = place_of(self.functions[mutant.file][mutant.function], mutant.line)
            places = [(mutant.file, mutant.function, place)]
        else:
            names = self._names_set_by(mutant)
            places = list(self._users(mutant.file, names))
        importing = {file.name for file in self.on_import if self._hits(file, places)}
        *folders, module = mutant.file.removesuffix(".py").split("/")
        found = []
        for test in self.tests:
            is_hit, words = self._hits(test, places), self.words[test.file]
            # A constant is reached by every test, and what runs as a file is imported, by all in that file.
            if is_hit or test.file in importing or not mutant.function:
                is_named, within = bool(names & words), self._within(test, mutant.file)
                is_direct = is_hit or (is_named and module in words)
                focus = (0.003 + within.count(1) / (1 + test.reached)) ** 0.3
                depth = 0.1 + within.count(1) / (1 + len(within))
                hints = is_named + (module in words) + (test.file.split("/")[1] in folders)
                found.append(Near(test, (1 if is_direct else 0.01) * focus * depth * 2**hints, within))
        return found

    def _hits(self, test, places):
        for file, function, place in places:
            then = test.layout.get(file, {})
            if function not in then:  # newer than the map
                if 1 in self._within(test, file):
                    return True
                continue
            was, first, _ = then[function]
            if test.hits[first + (place if was == self.digest(self.functions[file][function]) else 0)]:
                return True
        return False

    @staticmethod
    def _within(test, file):
        """Its hits in this file."""
        spans = test.layout.get(file, {}).values()
        return test.hits[next(iter(spans))[1] : next(reversed(spans))[2]] if spans else b""

    def _names_set_by(self, mutant):
        """With the constants that are made from them."""
        names = set()
        for statement, targets in _definitions(self.modules[mutant.file]):
            if statement.lineno <= mutant.line <= statement.end_lineno or names & _names(statement):
                names |= targets
        return names

    def _users(self, home, names):
        for file, named in self.functions.items():
            wanted = {name for name in names if file == home or not name.startswith("_")}
            for name, function in named.items():
                if wanted & self.names_in(function):
                    uses = (
                        n for n in ast.walk(function) if getattr(n, "id", getattr(n, "attr", None)) in wanted
                    )
                    yield from {(file, name, place_of(function, use.lineno)) for use in uses}
