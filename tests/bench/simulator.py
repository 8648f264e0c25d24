"""`tines sim` beside release 1.0's, on SocioPatterns' workplace trace, which does not ship with tines.

`TINES_TRACE` names the file. Both versions play all of it, so their times compare per simulated second.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[2]
TRACE = Path(os.environ.get("TINES_TRACE") or ROOT.parent / "shared/traces/workplace.dat")
CUSTODY, EPIDEMIC, SPREAD = (["--forwarding", mode] for mode in ("custody", "epidemic", "spread"))
MORE_MAIL = ["--messages", "400"]
CASES = ((CUSTODY, 5), (EPIDEMIC, None), (SPREAD, None), (SPREAD + MORE_MAIL, None))
ROUNDS = 3
VERDICTS = ("mail", "undelivered")


def why_not():
    """Why it cannot be run, if so."""
    if not TRACE.is_file():
        return f"there is no {TRACE}; set TINES_TRACE to the workplace trace"
    return "1.0 needs Python 3.11" if sys.version_info < (3, 11) else None


def export_release(folder):
    commit = re.search(r"RELEASE_COMMIT := (\w+)", (ROOT / "mk/release.mk").read_text())[1]
    archive = subprocess.run(["git", "archive", commit, "impl"], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Path(folder, "impl")


def run(source, cache, *args):
    """The CPU-seconds of the whole command, start-up included, and its verdicts."""
    env = os.environ | {
        "PYTHONPATH": str(source),
        "PYTHONPYCACHEPREFIX": cache,
        "PYTHONDONTWRITEBYTECODE": "",
    }
    before = os.times()
    output = subprocess.check_output([sys.executable, "-m", "tines.cli", "sim", "--json", *args], env=env)
    after, result = os.times(), json.loads(output)
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, [{name: count for name, count in result[key].items() if count} for key in VERDICTS]


def rows():
    """(case, 1.0's seconds, this version's, the least ratio of the two, whether their verdicts agree)"""
    with TemporaryDirectory() as folder:
        sources = export_release(folder), ROOT / "impl"
        for source in sources:
            run(source, folder)  # It compiles them, as installing would.
        for options, least in CASES:
            # 1.0 has no spread, and delivers as much only by epidemic.
            asked = ["epidemic" if word == "spread" else word for word in options], options
            pairs = list(zip(sources, asked, strict=True))
            rounds = [[run(source, folder, TRACE, *args) for source, args in pairs] for _ in range(ROUNDS)]
            old, new = (median(seconds for seconds, _ in runs) for runs in zip(*rounds, strict=True))
            (_, theirs), (_, ours) = rounds[0]
            yield " ".join(options), old, new, least, theirs == ours
