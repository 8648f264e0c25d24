"""Frames that overtake each other, in the orders that model/Blocks.tla finds. The peer is played by hand."""

from types import SimpleNamespace

from tests.files.barn import barn, contents
from tines.core.dock import Line
from tines.core.files.wire import Holds, Progress, Standing, Waybill, decode, encode


class Peer:
    """Its path confirms nothing until it is told to."""

    def __init__(self, station, name):
        self.station, self.id = station, station.fleet.node_id(name)
        self.depot = station.robot._files.depot
        self.path = SimpleNamespace(
            unconfirmed_since=None, has_room=False
        )  # So the node leaves it to `hears`.
        self.line = Line(None, self.id, self.path, 1400)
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
