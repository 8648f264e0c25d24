"""Report what the C core costs on a Cortex-M4F, and fail if it is over its budget.

Usage: footprint.py BUILD_FOLDER [COMPILER_OPTION...]. firmware/README.md gives the method.
"""

import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

FIRMWARE = Path(__file__).resolve().parents[1]
GCC = "arm-none-eabi-gcc"
CORTEX_M4F = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
SEMIHOSTED = ["--specs=rdimon.specs", f"-T{FIRMWARE}/cortex-m4f/mps2-an386.ld", "-Wl,--gc-sections"]
QEMU = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-monitor", "none", "-serial", "null"]
BUDGET = {"flash": 17 * 1024, "ram": 12 * 1024, "stack": 2 * 1024}
# The compiler has no figure for these. Newlib's mem* push at most four registers; callbacks are the user's.
OUTSIDE_STACK = dict.fromkeys(["memcpy", "memmove", "memset", "memcmp"], 16) | {"__indirect_call": 0}


@dataclass(frozen=True)
class Footprint:
    """Sizes in bytes, and what bench.c printed."""

    flash: int
    ram: int
    stack: int
    deepest_calls: list[str]
    bench: dict[str, int]


def run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_size(folder: Path, options: list[str]) -> tuple[int, int]:
    """Flash and RAM of an image that holds one node and every public function, but not the RAM store."""
    public = re.findall(r" T (tines_(?!ram_)\w+)", run("arm-none-eabi-nm", folder / "libtines.a"))
    source, image = folder / "one_node.c", folder / "one_node.elf"
    source.write_text('#include "tines.h"\ntines_node node;\n')
    roots = [f"-Wl,--require-defined={name}" for name in [*public, "node"]]
    bare = ["-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections,--entry=tines_poll"]
    run(GCC, *options, *bare, *roots, source, folder / "libtines.a", "-o", image)
    text, data, bss = map(int, run("arm-none-eabi-size", image).splitlines()[1].split()[:3])
    return text + data, data + bss


def worst_stack(call_graph: str) -> tuple[int, list[str]]:
    """The deepest chain in gcc's -fcallgraph-info. Recursion, or a frame of unknown size, raises."""
    if "(dynamic" in call_graph:
        raise ValueError("a stack frame has no fixed size: remove the alloca or variable-length array")
    frames = dict(OUTSIDE_STACK)
    for name, size in re.findall(r'node: \{ title: "([^"]+)".*?(\d+) bytes \(static\)', call_graph):
        frames[name] = int(size)
    callees: dict[str, set[str]] = defaultdict(set, {name: set() for name in frames})
    for caller, callee in re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', call_graph):
        callees[caller].add(callee)

    worst: dict[str, tuple[int, list[str]]] = {}
    for name in TopologicalSorter(callees).static_order():
        depth, chain = max((worst[callee] for callee in callees[name]), default=(0, []))
        worst[name] = frames[name] + depth, [name.rpartition(":")[2], *chain]
    return max(worst.values())


def bench(folder: Path, options: list[str]) -> dict[str, int]:
    image = folder / "bench.elf"
    sources = FIRMWARE / "cortex-m4f/startup.c", FIRMWARE / "tools/bench.c", folder / "libtines.a"
    run(GCC, *options, *SEMIHOSTED, *sources, "-o", image)
    counting = ["-icount", "shift=0,align=off,sleep=off", "-semihosting-config", "enable=on,target=native"]
    return {
        name: int(count)
        for name, count in map(str.split, run(*QEMU, *counting, "-kernel", image).splitlines())
    }


def measure(folder: Path, extra_options: list[str]) -> Footprint:
    """Build the core in `folder` and measure it."""
    options = ["-Os", "-Wall", "-Wextra", "-Werror", *CORTEX_M4F, f"-I{FIRMWARE}/include", *extra_options]
    flags = " ".join([*options, "-fcallgraph-info=su"])
    run("make", "-s", "-C", FIRMWARE, f"BUILD={folder}", f"CC={GCC}", f"CFLAGS={flags}")
    graphs = [folder / f"{source.stem}.ci" for source in (FIRMWARE / "core").glob("*.c")]
    stack, chain = worst_stack("".join(graph.read_text() for graph in graphs))
    return Footprint(*linked_size(folder, options), stack, chain, bench(folder, options))


def overruns(footprint: Footprint) -> list[str]:
    """A sentence for each size that is over its budget."""
    sizes = {name: getattr(footprint, name) for name in BUDGET}
    return [
        f"{name} is {sizes[name]} bytes, over its budget of {BUDGET[name]}"
        for name in BUDGET
        if sizes[name] > BUDGET[name]
    ]


def report(basic: Footprint, sync: Footprint) -> str:
    """Two Markdown tables."""
    lines = ["| Bytes | Frames 0 to 3 | Budget | With sync |", "|---|--:|--:|--:|"]
    for name, title in ("flash", "Flash"), ("ram", "RAM"), ("stack", "Stack, worst case"):
        lines.append(f"| {title} | {getattr(basic, name):,} | {BUDGET[name]:,} | {getattr(sync, name):,} |")
    lines.append(f"| Stack, seen in QEMU | {basic.bench['stack']:,} | | {sync.bench['stack']:,} |")

    counts = sync.bench | basic.bench
    lines += ["", "| Instructions | Taking one in | Sending one |", "|---|--:|--:|"]
    for frame in (name.removesuffix("_in") for name in counts if name.endswith("_in")):
        lines.append(f"| {frame} | {counts[f'{frame}_in']:,} | {counts[f'{frame}_out']:,} |")
    lines.append(f"| A poll with nothing to do | {counts['idle']:,} | |")
    return "\n".join([*lines, "", f"Deepest calls: {' > '.join(basic.deepest_calls)}"])


def main(folder: str, *options: str) -> None:
    build = Path(folder).resolve()
    basic = measure(build / "basic", ["-DTINES_SYNC=0", *options])
    print(report(basic, measure(build / "sync", ["-DTINES_SYNC=1", *options])))
    if problems := overruns(basic):
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
