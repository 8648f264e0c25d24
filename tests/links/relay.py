"""A slow, far, narrow or lossy link between two real services: a UDP relay on loopback. It needs no root."""

import select
import socket
import threading
import time
from collections import deque
from random import Random

from tines.links.sealed.envelope import FRAME

HEADERS = 28  # IPv4 and UDP


class Direction:
    """A queue, then a line, then a delay. `rate` is in bytes a second, and sizes have their headers."""

    def __init__(self, random, *, rate, delay_s, loss, queue, mtu):
        self._random, self._free_at = random, 0.0
        self.rate, self.delay_s, self.loss, self.queue, self.mtu = rate, delay_s, loss, queue, mtu
        self.in_flight = deque()
        self.offered_bytes = 0

    def offer(self, packet, now):
        size, waiting = len(packet) + HEADERS, (self._free_at - now) * self.rate
        self.offered_bytes += size
        if size > self.mtu or (waiting > 0 and waiting + size > self.queue):
            return
        self._free_at = max(self._free_at, now) + size / self.rate
        if self._random.random() >= self.loss:  # A lost packet has had its time on the air all the same.
            self.in_flight.append((self._free_at + self.delay_s, packet))

    def arrivals(self, now):
        while self.in_flight and self.in_flight[0][0] <= now:
            yield self.in_flight.popleft()[1]


class Relay:
    """One robot calls `address`, and reaches the one at `target`. `out` and `back` are the two directions."""

    def __init__(self, target, *, seed=0, **shape):
        self.out, self.back = (Direction(Random(2 * seed + way), **shape) for way in (0, 1))
        self.contact_at = None  # When the first record of a session was sent, by `time.monotonic`.
        host, _, port = target.rpartition(":")
        self._target, self._caller = (host, int(port)), None
        self._near, self._far = _open(), _open()
        self.address = "{}:{}".format(*self._near.getsockname())
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()
        self._near.close()
        self._far.close()

    def _run(self):
        while not self._stop.is_set():
            now = time.monotonic()
            for packet in self.out.arrivals(now):
                self._far.sendto(packet, self._target)
            for packet in self.back.arrivals(now):
                self._near.sendto(packet, self._caller)
            due = min([now + 0.1, *(way.in_flight[0][0] for way in (self.out, self.back) if way.in_flight)])
            for end in select.select([self._near, self._far], [], [], max(0, due - time.monotonic()))[0]:
                self._take(end)

    def _take(self, end):
        (packet, source), now = end.recvfrom(65_536), time.monotonic()
        if end is self._near:
            self._caller = source
        if self.contact_at is None and packet[1] >= FRAME:
            self.contact_at = now
        (self.out if end is self._near else self.back).offer(packet, now)


def _open():
    end = socket.socket(type=socket.SOCK_DGRAM)
    end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    end.bind(("127.0.0.1", 0))
    return end
