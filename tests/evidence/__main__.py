"""`make evidence`: runs the checks behind each promise, and writes the auditor's page."""

import os
import platform
import shutil
from datetime import datetime, timezone

import click

from tests.endurance.report import commit
from tests.evidence import campaigns
from tests.evidence.page import page
from tests.evidence.promises import PROMISES, STRENGTH
from tests.evidence.readme import mismatches, promises_in
from tests.evidence.running import ROOT, run_all
from tines.common.version import VERSION

FOLDER = ROOT / "build/evidence"


def _about(jobs):
    return (
        f"This is tines {VERSION} at commit {commit() or 'unknown'}, checked on"
        f" {datetime.now(timezone.utc):%Y-%m-%d} with Python {platform.python_version()}"
        f" on {platform.machine()}, {jobs} commands at a time."
    )


def build(readme, promises, strength, folder, jobs=1):
    """Write the page. Raises `ClickException` unless each promise has checks, and all of them pass."""
    (path := folder / "evidence.md").unlink(missing_ok=True)  # An earlier run's must not pass for this one's.
    shutil.rmtree(folder / "logs", ignore_errors=True)
    try:
        words = promises_in(readme)
    except ValueError as error:
        raise click.ClickException(str(error)) from error
    if problems := mismatches(words, {title: one.checks for title, one in promises.items()}):
        raise click.ClickException(" ".join([*problems, "See tests/evidence/promises.py."]))

    about, checks = _about(jobs), strength + [check for one in promises.values() for check in one.checks]
    results = run_all(
        [one for check in checks for one in (check.command, check.bug.command)], folder / "logs", jobs
    )
    in_order = {title: promises[title] for title in words}
    path.write_text(
        page(
            words=words,
            promises=in_order,
            strength=strength,
            campaigns=campaigns.accounts(),
            results=results,
            about=about,
            folder=folder,
        )
    )
    if failed := [
        f"{one.line}\n  see {result.log}" for one, result in results.items() if not result.has_passed
    ]:
        raise click.ClickException("\n".join([f"These failed, as {path} shows:", *failed]))
    click.echo(f"All {len(checks)} checks of {len(promises)} promises passed. The page is {path}")


@click.command()
@click.option("--jobs", type=click.IntRange(1), default=min(4, os.cpu_count() or 1), show_default=True)
def main(jobs):
    """Run the checks behind each promise of the README, and write one page for an auditor."""
    build((ROOT / "README.md").read_text(), PROMISES, STRENGTH, FOLDER, jobs)


if __name__ == "__main__":
    main()
