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

    @property
    def file(self):
        return self.name.partition("::")[0]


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
                    hits = _unpack(test["hits"]), layout(test["layout"])
                    self.tests.append(Mapped(name, test["cpu"], test["is_real_time"], *hits))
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
        """For each test that reaches the mutant, a guess at how likely it is to notice."""
        if mutant.function:
            names = {mutant.function.rpartition(".")[2]}
            place = place_of(self.functions[mutant.file][mutant.function], mutant.line)
            places = [(mutant.file, mutant.function, place)]
        else:
            names = self._names_set_by(mutant)
            places = list(self._users(mutant.file, names))
        # What runs on import, as a constant does, is reached by every test.
        runs_on_import = not mutant.function or any(self._hits(test, places) for test in self.on_import)
        module = mutant.file.removesuffix(".py").rpartition("/")[2]
        found = {}
        for test in self.tests:
            is_hit, words = self._hits(test, places), self.words[test.file]
            if is_hit or runs_on_import:
                is_named = bool(names & words)
                focus = (0.003 + self._share(test, mutant.file)) ** 0.5
                reach = 1 if is_hit or (is_named and module in words) else 0.01
                found[test.name] = test, focus * reach * (1 + 2 * is_named) * (1 + 2 * (module in words))
        return list(found.values())

    def _hits(self, test, places):
        for file, function, place in places:
            then = test.layout.get(file, {})
            if function not in then:  # newer than the map
                if self._share(test, file) or not then:
                    return True
                continue
            was, first, _ = then[function]
            if test.hits[first + (place if was == self.digest(self.functions[file][function]) else 0)]:
                return True
        return False

    @staticmethod
    def _share(test, file):
        """How much of what the test reaches is in this file."""
        spans = list(test.layout.get(file, {}).values())
        if not spans or not (within := test.hits.count(1, spans[0][1], spans[-1][2])):
            return 0
        return within / test.hits.count(1)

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
