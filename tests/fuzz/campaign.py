"""Fuzzes the targets from the committed corpus, for so many CPU-seconds: `make fuzz`."""

import os
import re
import subprocess
import sys
from hashlib import sha1
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.fuzz import corpus

SHARES = {
    "node": 0.35,
    "spread": 0.1,
    "frames": 0.08,
    "envelope": 0.1,
    "flow": 0.12,
    "post": 0.05,
    "files": 0.03,
    "records": 0.02,
    "carried": 0.03,
    "words": 0.02,
    "introduction": 0.03,
    "named": 0.12,
    "radio": 0.08,
}
LONGEST = {
    "node": 400,
    "spread": 400,
    "frames": 1600,
    "envelope": 512,
    "flow": 200,
    "post": 1200,
    "files": 1500,
    "records": 160,
    "carried": 600,
    "words": 400,
    "introduction": 200,
    "named": 512,
    "radio": 300,
}
NO_LIMIT = 0


def libfuzzer(target, work, seconds, *arguments):
    command = [sys.executable, "-m", "tests.fuzz.guided", target, seconds, f"-max_len={LONGEST[target]}"]
    command += [f"-artifact_prefix={work}/{target}-", "-timeout=120", *arguments]
    env = os.environ | {"PYTHONHASHSEED": "0"}
    done = subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, check=False)
    log = done.stderr + done.stdout
    if done.returncode:
        sys.exit(f"{log[-6000:]}\nFuzzing {target} failed. Once it is fixed, add that input to the corpus.")
    return log


def fuzz(target, work, seconds, seed):
    start = os.times()
    log = libfuzzer(
        target, work, seconds, f"-seed={seed}", "-len_control=0", "-print_final_stats=1", work / target
    )
    spent = sum(os.times()[2:4]) - sum(start[2:4])
    runs, edges = re.findall(r"executed_units: (\d+)", log)[-1], re.findall(r"cov: (\d+)", log)[-1]
    print(f"{target}: {runs} runs in {spent:.0f} CPU-seconds reached {edges} edges", flush=True)


@click.command()
@click.option("--seconds", type=int, required=True, help="CPU-seconds, shared among the targets.")
@click.option("--work", type=Path, required=True, help="Where new inputs and failures are kept.")
@click.option("--seed", default=1, help="Fixed, so that a short run repeats; 0 draws a new one.")
@click.option("--save", is_flag=True, help="Replace the committed corpus with a minimised one.")
@click.argument("targets", nargs=-1, type=click.Choice(list(SHARES)))
def main(seconds, work, seed, save, targets):
    targets = targets or list(SHARES)
    for target in targets:
        (work / target).mkdir(parents=True, exist_ok=True)
        for data in corpus.load(target):
            (work / target / sha1(data).hexdigest()).write_bytes(data)
        if seconds:
            fuzz(target, work, seconds * SHARES[target] / sum(map(SHARES.get, targets)), seed)
        if save:
            with TemporaryDirectory() as least:
                libfuzzer(target, work, NO_LIMIT, "-set_cover_merge=1", least, work / target)
                corpus.save(target, [path.read_bytes() for path in Path(least).iterdir()])


if __name__ == "__main__":
    main()
