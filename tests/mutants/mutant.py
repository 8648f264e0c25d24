"""A generated mutant, in any language, and a seeded sample of them."""

from collections import Counter
from hashlib import sha256
from typing import NamedTuple


class Mutant(NamedTuple):
    key: str  # file:function:digest. It lasts until the mutated lines themselves are edited.
    package: str
    file: str
    function: str  # empty outside any
    line: int
    before: str  # the lines that change
    after: str
    edit: tuple  # start and end, by character, and the text that goes there

    def apply(self, source):
        start, end, text = self.edit
        return source[:start] + text + source[end:]


def _shared_length(one, other):
    pairs = list(zip(one, other, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _narrowed(source, start, end, text):
    """The same edit, without what it leaves as it was."""
    old = source[start:end]
    head = _shared_length(old, text)
    tail = _shared_length(old[head:][::-1], text[head:][::-1])
    return start + head, end - tail, text[head : len(text) - tail]


def mutants_of(package, file, source, edits, function_at):
    """Give a tool's edits of one file their keys. `function_at(line)` names the function."""
    seen = Counter()
    for edit in edits:
        start, end, text = _narrowed(source, *edit)
        left, right = source[source.rfind("\n", 0, start) + 1 : start], source[end : source.find("\n", end)]
        before, after = (" ".join(f"{left}{middle}{right}".split()) for middle in (source[start:end], text))
        line = source.count("\n", 0, start) + 1
        function = function_at(line)
        change = function, before, after
        seen[change] += 1
        digest = sha256(repr((change, seen[change])).encode()).hexdigest()[:8]
        yield Mutant(f"{file}:{function}:{digest}", package, file, function, line, before, after, tuple(edit))


def sample(population, seed, size):
    """Each mutant draws its own lot. So a larger sample extends a smaller, and an edit disturbs few of it."""
    return sorted(population, key=lambda mutant: sha256(f"{seed} {mutant.key}".encode()).digest())[:size]
