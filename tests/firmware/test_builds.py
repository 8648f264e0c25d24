"""The core builds as users build it, needs nothing but mem*, and keeps the promises of its header."""

import re
from dataclasses import replace

import pytest

from firmware.tools import footprint
from tests.firmware.tools import (
    BOARD,
    BOARD_TINY,
    CORTEX_M4F,
    FIRMWARE,
    HOST,
    HOST_TINY,
    PROGRAMS,
    Target,
    planted,
    run,
)

pytestmark = pytest.mark.system

MEMORY_FUNCTIONS = {"memcpy", "memmove", "memset", "memcmp"}
# Each is a compiler's own addition on a host: clang's name for memcmp, and the linker's table.
HOST_EXTRAS = {"bcmp", "_GLOBAL_OFFSET_TABLE_"}
PLAIN_TARGETS = [
    BOARD,
    BOARD_TINY,
    Target("gcc", "gcc", ["-O2", "-fno-stack-protector", "-U_FORTIFY_SOURCE"]),
    Target("clang", "clang-14", ["-Os"]),
]

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.13)
project(robot C)
set(TINES_SYNC OFF)
set(TINES_MAX_PEERS 2)
add_subdirectory({firmware} tines)
add_executable(robot main.c {startup})
target_link_libraries(robot PRIVATE tines::tines tines::flash tines::serial)
"""


def strays(target, folder, *objects):
    """What the linked core needs from outside, and its writable data."""
    linked = folder / "core.o"
    run(target.compiler, "-nostdlib", "-r", "-Wl,--whole-archive", *objects, "-o", linked)
    symbols = re.findall(
        r" ([UwBbCDdGgSs]) (\w+)", run("arm-none-eabi-nm" if target.emulated else "nm", linked).stdout
    )
    return {name for _, name in symbols} - MEMORY_FUNCTIONS - (set() if target.emulated else HOST_EXTRAS)


@pytest.mark.parametrize("target", PLAIN_TARGETS, ids=lambda target: target.name)
def test_core_has_no_globals_and_needs_only_mem_functions(target, tmp_path):
    assert strays(target, tmp_path, target.library()) == set()


def test_symbol_check_finds_a_planted_global_and_a_call_to_libc(tmp_path):
    wrong = "static unsigned calls;\n    calls += strlen(items);\n    *count -= calls;"
    BOARD.compile("-c", planted(tmp_path, "tables.c", "*count -= 1;", wrong), "-o", tmp_path / "tables.o")
    basics = BOARD.library().with_name("basics.o")
    assert strays(BOARD, tmp_path, tmp_path / "tables.o", basics) == {"calls", "strlen"}


def test_header_is_good_cpp():
    run(
        "g++",
        "-std=c++11",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
        "-fsyntax-only",
        "-xc++",
        FIRMWARE / "include/tines.h",
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang-14", "arm-none-eabi-gcc"])
def test_readme_example_runs_with_the_core_as_a_cmake_subdirectory(compiler, tmp_path):
    target = Target("cmake", compiler, [])
    startup = FIRMWARE / "cortex-m4f/startup.c" if target.emulated else ""
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT.format(firmware=FIRMWARE, startup=startup))
    (tmp_path / "main.c").write_text(
        re.search(r"```c\n(.*?)```", (FIRMWARE / "README.md").read_text(), re.S)[1]
    )
    flags = ["-Wall", "-Werror", *(CORTEX_M4F if target.emulated else [])]
    options = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={' '.join(flags)}"]
    if target.emulated:
        options += [
            "-DCMAKE_SYSTEM_NAME=Generic",
            f"-DCMAKE_EXE_LINKER_FLAGS={' '.join(footprint.SEMIHOSTED)}",
        ]
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", *options)
    assert "-DTINES_SYNC=0" in run("cmake", "--build", tmp_path / "build", "--verbose").stdout
    assert target.execute(tmp_path / "build/robot").stdout == "door/3 is open\n"


@pytest.mark.parametrize("target", [HOST, HOST_TINY, BOARD_TINY], ids=lambda target: target.name)
def test_api(target, tmp_path):
    sources = ["api_tests.c", "disk.c", "faulty_store.c", "store_contract.c"]
    passed = target.execute(target.program(tmp_path / "api_tests", sources)).stdout.split()
    assert passed == re.findall(r"^    RUN\((\w+)\);", (PROGRAMS / "api_tests.c").read_text(), re.M)


def test_a_size_over_its_budget_is_reported():
    within = footprint.Footprint(17408, 12288, 2048, [], {})
    assert footprint.overruns(within) == []
    assert footprint.overruns(replace(within, ram=12289)) == ["ram is 12289 bytes, over its budget of 12288"]


def test_worst_stack_follows_the_transports_callbacks_into_the_radio(tmp_path):
    names = "poll", "send", "mtu", "waiting"
    callbacks = "".join(f"void radio_{name}(void) {{ volatile char room[900]; }}\n" for name in names)
    calls = "".join(f"transport.{name}();\n" for name in names)
    pointers = f"struct {{ void {', '.join(f'(*{name})(void)' for name in names)}; }} transport;\n"
    (tmp_path / "calls.c").write_text(f"{callbacks}{pointers}void tines_poll(void) {{\n{calls}}}")
    BOARD.compile("-O0", "-fcallgraph-info=su", "-c", tmp_path / "calls.c", "-o", tmp_path / "calls.o")
    graph = (tmp_path / "calls.ci").read_text()
    assert footprint.worst_stack(graph, "tines_")[0] < 100
    assert footprint.worst_stack(footprint.follow_pointers(graph), "tines_")[0] > 900
    with pytest.raises(ValueError, match="bring POINTERS up to date"):
        footprint.follow_pointers(graph.replace("radio_mtu", "renamed"))


def test_worst_stack_follows_the_deepest_chain_and_refuses_to_guess(tmp_path):
    def worst(source):
        (tmp_path / "calls.c").write_text(source)
        BOARD.compile("-O0", "-fcallgraph-info=su", "-c", tmp_path / "calls.c", "-o", tmp_path / "calls.o")
        return footprint.worst_stack((tmp_path / "calls.ci").read_text())

    leaves = "static void big(void) { volatile char room[3000]; } void small(void) {}"
    depth, chain = worst(leaves + "void top(void) { small(); big(); }")
    assert 3000 < depth < 3100 and chain == ["top", "big"]
    for unbounded in "void f(int n) { if (n) f(n - 1); }", "void f(int n) { volatile char room[n]; }":
        with pytest.raises(ValueError):
            worst(unbounded)
