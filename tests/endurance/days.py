"""90 days of a busy fleet, in virtual time. Memory, disk and CPU must be flat once quotas are reached."""

import gc
import time
from collections import Counter, defaultdict
from pathlib import Path

import click

from tests.endurance import census, flatness
from tests.endurance.busy import BASE, NAMES, NEVER_RESTARTED, BusyFleet, Sleeper
from tests.endurance.quotas import CAPS, lowered_caps, settings_for
from tests.endurance.report import RESULTS, Report, cpu_seconds, publish, too_few
from tests.endurance.tally import Tally
from tests.stack.fleet import Fleet

MODULES = "modules"
QUOTAS = "facts", "mail", "mail_records", "files"
NEARLY_FULL = 0.9
EACH_ROUND = {
    "facts": 5,
    "deletes": 1,
    "messages": 1,
    "messages for a robot that never comes": 0.2,
    "urgent messages": 0.1,
    "cancels": 0.1,
    "files": 0.3,
    "messages shown": 0.3,
    "files read back": 0.05,
    "spares taken": 0.3,
}
"""The least that must have happened, on average."""


class Days:
    def __init__(self, fleet, rounds):
        self.busy = BusyFleet(fleet, rounds)
        self.censuses, self.cpu_ms, self.fullest = defaultdict(list), [], Counter()

    def live_one(self):
        began = time.process_time()
        self.busy.live_a_day()
        self.cpu_ms.append(round(1000 * (time.process_time() - began)))
        for robot in self.busy.robots:
            self.censuses[robot.name].append(census.of_robot(robot))
        self.censuses[MODULES].append(census.of_modules())
        for journal in (robot.machine.journal for robot in self.busy.robots):
            journal.lines.clear()
        # The bench remembers every message. Going through that at each collection would look like a slowdown.
        gc.collect()
        gc.freeze()

    def look_at_quotas(self):
        for robot in self.busy.robots:
            quotas = robot.call("status")["quotas"]
            self.fullest |= Counter({name: quotas[name]["used"] / quotas[name]["limit"] for name in QUOTAS})

    def figures(self):
        """Each trend gives the usual day of three periods."""
        figures = {f"fullest quota of {name}": f"{self.fullest[name]:.0%}" for name in QUOTAS}
        for who, days in self.censuses.items():
            for total in [census.MEMORY] if who == MODULES else census.TOTALS:
                figures[f"{who}: {total}"] = flatness.trend([day[total] for day in days])
        figures["counts judged"] = sum(len(set().union(*days)) for days in self.censuses.values())
        return figures | {"CPU ms for a day": flatness.trend(self.cpu_ms)}

    def faults(self, judge_cpu):
        faults = [fault for who, days in self.censuses.items() for fault in flatness.growth(who, days)]
        if judge_cpu and flatness.has_swollen(self.cpu_ms, flatness.MOST_SLOWDOWN):
            faults.append(f"CPU ms for a day grew, {flatness.trend(self.cpu_ms)}")
        unreached = (name for name in QUOTAS if self.fullest[name] < NEARLY_FULL)
        return faults + [f"no robot reached its quota of {name} in the first third" for name in unreached]


def campaign(*, days, rounds, seed, judge_cpu=True, on_day=lambda _: None):
    began, settings, tally = cpu_seconds(), settings_for(rounds), Tally()
    options = {"settings": settings, "calls": {}, "station": Sleeper, "synchronised": {BASE: True}}
    with lowered_caps(), Fleet(*NAMES, seed=seed, watchers=[tally], **options) as fleet:
        run = Days(fleet, rounds)
        for day in range(days):
            run.live_one()
            if day < days // 3:
                run.look_at_quotas()
            on_day(run)
    counts = run.busy.counts + tally.counts
    lowered = {name: getattr(settings, name) for name in ("max_facts", "max_mail", "max_mail_records")}
    figures = {
        "robots": len(run.busy.robots),
        "robots never restarted": len(NEVER_RESTARTED),
        **lowered,
        "max_file_disk": settings.max_file_disk,
        "built-in limits lowered": len(CAPS) + 2,
        **counts,
        **run.figures(),
        "CPU seconds": round(cpu_seconds() - began),
    }
    faults = run.faults(judge_cpu) + too_few(counts, {k: n * days * rounds for k, n in EACH_ROUND.items()})
    return Report({"days": days, "rounds": rounds, "seed": seed}, figures, faults)


def _show_progress(run):
    memory = run.censuses[BASE][-1][census.MEMORY]
    click.echo(
        f"day {len(run.cpu_ms)}: {run.cpu_ms[-1]} ms of CPU; the base holds {memory:,} bytes", err=True
    )


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--days", default=90, type=click.IntRange(30), help="Much is remembered for nine days.")
@click.option("--rounds", default=24, type=click.IntRange(1, 1440), help="Of work and meetings, each day.")
@click.option("--seed", default=1)
@click.option("--folder", default=RESULTS, type=click.Path(path_type=Path), help="For the result.")
def main(folder, **options):
    gc.disable()  # It collects once a day.
    publish("days", lambda: campaign(**options, on_day=_show_progress), folder)


if __name__ == "__main__":
    main()
