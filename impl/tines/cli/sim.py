"""`tines sim`: whether a fleet's mail will arrive, before it is deployed."""

import gc
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, get_args

import click

from tines.cli.options import COUNT, DURATION, SIZE, json_option
from tines.cli.output import print_json, print_rows
from tines.common.text import printable
from tines.common.units import format_duration, format_size
from tines.core.consts import MAX_FRAME, MAX_PAYLOAD, MIN_MTU
from tines.sim import (
    FORMATS,
    OUTCOMES,
    Result,
    Settings,
    Trace,
    farm,
    random_workload,
    read_trace,
    read_workload,
    render_report,
    simulate_many,
)
from tines.sim.journey import FAULTS
from tines.sim.result import HEARD
from tines.sim.roles import roles
from tines.sim.settings import Mode, SyncMode, differences
from tines.sim.workload import DEFAULT_SIZE

_MOST_RUNS = 1000
_MOST_ITEMS = 1_000_000
_DEFAULT_MESSAGES = 100
_SEVERAL: dict[str, tuple[Mode, ...]] = {
    "all": ("spread", "custody", "epidemic"),
    "both": ("custody", "epidemic"),
}
_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)


def chance(text: str) -> float:
    """`0.2` or `20%`."""
    match = re.fullmatch(r"(\d{1,3}(?:[.,]\d*)?|[.,]\d+) ?(%?)", text.strip())
    value = float(match[1].replace(",", ".")) / (100 if match[2] else 1) if match else None
    if value is None or value > 1:
        raise click.BadParameter(f"{text!r} is not a chance from 0 to 1, such as 0.2 or 20%")
    return value


def seeds(text: str) -> list[int]:
    """`7`, `1-5` or `1,3,8-10`."""
    found: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,18})(?:(?:-|\.\.)(\d{1,18}))?", part.strip())
        run = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(run) <= _MOST_RUNS - len(found):
            raise click.BadParameter(f"{text!r} is not a seed, or up to {_MOST_RUNS} such as 1-5 or 1,3,8")
        found += run
    return found


def names(text: str) -> tuple[str, ...]:
    """`pump,gate`, or `none`."""
    return () if text.strip().lower() == "none" else tuple(filter(None, map(str.strip, text.split(","))))


def _bytes(least: int, most: int, name: str = "bytes") -> Callable[[str], int]:
    def convert(text: str) -> int:
        text = text.strip().removesuffix("/s")
        amount: int = (SIZE if text[-1:].isalpha() else COUNT)(text)
        # Radios are rated in bits, and read as bytes that would be eight times too much.
        if text.endswith("b") or not least <= amount <= most:
            raise click.BadParameter(f"give bytes (B, not b), from {least:,} to {most:,}")
        return amount

    convert.__name__ = name
    return convert


def _count(text: str | int) -> int:
    amount: int = COUNT(text)
    if amount > _MOST_ITEMS:
        raise click.BadParameter(f"the most is {_MOST_ITEMS:,}")
    return amount


def _count_or_none(text: str) -> int | None:
    return None if text.strip().lower() == "none" else _count(text)


def _setting(flag: str, field: str, type: Any, help: str, **more: Any) -> Callable[[Any], Any]:
    """An option for a field of `Settings`. It may be repeated, for one run with each value."""
    default = Settings().describe()[flag.removeprefix("--")]
    return click.option(flag, field, type=type, multiple=True, help=f"{help}  [default: {default}]", **more)


