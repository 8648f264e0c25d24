"""Every link passes the transport suite, and the suite catches each planted fault."""

from collections import deque

import pytest

from tests.links.medium import KEY
from tests.links.rigs import Cable
from tines import Busy, Contact, Lost, Received, SendError, Transport
from tines.links import LinkSettings, open_links
from tines.transport_conformance import CHECKS, Rig, check_transport

each_check = pytest.mark.parametrize("check", CHECKS.values(), ids=CHECKS)


class UdpRig(Rig):
    def hub(self):
        hub = open_links(LinkSettings(listen="127.0.0.1:0"), KEY)
        self.address = hub.status()[0].name.removeprefix("udp:")
        return hub

    def spoke(self):
        return open_links(LinkSettings(listen="127.0.0.1:0", peers=(self.address,)), KEY)

    def restart_spoke(self, transport):
        listen = transport.status()[0].name.removeprefix("udp:")
        transport._links[0]._sealer.close = lambda: None  # No goodbye.
        transport.close()
        return open_links(LinkSettings(listen=listen, peers=(self.address,)), KEY)


class SerialRig(Rig):
    def __init__(self, cables):
        self.cables, self.taken = cables, {}

    def hub(self):
        return open_links(LinkSettings(serial=tuple(cable.paths[0] for cable in self.cables)), KEY)

    def spoke(self):
        cable = next(cable for cable in self.cables if cable not in self.taken.values())
        spoke = open_links(LinkSettings(serial=(cable.paths[1],)), KEY)
        self.taken[spoke] = cable
        return spoke

    def restart_spoke(self, transport):
        transport.close()
        del self.taken[transport]
        return self.spoke()

    def remove(self, transport):
        transport.close()
        if cable := self.taken.pop(transport, None):
            cable.unplug()
            cable.plug()


class BleRig(Rig):
    def __init__(self, air):
        self.air, self.names = air, []

    def hub(self):
        return open_links(LinkSettings(ble=self.air.controller("hub")), KEY)

    def spoke(self):
        name = f"spoke{len(self.names)}"
        for other in self.names:
            self.air.part(name, other)
        self.names.append(name)
        return open_links(LinkSettings(ble=self.air.controller(name)), KEY)

    def restart_spoke(self, transport):
        transport.close()
        return self.spoke()


@each_check
def test_udp(check):
    check(UdpRig())


@each_check
def test_serial(check, cable, tmp_path):
    second = Cable(tmp_path, "second")
    try:
        check(SerialRig([cable, second]))
    finally:
        second.unplug()


@pytest.mark.system
@each_check
def test_ble(check, air):
    check(BleRig(air))


class Sound(Transport):
    """A faultless transport in memory. The first in `everyone` is the hub."""

    def __init__(self, everyone):
        self.everyone, self.waiting = everyone, deque()
        self.addr = next(number for number in range(9) if number not in everyone)
        everyone[self.addr] = self
        if self.addr:
            self.waiting.append(Contact(0))
            everyone[0].waiting.append(Contact(self.addr))

    def poll(self):
        return self.waiting.popleft() if self.waiting else None

    def send(self, addr, frame):
        if addr not in self.everyone:
            raise SendError
        if Contact(addr) in self.waiting:
            raise Busy
        self.everyone[addr].waiting.append(Received(self.addr, frame))

    def mtu(self):
        return 200

    def close(self):
        del self.everyone[self.addr]
        if 0 in self.everyone:
            self.everyone[0].waiting.append(Lost(self.addr))


class Broadcasts(Sound):
    def send(self, addr, frame):
        for other in self.everyone.keys() - {self.addr}:
            super().send(other, frame)


class Truncates(Sound):
    def send(self, addr, frame):
        super().send(addr, frame[: self.mtu() - 1])


class SendsWhileBusy(Sound):
    def send(self, addr, frame):
        super().send(addr, frame)
        if len(self.everyone[addr].waiting) > 20:
            raise Busy


class NeverLoses(Sound):
    def close(self):
        del self.everyone[self.addr]


class KeepsForTheNext(Sound):
    kept = ()

    def send(self, addr, frame):
        if addr not in self.everyone:
            self.kept = (*self.kept, frame)
            return
        for each in (*self.kept, frame):
            super().send(addr, each)


class TooNarrow(Sound):
    def mtu(self):
        return 84


class SendsBeforeTelling(Sound):
    def send(self, addr, frame):
        if addr not in self.everyone:
            raise SendError
        self.everyone[addr].waiting.append(Received(self.addr, frame))


class MissesARestart(Sound):
    def poll(self):
        if Lost(1) in self.waiting and Contact(1) in self.waiting:
            self.waiting.remove(Lost(1))
            self.waiting.remove(Contact(1))
        return super().poll()


class DelaysAcrossARestart(Sound):
    def poll(self):
        if Lost(1) in self.waiting and Contact(1) in self.waiting:
            self.waiting = deque(sorted(self.waiting, key=lambda event: isinstance(event, Received)))
        return super().poll()


class MemoryRig(Rig):
    def __init__(self, kind):
        self.kind = kind
        self.patience_s = 1 if kind in (Truncates, NeverLoses) else Rig.patience_s

    def hub(self):
        self.everyone = {}
        return self.kind(self.everyone)

    def spoke(self):
        return self.kind(self.everyone)


class RestartingRig(MemoryRig):
    def restart_spoke(self, transport):
        transport.close()
        return self.spoke()


def test_a_sound_transport_passes():
    check_transport(RestartingRig(Sound))


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [
        (SendsBeforeTelling, "old life reached its new"),
        (MissesARestart, "no new Contact"),
        (DelaysAcrossARestart, "old life came in the contact"),
    ],
)
def test_a_contact_that_spans_a_restart_is_caught_only_with_a_rig_that_restarts(kind, complaint):
    check_transport(MemoryRig(kind))
    with pytest.raises(AssertionError, match=complaint):
        check_transport(RestartingRig(kind))


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [
        (Broadcasts, "overheard"),
        (Truncates, "to arrive intact"),
        (SendsWhileBusy, "raised Busy"),
        (NeverLoses, "Lost"),
        (KeepsForTheNext, "addressee's successor"),
        (TooNarrow, "MTU"),
    ],
)
def test_a_planted_fault_is_caught(kind, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_transport(MemoryRig(kind))
