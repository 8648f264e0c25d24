"""Many real robots on a simulated network, in virtual time. One seed always gives the same run."""

from itertools import combinations
from pathlib import Path as Folder
from random import Random
from tempfile import TemporaryDirectory

from tests.stack.channel import Channel
from tests.stack.file_promises import FilePromises
from tests.stack.in_order import InOrder
from tests.stack.losses import Losses
from tests.stack.machine import BenchMachine
from tests.stack.network import Network, Path
from tests.stack.promises import Promises
from tests.stack.radios import Radio
from tests.stack.station import Station
from tests.stack.wires import Board
from tines.robot import invite
from tines.robot.identity.authority import Authority
from tines.robot.settings import RobotSettings
from tines.sim.agenda import WORLD, Agenda

GOOD = Path()
DEFAULTS = RobotSettings()


class Fleet:
    """Use it in a `with` block. The robots start running, and apart.

    `settings`, `drift_ppm` and `synchronised` may be given for each robot, as a dict by name. `calls` gives
    the addresses that each robot lists as peers; by default that is every other robot on the network `udp`.
    Unless `signed`, it is a fleet that 1.0 made. `authority` is then None until `upgrade`.
    `boards` gives the keeper of each board. With it, even if empty, the robots have ports for `wire`.
    `keyed_boards` are further founders, which the caller runs.
    """

    def __init__(
        self,
        *names,
        seed=0,
        settings=DEFAULTS,
        calls=None,
        drift_ppm=0,
        synchronised=False,
        watchers=(),
        station=Station,
        signed=True,
        boards=None,
        keyed_boards=(),
    ):
        # Where a sync costs nothing: what a real disk does in a power cut is for tests/durability.
        self._folder = TemporaryDirectory(prefix="tines-", dir="/dev/shm")
        self.seed, self.agenda = seed, Agenda(0)
        self.network = Network(self.agenda, self.random("network"), self._deliver)
        self.promises = Promises(self)
        self.file_promises = FilePromises(self)
        self.watchers = [self.promises, self.file_promises, Losses(self), InOrder(self), *watchers]
        self._random_bytes = self.random("fleet").randbytes
        self._founded = invite.Fleet.found(
            "bench", [*names, *keyed_boards], self._random_bytes, list(boards or ())
        )
        self.boards, self.node_id = boards, self._founded.node_id
        self.authority = (
            Authority.over(self._founded, self._random_bytes, boards, is_new=True, keyed_boards=keyed_boards)
            if signed
            else None
        )
        self.stations, self.removed = {}, set()  # The second has each name that has ever been.

        def set_up(name, others):
            machine = BenchMachine(
                self.agenda, self.invite(name), self.random(name), _for(name, drift_ppm, 0)
            )
            machine.synchronised = _for(name, synchronised, False)
            peers = [f"udp:{other}" for other in others] if calls is None else calls.get(name, [])
            folder = Folder(self._folder.name, name)
            self.stations[name] = station(self, machine, _for(name, settings, DEFAULTS), folder, peers)
            return self.stations[name]

        self._set_up = set_up
        for one in [set_up(name, [other for other in names if other != name]) for name in names]:
            one.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for station in self:
            if station.store is not None:
                station.store.close()
        self._folder.cleanup()

    def __iter__(self):
        return iter(self.stations.values())

    def __getitem__(self, name):
        return self.stations[name]

    @property
    def now(self):
        return self.agenda.now

    @property
    def members(self):
        """The stations that the folder has not removed."""
        return [one for one in self if self.authority is None or one.name in self.authority.secrets]

    def random(self, purpose):
        """A stream of its own, so that a change in one part of a test leaves the other draws alone."""
        return Random(f"{self.seed}/{purpose}")

    def invite(self, name):
        """As the fleet's folder has it now. A station takes it up with `join`."""
        return self.authority.invite(name) if self.authority else invite.Invite(name, self._founded)

    def upgrade(self):
        self.authority = Authority.over(self._founded, self._random_bytes, self.boards, is_new=False)

    def add(self, name):
        """A later member, running. It calls the others."""
        self.authority = self.authority.with_robots([name], self._random_bytes, clock=0)
        station = self._set_up(name, list(self.stations))
        station.start()
        return station

    def add_keyed_board(self, name):
        """In the folder. Returns the invite from which its identity is made."""
        self.authority = self.authority.with_robots([name], self._random_bytes, clock=0, as_boards=True)
        return self.invite(name)

    def remove(self, name):
        """In the folder. No robot has heard of it until one joins again."""
        self.removed |= {name, *self.authority.boards_of([name])}
        self.authority = self.authority.without([name], clock=0)

    def wire(self, name, robot, sync=True):
        """A new `Board` that goes by this name, plugged into a robot."""
        board = Board(self, name, sync)
        self[robot].plug(board)
        return board

    def radio(self, *names, channel=None, air=None):
        """Give these robots, or all, a modem on `channel`, which is returned. Those that run are restarted.

        `air` is what each is told of it, by default the baud alone. It may be a dict by name.
        """
        channel = channel or Channel()
        channel.run_on(self)
        for station in [self[name] for name in names or self.stations]:
            station.radios.append(Radio(station, channel, _for(station.name, air, None)))
            if station.robot:
                station.stop()
                station.start()
        return channel

    def line(self, source, target, via="udp"):
        """One direction between two robots, with its `path` and its counts."""
        return self.network.line(f"{via}:{source}", f"{via}:{target}")

    def connect(self, *names, path=GOOD, via="udp"):
        """Join each of these robots to each other, or all if none is named."""
        for a, b in combinations(names or self.stations, 2):
            self.line(a, b, via).path = self.line(b, a, via).path = path

    def part(self, *names, via="udp"):
        self.connect(*names, path=None, via=via)

    def after(self, ms, action, *arguments):
        self.agenda.add(self.now + ms, WORLD, action, *arguments)

    def run(self, ms):
        self.agenda.run_until(self.now + ms)

    def sleep(self, ms):
        """Time passes with every service down, which costs no checkpoints."""
        for station in self:
            station.stop()
        self.run(ms)
        for station in self:
            station.start()

    def run_until(self, condition, within_ms, every_ms=100):
        """How long it took."""
        start = self.now
        while not condition():
            assert self.now - start < within_ms, f"it did not happen within {within_ms} ms (seed {self.seed})"
            self.run(every_ms)
        return self.now - start

    def heal(self, within_ms=300_000):
        """Start and connect every robot, and demand that all mail arrives and all facts spread."""
        for station in self:
            station.fuse.clear()
            station.start()
        self.connect()
        for _ in range(within_ms // 1000):
            self.run(1000)
            if not self.promises.outstanding():
                return
        raise AssertionError(f"after healing, {self.promises.outstanding()} (seed {self.seed})")

    def _deliver(self, name, source, datagram):
        self[name].receive(source, datagram)


def _for(name, value, default):
    return value.get(name, default) if isinstance(value, dict) else value