@click.command()
@click.argument("trace_file", metavar="[TRACE]", type=_INPUT, required=False)
@click.option("--format", type=click.Choice(FORMATS, case_sensitive=False), help="If it cannot be told.")
@click.option("--messages", type=_count, metavar="N", help=f"Random mail.  [default: {_DEFAULT_MESSAGES}]")
@click.option("--facts", type=_count, metavar="N", help="Random facts.  [default: 0]")
@click.option("--lifetime", type=DURATION, default="24h", show_default=True, help="Of each message.")
@click.option(
    "--size",
    type=_bytes(0, MAX_PAYLOAD),
    default=str(DEFAULT_SIZE),
    show_default=True,
    help="Of each payload.",
)
@click.option("--workload", type=_INPUT, help="A table of time,from,to[,lifetime,size] to send instead.")
@_setting(
    "--forwarding",
    "forwarding",
    click.Choice((*get_args(Mode), *_SEVERAL), False),
    "How mail is passed on. Both is custody and epidemic.",
)
@_setting("--no-carry", "no_carry", names, "Nodes that carry no mail for others: pump,gate.")
@_setting("--seed", "seed", seeds, "Decides all that is random: 7, 1-5 or 1,3,8.")
@_setting("--loss", "loss", chance, "Packets lost.")
@_setting("--duplicate", "duplicate", chance, "Unmeasured frames that arrive twice.")
@_setting("--delay", "delay_ms", DURATION, "Time in flight.")
@_setting("--jitter", "jitter_ms", DURATION, "The most extra delay; it reorders frames.")
@_setting("--rate", "rate", _bytes(1, 10**12), "A second, each way.")
@_setting("--mtu", "mtu", _bytes(MIN_MTU, MAX_FRAME), "The largest frame.")
@_setting("--one-way", "one_way", chance, "Contacts that work in one direction only.")
@_setting("--reboots", "reboots", _count, "Power cuts in the whole fleet.", metavar="N")
@_setting("--downtime", "downtime_ms", DURATION, "How long each lasts.")
@_setting("--network-time", "network_time", click.BOOL, "Whether downtime can be timed.", metavar="[on|off]")
@_setting("--max-mail", "max_mail", _count, "Messages that a store has room for.", metavar="N")
@_setting("--max-facts", "max_facts", _count, "Facts that a store keeps.", metavar="N")
@_setting("--keep-per-topic", "keep_per_topic", _count_or_none, "Of each node's facts, or none.", metavar="N")
@_setting("--measured", "measured", click.Choice(get_args(SyncMode), False), "Off is the link of 1.0.")
@_setting("--sync", "sync", click.Choice(get_args(SyncMode), False), "Off is how the firmware speaks.")
@click.option(
    "--jobs", "-j", type=click.IntRange(1), metavar="N", help="Runs at once.  [default: one a core]"
)
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write a page that compares spread, custody and epidemic, and explains each message.",
)
@json_option
def sim(
    trace_file: Path | None,
    format: str | None,
    messages: int | None,
    facts: int | None,
    lifetime: int,
    size: int,
    workload: Path | None,
    jobs: int | None,
    report: Path | None,
    as_json: bool,
    **choices: Sequence[Any],
) -> None:
    """Find out whether mail will arrive, by running real robots over a contact trace.

    TRACE is a CSV file of start,end,a,b, or in the ONE, SocioPatterns, Haggle or ION format. With
    none, it runs a day on a farm. Repeat any option from --forwarding to --sync to compare its values.

    \b
    tines sim --lifetime 2h --report farm.html
    tines sim contacts.csv --forwarding all --loss 0 --loss 20% --seed 1-5
    """
    gc.set_threshold(
        1_000_000
    )  # A run makes hardly any cycles, and looking for them would take a tenth of it.
    asked = _combinations(choices)
    if workload and (messages is not None or facts is not None):
        raise click.UsageError("Give either --workload, or --messages and --facts.")
    if report:
        _check_destination(report, inputs=[path for path in (trace_file, workload) if path])
    trace = read_trace(trace_file, format) if trace_file else farm()
    for settings in asked:
        roles(trace, settings)  # A wrong name is refused before any run.
    given = read_workload(workload, trace, lifetime, size) if workload else None
    mail = _DEFAULT_MESSAGES if messages is None else messages
    workloads = {
        seed: given or random_workload(trace, seed, mail, facts or 0, lifetime, size)
        for seed in {settings.seed for settings in asked}
    }
    compared = (
        [replace(settings, forwarding=mode) for settings in asked for mode in _SEVERAL["all"]]
        if report
        else []
    )
    runs = list(dict.fromkeys(compared + asked))
    with _progress_bar(len(runs)) as progress:
        results = simulate_many(trace, [(workloads[run.seed], run) for run in runs], jobs, progress)
    title = trace_file.name if trace_file else "A day on a farm"
    if as_json:
        for settings in asked:
            print_json({"trace": _trace_json(trace)} | results[runs.index(settings)].to_json())
    else:
        _print_results(title, trace, results)
    if report:
        report.write_text(render_report(title, trace, results), encoding="utf-8")
        click.echo(f"Wrote {printable(str(report))}", err=True)
    gc.freeze()  # Or it would look once more, on the way out.
    for result in results:
        if fault := next((FAULTS[fault] for fault, count in result.faults.items() if count), None):
            run = f"{result.settings.forwarding} and seed {result.settings.seed}"
            raise click.ClickException(f"With {run}, mail was {fault}. Please report this bug")


