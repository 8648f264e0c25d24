"""Frames that overtake each other, or are out of date when they come, in orders that the models find."""

from dataclasses import replace
from types import SimpleNamespace

from tests.files.barn import FAST, barn, contents, room
from tests.stack.taps import Watcher
from tests.stack.wire_rules import decoded
from tines import MailState
from tines.core.dock import Line
from tines.core.files.wire import Holds, Progress, Standing, Waybill, decode, encode
from tines_reference.wire import Observation


class Peer:
    """It is played by hand, and its path confirms nothing until it is told to."""

    def __init__(self, station, name):
        self.station, self.id = station, station.fleet.node_id(name)
        self.depot = station.robot._files.depot
        self.path = SimpleNamespace(
            unconfirmed_since=None, has_room=False
        )  # So the node leaves it to `hears`.
        contact = SimpleNamespace(timing=SimpleNamespace(is_on_radio=False))
        self.line = Line(contact, self.id, self.path, 1400)
        self.depot.exchange.meet(self.line)

    def says(self, id, serial, standing):
        self.depot.exchange.hear(self.line, encode(Progress(self.id, id, serial, standing, 0, 0, 0, 0)), 0)

    def hears(self):
        """The kinds of frame that it is sent, once the robot has had time for all its work."""
        for _ in range(7):
            self.station.fleet.run(1000)
            self.depot.step()
        frames = []
        while self.line in self.depot.exchange.busy and (data := self.depot.exchange.next_frame(self.line)):
            frames.append(type(decode(data)))
            self.path.unconfirmed_since = self.path.unconfirmed_since or self.station.machine.now()
        return frames

    def confirms(self):
        self.path.unconfirmed_since = None


def test_an_old_taking_prompts_no_holds_that_could_overtake_a_new_waybill():
    with barn("base", "rover") as fleet:
        base = fleet["base"]
        id = bytes.fromhex(base.send_file("rover", "map", contents(100)))
        peer = Peer(base, "rover")
        assert peer.hears() == [Waybill]
        parcel = peer.depot.shelf.parcels.pop(id)  # As a carrier would lose a spare, and get it again.
        peer.depot.exchange.note_news(parcel)
        peer.depot.shelf.parcels[id] = parcel
        assert peer.hears() == [Waybill]
        peer.confirms()
        assert peer.hears() == [Waybill]

        peer.says(id, 2, Standing.TAKING)
        assert peer.hears() == []
        peer.confirms()
        assert peer.hears() == [Holds]


class Bodies(Watcher):
    count = 0

    def sent(self, who, peer, frame):
        self.count += isinstance(obs := decoded(frame), Observation) and obs.dest is not None


def test_a_carrier_that_drops_a_file_after_saying_whole_refuses_custody_until_it_has_it_again():
    with barn("base", "mule", "rover", settings={"mule": room(100_000)}) as fleet:
        base, mule, _ = fleet
        fleet.watchers.append(bodies := Bodies())
        id = bytes.fromhex(base.send_file("rover", "map", contents(20_000)))
        fleet.connect("base", "mule", path=replace(FAST, delay_ms=50))
        fleet.run_until(lambda: bodies.count, within_ms=10_000, every_ms=10)
        own = mule.send_file("rover", "log", contents(70_000))
        fleet.run(5_000)
        assert (base.store.mail_state(id), mule.store.mail_state(id)) == (MailState.CARRIED, None)

        mule.call("cancel", id=own)
        fleet.run_until(lambda: mule.store.mail_state(id) is MailState.CARRIED, within_ms=60_000)
