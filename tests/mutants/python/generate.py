"""Asks mutmut for the mutants of each source in a JSON list. It runs apart, with mutmut on its path.

Every operator is on. mutmut's own runner leaves out module-level code and decorated functions, since
it switches mutants while the program runs. We edit the source, so both are in.
"""

import ast
import json
import os
import sys
from itertools import accumulate
from tempfile import TemporaryDirectory

from libcst import Match
from mutmut.mutation.file_mutation import create_mutations


def without_decorators(source):
    """Every other line stays where it is."""
    lines = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        for decorator in getattr(node, "decorator_list", ()):
            for line in range(decorator.lineno, decorator.end_lineno + 1):
                lines[line - 1] = ""
    return "\n".join(lines)


def new_text(module, mutation):
    """What stands in the node's span, which leaves out its own brackets and the space around it."""
    old, new = mutation.original_node, mutation.mutated_node
    if brackets := len(getattr(old, "lpar", ())):
        new = new.with_changes(lpar=new.lpar[brackets:], rpar=new.rpar[:-brackets])
    if isinstance(new, Match):
        code = module.code_for_node(new.with_changes(leading_lines=[])).strip()
        return code.replace("\n", "\n" + " " * mutation.source_span.start_column)
    return module.code_for_node(new).strip()


def edits(source):
    """(start, end, new text), by character."""
    module, mutations, *_ = create_mutations("source.py", without_decorators(source))
    starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    for mutation in mutations:
        span = mutation.source_span
        start = starts[span.start_line - 1] + span.start_column
        yield start, starts[span.end_line - 1] + span.end_column, new_text(module, mutation)


if __name__ == "__main__":
    sources = json.load(sys.stdin)
    with TemporaryDirectory() as folder:  # mutmut insists on finding a project, and would read our settings
        os.chdir(folder)
        os.mkdir("src")
        json.dump([list(edits(source)) for source in sources], sys.stdout)