@contextmanager
def _progress_bar(runs: int) -> Iterator[Callable[[float], object]]:
    if not sys.stderr.isatty():
        yield float
        return
    from tqdm import tqdm

    shape = "{l_bar}{bar}| {elapsed}, {remaining} to go"
    with tqdm(total=runs, desc="Simulating", bar_format=shape, leave=False) as bar:
        yield lambda done: bar.update(done - bar.n)


def _combinations(choices: dict[str, Sequence[Any]]) -> list[Settings]:
    choices["seed"] = [seed for run in choices["seed"] for seed in run]
    modes = choices.pop("forwarding")  # Last, so that the modes of one case come next to each other.
    choices["forwarding"] = [mode for name in modes for mode in _SEVERAL.get(name, [name])]
    given = {field: list(dict.fromkeys(values)) for field, values in choices.items() if values}
    if (runs := prod(map(len, given.values()))) > _MOST_RUNS:
        raise click.UsageError(f"These options make {runs:,} runs, and the most is {_MOST_RUNS:,}.")
    return [Settings(**dict(zip(given, values, strict=True))) for values in product(*given.values())]


def _check_destination(report: Path, inputs: list[Path]) -> None:
    """Before the run, which may be long."""
    if not report.parent.is_dir():
        raise click.BadParameter(f"there is no folder {printable(str(report.parent))}", param_hint="--report")
    if report.exists() and (
        report.suffix.lower() not in (".html", ".htm") or any(map(report.samefile, inputs))
    ):
        # `tines sim --report contacts.csv` is an easy slip.
        why = f"it would overwrite {printable(str(report))}. Name the page to write, such as out.html"
        raise click.BadParameter(why, param_hint="--report")


def _trace_json(trace: Trace) -> dict[str, Any]:
    return {
        "format": trace.format,
        "nodes": len(trace.names),
        "contacts": len(trace.contacts),
        "duration_ms": trace.end - trace.start,
        "notes": trace.notes,
    }


def _print_results(title: str, trace: Trace, results: list[Result]) -> None:
    def share(part: int, whole: int) -> str:
        return f"{part:,} ({100 * part // whole}%)" if whole else "0"

    sizes = f"{len(trace.names):,} nodes, {len(trace.contacts):,} contact{'s' * (len(trace.contacts) != 1)}"
    click.echo(
        f"{printable(title)}: {sizes} over {format_duration(trace.end - trace.start)} ({trace.format})"
    )
    for note in trace.notes:
        click.echo(f"  {note}")
    labels = list(dict.fromkeys(["forwarding", *differences(result.settings for result in results)]))
    has_facts = any(result.facts.made for result in results)
    rows = [[*labels, "sent", "reachable", "delivered", "lost", "median wait", "spares", "airtime"]]
    rows[0] += ["facts spread"] * has_facts
    for result in results:
        mail, wait, words = result.mail, result.median_latency_ms, result.settings.describe()
        rows.append([words[label] for label in labels])
        rows[-1] += [f"{mail.sent:,}", f"{mail.reachable:,}", share(mail.delivered, mail.reachable)]
        rows[-1] += [f"{mail.lost:,}", "-" if wait is None else format_duration(wait)]
        rows[-1] += [f"{result.spares.given:,}", format_size(result.airtime.bytes)]
        rows[-1] += [share(result.facts.delivered, result.facts.reachable)] * has_facts
    click.echo()
    print_rows(rows)
    if any(result.mail.sent for result in results):
        _print_outcomes(labels, results)
    if len(results) == 1 and any(results[0].undelivered.values()):
        click.echo("\nNot delivered:")
        print_rows([(f"{n:,}", OUTCOMES[why]) for why, n in results[0].undelivered.items() if n], indent="  ")


def _print_outcomes(labels: list[str], results: list[Result]) -> None:
    unsent = [sum(not verdict.journey.sent for verdict in result.verdicts) for result in results]
    rows = [[*labels, *HEARD, *["not accepted"] * any(unsent)]]
    for result, refused in zip(results, unsent, strict=True):
        words, counts = result.settings.describe(), {name: f"{n:,}" for name, n in result.outcomes.items()}
        if arrived := result.expired_but_arrived:
            counts["expired"] += f" ({arrived:,} had arrived)"
        rows.append([*(words[label] for label in labels), *counts.values(), *[f"{refused:,}"] * any(unsent)])
    click.echo("\nWhat the senders have heard by the end:")
    print_rows(rows, indent="  ")
