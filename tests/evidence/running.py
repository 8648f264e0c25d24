"""Runs the commands of the checks, and keeps what each printed."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

ROOT = Path(__file__).parents[2]


class Result(NamedTuple):
    has_passed: bool
    figures: str
    seconds: float
    log: Path


def run_all(commands, logs, jobs=1):
    """The result of each. A line that several share is run once."""
    logs.mkdir(parents=True, exist_ok=True)
    paths = {line: logs / f"{n}.txt" for n, line in enumerate(dict.fromkeys(one.line for one in commands), 1)}
    with ThreadPoolExecutor(jobs) as pool:
        running = tqdm(pool.map(_run, paths, paths.values()), total=len(paths), unit="check", disable=None)
        ends = dict(zip(paths, running, strict=True))
    results = {}
    for command in commands:
        (code, seconds), log = ends[command.line], paths[command.line]
        figures = command.figures(log.read_text(errors="replace"))
        results[command] = Result(code == 0 and bool(figures), figures, seconds, log)
    return results


def _run(line, log):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    start = time.monotonic()
    with log.open("w") as output:
        print(f"$ {line}", file=output, flush=True)
        done = subprocess.run(
            line, shell=True, cwd=ROOT, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    return done.returncode, time.monotonic() - start
