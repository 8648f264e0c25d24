"""What a campaign found: printed, kept as JSON, and turned into an exit status."""

import json
import os
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

import click

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "build/endurance"
FORMAT = 1


@dataclass
class Report:
    options: dict
    figures: dict
    faults: list
    """Sentences. There must be none."""

    def __str__(self):
        lines = [f"{name:48}{value}" for name, value in (self.options | self.figures).items()]
        return "\n".join([*lines, f"{'faults':48}{len(self.faults)}", *self.faults])


def commit():
    """It ends in `-dirty` if tracked files have changed since, and is None outside a clone."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip() or None


def cpu_seconds():
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def too_few(counts, least):
    """A campaign that has left something out shows nothing about it."""
    return [
        f"too few {name}: {counts[name]}, and {floor:g} are needed"
        for name, floor in least.items()
        if counts[name] < floor
    ]


def publish(name, campaign, folder=RESULTS):
    """Run it. An earlier result goes first, so that a campaign which breaks down leaves none."""
    path, began_at = folder / f"{name}.json", commit()
    folder.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    report = campaign()
    heading = {"format": FORMAT, "campaign": name, "commit": began_at, "passed": not report.faults}
    path.write_text(json.dumps(heading | asdict(report), indent=2) + "\n")
    click.echo(report)
    if report.faults:
        raise click.ClickException(f"the campaign found faults; see {path}")
