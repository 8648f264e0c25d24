"""What each journal lacks, and whether it accounts for all the mail that its store held."""

from itertools import pairwise

from tines.audit.findings import Findings
from tines.audit.history import History
from tines.audit.reading import Damage
from tines.audit.steps import Run, Step

_HELD = "carried", "inbox"
_LOST = "a full disk, a damaged file or a part that was not given"


def check_runs(history: History, findings: Findings) -> None:
    for run in history.runs.values():
        _check_beginning(run, history, findings)
        for step, later in pairwise(run.steps):
            if later.n > step.n + 1 and not history.is_past_its_flushes(step):
                _note_missing(run, step.n + 1, later.n - 1, findings)
        _check_count(run, findings)
    for run in history.went_back:
        findings.note_gap(
            "went_back",
            run.robot,
            f"{run.robot}'s store went on twice from one point, once in run {run.id}, and it noticed no "
            "restore. Unless a disk image was put back or copied, its disk lost writes that it had confirmed",
        )


def check_damage(damage: list[Damage], history: History, findings: Findings) -> None:
    """A start mends what a crash tore, and anything else before a good line is a gap. So only ends count."""
    for path, line, after, before in damage:
        if after is None or (before and before.robot == after.robot):
            continue
        if after.run.id in history.runs and _is_the_end(after):
            what = f"{after.robot}'s journal ends in a line that is torn or damaged, at {path}:{line}"
            findings.note_gap("damaged", after.robot, what)


def _is_the_end(step: Step) -> bool:
    return step.n == step.run.steps[-1].n and step.run.next is None


def _check_beginning(run: Run, history: History, findings: Findings) -> None:
    robot, start, before = run.robot, run.start, history.before(run)
    if start is None:
        _note_missing(run, 0, run.steps[0].n - 1, findings)
    elif start.store == "lapsed":
        findings.note_gap("off", robot, f"{robot}'s journal was off for a time, before run {run.id}")
    elif start.after is None:
        if start.records:
            what = f"{robot} already had mail when its journal began, with run {run.id}"
            findings.note_gap("began_late", robot, what)
    elif before is None:
        what = f"{robot}'s journal before run {run.id} has been rotated away, or was not given"
        findings.note_gap("rotated", robot, what)
    elif before.steps[-1].n < start.after[1]:
        _note_missing(before, before.steps[-1].n + 1, start.after[1], findings)


def _note_missing(run: Run, first: int, last: int, findings: Findings) -> None:
    which = f"step {first}" if first >= last else f"steps {first} to {last}"
    if first <= 1 and last > first:
        what = (
            f"{run.robot}'s journal lacks {which} of run {run.id}: they were rotated away, or lost to {_LOST}"
        )
    else:
        what = f"{run.robot}'s journal lacks {which} of run {run.id}, because of {_LOST}"
    findings.note_gap("gap", run.robot, what)


def _check_count(run: Run, findings: Findings) -> None:
    """The store is counted at each start and stop, which shows mail that went with no step at all."""
    first, last = run.steps[0], run.steps[-1]
    if first.kind != "start" or last.stretch is not first.stretch:
        return
    due = first.held + sum((step.now in _HELD) - (step.was in _HELD) for step in run.steps)
    counts = [last] * (last.kind == "stop") + (run.next.steps[:1] if run.next else [])
    for count in counts:
        if count.stretch is last.stretch and count.kind in ("start", "stop") and count.held < due:
            what = f"{due - count.held} of the messages in {run.robot}'s custody or inbox left no trace"
            findings.violate("custody", None, count, what)
            return
