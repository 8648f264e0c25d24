"""Runs the commands of these vectors on the implementation."""

from dataclasses import replace
from types import SimpleNamespace

from tests.identity.test_vectors import FLEET, robot_in
from tests.traces import impl_driver
from tests.traces.driver import line, octets
from tines.core import wire
from tines.core.codec import Reader
from tines.core.files.wire import Manifest, Standing
from tines.core.observation import read_observation
from tines.robot.files.answering import Answering, Offered
from tines.robot.identity.keys import verifies
from tines.robot.invite import Invite
from tines.robot.members import Members
from tines.robot.reports.desk import Reports
from tines.robot.reports.latest import Latest
from tines.robot.reports.wire import Age, Report, Word
from tines.sim.store import Disk, SimulatedStore

MACHINE = SimpleNamespace(now=lambda: 0, verifies=verifies)


def spell_report(report, age):
    version, warnings, disputed = report.says
    seconds, doubt = age.ms // 1000, 0 if age.doubt_ms is None else 1 + age.doubt_ms // 1000
    return line(
        "report", report.tag, report.serial, warnings, version, report.signature, seconds, doubt, *disputed
    )


def decode(data):
    try:
        frame = wire.decode(data)
        word = Word.from_bytes(frame.data) if isinstance(frame, wire.Word) else None
    except wire.WireError:
        return ["malformed"]
    assert wire.encode(frame) == data
    if word is None:
        return [line("doubted", *map(int, frame.doubt)), *impl_driver.spell(frame.inner)]
    assert word.to_bytes() == frame.data
    return [
        line("word", frame.sender, word.flags),
        *(line("line", it.tag, it.serial, int(it.stand)) for it in word.lines),
        *(spell_report(*it) for it in word.reports),
    ]


def joined(data):
    """As one Manifest frame, to a taker that has asked for it."""
    reader, offer = Reader(data), Offered(None, standing=Standing.MANIFEST)
    try:
        id = read_observation(reader, reader.raw(16)).id
        taker = SimpleNamespace(offered={id: offer}, _shared=MACHINE, judge_again=lambda _: None)
        Answering.hear_manifest(taker, Manifest(bytes(16), id, len(data), 0, data), 0)
    except wire.WireError:
        return ["malformed"]
    return [line("joined", offer.manifest.id, *map(int, offer.doubt or (0, 0)))]


def empty_store():
    store = SimulatedStore(Disk(), None)
    store.resume(0)
    return store


def keeps(members, heard):
    """A desk with only the parts that take another robot's report."""
    desk = Reports.__new__(Reports)
    desk._members, desk.latest, desk.talks = members, Latest(empty_store(), members, MACHINE), {}
    desk.own, desk.moments = SimpleNamespace(tag=None), SimpleNamespace(ago=lambda _: None)
    for text in heard:
        desk.take(Report.read(Reader(octets(text))), Age(0), members.me)
    kept = sorted(held.report for held in desk.latest.by_tag.values())
    return [line("kept", it.tag, it.serial, it.says.warnings) for it in kept]


def run_vector(command):
    match command.split(" "):
        case ["decode", data] if octets(data)[1:]:
            return decode(octets(data))
        case ["joined", data]:
            return joined(octets(data))
        case ["keeps", index, *heard]:
            return keeps(robot_in(int(index), "base")[0], heard)
        case ["keyless", names, *heard]:
            fleet = replace(FLEET, founders=tuple(names.split(",")), authority=None)
            return keeps(Members(Invite("base", fleet), empty_store(), MACHINE), heard)
    return impl_driver.run_vector(command)
