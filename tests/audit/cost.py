"""What a journal costs three real services that relay mail, and what auditing it takes."""

import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import click

from tests.service.harness import TINES, Fleet, wait_for
from tines.robot.journal.lines import FILE


def spent(fleet):
    """Their CPU time in seconds, and the bytes that they have sent to the disk."""
    ticks = written = 0
    for process in (Path(f"/proc/{robot.process.pid}") for robot in fleet):
        ticks += sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
        written += int(re.search(r"\nwrite_bytes: (\d+)", (process / "io").read_text())[1])
    return ticks / os.sysconf("SC_CLK_TCK"), written


def relay(folder, count, batch, *, journal):
    """What all three spend from the first send to the last outcome."""
    with Fleet(folder, "drone", "mule", "rover") as fleet:
        drone, mule, rover = fleet
        for robot in fleet:
            robot.configure(journal=journal, max_journal="10 GB")
        mule.start()
        for robot in drone, rover:
            wait_for(robot.start(mule).in_contact)
        before = spent(fleet)
        for _ in range(count // batch):
            ids = [drone.client.send("rover", "task", "x" * 100) for _ in range(batch)]
            left = batch
            while left:
                for mail in wait_for(rover.client.inbox):
                    rover.client.done(mail)
                    left -= 1
        drone.client.wait(ids[-1], until="done", timeout=60)
        return [end - start for start, end in zip(before, spent(fleet), strict=True)]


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
        costs = {False: [], True: []}
        for _ in range(rounds):
            for journal in costs:
                with tempfile.TemporaryDirectory(prefix="tines-audit-") as folder:
                    costs[journal].append(relay(folder, messages, batch, journal=journal))
                    if journal:
                        size = sum(path.stat().st_size for path in Path(folder).glob(f"*/{FILE}"))
                        audited = audit_cost(folder)
        off, on = ([statistics.median(one) for one in zip(*rows, strict=True)] for rows in costs.values())
        click.echo(
            f"{batch} at a time: {on[0] / off[0]:.2f} times the CPU ({off[0]:.2f} s without), "
            f"{on[1] / max(1, off[1]):.2f} times the writes; {size // messages} bytes a message; "
            f"audited in {audited[0]:.2f} s and {audited[1]:.0f} MB"
        )


if __name__ == "__main__":
    main()
