"""Runs the commands of these vectors on the reference (see ../README.md)."""

from functools import cache
from pathlib import Path

from tests.traces import reference_driver
from tests.traces.driver import line, octets
from tests.traces.identity.driver import id_of, load, upgrade_of
from tines_reference import doubt, reports, wire
from tines_reference.rules import Malformed

FOLDER = Path(__file__).parent


@cache
def roster(index):
    return load("rosters")[int(index)]["in"]


def fields(reader, tag):
    return reports.read_word(reader) if tag == reports.WORD else doubt.fields(reader, tag)


def decode(data):
    try:
        sender, frame = wire.decode(data, fields)
    except Malformed:
        return ["malformed"]
    if isinstance(frame, doubt.Doubted):
        assert doubt.encode(sender, frame) == data
        return [line("doubted", *frame.doubt), *reference_driver.spell(sender, frame.frame)]
    assert wire.header(reports.WORD, sender) + frame.encode() == data
    return [
        line("word", sender, frame.flags),
        *(line("line", *it) for it in frame.lines),
        *(
            line("report", tag, *body[:3], signature, seconds, doubted, *body.disputes)
            for (tag, body, signature), seconds, doubted in frame.reports
        ),
    ]


def joined(data):
    try:
        mail, doubted = doubt.read_manifest(data)
    except Malformed:
        return ["malformed"]
    return [line("joined", mail.id, *doubted)]


def run_vector(command):
    def read(words):
        return [reports.read_report(wire.Reader(octets(word))) for word in words]

    match command.split(" "):
        case ["decode", data] if octets(data)[1:]:
            return decode(octets(data))
        case ["joined", data]:
            return joined(octets(data))
        case ["keeps", index, *heard]:
            kept = reports.kept(upgrade_of(roster(index)), read(heard))
        case ["keyless", names, *heard]:
            kept = reports.kept_without_keys(list(map(id_of, names.split(","))), read(heard))
        case _:
            return reference_driver.run_vector(command)
    return [line("kept", it.tag, it.body.serial, it.body.warnings) for it in kept]
