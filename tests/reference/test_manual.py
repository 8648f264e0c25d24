"""The worked examples of the protocol and format pages are what the codecs write and the nodes say.

Each is a `text` block. In a dump, a line is some bytes and then a comment, and `ff ×7` is seven of that byte.
In an exchange, a line is who speaks to whom, the frame's name, and a comment.
"""

import re
import struct
import zlib
from itertools import groupby
from pathlib import Path

import pytest

from tests.board.test_flash_format import FIXTURE_2, checked_end, newest_stream
from tests.files.barn import FAST, contents
from tests.links.test_envelope import documented
from tests.reference.test_spread import Radio, Yard
from tests.stack.fleet import Fleet
from tests.stack.taps import Watcher
from tests.traces.identity.driver import id_of
from tines.links.flow import bundle
from tines_reference import blocks, file_wire, radio_line, radio_wire, signatures, slips, spread_wire, wire
from tines_reference.contact import Limits
from tines_reference.envelope import Label, read_envelope
from tines_reference.node import Node
from tines_reference.rules import State
from tines_reference.store import Quota, Store
from tines_reference.sync import SyncNode
from tines_reference.sync_wire import Digest, mark_of

ROOT = Path(__file__).parents[2]
FLEET_KEY = bytes(range(32))


def page(name):
    return (ROOT / f"docs/{name}.md").read_text()


def rows(name, pattern):
    return re.findall(pattern, "".join(re.findall(r"```text\n(.*?)```", page(name), re.S)), re.M)


def dump(name):
    lines = rows(name, r"^([0-9a-f]{2}(?: [0-9a-f]{2})*)(?: ×(\d+))?  ")
    return b"".join(bytes.fromhex(digits) * int(times or 1) for digits, times in lines)


def exchange(name):
    return rows(name, r"^(\w+) → (\w+) +(\w+)")


def said(sent):
    """As a page shows it: a run of one kind of frame has one line."""
    names = ((one, other, type(frame).__name__.replace("Observation", "Obs")) for one, other, frame in sent)
    return [line for line, _ in groupby(names)]


def yard_of(kind, *names):
    yard = Yard()
    yard.update({name: kind(id_of(name), 1, Store(Quota()), Radio(yard, name), Limits()) for name in names})
    return yard


def an_obs():
    fact = wire.Observation(b"\1" * 16, 7, 300, None, b"t", b"p")
    assert f"`{fact.id.hex()}`" in page("protocol")
    return wire.encode(b"\2" * 16, fact)


def a_receipt():
    marks = dict.fromkeys((1, 2, 3), slips.Mark.DONE) | {5: slips.Mark.DELIVERED}
    label, stream = Label(0, bytes(8), 1, 1), bytes(range(8, 16))
    slip = slips.Slip(slips.RECEIPT, id_of("rover"), id_of("base"), label, None, stream, 0, marks)
    return read_envelope(slips.write_slip(slip, 1, 1000)).rest


def what_is_signed():
    fact = wire.Observation(signatures.id_of(bytes(range(16)), "rover"), 7, 0, None, b"t", b"p")
    return signatures.signed_bytes(fact, signatures.OWN)


def a_knock():
    return documented()["knock"]


def a_bundle():
    ack = bundle.Ack(newest=9, clock=1000, delay_ms=2, earlier=0b110)
    assert [number for number in range(10) if ack.covers(number)] == [6, 7, 9]
    return bundle.encode(ack.encode(), [bundle.Piece(4, 0, b"hello", has_more=False)], True, False)


def a_serial_hello():
    packet = struct.pack("<BII", 0xB1, 0x11223344, 0)
    return packet + struct.pack("<I", zlib.crc32(packet))


def a_radio_hello():
    flags = radio_wire.NAMED | radio_wire.LEAF
    hello = radio_wire.Greeting(radio_wire.HELLO, flags, sender=0x44444444, to=0, nonce=0x44444444)
    [segment] = radio_line.segments_of(hello.encode(FLEET_KEY), 200)
    return radio_line.line_of(segment)


