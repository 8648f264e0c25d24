"""How much of the reachable mail each kind of forwarding delivers, and for what airtime, beside release 1.0.

The office is SocioPatterns' workplace trace, which `TINES_TRACE` names. `TINES_CASES=farm,orchard` picks
among the traces.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.bench import mobility
from tests.bench.simulator import ROOT, TRACE, export_release

RELEASED = "1.0's epidemic"
TIGHT = 10
LEAST_SHARE = {None: 0.99, TIGHT: 0.80}
"""Of spread in the office, by `--max-mail`."""
MOST_AIRTIME = 0.5
"""Of spread in the roomy office, against what 1.0's epidemic sends."""


class Figures(NamedTuple):
    """Over seeds 1 to 3. Airtime and copies are those of a mean run."""

    reachable: int
    delivered: int
    faults: int
    bytes: float
    copies: float
    heard: int | None
    """Messages whose sender knew by the end that they had arrived."""

    @property
    def share(self):
        return self.delivered / self.reachable


def traces(folder):
    """The arguments of `tines sim` for each. A generated trace is made when it is asked for."""
    data, mail = ROOT / "tests/sim/data", ["--messages", "200", "--lifetime"]
    return {
        "office": lambda: [TRACE, "--messages", "400", "--lifetime", "24h"],
        "farm": lambda: [*mail, "2h"],
        "orchard": lambda: [data / "orchard.csv", "--workload", data / "orchard-mail.csv"],
        "villages": lambda: [mobility.save(mobility.villages(), folder / "villages.csv"), *mail, "12h"],
        "walk": lambda: [mobility.save(mobility.random_walk(), folder / "walk.csv"), *mail, "6h"],
    }


def measure(source, *args):
    command = [sys.executable, "-m", "tines.cli", "sim", "--json", "--seed", "1-3", *map(str, args)]
    # It exits with 1 after a fault, which the table is to show.
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(source)}, stdout=subprocess.PIPE)
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(runs) == 3, f"{command} failed"
    heard = [run["outcomes"]["delivered"] + run["outcomes"]["done"] for run in runs if "outcomes" in run]
    return Figures(
        reachable=sum(run["mail"]["reachable"] for run in runs),
        delivered=sum(run["mail"]["delivered"] for run in runs),
        faults=sum(sum(run.get("faults", {"lost": run["mail"]["lost"]}).values()) for run in runs),
        bytes=mean(run["airtime"]["bytes"] for run in runs),
        copies=mean(run["copies"] for run in runs),
        heard=sum(heard) if heard else None,
    )


def target(trace, room, mode, ours, released):
    """In words, and whether it is met. No run may have a fault."""
    words, held = "", True
    if mode == "spread" and trace == "office":
        words, held = f"≥ {LEAST_SHARE[room]:.0%}", ours.share >= LEAST_SHARE[room]
        if room is None:
            words += f", ≤ {MOST_AIRTIME * released.bytes / 1e6:.2f} MB"
            held &= ours.bytes <= MOST_AIRTIME * released.bytes
    elif mode == "spread" and (trace, room) == ("orchard", None):
        words, held = "100%", ours.share == 1
    return words, held and not ours.faults


def rows():
    """(trace, room, forwarding, figures, target, whether it is met). Without its trace, a row has None."""
    with TemporaryDirectory() as folder:
        release, cases = export_release(folder), traces(Path(folder))
        for trace in filter(None, os.environ.get("TINES_CASES", ",".join(cases)).split(",")):
            if trace == "office" and not TRACE.is_file():
                yield trace, None, "", None, "", True
                continue
            arguments = cases[trace]()
            for room in (None, TIGHT):
                args = [*arguments, *(["--max-mail", room] if room else [])]
                released = measure(release, *args, "--forwarding", "epidemic")
                for mode in ("spread", "custody", "epidemic"):
                    ours = measure(ROOT / "impl", *args, "--forwarding", mode)
                    assert ours.reachable == released.reachable, "the two versions were given different mail"
                    yield trace, room, mode, ours, *target(trace, room, mode, ours, released)
                yield trace, room, RELEASED, released, "", True
