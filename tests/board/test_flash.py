"""The flash store on a simulated NOR flash, under ASan and UBSan."""

import os

import pytest

from tests.board.tools import HERE, INCLUDES, ROOT, SANITIZED, WARNINGS, build, objects, plant, run, sources

pytestmark = pytest.mark.system

# Sector size, sectors, program size, and whether writes wait in a cache until a sync.
GEOMETRIES = ["4096 2 8 nor", "512 9 1 nor", "2048 4 32 nor", "2048 6 256 nor", "1024 6 16 cached"]


class Programs:
    def __init__(self, folder):
        checkers = [HERE / "c" / name for name in ("nor.c", "workload.c", "flash_checks.c", "node_cuts.c")]
        contract = ROOT / "tests/firmware/c/store_contract.c"
        self.flash = objects(folder / "flash", *SANITIZED, *sources("flash"))
        self.core = objects(folder / "core", "-O1", *sources("core"))
        self.parts = {path.stem: path for path in objects(folder / "checks", *SANITIZED, *checkers, contract)}
        self.store = self.link(folder, "flash_checks", self.flash)

    def link(self, folder, name, flash):
        parts = ("nor", "workload", "store_contract", name)
        return build(folder / name, *SANITIZED, *flash, *self.core, *(self.parts[part] for part in parts))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("flash"))


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize(("check", "steps"), [("cut", 1000), ("decay", 150), ("wear", 5000)])
def test_the_store(programs, check, steps, geometry):
    print(run(programs.store, check, *geometry.split(), steps).stdout)


@pytest.mark.parametrize("geometry", ["8192 2 8 nor", "512 40 1 nor", "4096 8 256 cached"])
def test_the_store_contract(programs, geometry):
    run(programs.store, "contract", *geometry.split(), 0)


def test_a_node_keeps_its_promises_through_any_power_cut(programs, tmp_path):
    print(run(programs.link(tmp_path, "node_cuts", programs.flash)).stdout)


CUT, CACHED = "flash_checks cut 2048 4 32 nor 300", "flash_checks cut 1024 6 16 cached 300"
DECAY = "flash_checks decay 2048 4 32 nor 150"
# What is replaced, by what, the check, and the rule that must then be reported as broken, if only one can be.
PLANTED = {
    "lazy flush": (
        "if (!flash->changed) return",
        "if (flash->count % 2) return",
        "node_cuts",
        "nothing acked is lost",
    ),
    "closing unsaved": (
        "LOG_CHANGE, state, TINES_ID_SIZE",
        "LOG_CHANGE, state == 5 ? 3 : state, TINES_ID_SIZE",
        "node_cuts",
        "closed mail stays closed",
    ),
    "boot not counted": (
        "epoch = flash->log.generation",
        "epoch = 1 + flash->log.first",
        "node_cuts",
        "no seq repeats",
    ),
    "compacts in place": ("flash->log.first + flash->log.sectors", "flash->log.first", CUT, ""),
    "no sync": ("flash->device.sync && !", "false && !", CACHED, ""),
    "appends after a failure": ("!flash->must_rewrite && ", "", CUT, ""),
    "no erase": ("!flash->device.erase(flash->device.context, sector)", "false", CUT, "programmed twice"),
    "no read-back": ("flash->page.bytes + at, step) != 0", "kept, step) != 0", CUT, ""),
    "no claim": ("!claimed && address < end", "false", CUT, "something other than a tines store"),
    "decay taken for a cut": (
        "entry.kind == LOG_SEAL && broken",
        "false",
        DECAY,
        "decay never passes unnoticed",
    ),
}


@pytest.mark.parametrize("bug", PLANTED)
def test_a_planted_bug_is_caught(programs, tmp_path, bug):
    old, new, command, rule = PLANTED[bug]
    [planted] = objects(tmp_path / "planted", "-w", plant(tmp_path, "flash", old, new)[0])
    flash = [planted if path.name == planted.name else path for path in programs.flash]
    name, *arguments = command.split()
    result = run(programs.link(tmp_path, name, flash), *arguments, check=False)
    assert "broken: " in result.stderr and rule in result.stderr


def fuzz(folder, flash, runs):
    harness = [HERE / "c" / name for name in ("nor.c", "workload.c", "fuzz_recovery.c")]
    harness = objects(folder / "harness", *SANITIZED, *harness)
    fuzzer = build(folder / "fuzzer", *SANITIZED, "-fsanitize=fuzzer", *harness, *flash)
    return run(fuzzer, f"-runs={runs}", "-seed=1", "-max_len=400", "-len_control=0", cwd=folder, check=False)


def test_fuzzing_recovery(tmp_path):
    runs = int(os.environ.get("TINES_FUZZ_RUNS", 10_000))
    result = fuzz(tmp_path, sources("flash"), runs)
    assert f"Done {runs} runs" in result.stderr, result.stderr[-3000:]


def test_fuzzing_finds_a_planted_overflow(tmp_path):
    flash = plant(tmp_path, "flash", "entry->size <= LOG_RECORD_SIZE + TINES_MAX_BODY", "true")
    assert "buffer-overflow" in fuzz(tmp_path, flash, 200_000).stderr


def test_flash_and_serial_are_plain_c99_with_no_heap_or_globals(tmp_path):
    parts, joined = [*sources("flash"), *sources("serial")], tmp_path / "all.o"
    run(
        "arm-none-eabi-gcc",
        *WARNINGS,
        *INCLUDES,
        "-Os",
        "-mcpu=cortex-m4",
        "-mthumb",
        "-r",
        *parts,
        "-o",
        joined,
    )
    symbols = [line.split()[-2:] for line in run("arm-none-eabi-nm", joined).stdout.splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memmove", "memset", "memcmp"}
    assert {kind for kind, _ in symbols} <= set("UTtRr")
    assert int(run("arm-none-eabi-size", joined).stdout.split()[6]) <= 8 * 1024
