"""Writes the traces and the vectors from the reference: `make traces`."""

from tests.differential.fleet import Fleet
from tests.differential.weather import wander
from tests.traces import vectors
from tests.traces.driver import FOLDER
from tests.traces.files import vectors as file_vectors
from tests.traces.identity import generate as identity
from tests.traces.radio import scenes as radio_scenes
from tests.traces.radio import tables as radio_tables
from tests.traces.reports import vectors as report_vectors
from tests.traces.scenarios import facts, links, mail, stamps
from tests.traces.script import LIMITS, QUOTAS, Recorder, Script
from tests.traces.spread import vectors as spread

FLEET_RUNS = {"tiny": 4, "real": 2}


def name_of(play, size):
    return f"{size}-{play.__name__.replace('_', '-')}"


def record(play, size):
    script = Script(size)
    play(script)
    return [f"# {play.__doc__}", *script.lines]


def files():
    """The text of every file, by name."""
    traces = {}
    for play in stamps.SCENARIOS:
        traces[f"stamped/{name_of(play, 'tiny')}"] = record(play, "tiny")
    for size, limits in LIMITS.items():
        for play in facts.SCENARIOS + mail.SCENARIOS + links.SCENARIOS:
            traces[name_of(play, size)] = record(play, size)
        for seed in range(FLEET_RUNS[size]):
            recorders = [Recorder() for _ in range(4)]
            modes = [("custody", "epidemic")[seed >> addr % 2 & 1] for addr in range(4)]
            wander(Fleet(recorders, limits, QUOTAS[size], modes), seed, steps=120)
            title = "# One of four nodes in a random run, with every kind of fault."
            traces[f"{size}-fleet-{seed}"] = [title, *recorders[0].lines]
    texts = {f"{name}.trace": "\n".join(lines) + "\n" for name, lines in traces.items()}
    for area in vectors, identity, spread, file_vectors, report_vectors, radio_tables, radio_scenes:
        texts |= area.files()
    return texts


def on_disk():
    return sorted([*FOLDER.rglob("*.trace"), *FOLDER.rglob("*.vectors"), *FOLDER.glob("identity/*.json")])


if __name__ == "__main__":
    fresh = files()
    for path in on_disk():
        path.unlink()
    for name, text in fresh.items():
        (FOLDER / name).write_text(text)
