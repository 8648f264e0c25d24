"""Fuzzes the targets from the committed corpus, for so many CPU-seconds: `make fuzz`."""

import os
import subprocess
import sys
from hashlib import sha1
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.fuzz import corpus

SHARES = {"node": 0.7, "frames": 0.1, "envelope": 0.2}
LONGEST = {"node": 400, "frames": 1600, "envelope": 512}
ROUND_S = 1800


def cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def libfuzzer(target, work, *arguments):
    command = [sys.executable, "-m", "tests.fuzz.guided", target, f"-max_len={LONGEST[target]}"]
    command += [f"-artifact_prefix={work}/{target}-", "-timeout=120", *map(str, arguments)]
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if log.returncode:
        sys.exit(
            f"{log.stdout[-6000:]}\nFuzzing {target} failed. Once it is fixed, add that input to the corpus."
        )
    return log.stdout.splitlines()


def fuzz(target, work, seconds):
    found = work / target
    found.mkdir(parents=True, exist_ok=True)
    for data in corpus.load(target):
        (found / sha1(data).hexdigest()).write_bytes(data)
    start, runs = cpu_seconds(), 0
    # libFuzzer counts wall time, which says little on a busy machine.
    while (left := round(seconds - (cpu_seconds() - start))) > 0:
        log = libfuzzer(target, work, f"-max_total_time={min(left, ROUND_S)}", "-len_control=0", found)
        count, _, summary = next(text for text in log if "DONE" in text).partition("DONE")
        runs += int(count.strip("#\t "))
        print(
            f"{target}: {runs} runs in {cpu_seconds() - start:.0f} CPU-seconds; {summary.strip()}", flush=True
        )
    return found


@click.command()
@click.option("--seconds", type=int, required=True, help="CPU-seconds, shared among the targets.")
@click.option("--work", type=Path, required=True, help="Where new inputs and failures are kept.")
@click.option("--save", is_flag=True, help="Replace the committed corpus with a minimised one.")
@click.argument("targets", nargs=-1, type=click.Choice(list(SHARES)))
def main(seconds, work, save, targets):
    targets = targets or list(SHARES)
    for target in targets:
        found = fuzz(target, work, seconds * SHARES[target] / sum(map(SHARES.get, targets)))
        if save:
            with TemporaryDirectory() as least:
                libfuzzer(target, work, "-set_cover_merge=1", least, found)
                corpus.save(target, [path.read_bytes() for path in Path(least).iterdir()])


if __name__ == "__main__":
    main()
