"""Real services under partitions, loss and SIGKILL. Then the links heal, and the books must balance.

At the end `tines audit` and TLC both judge the services' journals.
"""

import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import click

from tests.audit.runs import disagreements, judged_by_tlc
from tests.service.harness import TINES, Fleet
from tests.soak.air import Air
from tests.soak.application import Application
from tines.audit.findings import RULES
from tines.audit.report import audit
from tines.robot.journal.lines import FILE

LOSS = 0.2
SPARED = 2
"""Robots that are never killed, because a restart would hide a leak."""
IN_FLIGHT_S = 2.0
"""Ages leave out the time between one robot's send and the next one's receive, which load can stretch."""
MOST_GROWTH = 0.1
STEP_S = 0.5


@dataclass
class Report:
    counts: dict[str, object]
    faults: dict[str, int]
    """All must be 0."""

    def __str__(self):
        return "\n".join(f"{name:28}{value}" for name, value in (self.counts | self.faults).items())


class Soak:
    def __init__(self, fleet, air, rng):
        self._robots, self._air, self._rng = list(fleet), air, rng
        names = list(fleet.robots)
        self._apps = {
            robot.name: Application(robot, [n for n in names if n != robot.name], random.Random(rng.random()))
            for robot in fleet
        }
        self._healing, self._over = threading.Event(), threading.Event()
        self._idle = set()
        self._back_at = {}
        self._kills = self._partitions = self._crashes = 0
        self._memory = {robot: [] for robot in self._robots[:SPARED]}

    def run(self, seconds, kills, patience):
        for robot in self._robots:
            robot.configure(journal=True, max_journal="1 GB")
            self._start(robot)
        for robot in self._robots:
            robot.wait_until_up()
        with ThreadPoolExecutor(len(self._apps)) as pool:
            running = [pool.submit(self._run_application, app) for app in self._apps.values()]
            try:
                self._disturb(seconds, kills)
                healed_in = self._heal(patience)
            finally:
                self._over.set()
        for application in running:
            application.result()
        report = self._report(healed_in)
        self._audit(report)
        return report

    def _audit(self, report):
        for robot in self._robots:
            robot.process.terminate()
        for robot in self._robots:
            robot.process.wait(30)
        found = audit([robot.home for robot in self._robots])
        (verdicts,) = judged_by_tlc([[robot.home / FILE] for robot in self._robots])
        for finding in found["violations"][:5] + found["unchecked"][:5]:
            print(finding)
        steps, broken = (
            sum(one["steps"] for one in found["journals"]),
            Counter(one["rule"] for one in found["violations"]),
        )
        report.counts["audited"] = f"{len(verdicts)} messages, {steps} steps"
        report.faults |= {f"{rule} violations": broken[rule] for rule in RULES} | {
            "left unchecked": len(found["unchecked"]),
            "mail in no journal": max(0, len(self._sent()) - sum(found["messages"].values())),
            "mail that TLC refuses": list(verdicts.values()).count(False),
            "TLC and audit disagree": len(disagreements(verdicts, found)),
        }

    def _start(self, robot):
        robot.start(*self._air.peers_of(robot), wait=False)

    def _run_application(self, app):
        while not self._over.wait(STEP_S):
            if self._healing.is_set():
                self._idle.add(app)
            else:
                app.produce()
            app.consume()

    def _disturb(self, seconds, kills):
        rng, start = self._rng, time.monotonic()
        kill_times = sorted(start + rng.uniform(0, seconds) for _ in range(kills))
        partition_at = start
        while (now := time.monotonic()) < start + seconds or self._kills < kills:
            if now >= partition_at:
                sides = rng.randint(2, 4)
                self._air.side = {robot: rng.randrange(sides) for robot in self._robots}
                self._partitions += 1
                partition_at = now + rng.uniform(2, 10)
            # Only a service that has come up counts as killed.
            if self._kills < kills and now >= kill_times[self._kills]:
                victim = rng.choice(self._robots[SPARED:])
                if victim not in self._back_at and victim.client.running():
                    victim.kill()
                    self._kills += 1
                    self._back_at[victim] = now + rng.uniform(0, 3)
            self._restart(now)
            for robot, samples in self._memory.items():
                samples.append(robot.rss_kb())
            time.sleep(0.1)

    def _restart(self, now):
        for robot in self._robots:
            if robot not in self._back_at and robot.process.poll() is not None:
                print(f"{robot.name} ended by itself:\n{robot.log()[-2000:]}")
                self._crashes += 1
                self._back_at[robot] = now
            if robot in self._back_at and self._back_at[robot] <= now:
                del self._back_at[robot]
                self._start(robot)

    def _heal(self, patience):
        """End the partitions and the kills. The loss stays."""
        self._healing.set()
        self._air.side = dict.fromkeys(self._robots, 0)
        start = time.monotonic()
        while time.monotonic() < start + patience:
            self._restart(float("inf"))
            time.sleep(1)
            if (
                len(self._idle) == len(self._apps)
                and not self._lost()
                and not any(self._fact_faults().values())
            ):
                break
        return time.monotonic() - start

    def _sent(self):
        """Each message, and when its recipient was last shown it."""
        mail = (item for app in self._apps.values() for item in app.sent.items())
        return [(sent, self._apps[sent.to].last_shown.get(label)) for label, sent in mail]

    def _lost(self):
        return sum(sent.must_arrive and shown_at is None for sent, shown_at in self._sent())

    def _fact_faults(self):
        stores = [{fact.id for fact in robot.client.export()} for robot in self._robots]
        everywhere, anywhere = set.intersection(*stores), set.union(*stores)
        accepted = set().union(*(app.facts for app in self._apps.values()))
        return {
            "accepted facts lost": len(accepted - anywhere),
            "facts not in every store": len(anywhere - everywhere),
        }

    def _report(self, healed_in):
        sent, air = self._sent(), self._air
        late = [shown_at - mail.expires_by for mail, shown_at in sent if shown_at is not None]
        memory = [(samples[len(samples) // 3], samples[-1]) for samples in self._memory.values()]
        counts = {
            "services": len(self._robots),
            "kills": self._kills,
            "partitions": self._partitions,
            "datagrams in range": f"{air.carried + air.lost}, {air.lost / (air.carried + air.lost):.1%} lost",
            "facts accepted": sum(len(app.facts) for app in self._apps.values()),
            "mail accepted": f"{len(sent)}, {sum(not mail.must_arrive for mail, _ in sent)} of it brief",
            "mail shown": len(late),
            "latest showing": f"{max(late, default=0):+.3f} s from expiry",
            "healing": f"{healed_in:.0f} s",
            "memory, from a third in": ", ".join(f"{a / 1024:.1f} to {b / 1024:.1f} MiB" for a, b in memory),
        }
        faults = {
            "accepted mail lost": self._lost(),
            "shown twice": sum(len(app.shown_twice) for app in self._apps.values()),
            "shown after expiry": sum(seconds > IN_FLIGHT_S for seconds in late),
            **self._fact_faults(),
            "services that grew": sum(last > first * (1 + MOST_GROWTH) for first, last in memory),
            "services that crashed": self._crashes,
        }
        return Report(counts, faults)


def soak(folder, *, services, seconds, kills, seed, patience=180, command=TINES):
    rng = random.Random(seed)
    names = [f"robot{number}" for number in range(services)]
    with Fleet(folder, *names, command=command) as fleet, Air(list(fleet), LOSS, random.Random(seed)) as air:
        return Soak(fleet, air, rng).run(seconds, kills, patience)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--services", default=8, type=click.IntRange(SPARED + 1))
@click.option("--seconds", default=300)
@click.option("--kills", default=120)
@click.option("--seed", default=1, help="It fixes the choices, but not the timing of real processes.")
def main(**options):
    with tempfile.TemporaryDirectory(prefix="tines-soak-") as folder:
        report = soak(folder, **options)
    click.echo(report)
    if any(report.faults.values()):
        raise click.ClickException("the soak found faults")


if __name__ == "__main__":
    main()
