"""The Word frame of docs/monitoring.md, which is feature 6, and its rule 1: which reports a robot keeps."""

from typing import NamedTuple

from .records import Kind
from .roster import Upgrade
from .rules import varint
from .signatures import id_of, verifies
from .wire import MAX_FRAME, Reader, listed, option, require, sized

WORD, FORMAT, TAG = 27, 1, 6
MAX_SERIAL, MAX_AGE = 2**48 - 1, 2**35 - 1


class Line(NamedTuple):
    """Which serial the sender holds of a member, and how it stands to it."""

    tag: bytes
    serial: int
    stand: int


class Body(NamedTuple):
    """What a robot says of itself. `rest` is for later releases."""

    serial: int
    warnings: int
    version: bytes
    disputes: list[bytes]
    rest: bytes = b""

    def encode(self) -> bytes:
        """Its bytes."""
        numbers = varint(self.serial) + varint(self.warnings)
        return numbers + sized(self.version) + listed(self.disputes) + self.rest


class Report(NamedTuple):
    """A body, and whose it is."""

    tag: bytes
    body: Body
    signature: bytes | None

    def encode(self) -> bytes:
        """Its bytes."""
        return self.tag + sized(self.body.encode()) + option(self.signature, bytes)


class Word(NamedTuple):
    """Tag 27. Each report comes with the `seconds` and the `doubt` of its age."""

    flags: int
    lines: list[Line]
    reports: list[tuple[Report, int, int]]

    def encode(self) -> bytes:
        """What follows `from`."""
        lines = listed([tag + varint(4 * serial + stand) for tag, serial, stand in self.lines])
        aged = [report.encode() + varint(seconds) + varint(doubt) for report, seconds, doubt in self.reports]
        return bytes([16 * FORMAT + self.flags]) + lines + b"".join(aged)


def read_report(r: Reader) -> Report:
    """Take a report off the front."""
    tag, body = r.raw(TAG), Reader(r.sized(0, 127))
    fields = body.number(0, MAX_SERIAL), body.number(), body.sized(0, 32)
    disputes = [body.raw(TAG) for _ in range(body.number(0, 3))]
    return Report(tag, Body(*fields, disputes, body.data), r.option(lambda: r.raw(64)))


def read_word(r: Reader) -> Word:
    """Take all that is left."""
    format, flags = divmod(r.u8(), 16)
    require(format == FORMAT)
    count = r.number(0, MAX_FRAME)
    lines = [Line(r.raw(TAG), *divmod(r.number(0, 4 * MAX_SERIAL + 3), 4)) for _ in range(count)]
    reports = []
    while r.data:
        reports.append((read_report(r), r.number(0, MAX_AGE), r.number(0, MAX_AGE)))
    return Word(flags, lines, reports)


def signed_bytes(member: bytes, body: Body) -> bytes:
    """What the signature of the member with this id covers."""
    return b"tines report\1" + member + body.encode()


def believes(upgrade: Upgrade, name: str, report: Report) -> bool:
    """Whether a robot with keys takes this to be that member's."""
    robot, member = upgrade.roster.entry_as(name, Kind.ROBOT), id_of(upgrade.roster.fleet.id, name)
    if robot is None or report.tag != member[:TAG]:
        return False
    if report.signature is None:
        return not upgrade.has_keys(name)
    return verifies(robot.signing_key, report.signature, signed_bytes(member, report.body))


def highest(reports: list[Report]) -> list[Report]:
    """The first with the highest serial, if there is one. A serial of 0 stands for none."""
    return sorted((it for it in reports if it.body.serial), key=lambda report: -report.body.serial)[:1]


def kept(upgrade: Upgrade, heard: list[Report]) -> list[Report]:
    """What a robot with keys keeps of these, by tag."""
    believed = [[it for it in heard if believes(upgrade, name, it)] for name in upgrade.roster.names()]
    return sorted(report for reports in believed for report in highest(reports))


def kept_without_keys(members: list[bytes], heard: list[Report]) -> list[Report]:
    """The same for a robot without keys, whose fleet has members with these ids."""
    return sorted(report for id in members for report in highest([it for it in heard if it.tag == id[:TAG]]))
