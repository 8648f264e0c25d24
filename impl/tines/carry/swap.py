"""One swap with a folder: take in all that is there, clear out what is spent, and add what it lacks."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from tines.carry import reports
from tines.carry.files import Files
from tines.carry.folder import Folder, NoRoom
from tines.carry.format import Kind
from tines.carry.present import nothing_present
from tines.carry.records import Records
from tines.carry.report import Report
from tines.carry.robot import Exchange, Robot
from tines.carry.stick import Stick
from tines.carry.visit import Visit
from tines.common.errors import TinesError
from tines.robot.protocol import Message


def carry(exchange: Exchange, path: str, timeout: float) -> Message:
    """The object that `tines carry --json` prints. Raises `TinesError`."""
    try:
        with Folder(path, timeout) as folder:
            return swap(exchange, folder)
    except OSError as error:
        raise TinesError(
            "storage",
            f"cannot use {path}: {error.strerror or error}. Nothing is lost: check it, and carry again",
        ) from error


def swap(exchange: Exchange, folder: Folder) -> Message:
    """The same, with an open folder. It lets `OSError` out."""
    robot, report = Robot(exchange), Report(folder.path)
    visit = Visit(robot, stick := Stick(folder, robot), report)
    with nothing_present() as present:
        records, files = Records(visit, present), Files(visit)
        for kind in Kind.SLIPS, Kind.MAIL, Kind.FACTS:  # A cancel comes before the mail that it stops.
            records.take(kind)
        reports.take(visit)
        files.take(records.judged(Kind.MANIFESTS))
        report.withheld = robot.ask("settle")["withheld"]
        records.take(Kind.MANIFESTS)  # Only now is it known which files have arrived.
        if stick.is_writable:
            _give(visit, records, files)
    found = stick.found
    report.was_blank, report.read_only = not found.files, not stick.is_writable
    report.damaged, report.distrusted, report.locked = len(found.damaged), found.distrusted, found.locked
    return asdict(report)


def _give(visit: Visit, records: Records, files: Files) -> None:
    stick, report = visit.stick, visit.report
    steps: list[Callable[[], None]] = [
        files.clear_out,
        *(partial(records.give, kind) for kind in (Kind.SLIPS, Kind.MAIL, Kind.MANIFESTS)),
        files.say_what_is_held,
        partial(reports.give, visit),
        partial(records.give, Kind.FACTS),
        files.give,
        stick.commit,
    ]
    for step in steps:
        try:
            step()
        except NoRoom:
            report.full = True
    for kind in Kind:
        report.given.add(kind, sum(visit.counts.get(entry.name, 0) for entry in stick.entries(kind)))
    report.given.files = files.count_given()
    report.full |= stick.has_made_way
