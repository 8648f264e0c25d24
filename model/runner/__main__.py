"""The command line: `python -m model.runner --help`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

import click

from model.runner import bounds, tlc
from model.runner.catalogue import DEEP, LONG, QUICK
from model.runner.checks import Check, faults_of, violated
from model.runner.story import tell

_BY_NAME = {check.name: check for check in [*QUICK, *DEEP, *LONG]}
_FIRST_STORIES = ("ack-any-duplicate", "trim-without-stub", "ack-before-flush")


def _cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _run(
    checks: Sequence[Check], *, stories: Sequence[str] = (), workers: int = 1, progress: bool = False
) -> None:
    failed = []
    for check in checks:
        start = _cpu_seconds()
        try:
            outcome = tlc.run(
                check.config,
                workers=workers,
                brief=not check.long,
                on_progress=click.echo if progress else None,
            )
        except tlc.TlcMissing as error:
            raise click.ClickException(str(error)) from error
        faults = faults_of(check, outcome)
        verdict = "FAILED" if faults else f"refutes {check.breaks}" if check.breaks else "holds"
        click.echo(
            f"{check.name:20}{outcome.states:9,} states {_cpu_seconds() - start:6.1f} CPU s  {verdict}"
        )
        for fault in faults:
            click.echo(indent(fault, "  "))
        if violated(outcome) and (faults or check.name in stories):
            click.echo(indent(tell(outcome), "  ") + "\n")
        if faults:
            failed.append(check.name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
    click.echo(f"All as expected, in {_cpu_seconds():.0f} CPU s.")


@click.group()
def main() -> None:
    """Check the TLA+ models of tines with TLC."""


@main.command()
def quick() -> None:
    """Every property at small bounds, and planted bugs for most."""
    _run(QUICK, stories=_FIRST_STORIES)


@main.command()
def deep() -> None:
    """Larger bounds, and more planted bugs."""
    _run(DEEP)


@main.command()
def long() -> None:
    """What CI has no time for."""
    _run(LONG)


@main.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(_BY_NAME)), metavar="NAME...")
def only(names: tuple[str, ...]) -> None:
    """Run the named checks, and tell each counterexample."""
    _run([_BY_NAME[name] for name in names], stories=names)


@main.command()
@click.argument("name", type=click.Choice(list(_BY_NAME)), metavar="NAME")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def export(name: str, folder: Path) -> None:
    """Write a check as plain .tla and .cfg files, to run without this tool."""
    folder.mkdir(parents=True, exist_ok=True)
    for module in tlc.MODELS.glob("*.tla"):
        (folder / module.name).write_bytes(module.read_bytes())
    tlc.write(_BY_NAME[name].config, folder)
    click.echo(f"In {folder}, run: java -cp tla2tools.jar tlc2.TLC -deadlock MC")


def _faults(_context: click.Context, _option: click.Parameter, text: str) -> list[str]:
    faults = text.lower().replace(",", " ").split()
    if unknown := set(faults) - set(bounds.FAULTS):
        raise click.BadParameter(f"{', '.join(sorted(unknown))}: choose from {', '.join(bounds.FAULTS)}")
    for fault, needs in [("off", {"expiry"}), ("drop", {"trim", "done"})]:
        if fault in faults and not needs & set(faults):
            raise click.BadParameter(f"{fault} does nothing unless you add {' or '.join(sorted(needs))}")
    return faults


@main.command(context_settings={"show_default": True})
@click.option("--nodes", type=click.IntRange(3, bounds.MOST_NODES), default=3, help="Named a, b, c...")
@click.option(
    "--mail", multiple=True, metavar="ac", help="One message, from a to c. [default: first to last]"
)
@click.option(
    "--faults", default="part,trim,crash", callback=_faults, help=f"Of: {', '.join(bounds.FAULTS)}."
)
@click.option("--forwarding", type=click.Choice(list(bounds.MODES), case_sensitive=False), default="mixed")
@click.option("--lifetime", type=click.IntRange(0, 99), default=0, help="In ticks, with the fault expiry.")
@click.option(
    "--grace", type=click.IntRange(0, 99), default=0, help="How long the recipient's stub outlasts it."
)
@click.option("--bodies", type=click.IntRange(1), help="A store's quota of bodies.")
@click.option("--records", type=click.IntRange(1), help="Its quota of bodies and stubs.")
@click.option("--every-order", is_flag=True, help="Do not take offers and acks first. Much slower.")
@click.option("--workers", type=click.IntRange(1), default=os.cpu_count())
def custom(
    nodes: int,
    mail: tuple[str, ...],
    faults: list[str],
    forwarding: str,
    lifetime: int,
    grace: int,
    bodies: int | None,
    records: int | None,
    every_order: bool,
    workers: int,
) -> None:
    """Check the safety of custody within bounds of your own."""
    for route in mail:
        if len(route) != 2 or not set(route) <= set(bounds.names(nodes)):
            raise click.BadParameter(f"{route}: give two of {bounds.names(nodes)}", param_hint="--mail")
    constants = bounds.custody_constants(
        nodes,
        faults,
        routes=mail,
        forwarding=forwarding,
        lifetime=lifetime,
        grace=grace,
        bodies=bodies,
        records=records,
    )
    click.echo("Searching. Each further node, message or tick makes it many times longer.")
    _run(
        [bounds.custody("custom", constants, eager=not every_order, long=True)],
        workers=workers,
        progress=True,
    )


main()
