"""Each piece of the core's state has one writer: the class that declares it."""

import ast
from pathlib import Path

import pytest

CORE = Path(__file__).parents[2] / "impl/tines/core"
STORE_WRITES = {"insert", "_insert_facts", "advance", "remove", "release", "flush", "purge", "trim"}


def foreign_writes(source):
    """Assignments to a field that no class in this source declares, or of an object that another holds."""
    tree = ast.parse(source)
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    declared = {line.target.id for one in classes for line in one.body if isinstance(line, ast.AnnAssign)}
    return [
        ast.unparse(node)
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if not (isinstance(node.value, ast.Name) and (node.value.id == "self" or node.attr in declared))
    ]


def calls(source, owner, methods):
    """The calls of these methods on anything whose name ends in `owner`."""
    return [
        ast.unparse(node.func)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        if node.func.attr in methods and ast.unparse(node.func.value).endswith(owner)
    ]


def files_where(find):
    return {str(path.relative_to(CORE)) for path in CORE.rglob("*.py") if find(path.read_text())}


def test_no_module_assigns_to_the_fields_of_another():
    assert files_where(foreign_writes) == set()


@pytest.mark.parametrize(
    ("owner", "methods", "only"),
    [
        ("store", STORE_WRITES, "writer.py"),
        ("writer", {"insert", "insert_facts"}, "admission.py"),
        ("transport", {"send"}, "scheduler.py"),
        ("mail.outbox", {"add", "remove", "settle"}, "custody.py"),
        ("mail.acks", {"add"}, "custody.py"),
    ],
)
def test_one_module_makes_each_kind_of_change(owner, methods, only):
    assert files_where(lambda source: calls(source, owner, methods)) == {only}


@pytest.mark.parametrize("line", ["contact.peer = sender", "self._timing.retry_ms += 1", "a, mail.given = b"])
def test_a_planted_write_is_found(line):
    assert foreign_writes(line)
