"""One contact between a real giver and a real taker, with what they do in the terms of BlocksTrace.tla.

Their frames of files go into a pool, and arrive when a test says so. All else crosses as usual. Both are
carriers: the giver gets the file from a source, and its recipient is never met. Nothing here knows the rules.
"""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tests.stack.fleet import Fleet
from tests.stack.network import robot_at
from tests.stack.station import Station
from tests.stack.taps import TappedLink
from tines import Received
from tines.core.files import tree, wire
from tines.core.files.runs import mask_in
from tines.robot.files.blob import Damaged
from tines.robot.files.shelf import cost_of
from tines.robot.settings import RobotSettings

SIZE = 2_000  # The top, an index, and a block of data that takes two Pieces.
BLOCKS = range(tree.block_count(SIZE))
OTHER_END = {"giver": "taker", "taker": "giver"}


class Held(NamedTuple):
    by: str
    since: int
    data: bytes
    parts: list
    """The model's frames that it stands for."""


class SlowPath:
    """What is in the pool is not confirmed."""

    def __init__(self, path, station):
        self._path, self._station = path, station

    def __getattr__(self, name):
        return getattr(self._path, name)

    @property
    def unconfirmed_since(self):
        held = (one.since for one in self._station.fleet.pool if one.by == self._station.name)
        return min((at for at in (*held, self._path.unconfirmed_since) if at is not None), default=None)


class Sluice(TappedLink):
    def __init__(self, link, station):
        super().__init__(link, lambda *_: None)
        self.station, self.let_in, self._last = station, deque(), None

    def _is_sluiced(self, addr):
        return robot_at(addr) == OTHER_END.get(self.station.name)

    def poll(self):
        if self.let_in:
            return replace(self._last, frame=self.let_in.popleft())
        if isinstance(event := self.link.poll(), Received) and self._is_sluiced(event.addr):
            self._last = event
        return event

    def send(self, addr, frame):
        if self._is_sluiced(addr) and wire.Waybill.TAG <= frame[1] <= wire.Piece.TAG:
            self.station.fleet.hold(self.station, frame)
        else:
            self.link.send(addr, frame)

    def measured_path(self, addr):
        path = self.link.measured_path(addr)
        return SlowPath(path, self.station) if path and self._is_sluiced(addr) else path


class SluicedStation(Station):
    def _open_links(self, fleet_key, gate):
        self.sluice = Sluice(super()._open_links(fleet_key, gate), self)
        return self.sluice


class Handover(Fleet):
    """It starts as the model does: the giver has the file, and the taker has no room."""

    def __init__(self, seed=0):
        self.events, self.pool = [], []
        self.giver_has = self.is_offered = self.has_room = self.is_over = False
        no_custody = RobotSettings(max_file_disk=cost_of(SIZE))
        super().__init__(
            *("source", "giver", "taker", "recipient"),
            seed=seed,
            settings={"giver": no_custody, "taker": no_custody},
            calls={"source": ["udp:giver"], "giver": ["udp:taker"]},
            station=SluicedStation,
        )
        self.watchers.clear()  # Here TLC is the judge.
        self.source, self.giver, self.taker, recipient = self
        recipient.kill()
        self.source.send_file("recipient", "map", bytes(SIZE))
        self.taker.machine.disk.taken = self.taker.machine.disk.total
        self.connect("giver", "taker")
        self._fetch()
        self.run_until(lambda: self.pool, 10_000)

    def note(self, *event):
        if not self.is_over:
            self.events.append(event)

    def hold(self, station, data):
        frame = wire.decode(data)
        if station is self.taker and isinstance(frame, wire.Waybill):
            return  # It offers the file back. That would be a second run of the model.
        if isinstance(frame, wire.Progress) and frame.standing >= wire.Standing.KEPT:
            self.note("Whole")
            self.is_over = True
        self.pool.append(held := Held(station.name, station.machine.now(), data, _parts_of(frame)))
        for part in held.parts:
            self.note("Send", *part)

    def waiting(self, kind):
        return any(held.parts[0][0] == kind for held in self.pool)

    def deliver(self, held):
        self.pool.remove(held)
        for part in held.parts:
            self.note("Hear", *part)
            self.is_offered = {"Waybill": True, "Withdrawal": False}.get(part[0], self.is_offered)
        station = self[OTHER_END[held.by]]
        station.sluice.let_in.append(held.data)
        station.wake()
        self.run(2)
        if held.parts[0][0] in ("Piece", "Lacks"):
            self.note("Has", _blocks_at(self.taker))

    def falls_silent(self):
        """For longer than any timer of theirs."""
        for _ in range(13):
            if not self.pool:
                self.run(500)
        if not self.pool:
            self.note("Silent")
        return not self.pool

    # The giver

    def damage(self):
        """It finds out at once, as when another peer asks for a block."""
        self.note("GiverDrops")
        self.giver_has, shelf = False, _depot_of(self.giver).shelf
        (blob,) = shelf.blobs.values()
        self.giver.machine.disk.remove(blob.name)
        with suppress(Damaged):
            shelf.read(blob, tree.TOP)
        self.giver.wake()
        self.run(2)

    def evict_at_giver(self):
        self.note("GiverDrops")
        self.giver_has = False
        self._fill_disk(self.giver)

    def regain(self):
        self.note("Regain")
        self.giver.machine.disk.taken = 0
        self._fetch()

    def _fetch(self):
        self.source.kill()  # It then calls at once.
        self.source.start()
        self.connect("source", "giver")
        self.run_until(lambda: _blocks_at(self.giver) == set(BLOCKS), 60_000)
        self.part("source", "giver")
        self.giver_has = True

    # The taker

    @property
    def is_taking(self):
        return self.is_offered and bool((depot := _depot_of(self.taker)) and depot.shelf.blobs)

    def evict_at_taker(self):
        self.note("TakerDrops")
        self.has_room = False
        self._fill_disk(self.taker)

    def make_room(self):
        """While it has an offer, which it comes back to within a few seconds."""
        self.has_room, self.taker.machine.disk.taken, said = True, 0, self._said_by_taker()
        self.run_until(lambda: self._said_by_taker() > said, 10_000, every_ms=500)

    def _said_by_taker(self):
        return sum(held.by == "taker" for held in self.pool)

    def _fill_disk(self, station):
        """It looks at once. It would within ten seconds, and might hear other frames meanwhile."""
        disk, depot = station.machine.disk, _depot_of(station)
        disk.taken, depot._relief_at, depot._room._ranking = disk.total, 0, None
        station.wake()
        self.run(2)
        assert not depot.shelf.blobs


def _depot_of(station):
    return station.robot._files.in_use


def _blocks_at(station):
    blobs = depot.shelf.blobs.values() if (depot := _depot_of(station)) else ()
    return {number for blob in blobs for number in BLOCKS if blob.has(number)}


def _parts_of(frame):
    kind = type(frame).__name__
    match frame:
        case wire.Waybill(is_withdrawn=True):
            return [("Withdrawal", 0, 0)]
        case wire.Progress():
            return [(kind, frame.serial, frame.standing.name.lower())]
        case wire.Holds() | wire.Want() | wire.Lacks():
            return [(kind, number, 0) for number in BLOCKS if mask_in(frame.runs) >> number & 1]
        case wire.Piece():
            ends = frame.offset == 0, frame.offset + len(frame.data) == tree.length_of(frame.block, SIZE)
            return [(kind, frame.block, part) for part, is_here in enumerate(ends, 1) if is_here]
    return [(kind, 0, 0)]
