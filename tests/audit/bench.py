"""Robots on the test bench that keep real journal files, which suffer what the rest of their cards do."""

from dataclasses import replace
from pathlib import Path

from tests.stack.fleet import DEFAULTS, Fleet
from tests.stack.meetings import FailingStation
from tests.stack.taps import Watcher
from tines.audit.report import audit
from tines.client import TinesError
from tines.core.store import StoreError
from tines.robot.journal.lines import FILE, OLDER_FILE
from tines.service.journal_files import JournalFiles


class Card(JournalFiles):
    """It knows how much of the newer file would outlast a power cut."""

    def __init__(self, station, most_bytes):
        super().__init__(station.folder, most_bytes)
        self.station = station

    def append(self, lines, heading):
        if self.station.is_full:
            raise StoreError("cannot write the journal: No space left on device")
        self.station.fuse.pass_edge("journal")
        super().append(lines, heading)

    def sync(self):
        super().sync()
        self.station.syncs += 1
        self.station.synced = self._path.read_bytes()


class Journaling(FailingStation):
    """`copies` has its journal as it was before each wipe or restore."""

    def __init__(self, fleet, machine, settings, folder, calls):
        super().__init__(fleet, machine, replace(settings, journal=True), folder, calls)
        self.is_full, self.syncs, self.synced, self.copies = False, 0, b"", []
        self._tearing = fleet.random(f"{self.name}'s card")
        machine.journal_file = lambda most_bytes: Card(self, most_bytes)

    def cut_power(self):
        """What was not synced is cut short, or has a hole of zeros."""
        super().cut_power()
        if (path := self.folder / FILE).exists():
            text, rng = path.read_bytes(), self._tearing
            safe = len(self.synced) if self.synced and text.startswith(self.synced) else text.find(b"\n") + 1
            start, end = sorted(rng.randint(safe, len(text)) for _ in range(2))
            path.write_bytes(rng.choice([text[:start], text[:start] + bytes(end - start) + text[end:]]))

    def read_mail(self):
        try:
            super().read_mail()
        except TinesError as error:
            if error.code != "full":  # Then it reads its inbox again when more comes.
                raise

    def restore(self, backup):
        self.kill()
        self.copies += self.copy_journal()
        super().restore(backup)

    def copy_journal(self):
        """As someone who collects it now would have it."""
        folder = self.folder.parent / "collected"
        folder.mkdir(exist_ok=True)
        copies = []
        for path in self.journal_files():
            copies.append(folder / f"{len(list(folder.iterdir()))}-{self.name}.jsonl")
            copies[-1].write_bytes(path.read_bytes())
        return copies

    def journal_files(self):
        return [path for name in (OLDER_FILE, FILE) if (path := self.folder / name).exists()]


def journaling(*names, settings=DEFAULTS, station=Journaling, judged=True, **options):
    """Unless `judged`, the bench's own checks are off, so that a planted bug is left to the audit."""
    fleet = Fleet(*names, settings=settings, station=station, **options)
    if not judged:
        fleet.watchers[:] = [Watcher()]
    return fleet


def journals(fleet, *, with_lost_stores=True) -> list[Path]:
    return [path for one in fleet for path in one.copies * with_lost_stores + one.journal_files()]


def audit_after_stopping(fleet, message=None):
    for station in fleet:
        station.stop()
    return audit(journals(fleet), message)


def meet(fleet, *names, ms=3_000):
    fleet.connect(*names)
    fleet.run(ms)
    fleet.part(*names)


def causes(report):
    return {(one["cause"], one["robot"]) for one in report["unchecked"]}


def broken(report):
    return {one["rule"] for one in report["violations"]}
