"""1,000 kills and power cuts of real services on loopback. No mail is lost, shown twice or shown late."""

import json
import shutil
import subprocess
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from random import Random

import click

from tests.endurance.computer import CUTS, KILLS, PATIENCE_S, Computer
from tests.endurance.program import Program
from tests.endurance.report import Report, cpu_seconds, publish, too_few
from tests.service import clocked
from tests.service.harness import TINES, Fleet
from tests.soak.air import Air
from tests.soak.soak import IN_FLIGHT_S
from tines.client import TinesError

NAMES = "base", "drone", "mule", "rover"
LOSS = 0.05
STEP_S = 0.3
PARTITION_S = 1, 4
FEWEST_MESSAGES = 50
EACH_CRASH = {
    KILLS: 0.4,
    CUTS: 0.4,
    f"{KILLS} at a sync": 0.04,
    f"{CUTS} at a sync": 0.04,
    f"{CUTS} that lost writes": 0.04,
    "messages shown": 0.5,
    "brief messages shown": 0.005,
    "files read back": 0.05,
    "spares seen": 0.01,
    "receipts heard": 0.5,
}
"""The least that must have happened, on average."""


class Trial:
    """Each robot has a thread that crashes it, and one for its program."""

    def __init__(self, fleet, air, seed):
        self._air, self._rng = air, Random(seed)
        self._computers = [Computer(one, air.peers_of(one), Random(f"{seed}/{one.name}")) for one in fleet]
        self._programs = {
            one.name: Program(
                one, [name for name in fleet.robots if name != one.name], Random(f"{seed}/{one.name}/program")
            )
            for one in fleet
        }
        self._healing, self._over, self._idle = threading.Event(), threading.Event(), set()
        self._spared, self._errors = set(), set()

    def run(self, crashes, patience_s):
        """The services are left running."""
        fates = deque((KILLS, CUTS)[number % 2] for number in range(crashes))
        with ThreadPoolExecutor(2 * len(self._computers)) as pool:
            programs = [pool.submit(self._run_program, program) for program in self._programs.values()]
            tasks = programs + [
                pool.submit(self._run_computer, one, fates, programs) for one in self._computers
            ]
            try:
                while len(self._spared) < len(self._computers) or self._produced() < FEWEST_MESSAGES:
                    self._air.side = {robot: self._rng.randrange(2) for robot in self._air.side}
                    time.sleep(self._rng.uniform(*PARTITION_S))
                    _raise_any(tasks)
                self._heal(patience_s, tasks)
            finally:
                fates.clear()
                self._over.set()
        _raise_any(tasks)

    def _run_computer(self, computer, fates, programs):
        for fate in _taken_from(fates):
            computer.live_and_crash(fate)
        computer.start()
        self._spared.add(computer)
        while wait(programs, STEP_S).not_done:
            computer.keep_running()

    def _run_program(self, program):
        while not self._over.wait(STEP_S):
            try:
                if self._healing.is_set():
                    self._idle.add(program)
                else:
                    program.produce()
                program.consume()
            except TinesError as error:
                self._errors.add(f"{error.code}: {error}")

    def _heal(self, patience_s, tasks):
        self._healing.set()
        self._air.side = dict.fromkeys(self._air.side, 0)
        while len(self._idle) < len(self._programs):
            time.sleep(STEP_S)
            _raise_any(tasks)
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline and (self._lost() or self._unsaved() or self._missing_facts()):
            time.sleep(1)

    def _produced(self):
        return sum(len(program.sent) for program in self._programs.values())

    def _sent(self):
        """Each message's label, its record, and when its recipient was last shown it."""
        mail = (item for program in self._programs.values() for item in program.sent.items())
        return [(label, sent, self._programs[sent.to].last_shown.get(label)) for label, sent in mail]

    def _all(self, name):
        return set().union(*(getattr(program, name) for program in self._programs.values()))

    def _lost(self):
        return {label for label, sent, shown_at in self._sent() if sent.must_arrive and shown_at is None}

    def _unsaved(self):
        return self._all("files_sent") - self._all("files_saved")

    def _missing_facts(self):
        stores = ({fact.id for fact in one.robot.client.export()} for one in self._computers)
        return self._all("facts") - set.intersection(*stores)

    def counts(self):
        shown = [sent for _, sent, shown_at in self._sent() if shown_at is not None]
        outcomes = (outcome for one in self._computers for outcome in one.robot.client.sent())
        crashes = sum((computer.counts for computer in self._computers), Counter())
        counts = {
            "facts": len(self._all("facts")),
            "messages sent": len(self._sent()),
            "messages shown": len(shown),
            "brief messages shown": sum(not sent.must_arrive for sent in shown),
            "files sent": len(self._all("files_sent")),
            "files read back": len(self._all("files_saved")),
            "spares seen": len(self._all("spares")),
            "receipts heard": sum(outcome.arrived for outcome in outcomes),
        }
        return Counter(dict(sorted(crashes.items())) | counts)

    def lateness(self):
        """By label, the seconds from a message's expiry to its last showing."""
        return {label: at - sent.expires_by for label, sent, at in self._sent() if at is not None}

    def faults(self):
        found = {
            "messages lost": self._lost(),
            "messages shown twice": self._all("shown_twice"),
            "messages shown late": {
                label for label, late_s in self.lateness().items() if late_s > IN_FLIGHT_S
            },
            "kinds of call failed": self._errors,
            "messages shown unsigned": self._all("unsigned"),
            "files not read back as sent": self._unsaved() | self._all("files_changed"),
            "facts not on every robot": self._missing_facts(),
        }
        faults = [f"{len(which)} {name}, such as {min(which)}" for name, which in found.items() if which]
        return faults + [fault for computer in self._computers for fault in computer.faults]


