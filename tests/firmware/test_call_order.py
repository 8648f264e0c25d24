"""Calls between the core's files go one way, in the order that firmware/README.md gives."""

import re
from graphlib import CycleError, TopologicalSorter

import pytest

from tests.firmware.tools import FIRMWARE, Target, planted, run

pytestmark = pytest.mark.system

# The other build options are sizes. Nothing is optimised, so that no call is removed as dead.
TARGETS = [Target(f"calls-sync-{sync}", "gcc", ["-O0", f"-DTINES_SYNC={sync}"]) for sync in (0, 1)]
every_build = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)


def calls(target, *replacements):
    """For each file, those whose symbols it uses. An object in `replacements` takes its namesake's place."""
    built = target.library().parent
    objects = {source.name: built / f"{source.stem}.o" for source in (FIRMWARE / "core").glob("*.c")}
    objects |= {f"{path.stem}.c": path for path in replacements}

    def symbols(name, which):
        return run("nm", "--extern-only", "--just-symbols", which, objects[name]).stdout.split()

    home = {symbol: name for name in objects for symbol in symbols(name, "--defined-only")}
    return {name: {home[s] for s in symbols(name, "--undefined-only") if s in home} for name in objects}


def cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def documented_rows():
    cells = re.findall(r"^\| (`\w+\.c`.*?) \|", (FIRMWARE / "README.md").read_text(), re.M)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"\w+\.c", cell)}


def out_of_order(graph):
    row = documented_rows()
    assert row.keys() == graph.keys()
    return {(caller, callee) for caller in graph for callee in graph[caller] if row[callee] >= row[caller]}


@every_build
def test_no_files_call_each_other_in_a_cycle(target):
    assert cycle(calls(target)) == set()


@every_build
def test_each_file_calls_only_those_that_the_readme_lists_above_it(target):
    assert out_of_order(calls(target)) == set()


@every_build
def test_a_planted_call_back_up_is_found(target, tmp_path):
    right = "return tn_is_me(node, &record->to);"
    source = planted(tmp_path, "custody.c", right, "return tn_live(node, record);")
    target.compile("-c", source, "-o", tmp_path / "custody.o")
    graph = calls(target, tmp_path / "custody.o")
    assert cycle(graph) == {"custody.c", "records.c"}
    assert out_of_order(graph) == {("custody.c", "records.c")}


def test_sync_and_keys_are_the_only_options_that_choose_code():
    """Another would need its own builds above."""
    sources = "".join(path.read_text() for path in (FIRMWARE / "core").glob("*.[ch]"))
    conditions = re.findall(r"^# *(?:el)?if(?:n?def)? (.*)", sources, re.M)
    assert {condition for condition in conditions if not condition.endswith("_H")} == {
        "TINES_SYNC",
        "TINES_KEYS",
    }
