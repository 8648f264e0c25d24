"""`tines decode`."""

import re
from dataclasses import fields, is_dataclass
from itertools import groupby

import click

from tines.cli.options import json_option
from tines.cli.output import print_json
from tines.common.errors import TinesError
from tines.common.text import printable
from tines.core import wire
from tines.core.doubt import Doubt
from tines.core.envelope import envelope_of
from tines.core.files.wire import decode as decode_of_file
from tines.core.observation import Observation
from tines.core.slip import PAGE, Mark, Slip, slip_of
from tines.robot.identity.records import Record
from tines.robot.protocol import Message, bytes_field

_MAX_TEXT = 65_536


@click.command()
@click.argument("words", metavar="HEX", nargs=-1, required=True)
@json_option
def decode(words: tuple[str, ...], as_json: bool) -> None:
    """Show the fields of one wire frame.

    HEX may hold spaces, colons, commas and 0x, and - reads it from standard input. A packet captured from
    UDP or BLE is sealed, and is no frame.
    """
    text = click.open_file("-", errors="replace").read(_MAX_TEXT) if words == ("-",) else " ".join(words)
    try:
        data = bytes.fromhex(re.sub(r"0[xX]|\\x|[\s:,]", "", text))
        frame = decode_of_file(data) if wire.is_of_a_file(data) else wire.decode(data)
    except wire.WireError as error:
        raise TinesError("invalid", f"not a tines frame: {error}") from error
    except ValueError:
        raise TinesError("invalid", "expected pairs of hex digits, such as a1 03 ...") from None
    described = {"frame": type(frame).__name__} | _describe(frame)
    if as_json:
        print_json(described)
    else:
        _print_fields(described, "")


def _describe(value: object) -> Message:
    assert is_dataclass(value)
    described: Message = {}
    for field in fields(value):
        if not field.repr:  # A cache, which says nothing more.
            continue
        member = getattr(value, field.name)
        is_text = field.name in ("topic", "payload")
        described |= bytes_field(field.name, member) if is_text else {field.name: _plain(member)}
    if isinstance(value, wire.Choice):
        described["waits"] = list(value.waits)
        described["verdicts"] = [wire.Verdict(verdict).name.lower() for verdict in value.verdicts]
    return described | (_contents(value) if isinstance(value, Observation) else {})


def _contents(obs: Observation) -> Message:
    """What the payload of a record, of private mail or of a slip says. No signature is checked."""
    if record := Record.in_fact(obs):
        said = {"kind": record.kind.name.lower(), "serial": record.serial, "name": record.name}
        details = {"keys": _plain(record.keys), "keeper": record.keeper, "early": record.is_early}
        return {"record": said | {name: detail for name, detail in details.items() if detail}}
    if envelope := envelope_of(obs):
        label = {name: _plain(member) for name, member in envelope.label._asdict().items()}
        outside = {"envelope": {"part": envelope.part} | label}
        return outside | (_slip(slip) if (slip := slip_of(obs)) else {})
    return {}


def _slip(slip: Slip) -> Message:
    runs, first = [], PAGE * slip.page
    for mark, run in groupby(slip.marks):
        length = len(list(run))
        if mark:
            runs.append({"first": first, "last": first + length - 1, "mark": Mark(mark).name.lower()})
        first += length
    about = {"board": _plain(slip.board), "stream": slip.stream.hex(), "page": slip.page, "runs": runs}
    return {"cancel" if slip.is_cancel else "receipt": about}


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return value.hex()
    if is_dataclass(value):
        return _describe(value)
    if isinstance(value, wire.Lot | wire.Group | Doubt):
        return {name: _plain(member) for name, member in value._asdict().items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _print_fields(described: Message, indent: str) -> None:
    for name, value in described.items():
        if isinstance(value, dict | list):
            click.echo(f"{indent}{name}:")
            members = value if isinstance(value, dict) else {str(n): item for n, item in enumerate(value)}
            _print_fields(members, indent + "  ")
        else:
            click.echo(f"{indent}{name}: {printable('none' if value is None else str(value))}")
