"""The radio between services on loopback: it loses datagrams, and carries none between partitions."""

import itertools
import selectors
import socket
import threading
from contextlib import ExitStack, suppress


class Air(ExitStack):
    """Each robot reaches each other through a socket of its own here, so every datagram passes through."""

    def __init__(self, robots, loss, rng):
        super().__init__()
        self.carried = self.lost = 0
        self.side = dict.fromkeys(robots, 0)
        self._loss, self._rng = loss, rng
        self._selector = self.enter_context(selectors.DefaultSelector())
        self._sockets = {}
        for pair in itertools.permutations(robots, 2):
            self._sockets[pair] = sock = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            sock.bind(("127.0.0.1", 0))
            self._selector.register(sock, selectors.EVENT_READ, pair)
        self._closing = threading.Event()
        thread = threading.Thread(target=self._carry)
        thread.start()
        self.callback(thread.join)
        self.callback(self._closing.set)

    def peers_of(self, robot):
        """The addresses at which `robot` finds the others."""
        return [
            "{}:{}".format(*s.getsockname()) for (caller, _), s in self._sockets.items() if caller is robot
        ]

    def _carry(self):
        while not self._closing.is_set():
            for key, _ in self._selector.select(0.1):
                sender, receiver = key.data
                datagram = key.fileobj.recv(2048)
                if self.side[sender] != self.side[receiver]:
                    continue
                if self._rng.random() < self._loss:
                    self.lost += 1
                    continue
                self.carried += 1
                host, port = receiver.address.split(":")
                with suppress(ConnectionError):
                    self._sockets[receiver, sender].sendto(datagram, (host, int(port)))
