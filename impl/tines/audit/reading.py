"""Reading journals as people bring them: in any order, in parts, more than once, and the worse for wear."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tines.audit.steps import Run, Start, Step, read_start, read_step
from tines.common.errors import TinesError
from tines.robot.journal import lines

_LONGEST_LINE = 65_536
_OPENING_BYTES = 512  # Enough to tell what else it is.
_PATIENCE = 100  # So many lines with none of a journal's among them, and it is no journal.
_VERSION = re.compile(rb'\{\s*"journal"\s*:\s*(\d{1,9})\b')
_OTHER_FORMS = {
    (BOM_UTF16_LE, BOM_UTF16_BE): "has been saved as UTF-16: copy the journal itself",
    (b"\x1f\x8b", b"PK\3\4", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh"): "is compressed: unpack it first",
    (b"SQLite format",): f"is a store, not a journal: give the home folder, or its {lines.FILE}",
}


class Damage(NamedTuple):
    """A line that could not be read."""

    path: Path
    line: int
    after: Step | None
    """The last in that file that could."""
    before: Step | None
    """The next."""


class Journals:
    """Every step that some file has, once. Raises `TinesError` for what is no journal of one fleet."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.runs: dict[str, Run] = {}
        self.damage: list[Damage] = []
        self.fleet = ""
        self._steps: dict[Run, dict[int, Step | None]] = {}
        self._first: tuple[Path, Start] | None = None
        self._neighbours: dict[Path, dict[Run, None]] = {}
        for path in dict.fromkeys(file for given in paths for file in _files_in(given)):
            with path.open("rb") as file:
                self._read(path, file)
        for run, steps in self._steps.items():
            run.steps = [step for _, step in sorted(steps.items()) if step]
        self._steps.clear()
        self._find_robots()
        self.runs = {id: run for id, run in self.runs.items() if run.steps}
        self._spell_names()

    def _read(self, path: Path, file: BinaryIO) -> None:
        runs, last, opening = self._neighbours.setdefault(path, {}), None, b""
        unread: list[int] = []
        for number, raw in enumerate(iter(partial(file.readline, _LONGEST_LINE), b""), 1):
            # A power cut may leave zeros, and a copy by way of Windows its marks.
            if not (line := raw.removeprefix(BOM_UTF8).strip(b"\0 \t\r\n")):
                continue
            opening += raw[: _OPENING_BYTES - len(opening)]
            if (version := _VERSION.match(line)) and int(version[1]) != lines.VERSION:
                raise TinesError(
                    "version",
                    f"{path} has format {int(version[1])}, and this release reads {lines.VERSION}: "
                    "upgrade tines",
                )
            if step := self._take(path, line):
                self.damage += (Damage(path, bad, last, step) for bad in unread)
                runs[step.run], last, unread = None, step, []
            elif last is None and number >= _PATIENCE:
                break
            else:
                unread.append(number)
        self.damage += (Damage(path, bad, last, None) for bad in unread)
        if last is None:
            raise TinesError("invalid", f"{path} {_why_no_journal(opening)}")

    def _take(self, path: Path, line: bytes) -> Step | None:
        if (fields := lines.decode(line)) is None or not isinstance(id := fields.get("run"), str):
            return None
        run = self.runs.get(id) or Run(id)
        try:
            step = read_step(fields, run)
            start = read_start(fields) if step.kind == "start" else None
        except (ValueError, KeyError):
            return None
        if start:
            self._check_fleet(path, start)
            run.start, run.robot = start, start.robot
        self.runs[id] = run
        steps = self._steps.setdefault(run, {})
        if (known := steps.setdefault(step.n, step)) and known.crc != step.crc:
            steps[step.n] = None  # Neither is believed, which leaves a gap.
        return step

    def _check_fleet(self, path: Path, start: Start) -> None:
        first_path, first = self._first = self._first or (path, start)
        self.fleet = first.fleet
        if start.fleet_mark != first.fleet_mark:
            other = "another fleet of that name" if start.fleet == first.fleet else start.fleet
            raise TinesError(
                "invalid",
                f"{first_path} is of the fleet {first.fleet}, and {path} of {other}: audit one at a time",
            )

    def _find_robots(self) -> None:
        """A run whose first line has gone is known by the one after it, or by the company that it keeps."""
        for run in self.runs.values():
            if run.start and run.start.after and (before := self.runs.get(run.start.after[0])):
                before.robot = before.robot or run.robot
        for path, runs in self._neighbours.items():
            robots = {run.robot for run in runs} - {""}
            for run in (run for run in runs if not run.robot):
                if len(robots) != 1:
                    raise TinesError(
                        "invalid",
                        f"{path} lacks its first line, which says whose it is: give the whole file",
                    )
                (run.robot,) = robots

    def _spell_names(self) -> None:
        """A robot that had yet to hear of a member wrote its id, and names may differ in case."""
        starts = [run.start for run in self.runs.values() if run.start]
        names = {start.robot.lower(): start.robot for start in starts}
        names |= {start.robot_id: names[start.robot.lower()] for start in starts}
        spelled: dict[str, str] = {}

        def spell(name: str) -> str:
            if name not in spelled:
                spelled[name] = names.setdefault(name.lower(), name)
            return spelled[name]

        for run in self.runs.values():
            run.robot = spell(run.robot)
            for step in run.steps:
                step.sender, step.to, step.peer = spell(step.sender), spell(step.to), spell(step.peer)


def _files_in(path: Path) -> Iterator[Path]:
    """The newer first: if a running service turns them over meanwhile, that loses only the oldest lines."""
    if not path.is_dir():
        yield path
    elif files := [file for name in (lines.FILE, lines.OLDER_FILE) if (file := path / name).exists()]:
        yield from files
    elif (path / "identity.json").exists():
        raise TinesError("invalid", f"{path} has no journal: a robot keeps one with `tines run --journal`")
    else:
        raise TinesError(
            "invalid",
            f"{path} is no robot's home, and has no {lines.FILE}: name the journals in it, or homes",
        )


def _why_no_journal(opening: bytes) -> str:
    if not opening:
        return "is empty"
    for starts, why in _OTHER_FORMS.items():
        if opening.startswith(starts):
            return why
    if _VERSION.search(opening) or b'"crc"' in opening:
        return "has been reformatted or damaged, so that no line passes its checksum: copy the journal itself"
    return f"is not a tines journal: give a robot's home folder, or the {lines.FILE} in it"