def _taken_from(shared):
    with suppress(IndexError):
        while True:
            yield shared.popleft()


def _raise_any(tasks):
    for task in tasks:
        if task.done():
            task.result()


def _stop_and_audit(fleet, sent):
    """The journals must be whole, through every crash. They must show what was sent, and no rule broken."""
    faults = [f"{robot.name} stopped with {status}" for robot in fleet if (status := robot.stop())]
    homes = [robot.home for robot in fleet]
    command = subprocess.run([*TINES, "audit", "--json", *homes], capture_output=True, text=True)
    assert command.stdout, command.stderr
    found = json.loads(command.stdout)
    if found["verdict"] != "sound":
        faults.append(f"the audit says {found['verdict']}: {[*found['violations'], *found['unchecked']][:3]}")
    if (audited := sum(found["messages"].values())) != sent:
        faults.append(f"the journals have {audited} messages, and {sent} were sent")
    return {"audit": found["verdict"], "messages audited": audited}, faults


def campaign(folder, *, crashes, seed, names=NAMES, patience_s=PATIENCE_S, command=clocked.COMMAND):
    began = cpu_seconds()
    with Fleet(folder, *names, command=command) as fleet, Air(list(fleet), LOSS, Random(seed)) as air:
        trial = Trial(fleet, air, seed)
        trial.run(crashes, patience_s)
        counts, faults = trial.counts(), trial.faults()
        audited, doubts = _stop_and_audit(fleet, counts["messages sent"])
    figures = {
        "services": len(names),
        **counts,
        **audited,
        "latest showing, in ms after expiry": round(1000 * max(trial.lateness().values(), default=0)),
        "CPU seconds": round(cpu_seconds() - began),
    }
    least = {name: int(share * crashes) for name, share in EACH_CRASH.items()}
    return Report({"crashes": crashes, "seed": seed}, figures, faults + doubts + too_few(counts, least))


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--crashes", default=1_000, type=click.IntRange(1), help="Kills and power cuts in all.")
@click.option("--seed", default=1, help="It fixes the choices, but not the timing of real processes.")
def main(**options):
    folder = tempfile.mkdtemp(prefix="tines-endurance-")
    click.echo(f"The homes and logs are in {folder}, and stay there if anything fails.", err=True)
    publish("processes", lambda: campaign(folder, **options))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
