"""10,000 kills and power cuts in virtual time. No mail is lost, shown twice or shown late."""

import json
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

from tests.endurance.crash_storm import CUTS, KILLS, CrashStorm, Victim
from tests.endurance.on_time import OnTime
from tests.endurance.report import RESULTS, Report, commit, cpu_seconds, publish, too_few
from tests.endurance.tally import Tally
from tests.stack.fleet import Fleet
from tines.robot.settings import RobotSettings

NAMES = "base", "drone", "mule", "rover"
SETTINGS = {"mule": RobotSettings(max_mail=20)}
DRIFT_PPM = {"base": 200, "rover": -200}
# Seeds take turns: with network time on every robot, on one, and on none.
CLOCKS = True, {"base": True}, False
PATIENCE_MS = 120_000
EACH_CRASH = {
    KILLS: 0.3,
    CUTS: 0.3,
    **{f"{fate} at a commit": 0.1 for fate in (KILLS, CUTS)},
    **{f"{fate} at a {step}": 0.002 for fate in (KILLS, CUTS) for step in ("sync", "removal")},
    "messages sent": 0.3,
    "messages shown": 0.15,
    "files read back": 0.01,
    "spares taken": 0.1,
    "receipts heard": 0.15,
    "expiries in an inbox": 0.005,
    "signed records stored": 1,
}
"""The least that must have happened, on average."""


def weather(seed, crashes):
    """One fleet's counts. It raises at the first broken promise."""
    tally, on_time, clocks = Tally(), OnTime(), CLOCKS[seed % len(CLOCKS)]
    options = {"settings": SETTINGS, "drift_ppm": DRIFT_PPM, "synchronised": clocks, "station": Victim}
    with Fleet(*NAMES, seed=seed, watchers=[tally, on_time], **options) as fleet:
        storm = CrashStorm(fleet)
        storm.blow_for(crashes)
        _settle(fleet)
    counts = {name: count for name, count in storm.happened.items() if name.startswith((KILLS, CUTS))}
    sent = [mail for mail in fleet.promises.mail.values() if not mail.is_tail]
    counts |= {"messages sent": len(sent), "files sent": len(fleet.file_promises.manifests)}
    return {"counts": counts | tally.counts, "latest_ms": on_time.latest_ms}


def _settle(fleet):
    """Every message that is still owed must now be handed to a program, and its sender must hear of that."""
    promises = fleet.promises
    for station in fleet:  # A full inbox takes nothing until it is read.
        station.reads_mail = True
        station.start()
        station.read_mail()
    fleet.heal()
    owed = [mail for mail in promises.mail.values() if not (mail.excused or mail.is_tail)]
    for _ in range(PATIENCE_MS // 1000):
        lost = [mail for mail in owed if promises.is_alive(mail) and not mail.was_shown]
        if not lost and not promises.outcomes.unheard():
            return
        fleet.run(1000)
    promises.check(not lost, f"{lost[:1]} was never shown")
    promises.check(False, f"the sender has not heard of {promises.outcomes.unheard()[:1]}")


def run_seed(seed, crashes, kept_in=None):
    """One that has passed is kept in that folder, and is not run again."""
    path = kept_in and kept_in / f"{crashes}-of-seed-{seed}.json"
    if path and path.exists():
        return json.loads(path.read_text()) | {"was_kept": True}
    began = cpu_seconds()
    try:
        result = weather(seed, crashes) | {"cpu_s": cpu_seconds() - began}
    except Exception as error:
        traceback.print_exc()
        return {"fault": f"--seed {seed} --crashes {crashes} --each {crashes}: {error!r}"}
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_text(json.dumps(result))
        path.with_suffix(".new").replace(path)
    return result


def campaign(*, crashes, each, seed, kept_in=None, map=map, on_seed=lambda *_: None):
    sizes = [min(each, crashes - done) for done in range(0, crashes, each)]
    seeds, passed, faults = range(seed, seed + len(sizes)), [], []
    for number, result in zip(seeds, map(partial(run_seed, kept_in=kept_in), seeds, sizes), strict=True):
        faults.append(result["fault"]) if "fault" in result else passed.append(result)
        on_seed(number, result)
    counts = sum((Counter(result["counts"]) for result in passed), Counter())
    latest = [result["latest_ms"] for result in passed if result["latest_ms"] is not None]
    figures = {
        "seeds": len(seeds),
        "seeds kept from an earlier run": sum("was_kept" in result for result in passed),
        **dict(sorted(counts.items())),
        "latest showing, in ms after expiry": max(latest, default=None),
        "CPU seconds": round(sum(result["cpu_s"] for result in passed)),
    }
    faults = faults or too_few(counts, {name: share * crashes for name, share in EACH_CRASH.items()})
    return Report({"crashes": crashes, "each": each, "seed": seed}, figures, faults)


def _show_progress(seed, result):
    click.echo(f"seed {seed}: {result.get('fault', 'passed')}", err=True)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--crashes", default=10_000, type=click.IntRange(1), help="Kills and power cuts in all.")
@click.option(
    "--each", default=200, type=click.IntRange(1), help="For each seed, which has a fleet of its own."
)
@click.option("--seed", default=1, help="The first.")
@click.option("--jobs", default=1, type=click.IntRange(1), help="Seeds that run at once.")
@click.option(
    "--resume/--afresh", default=True, help="Whether to keep the seeds that this commit has passed."
)
def main(jobs, resume, **options):
    at = commit()
    kept_in = RESULTS / "seeds" / at if resume and at and not at.endswith("-dirty") else None
    with ProcessPoolExecutor(jobs) as pool:
        publish("crashes", lambda: campaign(**options, kept_in=kept_in, map=pool.map, on_seed=_show_progress))


if __name__ == "__main__":
    main()
