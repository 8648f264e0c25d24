"""Files and their progress, in words."""

from tines.client import File, Incoming, SentFile
from tines.common.units import format_duration, format_size
from tines.robot.protocol import Message

Row = tuple[str, ...]


def describe(file: File | SentFile) -> str:
    """For the column after a value's, where no value can pass for it."""
    return (
        f'file "{file.name}" of {format_size(file.size)}'
        if file.name
        else f"file of {format_size(file.size)}"
    )


def progress(file: SentFile, to: str) -> str:
    """How far a file that is still on its way has got."""
    known = [(to, file.arrived), ("a carrier", file.carried if file.carried > file.arrived else 0)]
    return ", ".join([describe(file), *(f"{who} has {_share(n, file.size)}" for who, n in known if n)])


def held_words(mail: Message) -> str:
    """What goes before the `why` of a held message. Nothing, unless it is a file."""
    if not (file := mail.get("file")):
        return ""
    if mail.get("outcome") == "pending":
        return progress(SentFile.from_json(file), mail["to"]) + "; "
    return describe(File.from_json(file)) + "; "


def incoming_row(one: Incoming) -> Row:
    """A file that is not whole yet."""
    here = f"{_share(one.received, one.file.size)} is here"
    left = f"{format_duration(one.remaining_ms)} left"
    return one.id, f"from {one.sender}", one.topic, describe(one.file), here, left


def refused_rows(report: Message) -> list[Row]:
    """The offers that a status says there is no room for."""
    advice = "close files with `tines done`, free the disk, or raise max_file_disk"
    return [
        (f"from {offer['from']}", f"file of {format_size(offer['size'])}", advice)
        for offer in report.get("files_refused", ())
    ]


def status_sections(report: Message) -> list[tuple[str, list[Row]]]:
    """Those that have rows. The quota is among them, so that 1.0's sections stay as they were."""
    room: list[Row] = []
    if (quota := report["quotas"].get("files")) and quota["used"]:
        spares = f"{format_size(quota['spares'])} of spares would make way" if quota["spares"] else ""
        room.append((f"{format_size(quota['used'])} of {format_size(quota['limit'])}", spares))
    incoming = [incoming_row(Incoming.from_json(one)) for one in report.get("incoming", ())]
    sections = {
        "Room for files": room,
        "Files on their way here": incoming,
        "Files that wait for room here": refused_rows(report),
    }
    return [(title, rows) for title, rows in sections.items() if rows]


def _share(count: int, size: int) -> str:
    """Rounded down, so that 100% is all of it."""
    return f"{100 * count // size if size else 100}%"
