"""How the models' thief reaches a robot on the bench: by a wire, or by a sealed link of its own."""

from collections import deque

from tests.stack.test_forgeries import whole
from tines import MemStore, Received
from tines.core import wire
from tines.core.robot_node import RobotNode
from tines.links.sealed.link import DatagramLink

_STEP_MS = 20


class _MuteWire:
    address = "serial:thief"

    def hear(self, event):
        pass


def hand(station, obs, framed=whole):
    """By a wire, in the name of a robot that is present."""
    fleet = station.fleet
    station.plug(cable := _MuteWire())
    for frame in framed(fleet.node_id("b" if station.name == "a" else "a"), obs):
        data = frame if isinstance(frame, bytes) else wire.encode(frame)
        station.port.hear(Received(cable.address, data, wired=True))
    fleet.run(10)
    station.unplug(cable)


def pose_on_a_wire(station, name, ms):
    """A node of the library that goes by this name takes whatever it is offered, and acks it."""
    board = station.fleet.wire(name, station.name)
    station.fleet.run(ms)
    station.unplug(board)


def pose_in_a_session(station, name, ms, stolen, gate):
    """The same from the address of `stolen`, a station that is off. With no `gate` it is anonymous."""
    fleet, arrived = station.fleet, deque()
    link = DatagramLink(
        stolen.machine.invite.fleet.key,
        transmit=lambda target, datagram: fleet.network.send(stolen.name, target, datagram),
        receive=lambda: arrived.popleft() if arrived else None,
        entropy=stolen.machine.random.randbytes,
        peers=[f"udp:{station.name}"],
        name=stolen.name,
        gate=gate,
    )
    node = RobotNode(fleet.node_id(name), 1 << 32, MemStore(), link)
    stolen.receive = lambda source, datagram: arrived.append((datagram, source, 0))
    fleet.connect(stolen.name, station.name)
    for _ in range(ms // _STEP_MS):
        link.tick(fleet.now)
        node.poll(fleet.now)
        link.flush(fleet.now)
        fleet.run(_STEP_MS)
    link.close()
    fleet.run(_STEP_MS)
    fleet.part()
