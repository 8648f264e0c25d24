"""Swapping the robots' reports, which `tines status --fleet` shows."""

from tines.carry.format import Kind
from tines.carry.robot import in_batches
from tines.carry.visit import Visit
from tines.robot.carry.records import from_text, to_text
from tines.robot.reports.wire import Word


def take(visit: Visit) -> None:
    for entry in visit.stick.entries(Kind.REPORTS):
        if word := visit.read(entry, Word.from_bytes):
            pieces = (Word(0, [], list(some)).to_bytes() for some in in_batches(word.reports))
            when = entry.origin.to_fields()
            visit.robot.ask_each("take_reports", [when | {"word": to_text(piece)} for piece in pieces])


def give(visit: Visit) -> None:
    """The robot now has the latest of each, so its own parcel replaces all. Raises `NoRoom`."""
    reply = visit.robot.ask("give_reports")
    for entry in visit.stick.entries(Kind.REPORTS):
        visit.stick.drop(entry)
    visit.stick.add(Kind.REPORTS, from_text(reply["word"]), visit.robot.origin(reply))
