"""Real links on this machine alone: a loop to drive them, and a cable of ptys."""

import asyncio
import os
import select
import threading
import time
import tty
from contextlib import suppress

from tines.core.transport import Contact, Lost, Received, SendError

PATIENCE_S = 30


def now():
    return time.monotonic_ns() // 1_000_000


class Bench:
    """Runs links as a service would, sleeping until one asks to be woken."""

    def __init__(self):
        self.events = {}
        self.skew_ms = 0
        self.turns = 0

    def add(self, link):
        self.events[link] = []
        return link

    def remove(self, link):
        del self.events[link]
        link.close()

    def close(self):
        for link in list(self.events):
            self.remove(link)

    def until(self, done, each_turn=lambda: None):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            self.turns += 1
            for link, events in self.events.items():
                link.tick(now() + self.skew_ms)
                events += iter(link.poll, None)
            if done():
                return
            assert time.monotonic() < deadline, [link.status() for link in self.events]
            each_turn()
            times = [
                due - now() - self.skew_ms for link in self.events if (due := link.next_tick()) is not None
            ]
            select.select(list(self.events), [], [], max(0, min([*times, 100])) / 1000)

    def contacts(self, link):
        live = set()
        for event in self.events[link]:
            if isinstance(event, Contact):
                live.add(event.addr)
            elif isinstance(event, Lost):
                live.discard(event.addr)
        return live

    def frames(self, link):
        return [event.frame for event in self.events[link] if isinstance(event, Received)]

    def carry(self, source, target, header=b""):
        """Wait until a frame gets from one link to the other, and return the sender's address there."""
        frame = header + os.urandom(40)

        def offer():
            for addr in self.contacts(source):
                with suppress(SendError):
                    source.send(addr, frame)

        self.until(lambda: frame in self.frames(target), offer)
        return next(event.addr for event in self.events[target] if getattr(event, "frame", None) == frame)


class Socket:
    """A pty that appears at `path` when plugged in, as a USB serial adapter does."""

    def __init__(self, path):
        self.path = str(path)
        self.master = None

    def plug(self):
        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self.master, False)
        os.symlink(os.ttyname(self._slave), self.path)

    def unplug(self):
        if self.master is not None:
            os.unlink(self.path)
            os.close(self.master)
            os.close(self._slave)
            self.master = None


class Cable:
    """Two ports joined by a thread. `damage` may change the bytes on their way."""

    def __init__(self, folder, name="cable"):
        self.ends = Socket(folder / f"{name}-0"), Socket(folder / f"{name}-1")
        self.paths = [end.path for end in self.ends]
        self.damage = lambda data: data
        self._thread = None
        self.plug()

    def plug(self):
        for end in self.ends:
            end.plug()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def unplug(self):
        self._stop.set()
        self._thread.join()
        for end in self.ends:
            end.unplug()

    def _relay(self):
        one, two = (end.master for end in self.ends)
        other, held = {one: two, two: one}, {one: b"", two: b""}
        while not self._stop.is_set():
            readable, writable, _ = select.select(
                [fd for fd in other if not held[other[fd]]], [fd for fd in other if held[fd]], [], 0.02
            )
            with suppress(BlockingIOError):
                for fd in writable:
                    held[fd] = held[fd][os.write(fd, held[fd]) :]
                for fd in readable:
                    held[other[fd]] = self.damage(os.read(fd, 4096))


class Background:
    """An asyncio loop in a thread."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_S)

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