def the_last_flush_of_the_flash_fixture():
    generation, log = newest_stream(FIXTURE_2, 2)
    checked_end(log, generation, 1344, 2 + log[1345])  # The record that it closes.
    return log[1480:].rstrip(b"\xff")


DUMPS = {
    "protocol": an_obs,
    "receipts": a_receipt,
    "identity": what_is_signed,
    "sealed": a_knock,
    "flow": a_bundle,
    "serial": a_serial_hello,
    "radio-format": a_radio_hello,
    "flash": the_last_flush_of_the_flash_fixture,
}


@pytest.mark.parametrize("name", DUMPS)
def test_the_bytes(name):
    assert dump(name) == DUMPS[name]()


def test_the_files_of_a_carried_folder():
    folder, listed = (
        ROOT / "tests/carry/format-1/tines-carry",
        rows("carry-format", r"^(\S+) +([\d,]+) bytes"),
    )
    assert len(listed) == 4
    assert listed == [(name, f"{(folder / name).stat().st_size:,}") for name, _ in listed]


def test_the_blocks_of_a_file():
    *first, last = (f"{len(block):,}" for block in blocks.tree(bytes(40_000)))
    assert f"{', '.join(first)} and {last} bytes" in page("blocks")


def test_the_basic_exchange():
    yard = yard_of(Node, "base", "mule", "rover")
    yard["base"].observe(b"door/3", b"open", 0)
    id = yard.write()
    yard.meet("base", "mule", ms=1500)
    yard.meet("mule", "rover", ms=1500)
    assert said(yard.sent) == exchange("protocol")
    states = [node.store.records[id].state for node in yard.values()]
    assert states == [State.RELEASED, State.CLOSED, State.INBOX]


def test_the_exchange_of_sync():
    yard = yard_of(SyncNode, "base", "mule")
    yard["base"].observe(b"door/3", b"open", 0)
    yard.meet("base", "mule", ms=1500)
    news = [s for n, s in enumerate(yard.sent) if not isinstance(s[2], Digest) or s not in yard.sent[:n]]
    assert said(news) == exchange("sync")


def test_the_exchange_of_spread():
    yard = Yard(base={}, scout={}, mule={})
    id = yard.write()
    for name, seconds in ("base", 20 * 60), ("scout", 9 * 3600), ("mule", 30):
        yard[name].waits[mark_of(id_of("rover"))] = spread_wire.wait_of(seconds)
    shown = []
    for carrier in "scout", "mule":
        yard.sent.clear()
        yard.meet("base", carrier, ms=1500)
        lines = [line for line in said(yard.sent) if line[2] != "Digest"]
        shown += lines[lines.index(("base", carrier, "Tender")) :]
    assert shown == exchange("spread")
    states = [node.store.records[id].state for node in yard.values()]
    assert states == [State.RELEASED, State.SPARE, State.CARRIED]


class Tap(Watcher):
    def __init__(self):
        self.frames = []

    def sent(self, who, peer, frame):
        if frame[1] != 27:  # A Word, which this codec does not read.
            self.frames.append((who.name, peer.removeprefix("udp:"), wire.decode(frame, file_wire.fields)[1]))


def test_the_exchange_of_a_file():
    with Fleet("rover", "mule", "base", watchers=[tap := Tap()]) as fleet:
        fleet["rover"].send_file("base", "map", contents(40_000))
        fleet.connect("rover", "mule", path=FAST)
        fleet.run(3000)
    shown, sent = exchange("blocks"), iter(said(tap.frames))
    assert len(shown) == 12 and all(line in sent for line in shown)  # In this order, among others.
    [want] = [frame for *_, frame in tap.frames if isinstance(frame, file_wire.Want)]
    assert file_wire.ranges(want.runs) == [range(5)]
