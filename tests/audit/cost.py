"""What a journal costs three real services that relay mail, and what auditing it takes."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import click

from tests.service.harness import TINES, Fleet, wait_for
from tines.robot.journal.lines import FILE


def cpu_seconds(robot):
    fields = Path(f"/proc/{robot.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def relay(folder, count, batch, *, journal):
    """The CPU time of all three, from the first send to the last outcome."""
    with Fleet(folder, "drone", "mule", "rover") as fleet:
        drone, mule, rover = fleet
        for robot in fleet:
            robot.configure(journal=journal, max_journal="10 GB")
        mule.start()
        for robot in drone, rover:
            wait_for(robot.start(mule).in_contact)
        before = sum(map(cpu_seconds, fleet))
        for _ in range(count // batch):
            ids = [drone.client.send("rover", "task", "x" * 100) for _ in range(batch)]
            left = batch
            while left:
                for mail in wait_for(rover.client.inbox):
                    rover.client.done(mail)
                    left -= 1
        drone.client.wait(ids[-1], until="done", timeout=60)
        return sum(map(cpu_seconds, fleet)) - before


def audit_cost(folder):
    """Its CPU time, and its peak memory in MB."""
    process = subprocess.Popen(
        [*TINES, "audit", "drone", "mule", "rover"], cwd=folder, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--messages", default=500)
@click.option("--rounds", default=3)
def main(messages, rounds):
    for batch in 1, 100:
        seconds = {False: [], True: []}
        for _ in range(rounds):
            for journal in seconds:
                with tempfile.TemporaryDirectory(prefix="tines-audit-") as folder:
                    seconds[journal].append(relay(folder, messages, batch, journal=journal))
                    if journal:
                        size = sum(path.stat().st_size for path in Path(folder).glob(f"*/{FILE}"))
                        audited = audit_cost(folder)
        off, on = map(statistics.median, seconds.values())
        click.echo(
            f"{batch} at a time: {off:.2f} s without, {on:.2f} s with, {on / off:.2f} times; "
            f"{size // messages} bytes a message; audited in {audited[0]:.2f} s and {audited[1]:.0f} MB"
        )


if __name__ == "__main__":
    main()
