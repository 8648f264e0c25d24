"""Builds the libFuzzer target. As a program, fuzzes for some seconds and renews the corpus."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.firmware.tools import BUILD, SANITIZED, Target, run

CORPUS = Path(__file__).with_name("corpus.hex")
FUZZED = Target(
    "fuzz",
    "clang-14",
    ["-O1", *SANITIZED, "-fsanitize=fuzzer-no-link", "-fno-sanitize-coverage=trace-cmp", "-DDISK_SIZE=4096"],
)
LONGEST_INPUT = 400


def fuzz(folder, *options, extra=()):
    """Run libFuzzer from the corpus, which it unpacks and adds to in `folder`/inputs."""
    program = FUZZED.program(
        folder / "fuzz", ["fuzz_node.c", "disk.c", "faulty_store.c"], "-fsanitize=fuzzer", *extra
    )
    (folder / "inputs").mkdir()
    for count, text in enumerate(CORPUS.read_text().split()):
        (folder / "inputs" / str(count)).write_bytes(bytes.fromhex(text))
    limits = f"-max_len={LONGEST_INPUT}", "-timeout=60", f"-artifact_prefix={folder}/"
    return run(program, *limits, *options, folder / "inputs", check=False)


def campaign(seconds):
    with TemporaryDirectory() as name:
        folder = Path(name)
        result = fuzz(folder, f"-max_total_time={seconds}")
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
