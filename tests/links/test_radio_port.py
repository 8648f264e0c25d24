"""The radio link on a serial device, in one process."""

import os
import subprocess
import sys

import pytest

from tests.links.medium import KEY
from tests.links.rigs import Socket
from tines.links import LinkError, LinkSettings, open_links
from tines.links.radio.line import Unframer
from tines.links.radio.packets import BYE, KIND
from tines.sim.radio.channel import Channel
from tines.sim.radio.ptys import PtyChannel
from tines.sim.radio.transparent import Transparent

HEADER = b"\xa1\x03" + bytes(16)  # The radio takes this off each frame, and puts it back.


def radio(bench, path):
    return bench.add(open_links(LinkSettings(radio=(f"{path}@1M",)), KEY))


def advice(link):
    [status] = link.status()
    return status.down or status.peers[0].down


@pytest.mark.slow
def test_it_survives_unplugging_and_says_goodbye(bench, tmp_path):
    with PtyChannel(Channel(Transparent(lead_ms=0), rate=1_000_000, baud=1_000_000, record=True)) as air:
        one, two = radio(bench, air.plug("one", tmp_path / "one")), radio(bench, tmp_path / "two")
        for _ in range(2):
            bench.until(lambda: "plug it in" in (advice(two) or ""))
            assert not bench.contacts(two)
            air.plug("two", tmp_path / "two")
            assert bench.carry(two, one, HEADER).startswith(f"radio:{tmp_path}/one#")
            bench.carry(one, two, HEADER)
            assert advice(two) is None and two.status()[0].sealed
            air.unplug("two")
        air.plug("two", tmp_path / "two")
        bench.carry(two, one, HEADER)
        bench.remove(two)
        bench.until(lambda: not bench.contacts(one))
        assert advice(one) == "nobody is in contact now"
        with air.held() as channel:
            said = b"".join(packet.data for packet in channel.ether.recording if packet.sender == "two")
        assert Unframer().feed(said)[-1][0] & KIND == BYE


def test_it_says_what_to_check_while_nobody_answers(bench, tmp_path):
    modem = Socket(tmp_path / "modem")
    modem.plug()
    try:
        link = radio(bench, modem.path)
        bench.until(lambda: "nothing heard" in advice(link))
        os.write(modem.master, b"\xc0ERROR\xc0")
        bench.until(lambda: "only noise" in advice(link))
        os.write(modem.master, b"\xc0\x00\xa0\x01" + bytes(22) + b"\xc0")
        bench.until(lambda: "drops say why" in advice(link))
    finally:
        modem.unplug()


@pytest.mark.parametrize(
    ("radios", "wires", "cause"),
    [
        (("modem@9600", "modem@9600,duty=1%"), (), "modem is given twice: "),
        (("modem@9600", "by-id@9600"), (), "by-id is given twice, once as modem"),
        (("by-id@9600",), ("modem",), "both as a radio and as a serial line"),
        (("modem@9600", "other"), (), "not DEVICE@BAUD"),
    ],
)
def test_a_device_has_one_use(tmp_path, monkeypatch, radios, wires, cause):
    monkeypatch.chdir(tmp_path)
    os.symlink("modem", "by-id")
    with pytest.raises(LinkError, match=cause):
        open_links(LinkSettings(radio=radios, serial=wires), KEY)


def test_the_same_words_twice_are_one_radio(bench, tmp_path):
    settings = LinkSettings(radio=(f"{tmp_path}/modem@9600", f"{tmp_path}/modem @ 9.6k"))
    assert len(bench.add(open_links(settings, KEY)).status()) == 1


@pytest.mark.slow
def test_a_service_without_a_radio_loads_none_of_it(tmp_path):
    code = f"""
import sys, tines.cli.run, tines.service.daemon
from tines.links import LinkSettings, open_links
open_links(LinkSettings(listen="127.0.0.1:0", serial=("{tmp_path}/board",)), bytes(32))
print([name for name in sys.modules if "radio" in name])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
