"""Where a line stands in a file of the core: in which statement and function, and under which options."""

import re
from functools import cache

from tests.mutants.sandbox import ROOT

CORE = ROOT / "firmware/core"
DEFAULT_OPTIONS = {"TINES_SYNC": "1", "TINES_KEYS": "0"}


def source_files():
    return sorted(path.name for path in CORE.glob("*.c"))


class Source:
    """It relies on clang-format's layout, and on test_call_order.py for what an `#if` may say."""

    def __init__(self, text):
        self.text = text
        blanked = re.sub(r"/\*.*?\*/", lambda comment: re.sub(r"[^\n]", " ", comment[0]), text, flags=re.S)
        self.lines = [line.rstrip() for line in blanked.splitlines()]  # without comments
        self.functions = {}
        for first, line in enumerate(self.lines, 1):
            if (head := re.match(r"\w[^(=]*?(\w+)\(", line)) and not line.endswith(";"):
                ends = (number for number, text in enumerate(self.lines[first:], first + 1) if text == "}")
                last = first if line.endswith("}") else next(ends, first)
                self.functions[head[1]] = range(first, last + 1)

    def function_at(self, line):
        return next((name for name, lines in self.functions.items() if line in lines), "")

    def surroundings(self, line):
        """The lines of its statement, of its function if it has one, and of the file."""

        def ends_a_statement(number):
            return re.search(r"^$|^#|[;{}]$", self.lines[number - 1])

        first = last = line
        while first > 1 and not ends_a_statement(first - 1):
            first -= 1
        while last < len(self.lines) and not ends_a_statement(last):
            last += 1
        function = self.functions.get(self.function_at(line), ())
        return range(first, last + 1), function, range(1, len(self.lines) + 1)

    def is_built(self, line, flags):
        options = DEFAULT_OPTIONS | dict(re.findall(r"-D(\w+)=(\S+)", " ".join(flags)))
        conditions = []
        for text in self.lines[: line - 1]:
            if text.startswith("#if"):
                conditions.append(options[text.split()[1]] == "1")
            elif text == "#else":
                conditions[-1] = not conditions[-1]
            elif text == "#endif":
                conditions.pop()
        return all(conditions)


@cache
def source(file):
    return Source((CORE / file).read_text())
