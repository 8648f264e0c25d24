"""The libFuzzer target for firmware/keys. As a program, fuzzes for some seconds and renews the corpus."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.firmware.tools import BUILD, FIRMWARE, HOST_KEYED, run

CORPUS = Path(__file__).with_name("corpus.hex")
SEEDS = ["0105020903000500030300"]
"""A removal, and then an older record of that name. It reaches no new code, so a renewal would drop it."""
COVERED = ["-fsanitize=fuzzer-no-link", "-fno-sanitize-coverage=trace-cmp"]


def covered(folder):
    """The objects of firmware/keys, which alone guide the fuzzer."""
    sources = sorted((FIRMWARE / "keys").glob("*.c"))
    run(
        HOST_KEYED.compiler,
        *HOST_KEYED.options,
        *COVERED,
        f"-I{FIRMWARE}/include",
        "-c",
        *sources,
        cwd=folder,
    )
    return {source.name: folder / f"{source.stem}.o" for source in sources}


def fuzz(folder, objects, *options):
    """Run libFuzzer from the corpus, which it unpacks and adds to in `folder`/inputs."""
    program = HOST_KEYED.program(folder / "fuzz", ["fuzz_keys.c"], "-fsanitize=fuzzer", *objects.values())
    (folder / "inputs").mkdir()
    for count, text in enumerate([*SEEDS, *CORPUS.read_text().split()]):
        (folder / "inputs" / str(count)).write_bytes(bytes.fromhex(text))
    limits = "-max_len=300", "-timeout=60", f"-artifact_prefix={folder}/"
    return run(program, *limits, *options, folder / "inputs", check=False)


def campaign(seconds):
    with TemporaryDirectory() as name:
        folder = Path(name)
        result = fuzz(folder, covered(folder), f"-max_total_time={seconds}")
        print(result.stderr[-4000:] if result.returncode else "\n".join(result.stderr.splitlines()[-2:]))
        if result.returncode:
            sys.exit(f"The input is kept in {shutil.copytree(folder, BUILD / 'finding', dirs_exist_ok=True)}")
        (folder / "kept").mkdir()
        run(folder / "fuzz", "-set_cover_merge=1", "-use_counters=0", folder / "kept", folder / "inputs")
        CORPUS.write_text(
            "".join(sorted(f"{path.read_bytes().hex()}\n" for path in (folder / "kept").iterdir()))
        )


if __name__ == "__main__":
    campaign(int(sys.argv[1]))
