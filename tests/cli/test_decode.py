"""`tines decode`."""

import json
import re
from pathlib import Path

from tines.core import wire
from tines.core.doubt import Doubt
from tines.core.envelope import TOPIC, Envelope, Label, Part
from tines.core.observation import Dest, Observation
from tines.core.slip import slip_payload
from tines.robot.identity.roster import AUTHORITY
from tines.service import fleet as folders

TRACES = Path(__file__).parents[1] / "traces"


def test_decode(tines):
    ack = wire.encode(wire.Ack(b"\x01" * 16, (b"\x02" * 16,)))
    expected = {"frame": "Ack", "sender": "01" * 16, "ids": ["02" * 16]}
    for spelling in (ack.hex(), ack.hex(":").upper(), ", ".join(f"{byte:#04x}" for byte in ack)):
        assert json.loads(tines("decode", "--json", *spelling.split()).stdout) == expected
    assert "frame: Ack" in tines("decode", "-", input=ack.hex(" ") + "\r\n").stdout
    assert "wire version is 0x03" in tines("decode", ack[1:].hex(), status=1).stderr
    assert "pairs of hex digits" in tines("decode", "a1z", status=1).stderr


def test_every_kind_of_frame_is_shown(tines):
    vectors = "".join(path.read_text() for path in TRACES.rglob("*.vectors"))
    samples = {}
    for text in re.findall(r"(?m)^decode (a1\w+)\n> (?!malformed)", vectors):
        samples[text[2:4]] = max(text, samples.get(text[2:4], ""), key=len)
    me = bytes(16)
    for frame in wire.Word(me, b"x"), wire.Doubted(me, Doubt(True, 5), wire.Frag(me, me, 0, 2, b"x")):
        samples[frame.TAG] = wire.encode(frame).hex()
    kinds = {json.loads(tines("decode", "--json", text).stdout)["frame"] for text in samples.values()}
    assert kinds >= {kind.__name__ for kind in wire._KINDS}
    assert len(kinds) == len(wire._KINDS) + len(wire.FILE_TAGS)
    assert all("sender: " in tines("decode", text).stdout for text in samples.values())


def test_tenders_choices_and_slips_are_spelt_out(tines):
    def decoded(frame):
        return json.loads(tines("decode", "--json", wire.encode(frame).hex()).stdout)

    me = b"\1" * 16
    group = wire.Group(b"to..", b"by..", True, False, False, True, 9, b"\7" * 8, (me,), (5,))
    (shown,) = decoded(wire.Tender(me, (group,)))["groups"]
    assert (shown["to"], shown["is_urgent"], shown["numbers"]) == (b"to..".hex(), True, [5])
    choice = decoded(wire.Choice(me, bytes(8), b"\xff", b"\2\4"))
    assert (choice["waits"], choice["verdicts"]) == ([255], ["spare", "later"])

    payload = slip_payload(Part.RECEIPT, Label(0, bytes(8), 1, 2), None, b"\7" * 8, 1, b"\0\2\2\1")
    slip = decoded(wire.Obs(me, Observation(me, 1, 0, None, TOPIC, payload, Dest(me, 1000))))
    assert slip["observation"]["receipt"]["runs"] == [
        {"first": 513, "last": 514, "mark": "done"},
        {"first": 515, "last": 515, "mark": "delivered"},
    ]


def test_a_record_and_the_outside_of_private_mail_are_spelt_out(tines, fleet):
    def decoded(frame):
        return json.loads(tines("decode", "--json", wire.encode(frame).hex()).stdout)

    barn = folders.remove(fleet.folder, ["rover"]).after
    me, removal = barn.node_id("drone"), barn.records[-1]
    pack = decoded(wire.Pack(me, 1, (removal.fact(barn.node_id(AUTHORITY)),)))
    assert pack.keys() == {"frame", "sender", "token", "facts"}
    assert pack["facts"][0]["record"] == {"kind": "removal", "serial": removal.serial, "name": "rover"}
    assert pack["facts"][0]["sig"]["bytes"] == removal.signature.hex()

    payload = Envelope(0, Label(0, b"\7" * 8, 5, 2), b"sealed").to_bytes()
    mail = decoded(wire.Obs(me, Observation(me, 1, 0, None, TOPIC, payload, Dest(me, 1000))))
    assert mail["observation"]["envelope"] == {
        "part": 0,
        "flags": 0,
        "stream": "07" * 8,
        "number": 5,
        "key": 2,
    }
