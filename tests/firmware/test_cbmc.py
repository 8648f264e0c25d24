"""CBMC on the decoder and the reassembler, with the Cortex-M4F's 32-bit types. c/prove_*.c say what holds."""

from typing import NamedTuple

import pytest

from tests.firmware.tools import BUILD, CORTEX_M4F, FIRMWARE, INCLUDES, PROGRAMS, planted, run

pytestmark = [pytest.mark.system, pytest.mark.timeout(900)]

DECODER = "prove_decoder.c", "decode.c", "wire.c", "sync_wire.c"
REASSEMBLER = ("prove_reassembler.c",)
READ_ONE_TOO_FAR = "wire.c", "start + size > reader->bytes.size", "start + size > reader->bytes.size + 1"


class Proof(NamedTuple):
    files: tuple[str, ...]
    option: str
    unwind: int  # CBMC fails if any loop could run this often
    bug: tuple[str, str, str]


# By the function that each starts from.
PROOFS = {
    "varint": Proof(DECODER, "-DLAYER=1", 11, READ_ONE_TOO_FAR),
    "joined": Proof(DECODER, "-DLAYER=2", 1, ("wire.c", "0, TINES_MAX_TOPIC)", "0, TINES_MAX_TOPIC + 1)")),
    "span": Proof(DECODER, "-DLAYER=2", 1, READ_ONE_TOO_FAR),
    "packed_fact": Proof(DECODER, "-DLAYER=2", 1, ("sync_wire.c", "offset < obs", "offset <= obs")),
    "frame": Proof(DECODER, "-DLAYER=3", 65, ("decode.c", "index >= frame->count", "index > frame->count")),
    "reassemble": Proof(
        REASSEMBLER,
        "-DPARTIALS=1",
        65,
        ("reassembly.c", "> sizeof partial->data", "> sizeof partial->data + 1"),
    ),
    "choose_slot": Proof(
        REASSEMBLER, "-DPARTIALS=4", 6, ("reassembly.c", "stalest = partial;", "stalest = partial + 1;")
    ),
}


def cbmc(*arguments):
    usr = BUILD / "cbmc/usr"
    loaders = list(usr.glob("lib/*-linux-gnu/ld-linux*.so.*"))
    assert loaders, "CBMC is missing: run `make firmware`"
    libraries = f"{loaders[0].parent}:{usr}/lib"
    return run(loaders[0], "--library-path", libraries, usr / "bin/cbmc", *arguments, check=False)


def prove(function, folder):
    """A file of the core that is in `folder` takes the place of the real one."""
    (harness, *core), option, unwind, _ = PROOFS[function]
    # The harness comes first, because of two definitions of a function CBMC keeps the first.
    sources = [
        PROGRAMS / harness,
        *(folder / n if (folder / n).exists() else FIRMWARE / "core" / n for n in core),
    ]
    expanded = [folder / f"{source.stem}.i" for source in sources]
    for source, output in zip(sources, expanded, strict=True):
        run(
            "arm-none-eabi-gcc",
            *CORTEX_M4F,
            f"-I{folder}",
            *INCLUDES,
            option,
            "-std=c99",
            "-E",
            source,
            "-o",
            output,
        )
    checks = "--pointer-overflow-check", "--unwind", unwind, "--unwinding-assertions"
    solver = "--slice-formula", "--stop-on-fail", "--external-sat-solver", "cadical"
    return cbmc(*expanded, "--function", function, "--32", "--no-library", *checks, *solver)


@pytest.mark.parametrize("function", PROOFS)
def test_memory_safe(function, tmp_path):
    result = prove(function, tmp_path)
    assert result.returncode == 0 and "VERIFICATION SUCCESSFUL" in result.stdout, result.stdout[-1500:]


@pytest.mark.parametrize("function", PROOFS)
def test_proof_fails_on_a_planted_bug(function, tmp_path):
    planted(tmp_path, *PROOFS[function].bug)
    result = prove(function, tmp_path)
    assert result.returncode == 10 and "VERIFICATION FAILED" in result.stdout
