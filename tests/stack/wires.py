"""A wire from a station to a node of the library, which stands for a board or for whatever is plugged in."""

from collections import deque

from tines import Contact, Lost, MemStore, Received, SendError, Transport
from tines.core.robot_node import RobotNode
from tines.links.base import PassiveLink
from tines.links.wired import MTU
from tines.sim.agenda import NODES


class Port(PassiveLink):
    """A station's end of its wires, for one run of its links."""

    def __init__(self, station):
        self.station, self.events, self.boards = station, deque(), {}

    def plug(self, board):
        self.boards[board.address] = board
        board.port = self
        board.hear(Contact("wire"))
        self.hear(Contact(board.address))

    def unplug(self, board):
        del self.boards[board.address]
        board.port = None
        board.hear(Lost("wire"))
        self.hear(Lost(board.address))

    def hear(self, event):
        self.events.append(event)
        self.station.wake()

    def poll(self):
        return self.events.popleft() if self.events else None

    def next_tick(self):
        return 0 if self.events else None

    def send(self, addr, frame):
        self.boards[addr].hear(Received("wire", frame))

    def mtu(self):
        return MTU


class Board(Transport):
    """Use `put`, `send_mail` and `inbox`, or its `node`. It goes by the id of the member `name`."""

    def __init__(self, fleet, name, sync=True):
        self.fleet, self.address, self.port, self.events = fleet, f"serial:{name}", None, deque()
        self.heard, self._wake_at = [], None
        epoch = fleet.random(f"board {name} {fleet.now}").getrandbits(31)
        self.node = RobotNode(fleet.node_id(name), epoch << 32, MemStore(), self, sync=sync)

    def put(self, topic, value):
        self._wake_by(self.fleet.now)
        return self.node.observe(topic.encode(), value.encode(), self.fleet.now).hex()

    def send_mail(self, to, topic, value, lifetime_ms=3_600_000):
        self._wake_by(self.fleet.now)
        content = topic.encode(), value.encode(), lifetime_ms
        return self.node.observe_to(self.fleet.node_id(to), *content, self.fleet.now).hex()

    def inbox(self):
        return [(mail.topic.decode(), mail.payload.decode()) for mail in self.node.inbox(self.fleet.now)]

    def hear(self, event):
        self.events.append(event)
        if isinstance(event, Received):
            self.heard.append(event.frame)
        self._wake_by(self.fleet.now + 1)

    def poll(self):
        return self.events.popleft() if self.events else None

    def send(self, addr, frame):
        if self.port is None:
            raise SendError("it is unplugged")
        self.port.hear(Received(self.address, frame, wired=True))

    def mtu(self):
        return MTU

    def _wake_by(self, at):
        if self._wake_at is None or at < self._wake_at:
            self._wake_at = at
            self.fleet.agenda.add(at, NODES, self._work)

    def _work(self):
        if self._wake_at == (now := self.fleet.now):
            self._wake_at = None
            self.node.poll(now)
            if (due_at := now if self.events else self.node.next_poll(now)) is not None:
                self._wake_by(max(due_at, now + 1))
